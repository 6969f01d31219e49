//! Lets the edges to a merge outvote the first one.
//!
//! If most edges would move a value from one register into another, it is cheaper for all to deliver
//! it in the first, and to make that move once at the head of the merge.

use super::demand::Demand;
use crate::analysis::Facts;
use crate::assign::{Assignment, Edge, EntryId};
use crate::machine::{Reg, RegSet};
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// The value that a merge wants in `wanted` arrives in `delivered`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Detour {
    pub wanted: Reg,
    pub delivered: Reg,
}

/// The running majority among the sources of one register.
#[derive(Clone, Copy, Debug, Default)]
struct Vote {
    source: Reg,
    lead: f32,
}

#[derive(Debug, Default)]
pub(super) struct Consensus {
    /// The merges that have detours or reloads.
    pub merges: Vec<(Block, EntryId)>,
    /// Empty if there are none.
    spans: Table<EntryId, Span>,
    detours: Vec<Detour>,
}

impl Consensus {
    #[inline]
    pub fn detours(&self, entry: EntryId) -> &[Detour] {
        (self.spans.get(entry.0 as usize)).map_or(&[], |span| &self.detours[span.range()])
    }

    #[inline]
    pub fn find(&mut self, facts: &Facts, assignment: &Assignment, demand: &Demand) {
        self.merges.clear();
        self.spans.clear();
        self.detours.clear();
        if assignment.loads.len() < 2 {
            return;
        }
        for entry in assignment.entries.keys().skip(1) {
            let data = &assignment.entries[entry];
            if !data.is_contested() {
                continue;
            }
            if !facts.code.has_clobbering_jump {
                self.poll(
                    facts,
                    assignment,
                    entry,
                    (demand.at(entry) & data.contents.occupied) - data.reloaded,
                );
            }
            if data.reloaded.any() || !self.detours(entry).is_empty() {
                self.merges.add((data.block, entry));
            }
        }
    }

    #[inline(never)]
    fn poll(&mut self, facts: &Facts, assignment: &Assignment, entry: EntryId, needed: RegSet) {
        let edges = || assignment.edges_to(entry);
        let moves = |edge: &Edge| {
            let loads = assignment.loads[edge.loads.range()].iter();
            loads.filter_map(move |load| {
                Some((
                    load.from.regs().when(needed.has(load.to)).iter().next()?,
                    load.to,
                ))
            })
        };
        let (mut votes, mut contested) = ([Vote::default(); Reg::COUNT], RegSet::EMPTY);
        for edge in edges().filter(|edge| !edge.loads.is_empty()) {
            let cost = facts.cost_in(edge.from);
            for (source, to) in moves(edge) {
                let vote = &mut votes[to.index()];
                contested |= to.set();
                vote.lead += if vote.source == source { cost } else { -cost };
                if vote.lead < 0.0 {
                    *vote = Vote {
                        source,
                        lead: -vote.lead,
                    };
                }
            }
        }
        if contested.is_empty() {
            return;
        }
        let merge = assignment.entries[entry].block;
        let mut gains = [-facts.cost(merge); Reg::COUNT];
        for edge in edges() {
            let cost = facts.cost_in(edge.from);
            (edge.right & contested)
                .iter()
                .for_each(|reg| gains[reg.index()] -= cost);
            for (source, to) in moves(edge) {
                gains[to.index()] += cost * f32::from(votes[to.index()].source == source);
            }
        }
        // Each register can deliver one value, so a detour through one that keeps its own is off.
        let mut winners = contested.filter(|reg| gains[reg.index()] > 0.0);
        loop {
            let mut taken = needed - winners;
            let possible = winners.filter(|reg| {
                let source = votes[reg.index()].source;
                let is_free = !taken.has(source);
                taken |= source.set();
                is_free
            });
            if core::mem::replace(&mut winners, possible) == possible {
                break;
            }
        }
        if winners.any() {
            let start = self.detours.len();
            self.detours.extend(winners.iter().map(|wanted| Detour {
                wanted,
                delivered: votes[wanted.index()].source,
            }));
            self.spans.resize(assignment.entries.len(), Span::default());
            self.spans[entry] = Span::new(start, self.detours.len());
        }
    }
}
