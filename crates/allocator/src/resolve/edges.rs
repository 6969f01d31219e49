//! Mends the edges between traces.

use super::coalesce::Groups;
use super::consensus::{Consensus, Detour};
use super::demand::Demand;
use super::slots::Slots;
use super::stores::Stores;
use crate::analysis::Facts;
use crate::assign::Assignment;
use crate::error::Error;
use crate::machine::Reg;
use crate::moves::{Move, ParallelMove, Place, Spares};
use alloc::vec::Vec;

#[derive(Debug, Default)]
pub(super) struct Edges {
    /// The moves before each jump. They follow all other moves before it.
    pub moves: Vec<Move>,
    /// The moves at the heads of merges. They precede all others.
    pub head_moves: Vec<Move>,
    consensus: Consensus,
    parallel: ParallelMove,
}

impl Edges {
    /// The spare slots that any move of the function uses.
    pub fn spares(&self) -> Spares {
        self.parallel.spares
    }

    pub fn mend(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        demand: &Demand,
        (groups, stores, slots): (&Groups, &Stores, &Slots),
    ) -> Result<(), Error> {
        self.moves.clear();
        self.head_moves.clear();
        self.consensus.find(facts, assignment, demand);
        self.parallel.spares = assignment.spares;
        // Values take turns in a slot, so one name has to stand for it in a parallel move.
        let actual = |place: Place| {
            place
                .as_home()
                .map_or(place, |value| slots.place(stores, value))
        };
        for edge in assignment.edges.iter() {
            let detours = self.consensus.detours(edge.entry);
            if edge.loads.is_empty() & edge.slot_args.is_empty() & detours.is_empty() {
                continue;
            }
            let needed = demand.at(edge.entry) - assignment.entries[edge.entry].reloaded;
            let mut in_place = edge.right & needed;
            let detoured = detours
                .iter()
                .filter(|detour| edge.right.has(detour.wanted));
            in_place = detoured
                .clone()
                .fold(in_place, |regs, detour| regs - detour.wanted.set());
            let kept = detoured.map(|detour| (Place::reg(detour.wanted), detour.wanted));
            let loads = assignment.loads[edge.loads.range()]
                .iter()
                .filter(|load| needed.has(load.to));
            for (from, wanted) in loads.map(|load| (actual(load.from), load.to)).chain(kept) {
                let to = delivered(detours, wanted);
                if from == Place::reg(to) {
                    in_place |= to.set();
                } else {
                    self.parallel
                        .push(from, Place::reg(to), facts.machine.class_of(to));
                }
            }
            for arg in &assignment.slot_args[edge.slot_args.range()] {
                if groups.share(arg.param, arg.value) {
                    continue;
                }
                let from = arg
                    .reg
                    .map_or_else(|| slots.place(stores, arg.value), Place::reg);
                let to = slots.place(stores, arg.param);
                if from != to {
                    self.parallel
                        .push(from, to, facts.code.values[arg.param].class());
                }
            }
            let jump = facts.blocks[edge.from].insts.last();
            let spare = assignment.paid_for - in_place;
            let resolved = self
                .parallel
                .resolve(&facts.machine, spare, jump, &mut self.moves);
            resolved.map_err(|kind| kind.at(edge.from, jump))?;
        }
        for &(merge, entry) in &self.consensus.merges {
            let data = &assignment.entries[entry];
            let mut spare = assignment.paid_for - data.contents.occupied;
            for reg in (data.reloaded & demand.at(entry)).iter() {
                let value = assignment.rows.holders(data.contents)[reg.index()];
                self.parallel.push(
                    slots.place(stores, value),
                    Place::reg(reg),
                    facts.machine.class_of(reg),
                );
            }
            for &Detour { wanted, delivered } in self.consensus.detours(entry) {
                spare |= wanted.set();
                self.parallel.push(
                    Place::reg(delivered),
                    Place::reg(wanted),
                    facts.machine.class_of(wanted),
                );
            }
            let head = facts.blocks[merge].insts.start;
            let resolved = self
                .parallel
                .resolve(&facts.machine, spare, head, &mut self.head_moves);
            resolved.map_err(|kind| kind.at(merge, head))?;
        }
        Ok(())
    }
}

/// The register in which an edge delivers what its merge wants in `wanted`.
#[inline]
fn delivered(detours: &[Detour], wanted: Reg) -> Reg {
    let detour = detours.iter().find(|detour| detour.wanted == wanted);
    detour.map_or(wanted, |detour| detour.delivered)
}
