//! A stand-in for regalloc2 0.15, named in `[patch.crates-io]`, that gives Cranelift a plug-in point.
//!
//! Until something is plugged into the [`socket`], it behaves as regalloc2 does: the types, Ion,
//! Fastalloc and the checker are those of the published regalloc2 0.14. Only what 0.15 added, and
//! what mentions it, is defined here.
//!
//! One difference remains: a function holds at most 2^21 virtual registers, where 0.15 holds 2^30.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod builtin;
pub mod checker;
mod function;
mod output;
#[cfg(feature = "enable-serde")]
pub mod serialize;
#[cfg(feature = "std")]
pub mod socket;

pub use function::Function;
pub use output::{Output, OutputIter};
#[cfg(feature = "fuzzing")]
pub use published::fuzzing;
pub use published::{
    Algorithm, Allocation, AllocationKind, Block, Edit, Inst, InstOrEdit, InstPosition, InstRange,
    MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, PRegSetIter,
    ProgPoint, RegAllocError, RegClass, RegallocOptions, SpillSlot, VReg, define_index, indexset,
    ssa,
};

/// Holds the result of [`run_with_ctx`], so that its buffers serve the next function.
#[derive(Default)]
#[non_exhaustive]
pub struct Ctx {
    /// The allocation of the last function.
    pub output: Output,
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
    #[cfg(feature = "std")]
    if let Some(result) = socket::serve(func, env, options, &mut ctx.output) {
        return result.map(|()| &ctx.output);
    }
    builtin::run(func, env, options, &mut ctx.output)?;
    Ok(&ctx.output)
}
