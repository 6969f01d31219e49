//! A trace-based register allocator.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

pub mod check;
pub mod cost;
pub mod lir;
pub mod options;
mod profile;
pub mod target;

pub use options::{Options, PolicyKind, TraceBuilding};
pub use profile::Profile;
pub use regalloc2;
