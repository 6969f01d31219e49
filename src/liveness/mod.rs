//! Which values are live at block boundaries, in time and space linear in the function.
//!
//! Most values never leave their block and take no part. Each of the others has a *hull*: the ranks
//! from its definition to its last use, stretched over the loops that carry it. Values whose hulls
//! do not overlap share one bit, a *column*, of each block's live sets, so a word or two per block
//! gives exact answers for functions of any length.
//!
//! When the columns run out, a value counts as live wherever its definition dominates within its
//! hull. That can cost a move but is never wrong.

mod calls;
mod hull;
mod webs;

pub(crate) use calls::CallWeights;
pub(crate) use webs::Webs;

use crate::cfg::Cfg;
use crate::lir::flat::Flat;
use crate::lir::op::Value;
use crate::lir::values::Values;
use crate::table::{Buffer, NONE, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// The column of values that stay in their block. Its bit is never set.
const LOCAL: u16 = 0;
/// In place of a column: the hull has to do.
const NO_COLUMN: u16 = u16::MAX;
/// The most words of columns. Real functions of 160,000 instructions rarely need more.
const MOST_WORDS: usize = 8;
/// An irreducible graph that needs more passes than this gets no columns.
const MOST_PASSES: usize = 16;

/// One word of a block's sets.
#[derive(Clone, Copy, Debug, Default)]
struct Sets {
    live_in: u64,
    live_out: u64,
    defined: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Liveness {
    columns: Table<Value, u16>,
    hulls: hull::Hulls,
    /// The first word of every block, then the second, and so on.
    sets: Vec<Sets>,
    num_blocks: usize,
    words: usize,
    /// Whether every global value has a column.
    is_exact: bool,
    /// Scratch: per rank the first of the globals whose hull ends there, and per global the next.
    ending: Vec<u32>,
    next_ending: Vec<u32>,
    free_columns: Vec<u16>,
}

/// Answers questions about liveness.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Live<'a> {
    columns: &'a [u16],
    sets: &'a [Sets],
    num_blocks: usize,
    /// Whether every global value has a column in the first word.
    is_one_word: bool,
    liveness: &'a Liveness,
    cfg: &'a Cfg,
    values: &'a Values,
}

impl Liveness {
    /// Also marks the operands after which a global value is dead.
    pub fn compute(&mut self, code: &mut Flat, cfg: &Cfg, values: &Values) {
        self.num_blocks = code.num_blocks();
        self.hulls.compute(cfg, values);
        // Each word costs 24 bytes per block, which the rest of the function has to outweigh.
        let affordable = 1 + (code.num_insts() + code.num_ops()) / code.num_blocks();
        self.assign_columns(cfg, values, affordable.min(MOST_WORDS) * 64);
        if !self.solve(code, cfg, values) {
            self.assign_columns(cfg, values, 0);
            self.solve(code, cfg, values);
        }
        let live = self.view(cfg, values);
        for mention in values.mentions() {
            code.ops[mention.op as usize].set_kill(!live.at_exit(mention.value, mention.block));
        }
    }

    pub fn view<'a>(&'a self, cfg: &'a Cfg, values: &'a Values) -> Live<'a> {
        Live {
            columns: &self.columns,
            sets: &self.sets,
            num_blocks: self.num_blocks,
            is_one_word: self.is_exact && self.words == 1,
            liveness: self,
            cfg,
            values,
        }
    }

    fn assign_columns(&mut self, cfg: &Cfg, values: &Values, available: usize) {
        self.columns.refill(values.len(), LOCAL);
        self.is_exact = true;
        let mut used = 1;
        if values.globals.len() < available.min(64) {
            for &value in &values.globals {
                self.columns[value] = used as u16;
                used += 1;
            }
        } else {
            self.ending.refill(cfg.order.len(), NONE);
            self.next_ending.cover(values.globals.len(), NONE);
            self.free_columns.clear();
            let mut released = 0;
            for (index, &value) in values.globals.iter().enumerate() {
                let start = cfg.rank(values.info[value].block) as usize;
                for &first in &self.ending[released..start] {
                    let mut ended = first;
                    while ended != NONE {
                        self.free_columns
                            .push(self.columns[values.globals[ended as usize]]);
                        ended = self.next_ending[ended as usize];
                    }
                }
                released = start;
                self.columns[value] = if let Some(column) = self.free_columns.pop() {
                    column
                } else if used < available {
                    used += 1;
                    used as u16 - 1
                } else {
                    self.is_exact = false;
                    self.columns[value] = NO_COLUMN;
                    continue;
                };
                let ending = &mut self.ending[self.hulls.end(value).rank() as usize];
                self.next_ending[index] = core::mem::replace(ending, index as u32);
            }
        }
        self.words = used.div_ceil(64);
    }

    /// Fills the sets, unless that takes too many passes.
    fn solve(&mut self, code: &Flat, cfg: &Cfg, values: &Values) -> bool {
        self.sets
            .refill(self.words * self.num_blocks, Sets::default());
        if values.globals.is_empty() {
            return true;
        }
        for mention in values.mentions() {
            let column = self.columns[mention.value];
            if column != NO_COLUMN {
                let sets = &mut self.sets
                    [usize::from(column / 64) * self.num_blocks + mention.block.index()];
                let defines = values.info[mention.value].block == mention.block;
                sets.defined |= u64::from(defines) << (column % 64);
                sets.live_in |= u64::from(!defines) << (column % 64);
            }
        }
        self.sets.chunks_exact_mut(self.num_blocks).all(|sets| {
            if cfg.is_reducible {
                flow_backwards(code, cfg, sets);
                spread_over_loops(cfg, sets);
                true
            } else {
                (0..MOST_PASSES).any(|_| !flow_backwards(code, cfg, sets))
            }
        })
    }
}

/// One pass from the last rank to the first. Tells whether anything became live.
fn flow_backwards(code: &Flat, cfg: &Cfg, sets: &mut [Sets]) -> bool {
    let mut new = 0;
    for &block in cfg.order.iter().rev() {
        let live_out = code
            .succs(block)
            .iter()
            .fold(0, |live, succ| live | sets[succ.index()].live_in);
        let sets = &mut sets[block.index()];
        new |= live_out & !sets.live_out;
        sets.live_out = live_out;
        sets.live_in |= live_out & !sets.defined;
    }
    new != 0
}

/// In SSA form, what is live into a loop's header is live throughout the loop. With that, one
/// backward pass is enough for a reducible graph.
fn spread_over_loops(cfg: &Cfg, sets: &mut [Sets]) {
    for current in cfg.loops.iter().rev() {
        if let Some(parent) = cfg.loops.get(current.parent as usize) {
            sets[current.header.index()].live_in |= sets[parent.header.index()].live_in;
        }
    }
    if !cfg.loops.is_empty() {
        for (block, node) in cfg.nodes.iter().enumerate() {
            if let Some(around) = cfg.loops.get(node.in_loop as usize) {
                let carried = sets[around.header.index()].live_in;
                sets[block].live_in |= carried;
                sets[block].live_out |= carried;
            }
        }
    }
}

impl Live<'_> {
    #[inline]
    fn word(&self, column: u16, block: Block) -> &Sets {
        &self.sets[usize::from(column / 64) * self.num_blocks + block.index()]
    }

    #[inline]
    fn words(&self, block: Block) -> impl Iterator<Item = &Sets> {
        (0..self.liveness.words as u16).map(move |word| self.word(word * 64, block))
    }

    /// Whether `value`, which is live or defined in a predecessor of `block`, is live into it.
    /// Parameters are not live into their block.
    #[inline]
    pub fn enters(&self, value: Value, block: Block) -> bool {
        match self.columns[value.0 as usize] {
            NO_COLUMN => self.hull_enters(value, block),
            column => self.word(column, block).live_in >> (column % 64) & 1 != 0,
        }
    }

    /// A faster [`Live::enters`] for one block, if one word holds all its answers, as it mostly does.
    #[inline]
    pub fn quick_enters(&self, block: Block) -> Option<impl Fn(Value) -> bool> {
        let (columns, word) = (self.columns, self.sets[block.index()].live_in);
        self.is_one_word
            .then_some(move |value: Value| word >> (columns[value.0 as usize] % 64) & 1 != 0)
    }

    /// Whether `value`, which is live into `block` or defined there, is live into a successor.
    #[inline]
    pub fn at_exit(&self, value: Value, block: Block) -> bool {
        match self.columns[value.0 as usize] {
            NO_COLUMN => self
                .liveness
                .hulls
                .end(value)
                .outlives(self.cfg.rank(block)),
            column => self.word(column, block).live_out >> (column % 64) & 1 != 0,
        }
    }

    /// Whether any `value` is live into any reachable `block`.
    pub fn at_entry(&self, value: Value, block: Block) -> bool {
        !self.is_local(value) && self.hull_enters(value, block) && self.enters(value, block)
    }

    fn hull_enters(&self, value: Value, block: Block) -> bool {
        let def = self.values.info[value].block;
        def != block
            && self.cfg.rank(block) <= self.liveness.hulls.end(value).rank()
            && self.cfg.dominates(def, block)
    }

    #[inline]
    pub fn is_exact(&self) -> bool {
        self.liveness.is_exact
    }

    #[inline]
    pub fn is_local(&self, value: Value) -> bool {
        self.columns[value.0 as usize] == LOCAL
    }

    /// Whether some value that is live out of `from` may be dead in its successor `to`.
    #[inline]
    pub fn may_die_between(&self, from: Block, to: Block) -> bool {
        if self.is_one_word {
            return self.sets[from.index()].live_out != self.sets[to.index()].live_in;
        }
        let differs = |(from, to): (&Sets, &Sets)| from.live_out != to.live_in;
        !self.liveness.is_exact || self.words(from).zip(self.words(to)).any(differs)
    }

    /// How many values with a column are live into `block`.
    pub fn count_at_entry(&self, block: Block) -> u32 {
        self.words(block)
            .map(|sets| sets.live_in.count_ones())
            .sum()
    }

    /// How many values with a column are live out of `block`.
    pub fn count_at_exit(&self, block: Block) -> u32 {
        self.words(block)
            .map(|sets| sets.live_out.count_ones())
            .sum()
    }

    /// The rank of the last block in the hull of `value`, and its last operand there: `NONE` if it
    /// is live out of that block.
    pub fn hull_end(&self, value: Value) -> (u32, u32) {
        let info = &self.values.info[value];
        match (!self.is_local(value)).then(|| self.liveness.hulls.end(value)) {
            Some(end) if end.outlives(end.rank()) => (end.rank(), NONE),
            _ => (self.cfg.rank(info.last_block), info.last_op),
        }
    }
}
