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
mod flow;
mod hull;
mod webs;

pub(crate) use calls::CallWeights;
pub(crate) use webs::Webs;

use crate::cfg::Cfg;
use crate::lir::flat::Flat;
use crate::lir::op::Value;
use crate::lir::values::Values;
use crate::stress::Stress;
use crate::table::{Buffer, NONE, Table};
use alloc::vec::Vec;
use flow::flow;
use regalloc2::Block;

/// The column of values that stay in their block. Its bit is never set.
const LOCAL: u16 = 0;
/// In place of a column: the hull has to do.
const NO_COLUMN: u16 = u16::MAX;
/// The most words of columns. Their number is a power of two.
const MOST_WORDS: usize = 8;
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
    columns: Table<Value, u16>,
    hulls: hull::Hulls,
    /// All the words of one block, then of the next.
    sets: Vec<Sets>,
    words: usize,
    /// Whether every global value has a column.
    is_exact: bool,
    /// Scratch: per rank the first of the globals whose hull ends there, and per global the next.
    ending: Vec<u32>,
    next_ending: Vec<u32>,
    free_columns: Vec<u16>,
    /// Scratch for irreducible graphs: the sets before propagation.
    defined: Vec<Sets>,
}

/// Answers questions about liveness.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Live<'a> {
    columns: &'a [u16],
    sets: &'a [Sets],
    words: usize,
    /// Whether every global value has a column in the first word.
    is_one_word: bool,
    liveness: &'a Liveness,
    cfg: &'a Cfg,
    values: &'a Values,
}

impl Liveness {
    /// Also marks the operands after which a global value is dead.
    pub fn compute(&mut self, code: &mut Flat, cfg: &Cfg, values: &Values, stress: &mut Stress) {
        self.hulls.compute(cfg, values);
        // Each word costs 16 bytes per block, which the rest of the function has to outweigh.
        let affordable = (code.num_insts() + code.num_ops()) / code.num_blocks();
        let columns = stress.lower(64 << affordable.min(MOST_WORDS).ilog2(), STRESSED_COLUMNS);
        self.assign_columns(cfg, values, columns);
        if !self.solve(code, cfg, values) {
            self.assign_columns(cfg, values, 0);
            self.solve(code, cfg, values);
        }
        let live = self.view(cfg, values);
        let ops = &mut code.ops[..];
        for mention in values.mentions() {
            ops[mention.op as usize].set_kill(!live.at_exit(mention.value, mention.block));
        }
    }

    pub fn view<'a>(&'a self, cfg: &'a Cfg, values: &'a Values) -> Live<'a> {
        Live {
            columns: &self.columns,
            sets: &self.sets,
            words: self.words,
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
        self.words = used.div_ceil(64).next_power_of_two();
    }

    /// Fills the sets, unless that takes too many passes.
    fn solve(&mut self, code: &Flat, cfg: &Cfg, values: &Values) -> bool {
        self.sets
            .refill(self.words * code.num_blocks(), Sets::default());
        if values.globals.is_empty() {
            return true;
        }
        let (columns, info, all) = (
            self.columns.as_slice(),
            values.info.as_slice(),
            &mut self.sets[..],
        );
        for mention in values.mentions() {
            let column = columns[mention.value.0 as usize];
            if column != NO_COLUMN {
                let sets = &mut all[mention.block.index() * self.words + usize::from(column / 64)];
                let defines = info[mention.value.0 as usize].block == mention.block;
                sets.live_out |= u64::from(defines) << (column % 64);
                sets.live_in |= u64::from(!defines) << (column % 64);
            }
        }
        match self.words {
            1 => flow::<1>(code, cfg, &mut self.sets, &mut self.defined),
            2 => flow::<2>(code, cfg, &mut self.sets, &mut self.defined),
            4 => flow::<4>(code, cfg, &mut self.sets, &mut self.defined),
            _ => flow::<MOST_WORDS>(code, cfg, &mut self.sets, &mut self.defined),
        }
    }
}

impl Live<'_> {
    #[inline]
    fn word(&self, column: u16, block: Block) -> &Sets {
        &self.sets[block.index() * self.words + usize::from(column / 64)]
    }

    #[inline]
    fn words(&self, block: Block) -> impl Iterator<Item = &Sets> {
        self.sets[block.index() * self.words..][..self.words].iter()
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
        let (columns, word) = (self.columns, self.word(0, block).live_in);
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
