//! Which registers of each merge are really read.
//!
//! A merge's state lists every value that the first trace happened to have in a register, and many
//! are never read from there. So reads are propagated backwards over the edges, and an edge then
//! fills only the registers that are read.

use super::stores::Stores;
use crate::assign::{Assignment, EntryId};
use crate::machine::RegSet;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;

#[derive(Clone, Copy, Debug)]
struct Need {
    regs: RegSet,
    /// Those of them that the entry's edges have been told of.
    propagated: RegSet,
    is_pending: bool,
}

#[derive(Debug, Default)]
pub(super) struct Demand {
    /// Empty if no edge has a move.
    needs: Table<EntryId, Need>,
    pending: Vec<EntryId>,
}

impl Demand {
    /// The registers that hold what `entry` says, whichever edge led there.
    #[inline]
    pub fn at(&self, entry: EntryId) -> RegSet {
        (self.needs.get(entry.0 as usize)).map_or(RegSet::ALL, |need| need.regs)
    }

    pub fn propagate(&mut self, assignment: &Assignment, stores: &Stores) {
        self.needs.clear();
        if assignment.loads.is_empty() && assignment.slot_args.is_empty() {
            return;
        }
        self.needs.restart(assignment.entries.len());
        self.needs
            .extend(assignment.entries.iter().map(|entry| Need {
                regs: entry.read,
                propagated: RegSet::EMPTY,
                is_pending: true,
            }));
        for &(entry, reg) in &stores.reads {
            self.needs[entry].regs |= reg.set();
        }
        self.pending.restart(self.needs.len());
        self.pending.extend(self.needs.keys().skip(1));
        while let Some(entry) = self.pending.pop() {
            let need = &mut self.needs[entry];
            need.is_pending = false;
            let new = need.regs - core::mem::replace(&mut need.propagated, need.regs);
            if new.is_empty() {
                continue;
            }
            for edge in assignment.edges_to(entry) {
                let loads = assignment.loads[edge.loads.range()].iter();
                let read = loads.fold(new & edge.right, |read, load| {
                    read | load.from.regs().when(new.has(load.to))
                });
                let (origin, read) = (edge.origin.entry, read & edge.origin.untouched);
                let need = &mut self.needs[origin];
                if (read - need.regs).any() & !need.is_pending {
                    need.is_pending = true;
                    self.pending.push(origin);
                }
                need.regs |= read;
            }
        }
    }
}
