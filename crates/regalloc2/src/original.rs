//! Ion and Fastalloc as the original crate runs them, whatever is in the socket: peers for tracera.

use crate::{Ctx, Function, MachineEnv, Output, RegAllocError, RegallocOptions, builtin};

/// Allocates registers for `func` with the algorithm that `options` names.
pub fn run<F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
) -> Result<Output, RegAllocError> {
    let mut output = Output::default();
    builtin::run(func, env, options, &mut output)?;
    builtin::unless_refused(&output)?;
    Ok(output)
}

/// As [`run`], with the buffers of `ctx`.
pub fn run_with_ctx<'a, F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &'a mut Ctx,
) -> Result<&'a Output, RegAllocError> {
    builtin::run(func, env, options, &mut ctx.output)?;
    builtin::unless_refused(&ctx.output)
}
