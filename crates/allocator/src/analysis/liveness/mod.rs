//! Which values are live where, in time and space linear in the function. One backward sweep over the
//! [mentions](super::code) finds that, marks the operands at which values die, and weighs each value.
//!
//! A value has a *live interval*: from its definition to its last use in rank order, stretched over the
//! loops that carry it. Values whose intervals do not overlap share one bit of each block's live sets, so one
//! *plane* of a word per block usually gives exact answers for functions of any length.
//!
//! When the planes run out, a value counts as live wherever its definition dominates within its
//! interval. That can cost a move but is never wrong.

mod columns;
mod regions;
mod sets;

pub(crate) use sets::{Live, Sets};

use super::cfg::Cfg;
use super::code::{Code, ValueInfo};
use super::exposure::{Exposure, chance_of_call};
use super::graph::Graph;
use super::preference::Preference;
use crate::lir::blocks::Blocks;
use crate::lir::op::Value;
use crate::stress::Stress;
use crate::table::{Buffer, Span};
use crate::tuning;
use columns::{Column, Columns};
use regalloc2::Block;
use sets::{Life, Word};

const MOST_PLANES: usize = 256;
/// A plane costs 24 bytes per block, and two elements of the function pay for that much. A small
/// function counts as having this many.
const LEAST_ELEMENTS: usize = 1 << 15;
/// Under stress, some functions get fewer columns than this.
const STRESSED_COLUMNS: u32 = 12;
/// An irreducible graph that needs more sweeps than this gets no columns.
const MOST_SWEEPS: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Liveness {
    sets: Sets,
    regions: regions::Regions,
    columns: Columns,
}

impl core::ops::Deref for Liveness {
    type Target = Sets;
    #[inline]
    fn deref(&self) -> &Sets {
        &self.sets
    }
}

/// What the sweep needs to sum up each value's usage and benefit.
pub(super) struct Weigher<'a> {
    pub costs: &'a [f32],
    pub exposure: &'a Exposure,
    pub preferences: &'a mut [Preference],
}

/// What holds for a run of mentions with no call among them.
#[derive(Clone, Copy)]
struct Run {
    block: Block,
    /// The block's first value, and that of its innermost loop.
    first_own: Value,
    first_in_loop: Value,
    clock: f32,
    /// What a mention adds to its value's usage, and what a reload for it costs.
    usage: f32,
    reload: f32,
}

impl Liveness {
    pub(super) fn compute(
        &mut self,
        (blocks, cfg): (&Blocks, &Cfg),
        code: &mut Code,
        mut weigher: Weigher<'_>,
        stress: &mut Stress,
    ) {
        let planes = (code.size().max(LEAST_ELEMENTS) / 2 / blocks.len()).clamp(1, MOST_PLANES);
        let mut available = stress.lower(64 * planes, STRESSED_COLUMNS);
        loop {
            (self.sets.num_blocks, self.sets.is_exact) = (blocks.len(), true);
            self.sets.lives.refill(code.num_values, Life::default());
            self.sets.words.refill(blocks.len(), Word::default());
            self.columns.reset(available);
            self.regions.find(Graph { blocks, cfg, code });
            self.sweep((blocks, cfg), code, &mut weigher, true);
            if cfg.is_reducible {
                return self.spread_over_loops(cfg);
            }
            let count = |this: &Self| -> usize {
                let words = this.sets.words.iter();
                words.map(|word| word.live_in.count_ones() as usize).sum()
            };
            let mut sweeps = (0..MOST_SWEEPS).map(|_| {
                let before = count(self);
                self.forget_deaths(code);
                self.sweep((blocks, cfg), code, &mut weigher, false);
                count(self) == before
            });
            if sweeps.any(|is_settled| is_settled) {
                return;
            }
            weigher.preferences.fill(Preference::default());
            self.forget_deaths(code);
            available = 0;
        }
    }

    fn sweep(
        &mut self,
        (blocks, cfg): (&Blocks, &Cfg),
        code: &mut Code,
        weigher: &mut Weigher<'_>,
        is_first: bool,
    ) {
        let shares_columns = is_first & (code.num_mentions >= 64);
        let has_regions = !cfg.retreating.is_empty();
        for &block in cfg.order.iter().rev() {
            let body = code.bodies[block];
            let mut run = Run {
                block,
                first_own: body.first_value,
                first_in_loop: Value(0),
                clock: weigher.exposure.of(block).end,
                usage: 0.0,
                reload: 0.0,
            };
            if has_regions {
                self.regions.enter(body.head());
                if let Some(own) = cfg.loop_of(block) {
                    run.first_in_loop = code.bodies[cfg.loops[own].header].first_value;
                }
            }
            // The first plane's word stays out of memory.
            let mut live = self.take_from_successors(blocks, block);
            let cost = if is_first {
                weigher.costs[block.index()]
            } else {
                0.0
            };
            let (mut start, mut end, mut calls) =
                (body.mentions.end, body.mentions_end, body.calls);
            run.reload = tuning::ARGUMENT_RELOAD * cost;
            live = self.note_mentions(Span { start, end }, run, live, code, weigher);
            (run.usage, run.reload) = (cost, cost);
            while start != body.mentions.start {
                (end, start) = (start, body.mentions.start);
                if !calls.is_empty() {
                    calls.end -= 1;
                    start = code.calls[calls.end as usize].next_mention;
                }
                live = self.note_mentions(Span { start, end }, run, live, code, weigher);
                run.clock -= 1.0;
            }
            self.sets.words[block.index()].live_in = live;
            let (mut index, mut plane) = (block.index(), 0);
            while let Some(word) = self.sets.words.get_mut(index) {
                word.live_in &= !word.defined;
                if shares_columns {
                    self.columns.release(plane, word.defined, body.head());
                }
                (index, plane) = (index + blocks.len(), plane + 1);
            }
        }
    }

    /// Takes back what a sweep has concluded from sets that may have been too small.
    #[cold]
    fn forget_deaths(&self, code: &mut Code) {
        for &at in &code.mentions[..code.num_mentions] {
            let op = &mut code.ops[at as usize];
            let end = self.sets.lives[op.value].end;
            op.set_dies(op.dies() & ((end == at) | (end == 0)));
        }
    }

    /// Returns the word of the first plane.
    #[inline(always)]
    fn take_from_successors(&mut self, blocks: &Blocks, block: Block) -> u64 {
        let mut start = blocks.len();
        while start < self.sets.words.len() {
            take_in_plane(&mut self.sets.words[start..], blocks, block, 0);
            start += blocks.len();
        }
        take_in_plane(&mut self.sets.words, blocks, block, Column::NONE.bit())
    }

    #[inline(always)]
    fn note_mentions(
        &mut self,
        mentions: Span,
        run: Run,
        mut live: u64,
        code: &mut Code,
        weigher: &mut Weigher<'_>,
    ) -> u64 {
        for &at in code.mentions[mentions.range()].iter().rev() {
            let op = &mut code.ops[at as usize];
            let (value, preference) = (op.value, &mut weigher.preferences[op.value.0 as usize]);
            let mut life = self.sets.lives[value];
            if life.end == 0 {
                let info = &code.values[value];
                preference.born =
                    weigher.exposure.of(info.block).start + info.calls_before() as i32 as f32;
                life = self.start_life(value, info, value < run.first_own);
                op.set_dies(life.end == at);
            }
            let was_live = match life.column.plane() {
                0 => life.column.add_to(&mut live),
                plane => {
                    let word =
                        &mut self.sets.words[plane * self.sets.num_blocks + run.block.index()];
                    life.column.add_to(&mut word.live_in)
                }
            };
            // In SSA form, what a loop uses of the values from outside is live throughout the loop.
            op.may_die(!was_live & (value >= run.first_in_loop));
            preference.usage += run.usage;
            preference.benefit += run.reload * chance_of_call(preference.born, run.clock);
        }
        live
    }

    /// Meets `value` at its last use.
    #[inline(always)]
    fn start_life(&mut self, value: Value, info: &ValueInfo, leaves_block: bool) -> Life {
        let (sets, last) = (&mut self.sets, info.last);
        let mut life = Life {
            end: last,
            column: Column::NONE,
        };
        if leaves_block {
            let stretched = self.regions.stretch(info.def);
            life.end = stretched.unwrap_or(last);
            life.column = self.columns.take(life.end, stretched.is_some());
            let first = life.column.plane() * sets.num_blocks;
            if first == sets.words.len() {
                sets.add_plane();
            }
            sets.is_exact &= life.column != Column::NONE;
            sets.words[first + info.block.index()].defined |=
                life.column.bit() & !u64::from(life.column == Column::NONE);
        }
        sets.lives[value] = life;
        life
    }

    /// What is live into a loop's header is live throughout the loop. With that, one sweep is enough
    /// for a reducible graph.
    fn spread_over_loops(&mut self, cfg: &Cfg) {
        if cfg.loops.is_empty() {
            return;
        }
        for words in self.sets.words.chunks_mut(self.sets.num_blocks) {
            for own in cfg.loops.iter().rev() {
                let carried = words[own.header.index()].live_in;
                for block in cfg.members(own) {
                    let word = &mut words[block.index()];
                    word.live_in |= carried;
                    word.live_out |= carried;
                }
            }
        }
    }
}

/// Starts the word of `block` with what is live into its successors, and with `always`.
#[inline(always)]
fn take_in_plane(words: &mut [Word], blocks: &Blocks, block: Block, always: u64) -> u64 {
    let data = &blocks[block];
    let live_in = |succ: Block| words[blocks.target(succ).index()].live_in;
    let mut live = live_in(data.outer_succs[0]) | live_in(data.outer_succs[1]);
    if data.num_succs > 2 {
        blocks
            .succs(block)
            .iter()
            .for_each(|&succ| live |= live_in(succ));
    }
    live = live & u64::from(data.num_succs != 0).wrapping_neg() | always;
    let word = &mut words[block.index()];
    (word.live_in, word.live_out) = (live, live);
    live
}
