//! Completes an [`Assignment`]: lets parameters share slots with their arguments, places the stores,
//! shares out the slots, mends the edges, and writes the [`Output`].
//!
//! It reads the assignment and the facts, and changes neither. Debug labels are looked at last, so
//! they cannot change the code.

mod coalesce;
mod demand;
mod edges;
mod edits;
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
use crate::moves::Place;
use alloc::vec::Vec;
use edits::Edits;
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
        let edits = Edits::new(facts, assignment, &self.stores, &self.edges);
        let explainer = reasons::Explainer::new(facts, assignment);
        explainer.explain(edits, &self.edges.hoisted, &mut self.cursors, reasons);
    }

    fn write_edits(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        out: &mut Vec<(ProgPoint, Edit)>,
    ) {
        let edits = Edits::new(facts, assignment, &self.stores, &self.edges);
        let (first, count) = (out.len(), edits.len());
        if count == 0 {
            return;
        }
        let nothing = Edit::Move {
            from: Allocation::none(),
            to: Allocation::none(),
        };
        out.reserve_exact(count);
        out.resize(first + count, (ProgPoint::from_index(0), nothing));
        let (out, frame) = (&mut out[..], &self.frame);
        edits.place(first, &mut self.cursors, |_, step, index| {
            let (from, to) = (frame.allocation(step.from), frame.allocation(step.to));
            out[index as usize] = (ProgPoint::before(Inst(step.inst)), Edit::Move { from, to });
        });
    }
}
