//! A trace-based register allocator.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod profile;

pub use profile::Profile;
pub use regalloc2;
