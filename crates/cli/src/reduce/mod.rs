//! The failures that `tracera reduce` can hold on to while a problem shrinks.

mod failure;
mod loss;
mod oracle;

pub use failure::Failure;
pub use loss::Loss;
pub use oracle::Oracle;
