//! A trace-based register allocator for JIT back ends.
//!
//! It cuts a function's block graph into [traces](trace), allocates the hottest first as
//! straight-line code, and mends the edges between them. It speaks the types of [`regalloc2`], so a
//! back end written for that crate changes one call, and a new one can start at [`jit`].
//!
//! ```
//! use tracera::{Allocator, Options, lir::Problem};
//!
//! // Any `regalloc2::Function` and `MachineEnv` will do. A `Problem` holds both.
//! let function: Problem = "
//!     target x86_64
//!     block0:
//!       v0@rdi = args
//!       v1@rax = call clobbers(call except rax)
//!       v2@reuse(1) = add v1, v0
//!       ret v2@rax
//! ".parse()?;
//!
//! let mut allocator = Allocator::new(Options::default());
//! let output = allocator.run(&function, function.env())?;
//!
//! // One move takes v0 to a register that the call preserves.
//! assert_eq!((output.edits.len(), output.num_spillslots), (1, 0));
//! tracera::check::check(&function, function.env(), output)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | allocate | [`run`], [`Allocator`], [`Options`] |
//! | write a JIT: variables, calls, frames, safepoints, deoptimisation | [`jit`] |
//! | use it in Cranelift or Wasmtime | the module `cranelift`, behind the feature of that name |
//! | pass measured frequencies | [`Profile`] |
//! | describe x86-64 or aarch64 | [`target`] |
//! | see or choose the traces | [`trace`], [`policy`] |
//! | verify, price or explain an allocation | [`check`], [`cost`], [`Reason`] |
//!
//! Without the default feature `std` the crate needs only `alloc`.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(test)]
extern crate std;

pub mod check;
#[cfg(feature = "cranelift")]
pub mod cranelift;
pub mod jit;

// Cargo allows no cycle, so the stand-in cannot depend on the allocator that depends on `regalloc2`.
// It holds a second build of the same sources, and that is the one which Cranelift calls.
#[cfg(all(feature = "cranelift", not(feature = "beside-regalloc2")))]
use regalloc2::tracera as allocator;
#[cfg(any(not(feature = "cranelift"), feature = "beside-regalloc2"))]
use tracera_allocator as allocator;

#[doc(hidden)]
pub use allocator::faults::Phase;
#[doc(hidden)]
pub use allocator::refusal;
pub use allocator::{
    Allocator, Error, ErrorKind, Options, PolicyKind, Profile, Reason, TraceBuilding, cost, limits,
    lir, options, policy, run, target, trace,
};
pub use regalloc2;
