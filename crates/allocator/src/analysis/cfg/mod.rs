//! The shape of the block graph: order, dominators and loops.
//!
//! Each reachable block gets a [`Rank`], which depends on the graph alone and never on how the
//! caller numbers its blocks. A block comes after its predecessors, loops aside, and the blocks that
//! it dominates follow it directly. Of a branch's successors the one that dominates most comes last,
//! so a side exit stays next to its branch and live intervals stay short. An edge block takes no
//! part: it has the rank of its predecessor, and dominates nothing.
//!
//! An edge that does not raise the rank is *retreating*. If its target dominates its source, it is
//! a loop's *back edge*. Any other makes the graph irreducible, and forms no loop.

mod dominators;
mod loops;
mod order;
mod semi_dominators;

use crate::lir::blocks::Blocks;
use crate::table::{Span, Table, index_type};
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

/// Ends a list of blocks.
const NONE: Block = Block(u32::MAX);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub rank: Rank,
    /// How many blocks it dominates, itself included.
    pub dominated: u32,
    /// The immediate dominator, which for any block but a merge is its predecessor. The entry is its own.
    pub idom: Block,
    /// The block itself, or for an edge block its predecessor.
    pub source: Block,
    /// The innermost loop around the block.
    pub in_loop: PackedOption<Loop>,
    /// The first of its reachable predecessors; and if it jumps to a merge, the next of that one's.
    first_pred: Block,
    next_pred: Block,
    /// Scratch: the rank of the next merge that it immediately dominates.
    next_rank: u32,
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
    /// Its part of `Cfg::members`.
    members: Span,
    /// Scratch: a loop further out, for finding the outermost one known so far.
    outer: Loop,
}

#[derive(Debug, Default)]
pub(crate) struct Cfg {
    /// The reachable blocks, but for edge blocks.
    pub order: Table<Rank, Block>,
    pub nodes: Table<Block, Node>,
    pub loops: Table<Loop, LoopData>,
    /// The source and target of each retreating edge. Those of one target are together.
    pub retreating: Vec<(Block, Block)>,
    pub is_reducible: bool,
    num_reachable: usize,
    members: Vec<Block>,
    /// Scratch: the blocks as a depth-first search leaves them, and the stack of any search.
    postorder: Vec<Block>,
    stack: Vec<(Block, Block)>,
    search: semi_dominators::Search,
}

fn preds(nodes: &[Node], block: Block) -> impl Iterator<Item = Block> + Clone {
    let mut next = nodes[block.0 as usize].first_pred;
    core::iter::from_fn(move || {
        let after = nodes.get(next.0 as usize)?.next_pred;
        Some(core::mem::replace(&mut next, after))
    })
}

impl Cfg {
    pub fn analyse(&mut self, blocks: &Blocks) {
        self.search_depth_first(blocks);
        self.is_reducible = self.find_dominators_quickly() && {
            self.rank_blocks(blocks);
            self.retreats_only_to_dominators()
        };
        if !self.is_reducible {
            self.find_any_dominators(blocks);
            self.rank_blocks(blocks);
            self.list_retreating(blocks);
            self.is_reducible = self.retreats_only_to_dominators();
        }
        self.find_loops(blocks);
    }

    #[inline]
    fn retreats_only_to_dominators(&self) -> bool {
        (self.retreating.iter()).all(|&(from, to)| self.dominates(to, from))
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
        self.num_reachable < self.nodes.len()
    }

    /// Whether every path from the entry to the reachable block `b` passes `a`, which is no edge block.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let a = &self.nodes[a];
        self.rank(b).0.wrapping_sub(a.rank.0) < a.dominated
    }

    /// Whether `from` is reachable and its edge to `to` is not retreating.
    #[inline]
    pub fn is_forward(&self, from: Block, to: Block) -> bool {
        self.rank(from) < self.rank(to) || self.nodes[to].source == from && from != to
    }

    /// The reachable predecessors of `block`, in an order that the graph alone decides.
    #[inline]
    pub fn preds(&self, block: Block) -> impl Iterator<Item = Block> + Clone {
        preds(&self.nodes, block)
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

    /// The header, the loop's other blocks but for edge blocks, and the headers of the loops directly inside.
    #[inline]
    pub fn members(&self, of: &LoopData) -> &[Block] {
        &self.members[of.members.range()]
    }

    #[inline]
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |own| self.loops[own].depth)
    }
}
