//! Mends the edges between traces.

use super::coalesce::Groups;
use super::demand::Demand;
use super::hoist::Hoisted;
use super::slots::Slots;
use super::stores::Stores;
use crate::analysis::Facts;
use crate::assign::Assignment;
use crate::error::Error;
use crate::moves::{Move, ParallelMove, Place, Spares};
use alloc::vec::Vec;

#[derive(Debug, Default)]
pub(super) struct Edges {
    /// The moves before each jump, after the hoisted ones. They follow all other moves before it.
    pub moves: Vec<Move>,
    pub hoisted: Hoisted,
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
        (self.moves).extend(self.hoisted.moves.iter().map(|&(step, _)| step));
        self.parallel.reset();
        self.parallel.spares = assignment.spares;
        for (index, edge) in assignment.edges.iter().enumerate() {
            if edge.loads.is_empty() & edge.slot_args.is_empty() {
                continue;
            }
            let (needed, filled) = (demand.at(edge.entry), self.hoisted.filled(index));
            for load in assignment.loads[edge.loads.range()]
                .iter()
                .filter(|load| (needed - filled).has(load.to))
            {
                // Values take turns in a slot, so one name has to stand for it in a parallel move.
                let from = load
                    .from
                    .as_home()
                    .map_or(load.from, |value| slots.place(stores, value));
                (self.parallel).push(from, Place::reg(load.to), facts.machine.class_of(load.to));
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
            let (jump, spare) = (
                facts.blocks[edge.from].insts.last(),
                assignment.paid_for - (edge.right & needed) - filled,
            );
            let resolved = self
                .parallel
                .resolve(&facts.machine, spare, jump, &mut self.moves);
            resolved.map_err(|kind| kind.at(edge.from, jump))?;
        }
        Ok(())
    }
}
