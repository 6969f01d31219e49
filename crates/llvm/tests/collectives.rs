//! Tests of `check-collectives`, `instrument-collectives`, their runtime and `tracera-cc`, with
//! real clang, MPICH, Open MPI and libomp.

#[allow(dead_code, reason = "shared with the tests of the other passes")]
mod support;

mod collectives {
    mod analysis;
    mod builds;
    mod driver;
    mod header;
    mod instrumentation;
    mod jobs;
    mod random;
    mod runtime;
    mod suite;
    mod warnings;
}
