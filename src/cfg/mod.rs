//! The shape of the block graph: order, dominators, loops and frequencies.
//!
//! Reachable blocks get a *rank*: their position in a reverse postorder. An edge that does not
//! raise the rank is *retreating*; if its target dominates its source it is a loop's *back edge*.
//! A graph with any other retreating edge is irreducible, and those edges form no loop.

mod dominators;
mod estimate;
mod frequency;
mod loops;
mod semi_dominators;

pub(crate) use frequency::Frequencies;

use crate::lir::flat::Flat;
use crate::table::{Buffer, NO_BLOCK, NONE, Table};
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    /// `NONE` if unreachable.
    pub rank: u32,
    /// The immediate dominator. The entry is its own.
    pub idom: Block,
    /// The innermost loop around the block, or `NONE`.
    pub in_loop: u32,
    /// The position in a preorder walk of the dominator tree that takes children by rank.
    pub preorder: u32,
    /// How many blocks it dominates, itself included.
    dominated: u32,
}

const UNREACHED: Node = Node {
    rank: NONE,
    idom: NO_BLOCK,
    in_loop: NONE,
    preorder: NONE,
    dominated: 0,
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Loop {
    pub header: Block,
    /// The loop around this one, or `NONE`.
    pub parent: u32,
    /// One for an outermost loop.
    pub depth: u32,
    /// Scratch: a loop further out, for finding the outermost one known so far.
    outer: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Cfg {
    /// The reachable blocks by rank.
    pub order: Vec<Block>,
    pub nodes: Table<Block, Node>,
    /// By falling rank of their headers, so inner loops come before outer ones.
    pub loops: Vec<Loop>,
    /// The source and target of each retreating edge, by rising rank of the target.
    pub retreating: Vec<(Block, Block)>,
    pub is_reducible: bool,
    /// Scratch for walks: a block, and how many of its successors are still to be visited.
    stack: Vec<(Block, u32)>,
    search: semi_dominators::Search,
}

impl Cfg {
    pub fn analyse(&mut self, code: &Flat) {
        // Cranelift numbers its blocks in reverse postorder already, so try that order first.
        self.order.restart(code.num_blocks());
        self.order.extend(code.all_blocks());
        self.is_reducible = code.entry.0 == 0 && self.find_dominators_quickly(code);
        if !self.is_reducible {
            self.search_order(code);
            self.is_reducible = self.find_dominators_quickly(code);
        }
        if !self.is_reducible {
            self.is_reducible = self.find_any_dominators(code);
        }
        self.find_loops(code);
    }

    #[inline(never)]
    fn search_order(&mut self, code: &Flat) {
        self.nodes.refill(code.num_blocks(), UNREACHED);
        self.order.restart(code.num_blocks());
        self.stack.clear();
        let mut next = Some(code.entry);
        loop {
            if let Some(block) = next.take().filter(|&block| !self.is_reachable(block)) {
                self.nodes[block].rank = 0;
                self.stack.add((block, code.succs(block).len() as u32));
            }
            // The last successor is searched first, so that it comes last in the order.
            match self.stack.last_mut() {
                None => break,
                Some(&mut (block, 0)) => {
                    self.order.push(block);
                    self.stack.pop();
                }
                Some((block, left)) => {
                    *left -= 1;
                    next = Some(code.succs(*block)[*left as usize]);
                }
            }
        }
        self.order.reverse();
    }

    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) != NONE
    }

    pub fn unreachable(&self) -> impl Iterator<Item = Block> {
        let blocks = (0..self.nodes.len() as u32).map(Block);
        blocks.filter(|&block| !self.is_reachable(block))
    }

    /// Whether `from` is reachable and its edge to `to` raises the rank.
    #[inline]
    pub fn is_forward(&self, from: Block, to: Block) -> bool {
        self.rank(from) < self.rank(to)
    }

    /// The loop that `block` is the header of.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<usize> {
        let index = self.nodes[block].in_loop as usize;
        (self.loops.get(index)?.header == block).then_some(index)
    }

    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loops
            .get(self.nodes[block].in_loop as usize)
            .map_or(0, |found| found.depth)
    }
}
