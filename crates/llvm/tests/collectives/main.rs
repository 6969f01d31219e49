//! Tests of `check-collectives`, `instrument-collectives`, their runtime and `tracera-cc`, with
//! real clang, MPICH and libomp.

mod analysis;
mod builds;
mod driver;
mod header;
mod instrumentation;
mod jobs;
mod random;
mod runtime;
mod suite;
#[allow(dead_code, reason = "shared with the tests of the other passes")]
#[path = "../opt/support.rs"]
mod support;
