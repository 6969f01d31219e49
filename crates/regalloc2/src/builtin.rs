//! Runs the published crate's Ion or Fastalloc.

use crate::narrow::{self, Narrow};
use crate::{Function, MachineEnv, Output, RegAllocError, RegallocOptions};
use alloc::boxed::Box;
use tracera::refusal;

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

/// A function with more values than 0.14 can name gets a [`refusal`].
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

    let Ok(narrow) = Narrow::new(func, &mut scratch.tables) else {
        refusal::write(func, output);
        return Ok(());
    };
    narrow.allocate(env, options, &mut scratch.ion)?;
    output.swap_with(&mut scratch.ion.output);

    #[cfg(target_has_atomic = "ptr")]
    SCRATCH.set((func.num_insts() <= LARGEST_KEPT).then_some(scratch));
    Ok(())
}

/// Turns a [`refusal`] into an error, for callers that can take one.
pub(crate) fn unless_refused(output: &Output) -> Result<&Output, RegAllocError> {
    match refusal::is(output) {
        true => Err(RegAllocError::TooManyLiveRegs),
        false => Ok(output),
    }
}
