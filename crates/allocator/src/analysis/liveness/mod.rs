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
use super::code::Code;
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
                self.sweep((blocks, cfg), code, &mut weigher, false);
                count(self) == before
            });
            if sweeps.any(|is_settled| is_settled) {
                return;
            }
            weigher.preferences.fill(Preference::default());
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
        for &block in cfg.order.iter().rev() {
            let body = code.bodies[block];
            self.regions.enter(body.head());
            self.take_from_successors(blocks, block);
            let header = cfg.loop_of(block).map(|own| cfg.loops[own].header);
            let cost = weigher.costs[block.index()] * f32::from(is_first);
            let mut run = Run {
                block,
                first_own: body.first_value,
                first_in_loop: header.map_or(Value(0), |header| code.bodies[header].first_value),
                clock: weigher.exposure.of(block).end,
                usage: 0.0,
                reload: tuning::ARGUMENT_RELOAD * cost,
            };
            let mut mentions = Span {
                start: body.mentions.end,
                end: body.mentions_end,
            };
            self.note_mentions(mentions, run, code, weigher);
            (run.usage, run.reload, mentions) = (cost, cost, body.mentions);
            for call in body.calls.range().rev() {
                let start = code.calls[call].next_mention;
                self.note_mentions(Span { start, ..mentions }, run, code, weigher);
                (mentions.end, run.clock) = (start, run.clock - 1.0);
            }
            self.note_mentions(mentions, run, code, weigher);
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

    #[inline(always)]
    fn take_from_successors(&mut self, blocks: &Blocks, block: Block) {
        let (data, mut always) = (&blocks[block], Column::NONE.bit());
        let [first, last] = data.outer_succs.map(|succ| blocks.target(succ).index());
        let mut rest = &mut self.sets.words[..];
        while let Some(words) = rest.split_off_mut(..blocks.len()) {
            let mut live = words[first].live_in | words[last].live_in;
            if data.num_succs > 2 {
                let succs = blocks.succs(block).iter();
                succs.for_each(|&succ| live |= words[blocks.target(succ).index()].live_in);
            }
            live =
                live & u64::from(data.num_succs != 0).wrapping_neg() | core::mem::take(&mut always);
            let word = &mut words[block.index()];
            (word.live_in, word.live_out) = (live, live);
        }
    }

    #[inline(always)]
    fn note_mentions(
        &mut self,
        mentions: Span,
        run: Run,
        code: &mut Code,
        weigher: &mut Weigher<'_>,
    ) {
        for index in mentions.range().rev() {
            let at = code.mentions[index];
            let value = code.ops[at as usize].value;
            let mut life = self.sets.lives[value];
            if life.end == 0 {
                life = self.start_life(value, at, value < run.first_own, code, weigher);
            }
            let word = life.column.plane() * self.sets.num_blocks + run.block.index();
            let live = &mut self.sets.words[word].live_in;
            // In SSA form, what a loop uses of the values from outside is live throughout the loop.
            let is_last = !life.column.is_in(*live) & (value >= run.first_in_loop);
            *live |= life.column.bit();
            code.ops[at as usize].set_dies(is_last | (at == life.end));
            let preference = &mut weigher.preferences[value.0 as usize];
            preference.usage += run.usage;
            preference.benefit += run.reload * chance_of_call(preference.born, run.clock);
        }
    }

    /// Meets `value` at its `last` use.
    #[inline(never)]
    fn start_life(
        &mut self,
        value: Value,
        last: u32,
        leaves_block: bool,
        code: &Code,
        weigher: &mut Weigher<'_>,
    ) -> Life {
        let (info, sets) = (&code.values[value], &mut self.sets);
        weigher.preferences[value.0 as usize].born =
            weigher.exposure.of(info.block).start + info.calls_before() as i32 as f32;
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
                sets.words.reserve_exact(sets.num_blocks.max(first / 8));
                sets.words.resize(first + sets.num_blocks, Word::default());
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
