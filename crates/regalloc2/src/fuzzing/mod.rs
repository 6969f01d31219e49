//! The published crate's fuzzers, and its generator of functions.

pub mod func;
pub use published::fuzzing::{domtree, fastalloc, ion, moves};
