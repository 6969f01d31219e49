//! Runs the published crate's Ion or Fastalloc.

use crate::function::Published;
use crate::{Function, MachineEnv, Output, RegAllocError, RegallocOptions};

#[cfg(feature = "std")]
pub(crate) const VERSION: &str = "0.14.0";

pub(crate) fn run<F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
    output: &mut Output,
) -> Result<(), RegAllocError> {
    with_scratch(|ctx| {
        published::run_with_ctx(&Published(func), env, options, ctx)?;
        output.swap_with(&mut ctx.output);
        Ok(())
    })
}

/// Ion's buffers are not `Send` in 0.14, so they stay with the thread instead of in [`crate::Ctx`].
#[cfg(feature = "std")]
fn with_scratch<R>(work: impl FnOnce(&mut published::Ctx) -> R) -> R {
    use alloc::boxed::Box;
    std::thread_local! {
        static SCRATCH: core::cell::Cell<Option<Box<published::Ctx>>> = const { core::cell::Cell::new(None) };
    }
    let mut ctx = SCRATCH.take().unwrap_or_default();
    let result = work(&mut ctx);
    SCRATCH.set(Some(ctx));
    result
}

#[cfg(not(feature = "std"))]
fn with_scratch<R>(work: impl FnOnce(&mut published::Ctx) -> R) -> R {
    work(&mut published::Ctx::default())
}
