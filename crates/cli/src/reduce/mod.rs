//! Shrinks a problem while a failure, or a loss to Ion, persists.

mod edits;
mod loss;
mod oracle;
mod search;
mod sketch;

pub use loss::Loss;
pub use oracle::{Failure, Oracle};
pub use search::shrink;
