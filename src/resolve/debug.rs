//! Debug locations: where each labelled value is as each instruction starts.
//!
//! Walking the traces recorded when a value is in a register. Wherever else it is live, it is in its
//! home slot. A debugger shows a value without a location as optimised out, so leaving one out is
//! always safe.

use super::frame::Frame;
use super::stores::Stores;
use crate::assign::{Facts, Move, Place, Reg, Residence};
use crate::lir::op::Value;
use crate::table::Buffer;
use crate::table::Span;
use alloc::vec::Vec;
use regalloc2::{Allocation, Block, Inst, ProgPoint};

type Location = (u32, ProgPoint, ProgPoint, Allocation);

/// Labels times blocks can be quadratic, so each element of the input pays for this many steps.
const STEPS_PER_ELEMENT: usize = 32;
/// So can the locations. A function gets one per element, or this many if that is more. Those of the
/// benchmarks need under half of that.
const LEAST_LOCATIONS: usize = 1 << 15;

struct Locator<'a> {
    facts: &'a Facts<'a>,
    frame: &'a Frame,
    stores: &'a Stores,
    /// The sorted jumps that have moves before them, after which the recorded state is stale.
    mended: &'a [u32],
    out: &'a mut Vec<Location>,
    steps_left: usize,
    most_locations: usize,
}

#[cold]
pub(super) fn locate(
    facts: &Facts<'_>,
    (frame, stores): (&Frame, &Stores),
    residences: &[Residence],
    edge_moves: &[Move],
    mended: &mut Vec<u32>,
    out: &mut Vec<Location>,
) {
    mended.clear();
    mended.extend(edge_moves.iter().map(|step| step.inst));
    mended.sort_unstable();
    let elements = facts.code.size() + facts.labels.len();
    let mut locator = Locator {
        facts,
        frame,
        stores,
        mended,
        out,
        steps_left: elements.saturating_mul(STEPS_PER_ELEMENT),
        most_locations: elements.max(LEAST_LOCATIONS),
    };
    for &(vreg, from, to, label) in facts.labels {
        if let Some((value, named_in)) = facts.values.find(vreg.vreg()) {
            let own =
                &residences[residences.partition_point(|residence| residence.value < value)..];
            let own = &own[..own.partition_point(|residence| residence.value == value)];
            locator.label(
                label,
                value,
                named_in,
                Span {
                    start: from.0,
                    end: to.0,
                },
                own,
            );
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
    fn label(
        &mut self,
        label: u32,
        value: Value,
        named_in: Block,
        insts: Span,
        residences: &[Residence],
    ) {
        let code = self.facts.code;
        // A value without a slot is nowhere but in its registers.
        let has_slot = self.stores.index_of(value).is_some();
        let (first, last) = (
            residences.first().filter(|_| !has_slot),
            residences.last().filter(|_| !has_slot),
        );
        let start = insts.start.max(first.map_or(0, |first| first.insts.start));
        let end = insts
            .end
            .min(last.map_or(if has_slot { insts.end } else { 0 }, |last| last.insts.end));
        for &block in &code.layout[code.layout_position(start)..] {
            let data = &code.blocks[block];
            if data.insts.start >= end || self.steps_left == 0 {
                break;
            }
            self.steps_left -= 1;
            if let Some(life) = self.life(value, block, residences)
                && self.facts.cfg.dominates(named_in, block)
            {
                self.fill(
                    label,
                    value,
                    Span {
                        start: life.start.max(start),
                        end: life.end.min(end),
                    },
                    residences,
                );
            }
        }
    }

    /// The instructions of `block` at whose start `value` is live.
    fn life(&self, value: Value, block: Block, residences: &[Residence]) -> Option<Span> {
        let Facts {
            code,
            cfg,
            live,
            values,
            ..
        } = self.facts;
        let (info, insts) = (&values.info[value], code.blocks[block].insts);
        let start =
            if !cfg.is_reachable(block) || (info.block != block && !live.at_entry(value, block)) {
                return None;
            } else if info.block == block && info.def_op as usize != code.num_ops() {
                code.inst_of(block, info.def_op) + 1
            } else {
                insts.start
            };
        let end = if live.at_exit(value, block) {
            insts.end
        } else {
            let before_end =
                residences.partition_point(|residence| residence.insts.start < insts.end);
            residences[..before_end].last()?.insts.end.min(insts.end)
        };
        let is_stale = end == insts.end
            && self.mended.binary_search(&insts.last()).is_ok()
            && !self.stays_in_slot(value, block, residences);
        Some(Span {
            start,
            end: end - u32::from(is_stale),
        })
    }

    /// Whether `value` is in no register at the end of `block`, and keeps its slot into the merge
    /// after it. Then the moves of that edge leave it where it is.
    fn stays_in_slot(&self, value: Value, block: Block, residences: &[Residence]) -> bool {
        let data = &self.facts.code.blocks[block];
        let begun = residences.partition_point(|residence| residence.insts.start < data.insts.end);
        let is_before_jump = |last: &Residence| last.insts.end < data.insts.end;
        let (Some(merge), Some(spill)) = (data.merge_after(), self.stores.index_of(value)) else {
            return false;
        };
        // A slot that is first written inside a loop may serve another value at the loop's head.
        self.stores.spills[spill].start.0 < self.facts.cfg.rank(merge)
            && self.facts.live.at_entry(value, merge)
            && residences[..begun].last().is_none_or(is_before_jump)
    }

    fn fill(
        &mut self,
        label: u32,
        value: Value,
        Span { mut start, end }: Span,
        residences: &[Residence],
    ) {
        let mut ahead =
            &residences[residences.partition_point(|residence| residence.insts.end <= start)..];
        while start < end && self.steps_left > 0 {
            let (until, place) = match ahead {
                [next, rest @ ..] if next.insts.start <= start => {
                    ahead = rest;
                    (
                        next.insts.end,
                        if next.reg == Reg::NONE {
                            Place::home(value)
                        } else {
                            Place::reg(next.reg)
                        },
                    )
                }
                [next, ..] => (next.insts.start, Place::home(value)),
                [] => (end, Place::home(value)),
            };
            let [from, to] = [start, until.min(end)].map(|inst| ProgPoint::before(Inst(inst)));
            let exists = place.regs().any() || self.stores.index_of(value).is_some();
            let place = if exists {
                self.frame.allocation(place)
            } else {
                Allocation::none()
            };
            let is_full = self.out.len() >= self.most_locations;
            match self.out.last_mut() {
                Some(last) if (last.0, last.2, last.3) == (label, from, place) => last.2 = to,
                _ if place.is_none() => {}
                _ if is_full => {
                    self.steps_left = 0;
                    return;
                }
                _ => self.out.add((label, from, to, place)),
            }
            start = until;
            self.steps_left -= 1;
        }
    }
}
