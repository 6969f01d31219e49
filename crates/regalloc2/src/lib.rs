//! A stand-in for regalloc2 0.15, named in `[patch.crates-io]`, that allocates with tracera.
//!
//! Whatever is plugged into the [`socket`] takes tracera's place. Ion, Fastalloc and the checker are
//! those of the published regalloc2 0.14, to which the module `narrow` shows a function of 0.15.
//!
//! It links the standard library only with the feature `std` on Unix and Windows, and for the feature `fuzzing`.

#![no_std]
#![deny(unsafe_code)]

extern crate alloc;

mod arguments;
mod builtin;
pub mod checker;
mod forward;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod indexset;
mod narrow;
pub mod original;
#[cfg(feature = "enable-serde")]
pub mod serialize;
#[cfg(any(feature = "enable-serde", feature = "fuzzing"))]
mod snapshot;
pub mod ssa;

#[doc(hidden)]
pub use interface::flat;
#[cfg(target_has_atomic = "ptr")]
pub use interface::socket;
pub use interface::{
    Algorithm, Allocation, AllocationKind, Block, Edit, Function, Inst, InstOrEdit, InstPosition,
    InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, Output, OutputIter,
    PReg, PRegSet, PRegSetIter, ProgPoint, RegAllocError, RegClass, RegallocOptions, SpillSlot,
    VReg,
};
pub use published::define_index;
/// The allocator that serves Cranelift. The crate `tracera` shows it under its feature `cranelift`.
#[doc(hidden)]
pub use tracera;

/// Holds the result of [`run_with_ctx`], so that its buffers serve the next function.
#[derive(Default)]
#[allow(clippy::manual_non_exhaustive)]
pub struct Ctx {
    /// The allocation of the last function.
    pub output: Output,
    _private: (),
}

/// Allocates registers for `func`. One that is past the allocator's limits is `TooManyLiveRegs`.
pub fn run<F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
) -> Result<Output, RegAllocError> {
    let mut ctx = Ctx::default();
    run_with_ctx(func, env, options, &mut ctx)?;
    builtin::unless_refused(&ctx.output)?;
    Ok(ctx.output)
}

/// Allocates registers for `func` with whatever is plugged into the socket, else as the environment says, which
/// is with tracera unless it asks for Ion.
///
/// This is what Cranelift calls, and Cranelift panics at any error. So a function that is past the
/// allocator's limits gets no error, but an output whose frame is larger than any [`SpillSlot`] can name, and
/// which gives no operand a place. Cranelift turns that into an error of its own.
pub fn run_with_ctx<'a, F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &'a mut Ctx,
) -> Result<&'a Output, RegAllocError> {
    #[cfg(target_has_atomic = "ptr")]
    if let Some(result) = socket::serve(func, env, options, &mut ctx.output, builtin::run) {
        return result.map(|()| &ctx.output);
    }
    if !serve(func, env, &mut ctx.output) {
        builtin::run(func, env, options, &mut ctx.output)?;
    }
    Ok(&ctx.output)
}

#[cfg(all(feature = "std", any(unix, windows)))]
use tracera::cranelift::serve;

/// Without the standard library there is no environment to read, and no thread to keep buffers in.
#[cfg(not(all(feature = "std", any(unix, windows))))]
fn serve(func: &impl Function, env: &MachineEnv, output: &mut Output) -> bool {
    use tracera::ErrorKind::{Check, TooLarge};
    match tracera::run(func, env, &Default::default()) {
        Ok(allocated) => *output = allocated,
        Err(error) if matches!(error.kind(), TooLarge(..) | Check(_)) => {
            tracera::refusal::write(func, output);
        }
        Err(error) => panic!("tracera could not allocate a function: {error}"),
    }
    true
}
