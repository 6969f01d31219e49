//! Which values are live where, in time and space linear in the function.
//!
//! Most values never leave their block and take no part. Each of the others has a *live interval*:
//! the ranks from its definition to its last use, stretched over the loops that carry it. Values
//! whose intervals do not overlap share one bit of each block's live sets, so one *plane* of a word
//! per block usually gives exact answers for functions of any length.
//!
//! When the planes run out, a value counts as live wherever its definition dominates within its
//! interval. That can cost a move but is never wrong.

mod columns;
mod flow;
mod intervals;

use super::Graph;
use super::code::{BLOCK_HEAD, Mention};
use crate::lir::op::Value;
use crate::stress::Stress;
use crate::table::{Buffer, bits};
use alloc::vec::Vec;
use regalloc2::Block;

const MOST_PLANES: usize = 256;
/// A plane costs 16 bytes per block, and each element of the function pays for that much. A small
/// function counts as having this many.
const LEAST_ELEMENTS: usize = 1 << 14;
/// Under stress, some functions get fewer columns than this.
const STRESSED_COLUMNS: u32 = 12;

/// One word of a block's sets.
#[derive(Clone, Copy, Debug, Default)]
struct Sets {
    live_in: u64,
    /// Until the sets are propagated, the values that the block defines.
    live_out: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Liveness {
    /// By operand: whether its value is dead afterwards.
    pub kills: Vec<bool>,
    intervals: intervals::Intervals,
    columns: columns::Columns,
    /// All the blocks of one plane, then of the next.
    sets: Vec<Sets>,
    num_blocks: usize,
    /// Whether every global value has a column in the first plane.
    is_one_word: bool,
    /// Scratch for irreducible graphs.
    defined: Vec<u64>,
}

/// Answers questions about liveness.
#[derive(Clone, Copy)]
pub(crate) struct Live<'a> {
    liveness: &'a Liveness,
    graph: Graph<'a>,
}

impl Liveness {
    pub fn compute(&mut self, graph: Graph<'_>, stress: &mut Stress) {
        let code = graph.code;
        self.num_blocks = graph.blocks.len();
        self.intervals.compute(graph);
        let planes = (code.size().max(LEAST_ELEMENTS) / self.num_blocks).min(MOST_PLANES);
        let mut available = stress.lower(64 * planes, STRESSED_COLUMNS);
        loop {
            self.columns.assign(graph, &self.intervals, available);
            if self.solve(graph) {
                break;
            }
            available = 0;
        }
        self.is_one_word = self.columns.is_exact && self.columns.count <= 64;

        self.mark_kills(graph);
    }

    fn mark_kills(&mut self, graph: Graph<'_>) {
        self.kills.refill(graph.code.num_ops(), false);
        let (kills, columns, sets) = (
            &mut self.kills[..],
            self.columns.of.as_slice(),
            &self.sets[..],
        );
        for info in graph.code.all_values() {
            kills[info.last.op as usize] = true;
        }
        for &Mention { value, site } in graph.code.mentions() {
            let column = columns[value.0 as usize];
            kills[site.op as usize] = match sets.get(column.word(self.num_blocks, site.block)) {
                Some(sets) => !column.is_in(sets.live_out),
                None => !self
                    .intervals
                    .end(value)
                    .outlives(graph.cfg.rank(site.block)),
            };
        }
        kills[BLOCK_HEAD as usize] = false;
    }

    /// Fills the sets, unless that takes too many passes.
    fn solve(&mut self, graph: Graph<'_>) -> bool {
        let code = graph.code;
        (self.sets).refill(
            self.columns.count.div_ceil(64) * self.num_blocks,
            Sets::default(),
        );
        if self.columns.count == 1 {
            return true;
        }
        let (columns, sets) = (self.columns.of.as_slice(), &mut self.sets[..]);
        for &Mention { value, site } in code.mentions() {
            let column = columns[value.0 as usize];
            if let Some(sets) = sets.get_mut(column.word(self.num_blocks, site.block)) {
                sets.live_in |= column.bit();
            }
        }
        for &value in code.globals() {
            let column = columns[value.0 as usize];
            if let Some(sets) =
                sets.get_mut(column.word(self.num_blocks, code.values[value].def.block))
            {
                sets.live_in &= !column.bit();
                sets.live_out |= column.bit();
            }
        }
        let mut planes = self.sets.chunks_mut(self.num_blocks);
        planes.all(|plane| flow::flow(graph, plane, &mut self.defined))
    }

    #[inline]
    pub fn view<'a>(&'a self, graph: Graph<'a>) -> Live<'a> {
        Live {
            liveness: self,
            graph,
        }
    }

    #[inline]
    pub fn is_exact(&self) -> bool {
        self.columns.is_exact
    }

    pub fn num_columns(&self) -> usize {
        self.columns.count
    }

    #[inline]
    pub fn column(&self, value: Value) -> Option<usize> {
        self.columns.of[value].index()
    }

    #[inline]
    fn word(&self, column: usize, block: Block) -> &Sets {
        &self.sets[column / 64 * self.num_blocks + block.index()]
    }

    #[inline]
    fn words(&self, block: Block) -> impl Iterator<Item = &Sets> {
        let mut index = block.index();
        core::iter::from_fn(move || {
            index += self.num_blocks;
            self.sets.get(index - self.num_blocks)
        })
    }

    #[inline]
    pub fn for_columns_at_exit(&self, block: Block, mut visit: impl FnMut(usize)) {
        for (plane, sets) in self.words(block).enumerate() {
            bits(sets.live_out).for_each(|bit| visit(plane * 64 + bit));
        }
    }

    /// A faster [`Live::enters`] for one block, if one word holds all its answers, as it mostly does.
    #[inline]
    pub fn quick_enters(&self, block: Block) -> Option<impl Fn(Value) -> bool> {
        let (columns, word) = (self.columns.of.as_slice(), self.sets[block.index()].live_in);
        (self.is_one_word).then_some(move |value: Value| columns[value.0 as usize].is_in(word))
    }

    /// Whether some value that is live out of `from` may be dead in its successor `to`.
    #[inline]
    pub fn may_die_between(&self, from: Block, to: Block) -> bool {
        !self.is_one_word || self.sets[from.index()].live_out != self.sets[to.index()].live_in
    }

    /// How many values with a column are live into `block` but not into `other`.
    #[inline]
    pub fn count_beyond(&self, block: Block, other: Block) -> u32 {
        let words = self.words(block).zip(self.words(other));
        words
            .map(|(ours, theirs)| (ours.live_in & !theirs.live_in).count_ones())
            .sum()
    }

    /// How many values with a column are live into `block`.
    #[inline]
    pub fn count_at_entry(&self, block: Block) -> u32 {
        self.words(block)
            .map(|sets| sets.live_in.count_ones())
            .sum()
    }

    /// How many values with a column are live out of `block`.
    #[inline]
    pub fn count_at_exit(&self, block: Block) -> u32 {
        self.words(block)
            .map(|sets| sets.live_out.count_ones())
            .sum()
    }
}

impl Live<'_> {
    /// Whether `value`, which is live or defined in a predecessor of `block`, is live into it.
    /// Parameters are not live into their block.
    #[inline]
    pub fn enters(&self, value: Value, block: Block) -> bool {
        match self.liveness.column(value) {
            Some(column) => self.liveness.word(column, block).live_in >> (column % 64) & 1 != 0,
            None => self.interval_enters(value, block),
        }
    }

    /// Whether `value`, which is live into `block` or defined there, is live into a successor.
    #[inline]
    pub fn at_exit(&self, value: Value, block: Block) -> bool {
        match self.liveness.column(value) {
            Some(column) => self.liveness.word(column, block).live_out >> (column % 64) & 1 != 0,
            None => (self.liveness.intervals.end(value)).outlives(self.graph.cfg.rank(block)),
        }
    }

    /// Whether any `value` is live into any reachable `block`.
    pub fn at_entry(&self, value: Value, block: Block) -> bool {
        !self.graph.code.values[value].is_local()
            && self.interval_enters(value, block)
            && self.enters(value, block)
    }

    fn interval_enters(&self, value: Value, block: Block) -> bool {
        let (cfg, def) = (self.graph.cfg, self.graph.code.values[value].def.block);
        def != block
            && cfg.rank(block) <= self.liveness.intervals.end(value).rank()
            && cfg.dominates(def, block)
    }

    /// An operand after which `value` is never live.
    pub fn last_op(&self, value: Value) -> u32 {
        let Graph { cfg, code, .. } = self.graph;
        let info = &code.values[value];
        match (!info.is_local()).then(|| self.liveness.intervals.end(value)) {
            Some(end) if end.outlives(end.rank()) => code.bodies[cfg.order[end.rank()]].args_end,
            _ => info.last.op,
        }
    }
}
