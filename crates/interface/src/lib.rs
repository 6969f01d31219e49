//! The types and the trait of regalloc2 0.15, and the [`socket`] through which an allocator is chosen.
//!
//! The stand-in `regalloc2` holds tracera, which therefore cannot depend on it. Both depend on this
//! crate instead. Most types are those of the published regalloc2 0.14; what 0.15 added or widened,
//! and what mentions it, is defined here. Hidden items are for the stand-in alone.

#![no_std]
#![deny(unsafe_code)]

extern crate alloc;
// `socket` is written for the standard library, and finds its few items in `bare` instead.
#[cfg(target_has_atomic = "ptr")]
extern crate self as std;
#[cfg(target_has_atomic = "ptr")]
use bare::{sync, thread_local};

#[cfg(target_has_atomic = "ptr")]
#[doc(hidden)]
pub mod bare;
mod error;
#[cfg(any(unix, windows))]
#[doc(hidden)]
pub mod exit;
#[doc(hidden)]
pub mod flat;
mod function;
mod operand;
mod output;
#[cfg(target_has_atomic = "ptr")]
pub mod socket;

pub use error::RegAllocError;
pub use function::Function;
pub use operand::{Operand, VReg};
pub use output::{Output, OutputIter};
pub use published::{
    Algorithm, Allocation, AllocationKind, Block, Edit, Inst, InstOrEdit, InstPosition, InstRange,
    MachineEnv, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, PRegSetIter, ProgPoint,
    RegClass, RegallocOptions, SpillSlot,
};

/// The release of regalloc2 that the stand-in takes Ion and Fastalloc from.
#[cfg(target_has_atomic = "ptr")]
const BUILTIN_VERSION: &str = "0.14.0";
