//! Makes an edge block's move before the branch, where that is cheaper: if several arms of a switch need
//! it, or if the edge block is left empty and so vanishes with its jump.
//!
//! Only a move into a register that is free at the branch qualifies. No arm can tell that it was made.

use super::demand::Demand;
use crate::analysis::Facts;
use crate::assign::{Assignment, Load};
use crate::machine::RegSet;
use crate::moves::{Move, Place};
use crate::table::Buffer;
use crate::tuning;
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

/// A move that one edge could do without, and what that would save.
#[derive(Clone, Copy, Debug)]
struct Offer {
    branch: Block,
    load: Load,
    edge: u32,
    gain: f32,
}

#[derive(Debug, Default)]
pub(super) struct Hoisted {
    /// Each with one of the edge blocks that it serves.
    pub moves: Vec<(Move, Block)>,
    /// By edge, the registers that they fill. Empty if there are none.
    filled: Vec<RegSet>,
    offers: Vec<Offer>,
}

impl Hoisted {
    /// The registers that are filled for the edge with this index.
    #[inline]
    pub fn filled(&self, edge: usize) -> RegSet {
        self.filled.get(edge).copied().unwrap_or_default()
    }

    pub fn choose(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        demand: &Demand,
        allocs: &[Allocation],
    ) {
        self.moves.clear();
        self.filled.clear();
        self.offers.clear();
        if !assignment.loads.is_empty() & !assignment.is_frugal {
            self.collect(facts, assignment, demand, allocs);
        }
        if !self.offers.is_empty() {
            self.accept(facts, assignment);
        }
    }

    fn collect(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        demand: &Demand,
        allocs: &[Allocation],
    ) {
        for (index, edge) in assignment.edges.iter().enumerate() {
            if edge.loads.is_empty() | !facts.blocks[edge.from].is_edge {
                continue;
            }
            let (branch, needed) = (facts.cfg.nodes[edge.from].source, demand.at(edge.entry));
            let loads = &assignment.loads[edge.loads.range()];
            let targets =
                (loads.iter()).fold(RegSet::EMPTY, |all, load| all | load.to.set()) & needed;
            let free = targets & free_at(facts, assignment, allocs, branch);
            let is_emptied = (free == targets) & edge.slot_args.is_empty();
            let jump = tuning::EDGE_JUMP * f32::from(is_emptied) / free.count().max(1) as f32;
            let gain = facts.cost(edge.from) * (1.0 + jump);
            if (facts.blocks[branch].num_succs > 2) | (gain > facts.cost(branch)) {
                for &load in loads.iter().filter(|load| free.has(load.to)) {
                    self.offers.add(Offer {
                        branch,
                        load,
                        edge: index as u32,
                        gain,
                    });
                }
            }
        }
    }

    fn accept(&mut self, facts: &Facts, assignment: &Assignment) {
        let target = |offer: &Offer| (facts.cfg.rank(offer.branch), offer.load.to.0);
        (self.offers)
            .sort_unstable_by_key(|offer| (target(offer), offer.load.from.index(), offer.edge));
        self.filled.refill(assignment.edges.len(), RegSet::EMPTY);
        for rivals in self.offers.chunk_by(|a, b| target(a) == target(b)) {
            let (branch, mut best) = (
                rivals[0].branch,
                (facts.cost(rivals[0].branch), &rivals[..0]),
            );
            for alike in rivals.chunk_by(|a, b| a.load.from == b.load.from) {
                let gain = alike.iter().map(|offer| offer.gain).sum();
                if gain > best.0 {
                    best = (gain, alike);
                }
            }
            let Some(&Offer { load, edge, .. }) = best.1.first() else {
                continue;
            };
            (best.1.iter()).for_each(|offer| self.filled[offer.edge as usize] |= load.to.set());
            let step = Move {
                inst: facts.blocks[branch].insts.last(),
                from: load.from,
                to: Place::reg(load.to),
            };
            self.moves.add((step, assignment.edges[edge as usize].from));
        }
    }
}

/// The registers that hold nothing from just before the terminator of `branch` on. None if that
/// calls or has a result, as a move before it would come too early.
#[inline]
fn free_at(facts: &Facts, assignment: &Assignment, allocs: &[Allocation], branch: Block) -> RegSet {
    let (code, last) = (&facts.code, facts.blocks[branch].insts.last());
    let exit = assignment.exit_of(branch);
    let mut free = exit.map_or(RegSet::EMPTY, |exit| {
        facts.machine.allocatable - exit.contents.occupied
    });
    if !facts.blocks[branch].ends_bare {
        free = free.when(code.final_call(&facts.blocks, branch).is_none());
        for op in &code.ops[code.inst_ops(&facts.blocks, branch, last).range()] {
            let place = allocs[code.offsets[last as usize] as usize + op.position()].as_reg();
            let taken = place.map(|preg| facts.machine.number_of(preg.index()).set());
            free = (free - taken.unwrap_or_default()).when(op.is_use() | op.dies());
        }
    }
    free
}
