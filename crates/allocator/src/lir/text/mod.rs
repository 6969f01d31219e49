//! The `.lir` text format, versions 1 and 2, which docs/lir.md specifies.
//!
//! Printing and parsing are inverse for every problem, well formed or not. Both take linear time,
//! and the parser allocates no more than the text's length warrants.

mod body;
mod cursor;
mod error;
mod header;
mod parse;
mod print;
mod registers;

pub use error::ParseError;

/// Version 2 adds the marks. A problem without any is written as version 1.
const NEWEST_VERSION: u32 = 2;

/// What follows the number of a value or register, by class. A register set can hold numbers of a
/// fourth class that does not exist.
const CLASS_SUFFIXES: [&str; 4] = ["", "f", "v", "x"];
const CLASS_NAMES: [&str; 3] = ["int", "float", "vector"];

/// Whether an unquoted opcode makes its instruction a branch, and whether a return.
fn implied_by(opcode: &str) -> (bool, bool) {
    (matches!(opcode, "jump" | "branch"), opcode == "ret")
}
