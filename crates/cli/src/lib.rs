//! The `tracera` command line, as a library so that its tests can share it.
//! It is not published and promises no stable interface.

pub mod args;
pub mod clif;
pub mod code;
pub mod commands;
pub mod demangle;
pub mod disassembler;
pub mod input;
pub mod inspect;
#[cfg(doctest)]
mod manual;
pub mod peer;
mod pipe;
pub mod problems;
pub mod reduce;
pub mod selection;
pub mod settings;
pub mod subjects;
pub mod unit;
pub mod wasm;

pub use tracera_host::{artifact, contender, names, output, progress, socket, tally};
