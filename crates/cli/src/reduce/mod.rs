//! Shrinks a problem while a failure persists.

mod edits;
mod oracle;
mod search;
mod sketch;

pub use oracle::{Failure, Oracle};
pub use search::shrink;
