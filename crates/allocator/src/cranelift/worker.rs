//! Each thread's allocator, and what becomes of a function that is given to it.

use super::incident::Subject;
use super::totals::Totals;
use crate::cost::Counts;
use crate::{Allocator, ErrorKind, Options, limits, refusal};
use core::cell::Cell;
use regalloc2::flat::{Flat, Spare};
use regalloc2::{Function, MachineEnv, Output};
use std::boxed::Box;
use std::time::Instant;

/// After a function with more elements of any one kind, the thread gives its buffers back.
const LARGEST_KEPT: usize = 100_000;

std::thread_local! {
    /// Empty while in use, so that a panic drops a half-used allocator.
    static ALLOCATOR: Cell<Option<Box<Allocator>>> = const { Cell::new(None) };
    static SPARE: Cell<Option<Spare>> = const { Cell::new(None) };
}

/// A function, and how to make it quick to read.
pub(super) type Source<'a> = (&'a dyn Function, &'a dyn Fn(Spare) -> Flat<'a>);

/// Lends out the allocator that serves Cranelift on this thread, to read the traces of the last
/// function or to set a trace builder or policy. Its options are overwritten for each function.
///
/// It has no traces after a function with more than 100,000 instructions, values or operands, since it
/// gives such a function's memory back at once.
pub fn with_allocator<R>(work: impl FnOnce(&mut Allocator) -> R) -> R {
    let fresh = || Box::new(Allocator::default().serving_cranelift());
    let mut allocator = ALLOCATOR.take().unwrap_or_else(fresh);
    let result = work(&mut allocator);
    ALLOCATOR.set(Some(allocator));
    result
}

/// Leaves an allocation or a [`refusal`] in `output`, and gives the totals of this one function.
pub(super) fn allocate(
    (function, flatten): Source<'_>,
    env: &MachineEnv,
    output: &mut Output,
    options: &Options,
) -> Totals {
    let start = Instant::now();
    let subject = Subject {
        function,
        env,
        options,
    };
    let (traces, second_try) = subject.watch(|| {
        with_allocator(|allocator| {
            if allocator.options() != options {
                allocator.set_options(options.clone());
            }
            let result = limits::admit(function).map_err(Into::into).and_then(|()| {
                let flat = flatten(SPARE.take().unwrap_or_default());
                let result = allocator.run(&flat, env).map(drop);
                SPARE.set((flat.num_insts() <= LARGEST_KEPT).then(|| flat.into_spare()));
                result
            });
            let outcome = (
                result.map(|()| allocator.num_traces()),
                allocator.second_try().cloned(),
            );
            let is_large = allocator.room().max(function.num_vregs()) > LARGEST_KEPT;
            // The caller's buffers become the allocator's, and may be those of a large function.
            if output.allocs.capacity().max(output.edits.capacity()) > 2 * LARGEST_KEPT {
                *output = Output::default();
            }
            allocator.swap_output(output);
            if is_large || outcome.0.is_err() {
                allocator.release_buffers();
            }
            outcome
        })
    });

    let mut done = Totals {
        second_tries: second_try.is_some().into(),
        ..Totals::default()
    };
    match traces {
        Ok(traces) => {
            let counts = Counts::of_edits(&output.edits, env);
            done.functions = 1;
            done.instructions = output.inst_alloc_offsets.len() as u64;
            done.traces = traces as u64;
            (done.moves, done.spills, done.reloads) = (counts.moves, counts.spills, counts.reloads);
            if let Some(cause) = second_try {
                subject.second_try(&cause);
            }
        }
        Err(error) => {
            refusal::write(function, output);
            done.refusals = 1;
            match error.kind() {
                ErrorKind::TooLarge(..) => subject.too_large(&error),
                ErrorKind::Check(_) => subject.both_tries_failed(&error),
                _ if second_try.is_some() => subject.both_tries_failed(&error),
                _ => subject.malformed(&error),
            }
        }
    }
    done.time = start.elapsed();
    done
}
