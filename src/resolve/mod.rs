//! Completes an [`Assignment`]: places the stores, shares out the slots, mends the edges, and
//! writes the [`Output`].

mod debug;
mod edges;
mod frame;
mod parallel;
mod slots;
mod stores;

pub(crate) use debug::tidy as tidy_debug_locations;
pub(crate) use frame::SlotSizes;
pub(crate) use parallel::ParallelMove;

use crate::assign::{Assignment, Facts, Move, Place};
use crate::error::Error;
use crate::lir::values::Echo;
use crate::liveness::Webs;
use crate::table::Buffer;
use alloc::vec::Vec;
use frame::Frame;
use regalloc2::{Allocation, Edit, Inst, Output, ProgPoint};

/// The buffers of this phase.
#[derive(Debug, Default)]
pub(crate) struct Resolver {
    stores: stores::Stores,
    slots: slots::Slots,
    edges: edges::Edges,
    frame: Frame,
    /// Scratch: a number per instruction.
    counts: Vec<u32>,
}

impl Resolver {
    /// Adds to the edits, the spill area and the debug locations of `output`, and completes its `allocs`.
    pub fn run(
        &mut self,
        facts: &Facts<'_>,
        webs: &Webs,
        assignment: &mut Assignment,
        sizes: SlotSizes,
        output: &mut Output,
    ) -> Result<(), Error> {
        self.stores.place(facts, assignment, &output.allocs);
        self.edges.propagate_reads(facts, assignment);
        self.slots.assign(
            facts,
            &self.stores,
            assignment.has_slot_params().then_some(webs),
        );
        self.edges
            .mend(facts, assignment, &self.stores, &self.slots)?;

        let spares = self.edges.parallel.spares;
        self.frame.lay_out(
            facts,
            &self.stores,
            &self.slots,
            spares,
            sizes,
            &mut output.num_spillslots,
        )?;
        assignment.moves.retain(|step| step.to != Place::UNDECIDED);
        self.counts.refill(facts.code.num_insts(), 0);
        write_edits(
            [&self.stores.moves, &assignment.moves, &self.edges.moves],
            &mut self.counts,
            &self.frame,
            &mut output.edits,
        );
        for &(index, value) in &assignment.slot_operands {
            output.allocs[index as usize] = self.frame.allocation(Place::home(value));
        }
        for &(index, echo) in &facts.values.echoes {
            output.allocs[index as usize] = match echo {
                Echo::Register(preg) => Allocation::reg(preg),
                Echo::Def(first) => output.allocs[first as usize],
            };
        }
        if !facts.labels.is_empty() {
            assignment.join_residences();
            debug::locate(
                facts,
                (&self.frame, &self.stores),
                &assignment.residences,
                &self.edges.moves,
                &mut self.counts,
                &mut output.debug_locations,
            );
        }
        Ok(())
    }
}

/// Appends the moves sorted by instruction. The moves before one instruction keep their order.
/// `counts` has a zero per instruction.
fn write_edits(
    moves: [&[Move]; 3],
    counts: &mut [u32],
    frame: &Frame,
    edits: &mut Vec<(ProgPoint, Edit)>,
) {
    for step in moves.into_iter().flatten() {
        counts[step.inst as usize] += 1;
    }
    let mut end = edits.len() as u32;
    for count in counts.iter_mut() {
        end += core::mem::replace(count, end);
    }
    let nothing = Edit::Move {
        from: Allocation::none(),
        to: Allocation::none(),
    };
    edits.reserve_exact(end as usize - edits.len());
    edits.resize(end as usize, (ProgPoint::from_index(0), nothing));
    let edits = &mut edits[..];
    for list in moves {
        for step in list {
            let next = &mut counts[step.inst as usize];
            let edit = Edit::Move {
                from: frame.allocation(step.from),
                to: frame.allocation(step.to),
            };
            edits[*next as usize] = (ProgPoint::before(Inst(step.inst)), edit);
            *next += 1;
        }
    }
}
