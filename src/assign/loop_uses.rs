//! What each loop uses, summed over all its paths.
//!
//! Each block is scanned once. A loop hands only its most used values on to the loop around it, so
//! the work stays linear however deep the nest.

use super::Facts;
use crate::lir::op::Value;
use crate::liveness::Webs;
use crate::table::{Buffer, NO_BLOCK, Span, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// How many values are ranked per loop: more than any machine could keep in registers at once in
/// the one or two classes that a loop leans on.
const RANKED: usize = 48;
/// A function of little but loops ranks fewer: together one per element, or this many if that is more.
const LEAST_RANKED_IN_ALL: usize = 1 << 16;
/// A block that runs in less than this share of the iterations may spill for itself.
const RARE: f32 = 0.1;

#[derive(Clone, Copy, Debug)]
pub(super) struct Summary {
    /// The summed frequency of the loop's calls.
    pub calls: f32,
    /// Per class, the most values live at once on its usual paths, besides those that are live
    /// throughout. Values that enter a block count for every class.
    pub pressure: [u32; 3],
    ranked: Span,
    /// The head of the list of its own blocks and of the headers of the loops directly inside.
    first: Block,
}

#[derive(Debug, Default)]
pub(super) struct LoopUses {
    pub summaries: Vec<Summary>,
    ranked: Vec<(Value, f32)>,
    /// Scratch: the links of the lists of blocks.
    next: Table<Block, Block>,
    /// Scratch: the current loop's use of each value, and which values have any.
    weights: Table<Value, f32>,
    touched: Vec<Value>,
    /// Scratch: the same for webs, of which only the members defined in the loop count.
    web_weights: Vec<f32>,
    touched_webs: Vec<u32>,
}

impl LoopUses {
    /// The header's parameters and the values from outside that the loop uses most, with the
    /// frequency of their uses, the greatest first.
    pub fn ranked(&self, index: usize) -> &[(Value, f32)] {
        &self.ranked[self.summaries[index].ranked.range()]
    }

    pub fn compute(&mut self, facts: &Facts<'_>, webs: &Webs) {
        let cfg = facts.cfg;
        if cfg.loops.is_empty() || !facts.is_thorough {
            return;
        }
        self.summaries.refill(
            cfg.loops.len(),
            Summary {
                calls: 0.0,
                pressure: [0; 3],
                ranked: Span::default(),
                first: NO_BLOCK,
            },
        );
        self.ranked.clear();
        self.next.cover(facts.code.num_blocks(), NO_BLOCK);
        // Both are all zero between loops.
        self.weights.cover(facts.values.len(), 0.0);
        self.web_weights.cover(webs.len(), 0.0);
        for &block in cfg.order.iter().rev() {
            let around = cfg
                .headed_by(block)
                .map_or(cfg.nodes[block].in_loop, |own| cfg.loops[own].parent);
            if let Some(summary) = self.summaries.get_mut(around as usize) {
                self.next[block] = core::mem::replace(&mut summary.first, block);
            }
        }
        for (index, current) in cfg.loops.iter().enumerate() {
            let mut summary = self.summaries[index];
            self.scan(facts, webs, current.header, current.header, &mut summary);
            let mut block = summary.first;
            while block != NO_BLOCK {
                match cfg.headed_by(block) {
                    Some(inner) => self.absorb(facts, webs, current.header, inner, &mut summary),
                    None => self.scan(facts, webs, current.header, block, &mut summary),
                }
                block = self.next[block];
            }
            summary.ranked = self.rank(facts, webs, current.header);
            self.summaries[index] = summary;
        }
    }

    /// Values are numbered by rank, so those below the header's first come from outside.
    #[inline]
    fn add(&mut self, webs: &Webs, first_inside: Value, value: Value, weight: f32) {
        if value < first_inside {
            if self.weights[value] == 0.0 {
                self.touched.push(value);
            }
            self.weights[value] += weight;
        } else if let Some(web) = webs.of(value) {
            if self.web_weights[web] == 0.0 {
                self.touched_webs.push(web as u32);
            }
            self.web_weights[web] += weight;
        }
    }

    fn scan(
        &mut self,
        facts: &Facts<'_>,
        webs: &Webs,
        header: Block,
        block: Block,
        summary: &mut Summary,
    ) {
        let data = &facts.code.blocks[block];
        if data.ops.is_empty() && data.calls.is_empty() {
            return;
        }
        let frequency = facts.frequencies[block];
        let first_inside = facts.values.first_param[header];
        let (mut live, mut most) = ([0i32; 4], [0i32; 4]);
        for op in &facts.code.ops[data.ops.range()] {
            self.add(webs, first_inside, op.value, frequency);
            let class = op.class();
            live[class] += i32::from(!op.is_use());
            most[class] = most[class].max(live[class]);
            live[class] -= i32::from(op.is_kill());
        }
        summary.calls += frequency * data.calls.len() as f32;
        let params = if data.is_merge {
            data.params.len() as u32
        } else {
            0
        };
        Self::press(
            facts,
            header,
            block,
            [0, 1, 2].map(|class| most[class] as u32 + params),
            summary,
        );
    }

    fn absorb(
        &mut self,
        facts: &Facts<'_>,
        webs: &Webs,
        header: Block,
        inner: usize,
        summary: &mut Summary,
    ) {
        let Summary {
            calls,
            pressure,
            ranked,
            ..
        } = self.summaries[inner];
        for index in ranked.range() {
            let (value, weight) = self.ranked[index];
            self.add(webs, facts.values.first_param[header], value, weight);
        }
        summary.calls += calls;
        Self::press(
            facts,
            header,
            facts.cfg.loops[inner].header,
            pressure,
            summary,
        );
    }

    fn press(facts: &Facts<'_>, header: Block, block: Block, own: [u32; 3], summary: &mut Summary) {
        if facts.frequencies[block] >= RARE * facts.frequencies[header] {
            let entering = facts
                .live
                .count_at_entry(block)
                .saturating_sub(facts.live.count_at_entry(header));
            for (pressure, own) in summary.pressure.iter_mut().zip(own) {
                *pressure = (*pressure).max(entering + own);
            }
        }
    }

    fn rank(&mut self, facts: &Facts<'_>, webs: &Webs, header: Block) -> Span {
        let start = self.ranked.len();
        for value in self.touched.drain(..) {
            let weight = core::mem::take(&mut self.weights[value]);
            if value != Value::NOTHING {
                self.ranked.add((value, weight));
            }
        }
        let params = (facts.values.first_param[header].0..).map(Value);
        for param in params.take(facts.code.blocks[header].params.len()) {
            let weight = webs.of(param).map_or(0.0, |web| self.web_weights[web]);
            if weight > 0.0 && facts.values.info[param].weight > 0.0 {
                self.ranked.add((param, weight));
            }
        }
        for web in self.touched_webs.drain(..) {
            self.web_weights[web as usize] = 0.0;
        }
        self.ranked[start..].sort_unstable_by_key(|&(value, weight)| {
            u64::from(!weight.to_bits()) << 32 | u64::from(value.0)
        });
        let share = facts.code.size().max(LEAST_RANKED_IN_ALL) / facts.cfg.loops.len();
        self.ranked.truncate(start + share.min(RANKED));
        Span::new(start, self.ranked.len())
    }
}
