//! A trace-based register allocator.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod allocator;
mod assign;
mod cfg;
pub mod check;
pub mod cost;
#[cfg(feature = "cranelift")]
pub mod cranelift;
mod dump;
mod error;
pub mod limits;
pub mod lir;
mod liveness;
pub mod options;
mod profile;
mod resolve;
mod table;
pub mod target;
pub mod trace;

pub use allocator::{Allocator, run};
pub use assign::policy;
pub use error::{Error, ErrorKind};
pub use options::{Options, PolicyKind, TraceBuilding};
pub use profile::Profile;
pub use regalloc2;
