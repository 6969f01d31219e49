//! The live sets, and the questions that they answer.

use super::columns::Column;
use crate::analysis::graph::Graph;
use crate::lir::op::Value;
use crate::table::Table;
use alloc::vec::Vec;
use regalloc2::Block;

/// One word of a block's sets. What the block passes on is not live out of it for that.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Word {
    pub live_in: u64,
    pub live_out: u64,
    pub defined: u64,
}

/// All zero for a value that has no mention.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Life {
    /// Its last use, or the head of the first block after the loops that carry it.
    pub end: u32,
    pub column: Column,
}

#[derive(Debug, Default)]
pub(crate) struct Sets {
    pub(super) lives: Table<Value, Life>,
    /// All the blocks of one plane, then of the next.
    pub(super) words: Vec<Word>,
    pub(super) num_blocks: usize,
    /// Whether every value that leaves its block has a column.
    pub(super) is_exact: bool,
}

impl Sets {
    #[inline]
    pub fn view<'a>(&'a self, graph: Graph<'a>) -> Live<'a> {
        Live { sets: self, graph }
    }

    #[cold]
    pub(super) fn add_plane(&mut self) {
        self.words
            .reserve_exact(self.num_blocks.max(self.words.len() / 8));
        self.words
            .resize(self.words.len() + self.num_blocks, Word::default());
    }

    #[inline]
    fn word(&self, column: Column, block: Block) -> &Word {
        &self.words[column.plane() * self.num_blocks + block.index()]
    }

    #[inline]
    fn words(&self, block: Block) -> impl Iterator<Item = &Word> {
        let mut index = block.index();
        core::iter::from_fn(move || {
            index += self.num_blocks;
            self.words.get(index - self.num_blocks)
        })
    }

    /// How many values with a column are live into `block` but not into `other`. Neither is an edge block.
    #[inline]
    pub fn count_beyond(&self, block: Block, other: Block) -> u32 {
        let words = self.words(block).zip(self.words(other));
        words
            .map(|(ours, theirs)| (ours.live_in & !theirs.live_in).count_ones())
            .sum()
    }
}

/// Answers questions about liveness in reachable blocks.
#[derive(Clone, Copy)]
pub(crate) struct Live<'a> {
    sets: &'a Sets,
    pub graph: Graph<'a>,
}

impl<'a> Live<'a> {
    /// Tells whether a value is live into `block`, which is no edge block. The value must be live or
    /// defined in a predecessor. Parameters are not live into their block.
    #[inline(always)]
    pub fn entering(self, block: Block) -> impl Fn(Value) -> bool + 'a {
        let body = &self.graph.code.bodies[block];
        let (head, first) = (body.head(), body.first_value);
        let (lives, words) = (
            self.sets.lives.as_slice(),
            &self.sets.words[block.index()..],
        );
        let (stride, first_word) = (self.sets.num_blocks, words[0].live_in);
        move |value| {
            let Life { end, column } = lives[value.0 as usize];
            let mut word = first_word;
            if column.plane() != 0 {
                core::hint::cold_path();
                word = words[column.plane() * stride].live_in;
            }
            column.is_in(word) & (end > head) & (value < first)
        }
    }

    /// Whether some value that is live at the end of `from` may be dead in its successor `to`.
    #[inline]
    pub fn may_die_between(self, from: Block, to: Block) -> bool {
        let (sets, body) = (self.sets, &self.graph.code.bodies[from]);
        (!sets.is_exact | (sets.words.len() > sets.num_blocks) | (body.end != body.ops.end))
            || sets.words[from.index()].live_out != sets.words[to.index()].live_in
    }

    /// Whether any `value` is live into any `block`. For an edge block: into the merge beyond it.
    pub fn at_entry(self, value: Value, block: Block) -> bool {
        let Graph { blocks, cfg, code } = self.graph;
        let (def, block) = (code.values[value].block, blocks.target(block));
        cfg.dominates(def, block) && self.entering(block)(value)
    }

    /// Whether `value`, which is live into `block` or defined there, is live into a successor.
    #[inline]
    pub fn at_exit(self, value: Value, block: Block) -> bool {
        if self.graph.blocks[block].is_edge {
            return self.at_entry(value, block);
        }
        let Life { end, column } = self.sets.lives[value];
        column.is_in(self.sets.word(column, block).live_out)
            & (end >= self.graph.code.bodies[block].end)
    }

    /// The most values with a column that are live into or out of `block`.
    pub fn count(self, block: Block) -> u32 {
        let is_edge = self.graph.blocks[block].is_edge;
        let words = self.sets.words(self.graph.blocks.target(block));
        let (at_entry, at_exit) = words.fold((0, 0), |(at_entry, at_exit), word| {
            (
                at_entry + word.live_in.count_ones(),
                at_exit + word.live_out.count_ones(),
            )
        });
        at_entry.max(if is_edge { 0 } else { at_exit }) - 1
    }

    /// An operand after which `value` is never live.
    #[inline]
    pub fn last_op(self, value: Value) -> u32 {
        self.sets.lives[value]
            .end
            .max(self.graph.code.values[value].last)
    }
}
