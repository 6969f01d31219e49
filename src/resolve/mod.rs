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

use crate::assign::{Assignment, Facts, Move, Place, PlaceKind};
use crate::error::Error;
use crate::lir::values::Echo;
use crate::table::Buffer;
use alloc::vec::Vec;
use frame::Places;
use regalloc2::{Allocation, Edit, Inst, Output, ProgPoint};

/// The buffers of this phase.
#[derive(Debug, Default)]
pub(crate) struct Resolver {
    stores: stores::Stores,
    slots: slots::Slots,
    edges: edges::Edges,
    frame: frame::Frame,
    /// Scratch: a number per instruction.
    counts: Vec<u32>,
}

impl Resolver {
    /// Adds to the edits, the spill area and the debug locations of `output`, and completes its `allocs`.
    pub fn run(
        &mut self,
        facts: &Facts<'_>,
        assignment: &mut Assignment,
        sizes: SlotSizes,
        output: &mut Output,
    ) -> Result<(), Error> {
        self.stores.place(facts, assignment, &output.allocs);
        self.edges.propagate_reads(facts, assignment);
        self.slots.assign(facts, &self.stores);
        self.edges
            .mend(facts, assignment, &self.stores, &self.slots)?;

        let moves = [&self.stores.moves[..], &assignment.moves, &self.edges.moves];
        let (total, spares) = count(moves, facts.code.num_insts(), &mut self.counts);
        self.frame
            .lay_out(&self.slots, spares, sizes, &mut output.num_spillslots)?;
        let places = Places {
            frame: &self.frame,
            machine: facts.machine,
            stores: &self.stores,
            slots: &self.slots,
        };
        write_edits(moves, total, &mut self.counts, places, &mut output.edits);
        for &(index, value) in &assignment.slot_operands {
            output.allocs[index as usize] = places.allocation(Place::home(value));
        }
        for &(index, echo) in &facts.values.echoes {
            output.allocs[index as usize] = match echo {
                Echo::Register(preg) => Allocation::reg(preg),
                Echo::Def(first) => output.allocs[first as usize],
            };
        }
        if !facts.labels.is_empty() {
            debug::locate(
                facts,
                places,
                &mut assignment.residences,
                &self.edges.moves,
                &mut self.counts,
                &mut output.debug_locations,
            );
        }
        Ok(())
    }
}

/// Counts the moves before each instruction. Returns their total, and a bit per spare slot in use.
fn count(moves: [&[Move]; 3], num_insts: usize, counts: &mut Vec<u32>) -> (usize, u8) {
    counts.refill(num_insts, 0);
    let (mut total, mut spares) = (0, 0);
    for step in moves.into_iter().flatten() {
        let is_made = step.to != Place::UNDECIDED;
        counts[step.inst as usize] += u32::from(is_made);
        total += usize::from(is_made);
        if let PlaceKind::Spare(spare) = step.to.kind() {
            spares |= 1 << spare;
        }
    }
    (total, spares)
}

/// Appends the moves sorted by instruction. The moves before one instruction keep their order.
fn write_edits(
    moves: [&[Move]; 3],
    total: usize,
    counts: &mut [u32],
    places: Places<'_>,
    edits: &mut Vec<(ProgPoint, Edit)>,
) {
    let mut start = edits.len() as u32;
    for count in counts.iter_mut() {
        start += core::mem::replace(count, start);
    }
    let nothing = Edit::Move {
        from: Allocation::none(),
        to: Allocation::none(),
    };
    edits.resize(edits.len() + total, (ProgPoint::from_index(0), nothing));
    for step in moves
        .into_iter()
        .flatten()
        .filter(|step| step.to != Place::UNDECIDED)
    {
        let next = &mut counts[step.inst as usize];
        let edit = Edit::Move {
            from: places.allocation(step.from),
            to: places.allocation(step.to),
        };
        edits[*next as usize] = (ProgPoint::before(Inst(step.inst)), edit);
        *next += 1;
    }
}
