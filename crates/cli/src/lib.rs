//! The `tracera` command line, as a library so that its tests and benchmarks can share it.
//! It is not published and promises no stable interface.

pub mod args;
pub mod artifact;
pub mod clif;
pub mod code;
pub mod commands;
pub mod contender;
pub mod demangle;
pub mod input;
pub mod inspect;
#[cfg(doctest)]
mod manual;
pub mod names;
pub mod output;
pub mod problems;
pub mod progress;
pub mod reduce;
pub mod selection;
pub mod settings;
pub mod socket;
pub mod subjects;
pub mod tally;
pub mod unit;
pub mod wasm;
