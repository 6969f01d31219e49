//! What each loop uses, summed over all its paths.
//!
//! Each block is scanned once. A loop hands only its most used values on to the loop around it, so
//! the work stays linear however deep the nest.

use super::Facts;
use super::cfg::{Loop, Rank};
use super::webs::{Web, Webs};
use crate::lir::op::Value;
use crate::table::{Buffer, Span, Table};
use crate::tuning;
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;
use regalloc2::Block;

/// A function of little but loops ranks fewer values: together one per element, or this many if
/// that is more.
const LEAST_RANKED_IN_ALL: usize = 1 << 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Summary {
    /// The summed cost of the loop's blocks with calls.
    pub calls: f32,
    /// Per class, the most values live at once on its usual paths, besides those that are live
    /// throughout.
    pub pressure: [u32; 3],
    /// Per class, how many values it defines. The live sets do not tell classes apart, but no more than
    /// that can enter one of its blocks.
    defined: [u32; 4],
    is_planned: bool,
    ranked: Span,
    /// The head of the list of its own blocks and of the headers of the loops directly inside.
    first: PackedOption<Rank>,
}

#[derive(Debug, Default)]
pub(crate) struct LoopUses {
    /// Empty if no loop is planned.
    summaries: Table<Loop, Summary>,
    ranked: Vec<(Value, f32)>,
    /// Scratch: the links of the lists of blocks.
    next: Table<Block, PackedOption<Rank>>,
    tally: Tally,
}

/// The current loop's use of the values from outside it, and of the webs of those inside.
/// All weights are zero between loops.
#[derive(Debug, Default)]
struct Tally {
    values: Table<Value, f32>,
    webs: Table<Web, f32>,
    used_values: Vec<Value>,
    used_webs: Vec<Web>,
}

impl Tally {
    /// Values are numbered by rank, so those below the header's first come from outside.
    #[inline]
    fn add(&mut self, webs: &Webs, first_inside: Value, value: Value, weight: f32) {
        if value < first_inside {
            if self.values[value] == 0.0 {
                self.used_values.push(value);
            }
            self.values[value] += weight;
        } else if let Some(web) = webs.of(value) {
            if self.webs[web] == 0.0 {
                self.used_webs.push(web);
            }
            self.webs[web] += weight;
        }
    }
}

impl LoopUses {
    /// The summary of a loop whose registers are planned.
    #[inline]
    pub fn summary(&self, of: Loop) -> Option<&Summary> {
        (self.summaries.get(of.0 as usize)).filter(|summary| summary.is_planned)
    }

    /// The header's parameters and the values from outside that the loop uses most, with the summed
    /// cost of their uses, the greatest first.
    pub fn ranked(&self, summary: &Summary) -> &[(Value, f32)] {
        &self.ranked[summary.ranked.range()]
    }

    pub fn clear(&mut self) {
        self.summaries.clear();
    }

    pub fn compute(&mut self, facts: &Facts, webs: &Webs, is_planned: impl Fn(Block) -> bool) {
        let cfg = &facts.cfg;
        self.summaries.restart(cfg.loops.len());
        self.summaries.extend(cfg.loops.iter().map(|data| Summary {
            is_planned: is_planned(data.header),
            ..Summary::default()
        }));
        if !cfg.loops.is_empty() {
            self.sum_up(facts, webs);
        }
    }

    #[inline(never)]
    fn sum_up(&mut self, facts: &Facts, webs: &Webs) {
        let (cfg, code) = (&facts.cfg, &facts.code);
        self.ranked.clear();
        self.next.cover(facts.blocks.len(), None.into());
        self.tally.values.cover(code.num_values(), 0.0);
        self.tally.webs.cover(webs.len(), 0.0);
        for &block in cfg.order.iter().rev() {
            if (cfg.nodes[block].in_loop.is_some()
                & (!code.bodies[block].is_trivial | facts.blocks[block].is_merge))
                && let Some(around) = cfg.loop_around(block)
            {
                self.next[block] =
                    core::mem::replace(&mut self.summaries[around].first, cfg.rank(block).into());
            }
        }
        for current in cfg.loops.keys() {
            let (header, mut summary) = (cfg.loops[current].header, self.summaries[current]);
            if !summary.is_planned {
                continue;
            }
            let (mut block, mut next) = (header, summary.first);
            loop {
                let defined = summary.defined;
                let own = match cfg.headed_by(block).filter(|_| block != header) {
                    Some(inner) => self.absorb(facts, webs, header, inner, &mut summary),
                    None => self.scan(facts, webs, header, block, &mut summary),
                };
                if facts.frequencies.of[block]
                    >= tuning::RARE_IN_LOOP * facts.frequencies.of[header]
                {
                    let entering = facts.liveness.count_beyond(block, header);
                    for class in 0..3 {
                        let here = entering.min(defined[class]) + own[class];
                        summary.pressure[class] = summary.pressure[class].max(here);
                    }
                }
                let Some(following) = next.expand() else {
                    break;
                };
                block = cfg.order[following];
                next = self.next[block];
            }
            summary.ranked = self.rank(facts, webs, header);
            self.summaries[current] = summary;
        }
    }

    /// Adds the uses in `block`. Returns the pressure of its own values.
    fn scan(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        header: Block,
        block: Block,
        summary: &mut Summary,
    ) -> [u32; 3] {
        let (body, cost) = (&facts.code.bodies[block], facts.cost(block));
        let first_inside = facts.code.bodies[header].first_value;
        let mut live = [0i32; 4];
        if facts.blocks[block].is_merge {
            for param in facts.code.params(&facts.blocks, block) {
                live[facts.code.values[param].class()] += 1;
            }
        }
        let (mut defined, mut most) = (live, live);
        let ops = facts.code.ops[body.ops.range()].iter();
        for (op, &dies) in ops.zip(&facts.liveness.kills[body.ops.range()]) {
            self.tally.add(webs, first_inside, op.value, cost);
            let class = op.class();
            let now = live[class] + i32::from(!op.is_use());
            most[class] = most[class].max(now);
            defined[class] += i32::from(!op.is_use());
            live[class] = now - i32::from(dies);
        }
        summary.calls += cost * body.calls.len() as f32;
        (0..4).for_each(|class| summary.defined[class] += defined[class] as u32);
        [0, 1, 2].map(|class| most[class] as u32)
    }

    /// Adds the uses in an inner loop, and returns its pressure.
    fn absorb(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        header: Block,
        inner: Loop,
        summary: &mut Summary,
    ) -> [u32; 3] {
        let inner = &self.summaries[inner];
        for &(value, weight) in &self.ranked[inner.ranked.range()] {
            self.tally
                .add(webs, facts.code.bodies[header].first_value, value, weight);
        }
        summary.calls += inner.calls;
        (0..4).for_each(|class| summary.defined[class] += inner.defined[class]);
        inner.pressure
    }

    fn rank(&mut self, facts: &Facts, webs: &Webs, header: Block) -> Span {
        let (start, tally) = (self.ranked.len(), &mut self.tally);
        for value in tally.used_values.drain(..) {
            let weight = core::mem::take(&mut tally.values[value]);
            if value != Value::NOTHING {
                self.ranked.add((value, weight));
            }
        }
        for param in facts.code.params(&facts.blocks, header) {
            let weight = webs.of(param).map_or(0.0, |web| tally.webs[web]);
            if weight > 0.0 && facts.code.values[param].is_used() {
                self.ranked.add((param, weight));
            }
        }
        for web in tally.used_webs.drain(..) {
            tally.webs[web] = 0.0;
        }
        self.ranked[start..].sort_unstable_by_key(|&(value, weight)| {
            u64::from(!weight.to_bits()) << 32 | u64::from(value.0)
        });
        let share = facts.code.size().max(LEAST_RANKED_IN_ALL) / facts.cfg.loops.len();
        self.ranked
            .truncate(start + share.min(tuning::RANKED_PER_LOOP as usize));
        Span::new(start, self.ranked.len())
    }
}
