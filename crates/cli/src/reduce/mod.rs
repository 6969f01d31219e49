//! The failures that `tracera reduce` can hold on to while a problem shrinks.

mod loss;
mod oracle;

pub use loss::Loss;
pub use oracle::{Failure, Oracle};
