//! Debug locations: where each labelled value is as each instruction starts.
//!
//! The live ranges say when a value is in a register. Wherever else it is live, it is in its home
//! slot. A debugger shows a value without a location as optimised out, so leaving one out is always
//! safe.

use super::live_ranges::{LiveRange, LiveRanges, Whereabouts};
use super::resolved::{Label, Resolved};
use crate::lir::op::Value;
use crate::moves::Place;
use crate::table::{Buffer, Span};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block, Inst, Output, ProgPoint};

pub(crate) type Location = (u32, ProgPoint, ProgPoint, Allocation);

/// Labels times blocks can be quadratic, so each element of the input pays for this many steps.
const STEPS_PER_ELEMENT: usize = 32;
/// So can the locations. A function gets one per element, less one per block and one for every so
/// many bytes that its moves have taken.
const BYTES_PER_LOCATION: usize = 56;
/// It gets this many in any case.
const LEAST_LOCATIONS: usize = 1 << 14;

#[derive(Debug, Default)]
pub(super) struct Locations {
    ranges: LiveRanges,
    /// The blocks in the order of their instructions.
    layout: Vec<Block>,
    /// The sorted jumps that have moves before them, which the live ranges do not follow.
    mended: Vec<u32>,
}

struct Locator<'a> {
    resolved: Resolved<'a>,
    tables: &'a Locations,
    out: &'a mut Vec<Location>,
    steps_left: usize,
    most_locations: usize,
}

impl Locations {
    pub fn find(&mut self, resolved: Resolved<'_>, labels: &[Label], output: &mut Output) {
        let elements = resolved.facts.code.size() + labels.len();
        let taken = resolved.facts.blocks.len() + resolved.assignment.bytes() / BYTES_PER_LOCATION;
        let most_locations = elements.saturating_sub(taken).max(LEAST_LOCATIONS);
        resolved.facts.blocks.lay_out(&mut self.layout);
        self.ranges.trace(
            resolved,
            labels,
            &self.layout,
            &output.allocs,
            most_locations,
        );
        self.mended.clear();
        self.mended
            .extend(resolved.edge_moves.iter().map(|step| step.inst));
        self.mended.sort_unstable();

        let mut locator = Locator {
            resolved,
            tables: self,
            out: &mut output.debug_locations,
            steps_left: elements.saturating_mul(STEPS_PER_ELEMENT),
            most_locations,
        };
        for &(vreg, from, to, label) in labels {
            if let Some(value) = resolved.facts.code.find(vreg.vreg()) {
                let alias = resolved.facts.code.alias_block(vreg.vreg());
                let named_in = alias.unwrap_or(resolved.facts.code.values[value].block);
                let (start, end) = (from.0, to.0);
                locator.label(label, value, named_in, Span { start, end });
            }
        }
    }
}

/// Sorts the locations, and cuts those of one label that overlap.
pub(crate) fn tidy(locations: &mut Vec<Location>) {
    locations.sort_unstable();
    locations.dedup_by(|next, last| {
        if next.0 != last.0 {
            return false;
        } else if next.3 == last.3 && next.1 <= last.2 {
            last.2 = last.2.max(next.2);
        }
        next.1 = next.1.max(last.2);
        next.1 >= next.2
    });
}

impl Locator<'_> {
    /// The label applies only where `named_in` dominates, as it may belong to an alias of `value`.
    fn label(&mut self, label: u32, value: Value, named_in: Block, mut insts: Span) {
        let (facts, layout) = (self.resolved.facts, &self.tables.layout);
        let ranges = self.tables.ranges.of(value);
        // A value without a slot is nowhere but in its registers.
        if self.resolved.stores.of(value).is_none() {
            let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else {
                return;
            };
            (insts.start, insts.end) = (
                insts.start.max(first.insts.start),
                insts.end.min(last.insts.end),
            );
        }
        let earlier = layout.partition_point(|&block| facts.blocks[block].insts.end <= insts.start);
        for &block in &layout[earlier..] {
            if facts.blocks[block].insts.start >= insts.end || self.steps_left == 0 {
                break;
            }
            self.steps_left -= 1;
            if self.tables.ranges.covers(block)
                && facts.cfg.dominates(named_in, block)
                && let Some(life) = self.life(value, block, ranges)
            {
                let (start, end) = (life.start.max(insts.start), life.end.min(insts.end));
                self.fill(label, value, block, Span { start, end }, ranges);
            }
        }
    }

    /// The instructions of `block` at whose start `value` is live.
    fn life(&self, value: Value, block: Block, ranges: &[LiveRange]) -> Option<Span> {
        let (facts, live) = (self.resolved.facts, self.resolved.facts.live());
        let (info, insts) = (&facts.code.values[value], facts.blocks[block].insts);
        let start = if info.block != block && !live.at_entry(value, block) {
            return None;
        } else if info.block == block && !info.is_param() {
            facts.code.def_inst(&facts.blocks, info) + 1
        } else {
            insts.start
        };
        let latest = ranges[..ranges.partition_point(|range| range.insts.start < insts.end)].last();
        let end = if live.at_exit(value, block) {
            insts.end
        } else {
            latest?.insts.end.min(insts.end)
        };
        let is_in_slot = latest.is_none_or(|range| range.insts.end < insts.end);
        let is_stale = end == insts.end
            && self.tables.mended.binary_search(&insts.last()).is_ok()
            && !(is_in_slot && self.keeps_slot(value, block));
        Some(Span {
            start,
            end: end - u32::from(is_stale),
        })
    }

    /// Whether `value` keeps its slot into the merge after `block`, so that no move of that edge writes it.
    fn keeps_slot(&self, value: Value, block: Block) -> bool {
        let Resolved { facts, stores, .. } = self.resolved;
        let (Some(merge), Some(spill)) = (facts.blocks[block].merge_after(), stores.of(value))
        else {
            return false;
        };
        // A slot that is first written inside a loop may serve another value at the loop's head.
        stores.spills[spill].start < facts.code.bodies[merge].head()
            && facts.live().at_entry(value, merge)
    }

    fn fill(
        &mut self,
        label: u32,
        value: Value,
        block: Block,
        Span { mut start, end }: Span,
        ranges: &[LiveRange],
    ) {
        let Resolved {
            facts,
            stores,
            frame,
            ..
        } = self.resolved;
        let spill = stores.of(value).map(|spill| &stores.spills[spill]);
        let home = spill.map(|_| Place::home(value));
        let stored_in = spill.and_then(|spill| spill.stored_in);
        let is_stored =
            stored_in.is_some_and(|site| site != block && facts.cfg.dominates(site, block));
        let mut ahead = &ranges[ranges.partition_point(|range| range.insts.end <= start)..];
        while start < end && self.steps_left > 0 {
            let (until, place) = match ahead {
                [next, rest @ ..] if next.insts.start <= start => {
                    ahead = rest;
                    let place = match next.whereabouts {
                        Whereabouts::Reg(reg) => Some(Place::reg(reg)),
                        Whereabouts::Slot => home,
                        Whereabouts::Unfilled => home.filter(|_| is_stored),
                    };
                    (next.insts.end, place)
                }
                [next, ..] => (next.insts.start, home),
                [] => (end, home),
            };
            let [from, to] = [start, until.min(end)].map(|inst| ProgPoint::before(Inst(inst)));
            // Growing holds the buffer twice, so it happens for the last time while that is cheap.
            if self.out.len() == self.most_locations / 4 {
                self.out.reserve_exact(self.most_locations - self.out.len());
            }
            let is_full = self.out.len() >= self.most_locations;
            match (
                self.out.last_mut(),
                place.map(|place| frame.allocation(place)),
            ) {
                (_, None) => {}
                (Some(last), Some(place)) if (last.0, last.2, last.3) == (label, from, place) => {
                    last.2 = to
                }
                _ if is_full => {
                    self.steps_left = 0;
                    return;
                }
                (_, Some(place)) => self.out.add((label, from, to, place)),
            }
            start = until;
            self.steps_left -= 1;
        }
    }
}
