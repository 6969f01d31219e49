//! Runs what Wasmtime has compiled. It needs no compiler, so it can be cross-built quickly.

pub mod job;
pub mod run;
