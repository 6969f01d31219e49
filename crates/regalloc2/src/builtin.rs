//! Runs the published crate's Ion or Fastalloc.

use crate::narrow::{self, Narrow};
use crate::{Function, MachineEnv, Output, RegAllocError, RegallocOptions};
use alloc::boxed::Box;

/// Buffers are kept for the next function unless this one had more instructions.
#[cfg(target_has_atomic = "ptr")]
const LARGEST_KEPT: usize = 100_000;

#[derive(Default)]
struct Scratch {
    ion: published::Ctx,
    tables: narrow::Tables,
}

// SAFETY: `published::Ctx` is not `Send` only for the `Rc` of its arena. Every clone of that lies
// within the same context, so they all change threads together. regalloc2 0.15 declares the same.
#[allow(unsafe_code)]
unsafe impl Send for Scratch {}

#[cfg(target_has_atomic = "ptr")]
static SCRATCH: interface::bare::PerThread<Box<Scratch>> = interface::bare::PerThread::new();

pub(crate) fn run<F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
    output: &mut Output,
) -> Result<(), RegAllocError> {
    #[cfg(target_has_atomic = "ptr")]
    let mut scratch = SCRATCH.take().unwrap_or_default();
    #[cfg(not(target_has_atomic = "ptr"))]
    let mut scratch = Box::<Scratch>::default();

    Narrow::new(func, &mut scratch.tables)?.allocate(env, options, &mut scratch.ion)?;
    output.swap_with(&mut scratch.ion.output);

    #[cfg(target_has_atomic = "ptr")]
    SCRATCH.set((func.num_insts() <= LARGEST_KEPT).then_some(scratch));
    Ok(())
}
