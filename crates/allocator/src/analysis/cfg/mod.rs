//! The shape of the block graph: order, dominators and loops.
//!
//! Each reachable block gets a [`Rank`], which depends on the graph alone and never on how the
//! caller numbers its blocks. A block comes after its predecessors, loops aside, and the blocks that
//! it dominates follow it directly. Of a branch's successors the one that dominates most comes last,
//! so a side exit stays next to its branch and live intervals stay short.
//!
//! An edge that does not raise the rank is *retreating*. If its target dominates its source, it is
//! a loop's *back edge*. Any other makes the graph irreducible, and forms no loop.

mod dominators;
mod loops;
mod order;
mod semi_dominators;

use crate::lir::blocks::Blocks;
use crate::table::{Table, index_type};
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;
use regalloc2::Block;

index_type! {
    /// A block's position in [`Cfg::order`].
    Rank
}

impl Rank {
    /// Above the rank of every reachable block.
    const UNREACHABLE: Rank = Rank(u32::MAX);
}

index_type! {
    /// A natural loop. Inner loops come before outer ones.
    Loop
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub rank: Rank,
    /// How many blocks it dominates, itself included.
    pub dominated: u32,
    /// The immediate dominator. The entry is its own.
    pub idom: Block,
    /// The innermost loop around the block.
    pub in_loop: PackedOption<Loop>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoopData {
    pub header: Block,
    /// The loop around this one.
    pub parent: PackedOption<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    /// Those of inner loops included.
    pub num_blocks: u32,
    /// Scratch: a loop further out, for finding the outermost one known so far.
    outer: Loop,
}

#[derive(Debug, Default)]
pub(crate) struct Cfg {
    /// The reachable blocks.
    pub order: Table<Rank, Block>,
    pub nodes: Table<Block, Node>,
    /// By falling rank of their headers.
    pub loops: Table<Loop, LoopData>,
    /// The source and target of each retreating edge, by rising rank of the target.
    pub retreating: Vec<(Block, Block)>,
    pub is_reducible: bool,
    /// Laid out like the caller's lists of the merges' predecessors: see [`Cfg::preds`].
    merge_preds: Vec<Block>,
    cursors: Table<Block, order::Cursors>,
    /// Scratch: the blocks as a depth-first search leaves them, and the stack of any search.
    postorder: Vec<Block>,
    stack: Vec<(Block, bool)>,
    search: semi_dominators::Search,
}

impl Cfg {
    pub fn analyse(&mut self, blocks: &Blocks) {
        self.search_depth_first(blocks);
        let is_quick = self.find_dominators_quickly(blocks);
        self.is_reducible = is_quick && self.rank_blocks(blocks);
        if !self.is_reducible {
            self.find_any_dominators(blocks);
            self.is_reducible = self.rank_blocks(blocks);
        }
        self.find_loops(blocks);
    }

    #[inline]
    pub fn rank(&self, block: Block) -> Rank {
        self.nodes[block].rank
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) != Rank::UNREACHABLE
    }

    pub fn unreachable(&self) -> impl Iterator<Item = Block> {
        self.nodes.keys().filter(|&block| !self.is_reachable(block))
    }

    #[inline]
    pub fn has_unreachable(&self) -> bool {
        self.order.len() < self.nodes.len()
    }

    /// Whether every path from the entry to the reachable block `b` passes `a`.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let a = &self.nodes[a];
        self.rank(b).0.wrapping_sub(a.rank.0) < a.dominated
    }

    /// Whether `from` is reachable and its edge to `to` raises the rank.
    #[inline]
    pub fn is_forward(&self, from: Block, to: Block) -> bool {
        self.rank(from) < self.rank(to)
    }

    /// The reachable predecessors of the reachable `block`, in an order that the graph alone decides.
    #[inline]
    pub fn preds<'a>(&'a self, blocks: &'a Blocks, block: Block) -> &'a [Block] {
        let data = &blocks[block];
        if data.is_merge {
            &self.merge_preds[data.preds.start as usize..][..self.cursors[block].preds as usize]
        } else {
            blocks.preds(block)
        }
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        self.nodes[block].in_loop.expand()
    }

    /// The loop that `block` is the header of.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.loop_of(block)
            .filter(|&own| self.loops[own].header == block)
    }

    /// The innermost loop that holds `block` and is not headed by it.
    #[inline]
    pub fn loop_around(&self, block: Block) -> Option<Loop> {
        let own = self.loop_of(block)?;
        if self.loops[own].header == block {
            self.loops[own].parent.expand()
        } else {
            Some(own)
        }
    }

    #[inline]
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |own| self.loops[own].depth)
    }
}
