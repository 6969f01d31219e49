//! The `tracera` command.

fn main() {}
