//! Mends the edges between traces.
//!
//! A merge's state lists every value that the first trace happened to have in a register, and many
//! are never read from there. So reads are first propagated backwards over the edges, and an edge
//! then fills only the registers that are read.

use super::ParallelMove;
use super::slots::Slots;
use super::stores::Stores;
use crate::assign::{Assignment, Edge, Facts, Move, Place, RegSet};
use crate::error::Error;
use crate::table::{Buffer, NO_BLOCK};
use alloc::vec::Vec;

#[derive(Debug, Default)]
pub(super) struct Edges {
    /// The moves before each jump. They follow all other moves before it.
    pub moves: Vec<Move>,
    /// Scratch: per entry, the needed registers that its edges have been told of.
    propagated: Vec<RegSet>,
    pending: Vec<u32>,
    pub parallel: ParallelMove,
}

impl Edges {
    pub fn propagate_reads(&mut self, facts: &Facts<'_>, assignment: &mut Assignment) {
        if assignment.transfers.is_empty() {
            return;
        } else if !facts.labels.is_empty() {
            // A debugger may read any register.
            return assignment
                .entries
                .iter_mut()
                .for_each(|entry| entry.needed = RegSet::ALL);
        }
        self.propagated
            .refill(assignment.entries.len(), RegSet::EMPTY);
        self.pending.clear();
        self.pending.extend(1..assignment.entries.len() as u32);
        while let Some(index) = self.pending.pop() {
            let entry = assignment.entries[index as usize];
            let new = entry.needed
                - core::mem::replace(&mut self.propagated[index as usize], entry.needed);
            let mut next = entry.last_edge;
            while let Some(edge) = assignment.edges.get(next as usize).filter(|_| new.any()) {
                let into_regs = assignment.transfers[edge.transfers.range()]
                    .iter()
                    .take_while(|part| part.to.regs().any());
                let read = into_regs.fold(new & edge.right, |read, part| {
                    read | part.from.regs().when((part.to.regs() & new).any())
                });
                let origin = edge.origin;
                next = edge.previous;
                let before = assignment.entries[origin.entry as usize].needed;
                assignment.read(origin, read);
                let was_settled = before == self.propagated[origin.entry as usize];
                if was_settled && assignment.entries[origin.entry as usize].needed != before {
                    self.pending.push(origin.entry);
                }
            }
        }
    }

    pub fn mend(
        &mut self,
        facts: &Facts<'_>,
        assignment: &Assignment,
        stores: &Stores,
        slots: &Slots,
    ) -> Result<(), Error> {
        self.moves.clear();
        self.parallel.spares = assignment.spares;
        for edge in assignment
            .edges
            .iter()
            .filter(|edge| !edge.transfers.is_empty())
        {
            let needed = assignment.entries[edge.entry as usize].needed;
            self.gather(facts, assignment, edge, stores, slots);
            let jump = facts.code.blocks[edge.from].insts.last();
            let spare = assignment.opened - (edge.right & needed);
            self.parallel
                .resolve(facts.machine, spare, jump, &mut self.moves)
                .map_err(|kind| kind.at(edge.from, jump))?;
        }
        Ok(())
    }

    fn gather(
        &mut self,
        facts: &Facts<'_>,
        assignment: &Assignment,
        edge: &Edge,
        stores: &Stores,
        slots: &Slots,
    ) {
        let needed = assignment.entries[edge.entry as usize].needed;
        let actual = |place: Place| {
            place
                .as_home()
                .and_then(|value| slots.home(stores, value))
                .unwrap_or(place)
        };
        for part in &assignment.transfers[edge.transfers.range()] {
            if (part.to.regs() - needed).any() {
                continue;
            }
            let to = actual(part.to);
            if to.regs().is_empty() && slots.home(stores, part.value()) == Some(to) {
                let stored_in = stores
                    .index_of(part.value())
                    .map_or(NO_BLOCK, |index| stores.spills[index].stored_in);
                if part.is_stored()
                    || (stored_in != NO_BLOCK && facts.cfg.dominates(stored_in, edge.from))
                {
                    continue;
                }
            }
            self.parallel.push(
                actual(part.from),
                to,
                facts.values.info[part.value()].class(),
            );
        }
    }
}
