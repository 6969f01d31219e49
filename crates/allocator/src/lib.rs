//! tracera's register allocator. Depend on the crate `tracera`, which has all of this and the JIT layer.
//!
//! [`Allocator`] lists the phases. Hidden items are for that crate alone.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod allocator;
mod analysis;
mod assign;
pub mod cost;
#[cfg(feature = "cranelift")]
pub mod cranelift;
mod dump;
mod error;
#[doc(hidden)]
pub mod faults;
pub mod limits;
pub mod lir;
mod machine;
mod moves;
pub mod options;
mod phases;
pub mod policy;
mod profile;
mod reason;
#[doc(hidden)]
pub mod refusal;
mod resolve;
mod spill_all;
mod stress;
mod table;
pub mod target;
pub mod trace;
mod tuning;

pub use allocator::{Allocator, proof_hint, run};
pub use error::{Error, ErrorKind};
pub use options::{Options, PolicyKind, TraceBuilding};
pub use profile::Profile;
pub use reason::Reason;
#[doc(hidden)]
pub use tracera_proof as proof;
