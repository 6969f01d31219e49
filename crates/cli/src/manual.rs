//! Runs the Rust snippets of the manual as tests. They live here because this crate
//! has Cranelift and Wasmtime in reach.

#[doc = include_str!("../../../docs/adopting.md")]
mod adopting {}

#[doc = include_str!("../../../docs/extending.md")]
mod extending {}

#[doc = include_str!("../../../docs/jit.md")]
mod jit {}

#[doc = include_str!("../../../docs/options.md")]
mod options {}
