//! The block graph, as trace builders and policies see it.

use crate::analysis::Facts;
use crate::table::{Buffer, Lazy, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// Each block's predecessors, which only [`Graph::predecessors`] needs in a row.
#[derive(Debug, Default)]
pub(crate) struct Predecessors {
    /// Each block's predecessors end here in `preds`.
    ends: Table<Block, u32>,
    preds: Vec<Block>,
}

impl Predecessors {
    fn fill(&mut self, Facts { blocks, .. }: &Facts) {
        let edges =
            || (blocks.all()).flat_map(|from| blocks.succs(from).iter().map(move |&to| (from, to)));
        self.ends.refill(blocks.len(), 0);
        edges().for_each(|(_, to)| self.ends[to] += 1);
        let mut total = 0;
        (self.ends.iter_mut()).for_each(|end| total += core::mem::replace(end, total));
        self.preds.refill(total as usize, Block::invalid());
        for (from, to) in edges() {
            self.preds[self.ends[to] as usize] = from;
            self.ends[to] += 1;
        }
    }
}

/// A function's blocks, edges and frequencies. Methods that take a block panic if the function has
/// no such block.
#[derive(Clone, Copy, Debug)]
pub struct Graph<'a> {
    pub(crate) facts: &'a Facts,
    pub(crate) preds: &'a Lazy<Predecessors>,
}

impl<'a> Graph<'a> {
    /// The number of blocks, unreachable ones included.
    pub fn num_blocks(&self) -> usize {
        self.facts.blocks.len()
    }

    /// The block where the function starts.
    pub fn entry(&self) -> Block {
        self.facts.blocks.entry()
    }

    /// The reachable blocks, each after all its predecessors except over back edges. Strictly, this is
    /// a preorder of the dominator tree. It depends on the graph alone, not on the blocks' numbers.
    pub fn reverse_postorder(&self) -> &'a [Block] {
        &self.facts.code.order
    }

    /// The blocks that `block` branches to.
    #[inline]
    pub fn successors(&self, block: Block) -> &'a [Block] {
        self.facts.blocks.succs(block)
    }

    /// The blocks that branch to `block`, unreachable ones included.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &'a [Block] {
        let Predecessors { ends, preds } = self.preds.get(|preds| preds.fill(self.facts));
        let start = block
            .0
            .checked_sub(1)
            .map_or(0, |before| ends[Block(before)]);
        &preds[start as usize..ends[block] as usize]
    }

    /// How often `block` runs per call of the function. Zero only if it is unreachable.
    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.facts.frequencies.of[block]
    }

    /// Whether a path leads from the entry to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.facts.cfg.is_reachable(block)
    }

    /// Whether the edge from `from` to `to` goes against that order. Every cycle has
    /// such an edge.
    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.is_reachable(from) && !self.facts.cfg.is_forward(from, to)
    }

    /// How many loops surround `block`. A cycle with several entries is not counted.
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.facts.cfg.loop_depth(block)
    }

    /// The number of instructions in `block`.
    pub fn num_insts(&self, block: Block) -> usize {
        self.facts.blocks[block].insts.len()
    }

    /// Whether `block` has no parameters and does nothing but jump.
    #[inline]
    pub fn is_trivial(&self, block: Block) -> bool {
        self.facts.blocks[block].is_trivial
    }
}
