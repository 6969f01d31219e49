//! Wasmtime with a chosen allocator in its socket: what the command line and the benchmarks share.
//! It is not published and promises no stable interface.

pub mod artifact;
pub mod contender;
pub mod names;
pub mod output;
pub mod progress;
pub mod socket;
pub mod tally;
pub mod wasm;
