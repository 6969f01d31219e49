//! A stand-in for regalloc2 0.15, named in `[patch.crates-io]`, that gives Cranelift a plug-in point.
//!
//! Until something is plugged into the [`socket`], it behaves as regalloc2 does. Ion, Fastalloc, the
//! checker and most types are those of the published regalloc2 0.14. What 0.15 added or widened, and
//! what mentions it, is defined here, and the module `narrow` shows such a function to 0.14.
//!
//! Like the original, it links the standard library only for the feature `fuzzing`.

#![no_std]
#![deny(unsafe_code)]

extern crate alloc;
// `socket` is written for the standard library, and finds its few items in `bare` instead.
#[cfg(target_has_atomic = "ptr")]
extern crate self as std;
#[cfg(target_has_atomic = "ptr")]
use bare::{sync, thread_local};

#[cfg(target_has_atomic = "ptr")]
mod bare;
mod builtin;
pub mod checker;
mod error;
mod function;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod indexset;
mod narrow;
mod operand;
mod output;
#[cfg(feature = "enable-serde")]
pub mod serialize;
#[cfg(any(feature = "enable-serde", feature = "fuzzing"))]
mod snapshot;
#[cfg(target_has_atomic = "ptr")]
pub mod socket;
pub mod ssa;

pub use error::RegAllocError;
pub use function::Function;
pub use operand::{Operand, VReg};
pub use output::{Output, OutputIter};
pub use published::{
    Algorithm, Allocation, AllocationKind, Block, Edit, Inst, InstOrEdit, InstPosition, InstRange,
    MachineEnv, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, PRegSetIter, ProgPoint,
    RegClass, RegallocOptions, SpillSlot, define_index,
};

/// Holds the result of [`run_with_ctx`], so that its buffers serve the next function.
#[derive(Default)]
#[allow(clippy::manual_non_exhaustive)]
pub struct Ctx {
    /// The allocation of the last function.
    pub output: Output,
    _private: (),
}

/// Allocates registers for `func`.
pub fn run<F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
) -> Result<Output, RegAllocError> {
    let mut ctx = Ctx::default();
    run_with_ctx(func, env, options, &mut ctx)?;
    Ok(ctx.output)
}

/// Allocates registers for `func` with whatever is plugged into the socket, else with the
/// algorithm that `options` names.
pub fn run_with_ctx<'a, F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &'a mut Ctx,
) -> Result<&'a Output, RegAllocError> {
    #[cfg(target_has_atomic = "ptr")]
    if let Some(result) = socket::serve(func, env, options, &mut ctx.output) {
        return result.map(|()| &ctx.output);
    }
    builtin::run(func, env, options, &mut ctx.output)?;
    Ok(&ctx.output)
}
