//! The order of the blocks: a depth-first search, from which dominators are found, and then the
//! final ranks, which are a preorder of the dominator tree.

use super::{Cfg, NONE, Node, Rank};
use crate::lir::blocks::Blocks;
use crate::table::Buffer;
use core::hint::select_unpredictable;
use regalloc2::Block;

impl Cfg {
    /// Fills `postorder`, and links each block's predecessors.
    pub(super) fn search_depth_first(&mut self, blocks: &Blocks) {
        let unreached = Node {
            rank: Rank::UNREACHABLE,
            dominated: 0,
            idom: blocks.entry(),
            source: NONE,
            in_loop: None.into(),
            first_pred: NONE,
            next_pred: NONE,
            next_rank: 0,
        };
        self.nodes.refill(blocks.len(), unreached);
        self.postorder.restart(blocks.len());
        self.stack.clear();
        let (nodes, stack) = (self.nodes.as_mut_slice(), &mut self.stack);
        let (mut block, mut num_edge_blocks) = (blocks.entry(), 0);
        // An entry of the stack is an edge to follow, or without a target a block to leave.
        loop {
            (nodes[block.index()].dominated, nodes[block.index()].source) = (1, block);
            let data = &blocks[block];
            stack.add((block, NONE));
            match data.num_succs {
                0 => {}
                1 => stack.add((block, data.outer_succs[0])),
                2 => stack.extend([1, 0].map(|index| (block, data.outer_succs[index]))),
                _ => stack.extend(blocks.succs(block).iter().rev().map(|&succ| (block, succ))),
            }
            block = loop {
                let Some((source, mut to)) = stack.pop() else {
                    self.num_reachable = self.postorder.len() + num_edge_blocks;
                    return;
                };
                if to == NONE {
                    self.postorder.push(source);
                    continue;
                }
                let mut from = source;
                if blocks[to].is_edge {
                    let node = &mut nodes[to.index()];
                    (node.idom, node.source, node.first_pred) = (source, source, source);
                    (from, to) = (to, blocks[to].outer_succs[0]);
                    num_edge_blocks += 1;
                }
                let node = &mut nodes[to.index()];
                let earlier = core::mem::replace(&mut node.first_pred, from);
                if node.dominated == 0 {
                    node.idom = source;
                    break to;
                }
                nodes[from.index()].next_pred = earlier;
            };
        }
    }

    /// Ranks the blocks by their dominators.
    pub(super) fn rank_blocks(&mut self, blocks: &Blocks) {
        let nodes = self.nodes.as_mut_slice();
        for block in &self.postorder[..self.postorder.len() - 1] {
            let node = nodes[block.index()];
            nodes[node.idom.index()].dominated += node.dominated;
        }
        self.order.refill(self.postorder.len(), blocks.entry());
        let order = self.order.as_mut_slice();
        nodes[blocks.entry().index()].next_rank = 0;
        for &block in self.postorder.iter().rev() {
            let (data, node) = (&blocks[block], nodes[block.index()]);
            let mut rank = node.rank;
            if data.is_merge | (block == blocks.entry()) {
                let next = &mut nodes[node.idom.index()].next_rank;
                rank = Rank(*next);
                *next += node.dominated;
            }
            order[rank.0 as usize] = block;
            let mut next = rank.0 + 1;
            let mut place = |succ: &mut Node| {
                succ.rank = select_unpredictable(succ.dominated == 0, rank, Rank(next));
                next += succ.dominated;
            };
            if data.num_succs == 2 {
                let [first, last] = data.outer_succs.map(Block::index);
                let is_first_larger = nodes[first].dominated >= nodes[last].dominated;
                let (smaller, larger) =
                    select_unpredictable(is_first_larger, (last, first), (first, last));
                place(&mut nodes[smaller]);
                place(&mut nodes[larger]);
            } else if !data.jumps_to_merge & (data.num_succs != 0) {
                let succs = blocks.succs(block).iter().rev().map(|succ| succ.index());
                let largest = succs.clone().max_by_key(|&succ| nodes[succ].dominated);
                let others = succs.filter(|&succ| Some(succ) != largest);
                (others.chain(largest)).for_each(|succ| place(&mut nodes[succ]));
            }
            let node = &mut nodes[block.index()];
            (node.rank, node.next_rank) = (rank, next);
        }
    }

    /// In an irreducible graph, an edge against the search may still raise the rank, and the reverse.
    #[cold]
    pub(super) fn list_retreating(&mut self, blocks: &Blocks) {
        self.retreating.clear();
        for &to in self.order.iter().filter(|&&block| blocks[block].is_merge) {
            let retreats = |&from: &Block| self.nodes[from].rank >= self.nodes[to].rank;
            let sources = super::preds(&self.nodes, to).filter(retreats);
            self.retreating.extend(sources.map(|from| (from, to)));
        }
    }
}
