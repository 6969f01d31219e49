//! Completes an [`Assignment`]: lets parameters share slots with their arguments, places the stores,
//! shares out the slots, mends the edges, and writes the [`Output`].
//!
//! It reads the assignment and the facts, and changes neither. Debug labels are looked at last, so
//! they cannot change the code.

mod coalesce;
mod demand;
mod edges;
mod frame;
mod hoist;
mod live_ranges;
mod locations;
mod reasons;
mod resolved;
mod slots;
mod stores;

pub(crate) use frame::SlotSizes;
pub(crate) use locations::tidy as tidy_debug_locations;
pub(crate) use reasons::Reasons;

use crate::analysis::Facts;
use crate::assign::Assignment;
use crate::error::Error;
use crate::moves::{Move, Place};
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::{Allocation, Edit, Inst, Output, ProgPoint};
use resolved::Label;

/// The buffers of this phase.
#[derive(Debug, Default)]
pub(crate) struct Resolver {
    groups: coalesce::Groups,
    stores: stores::Stores,
    demand: demand::Demand,
    slots: slots::Slots,
    edges: edges::Edges,
    frame: frame::Frame,
    locations: locations::Locations,
    /// Scratch: per instruction, where its next edit goes.
    cursors: Vec<u32>,
}

impl Resolver {
    /// Adds to the edits and the spill area of `output`, and completes its `allocs`.
    pub fn run(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        sizes: SlotSizes,
        output: &mut Output,
    ) -> Result<(), Error> {
        self.groups.coalesce(facts, assignment);
        self.stores
            .place(facts, assignment, &self.groups, &output.allocs);
        self.demand.propagate(assignment, &self.stores);
        self.slots.assign(facts, &self.stores, &self.groups);
        (self.edges.hoisted).choose(facts, assignment, &self.demand, &output.allocs);
        (self.edges).mend(
            facts,
            assignment,
            &self.demand,
            (&self.groups, &self.stores, &self.slots),
        )?;
        let spilled = (&self.stores, &self.slots, self.edges.spares());
        self.frame
            .lay_out(facts, spilled, sizes, &mut output.num_spillslots)?;
        self.write_edits(facts, assignment, &mut output.edits);
        for &(index, value) in &assignment.slot_operands {
            output.allocs[index as usize] = self.frame.allocation(Place::home(value));
        }
        facts.code.place_presets(&mut output.allocs);
        Ok(())
    }

    /// Adds the debug locations of the function that has just been resolved.
    #[cold]
    pub fn locate(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        labels: &[Label],
        output: &mut Output,
    ) {
        let resolved = resolved::Resolved {
            facts,
            assignment,
            demand: &self.demand,
            stores: &self.stores,
            frame: &self.frame,
            edge_moves: &self.edges.moves,
        };
        self.locations.find(resolved, labels, output);
    }

    /// Adds the reasons of the function that has just been resolved.
    #[cold]
    pub fn explain(&mut self, facts: &Facts, assignment: &Assignment, reasons: &mut Reasons) {
        // Each cursor has reached the first edit of the next instruction.
        if !self.cursors.is_empty() {
            self.cursors.rotate_right(1);
            self.cursors[0] = reasons.of_edits.len() as u32;
        }
        let explainer = reasons::Explainer::new(facts, assignment);
        explainer.explain(&self.stores, &self.edges, &mut self.cursors, reasons);
    }

    /// Appends the moves sorted by instruction. The moves before one instruction keep their order.
    fn write_edits(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        edits: &mut Vec<(ProgPoint, Edit)>,
    ) {
        let (stores, moves, edge_moves) =
            (&self.stores, &assignment.moves[..], &self.edges.moves[..]);
        let count = stores.early.len() + stores.late.len() + moves.len() + edge_moves.len();
        if count == 0 {
            return;
        }
        self.cursors.refill(facts.blocks.num_insts, 0);
        let cursors = &mut self.cursors[..];
        for list in [&stores.early, moves, edge_moves] {
            list.iter()
                .for_each(|step| cursors[step.inst as usize] += 1);
        }
        (stores.late.iter()).for_each(|(_, step)| cursors[step.inst as usize] += 1);
        let mut end = edits.len() as u32;
        for cursor in cursors.iter_mut() {
            end += core::mem::replace(cursor, end);
        }
        let nothing = Edit::Move {
            from: Allocation::none(),
            to: Allocation::none(),
        };
        edits.reserve_exact(count);
        edits.resize(end as usize, (ProgPoint::from_index(0), nothing));
        let (edits, frame) = (&mut edits[..], &self.frame);
        let mut write = |list: &[Move]| {
            for step in list {
                let cursor = &mut cursors[step.inst as usize];
                let (from, to) = (frame.allocation(step.from), frame.allocation(step.to));
                edits[*cursor as usize] =
                    (ProgPoint::before(Inst(step.inst)), Edit::Move { from, to });
                *cursor += 1;
            }
        };
        write(&stores.early);
        let mut written = 0;
        for &(moves_before, store) in &stores.late {
            write(&moves[written..moves_before as usize]);
            write(&[store]);
            written = moves_before as usize;
        }
        write(&moves[written..]);
        write(edge_moves);
    }
}
