//! The order of the blocks: a depth-first search, from which dominators are found, and then the
//! final ranks, which are a preorder of the dominator tree.

use super::{Cfg, Node, Rank};
use crate::lir::blocks::Blocks;
use crate::table::Buffer;
use regalloc2::Block;

/// How far ranking has come with a block.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursors {
    /// The rank of the next merge that it immediately dominates.
    next_rank: u32,
    /// How many of its predecessors have been listed.
    pub preds: u32,
}

impl Cfg {
    /// Fills `postorder`. Afterwards only the nodes of reachable blocks dominate anything.
    pub(super) fn search_depth_first(&mut self, blocks: &Blocks) {
        let unreached = Node {
            rank: Rank::UNREACHABLE,
            dominated: 0,
            idom: blocks.entry,
            in_loop: None.into(),
        };
        self.nodes.refill(blocks.len(), unreached);
        self.postorder.restart(blocks.len());
        self.stack.clear();
        // An entry of the stack is a block to visit, or with `true` one to leave.
        let mut block = blocks.entry;
        loop {
            if core::mem::replace(&mut self.nodes[block].dominated, 1) == 0 {
                let data = &blocks[block];
                self.stack.add((block, true));
                match data.num_succs() {
                    0 | 1 => {}
                    2 => self.stack.add((data.outer_succs[1], false)),
                    _ => {
                        let later = blocks.succs(block)[1..].iter().rev();
                        self.stack.extend(later.map(|&succ| (succ, false)));
                    }
                }
                block = data.outer_succs[0];
                continue;
            }
            block = loop {
                match self.stack.pop() {
                    None => return,
                    Some((left, true)) => self.postorder.push(left),
                    Some((next, false)) => break next,
                }
            };
        }
    }

    /// Ranks the blocks by their dominators, and lists the predecessors of merges and the
    /// retreating edges. Tells whether each of those is a back edge.
    pub(super) fn rank_blocks(&mut self, blocks: &Blocks) -> bool {
        let nodes = self.nodes.as_mut_slice();
        for block in &self.postorder[..self.postorder.len() - 1] {
            let node = nodes[block.index()];
            nodes[node.idom.index()].dominated += node.dominated;
        }
        self.order.refill(self.postorder.len(), blocks.entry);
        self.cursors.refill(blocks.len(), Cursors::default());
        self.merge_preds
            .cover(blocks.num_merge_edges(), blocks.entry);
        self.retreating.clear();
        let (order, cursors) = (self.order.as_mut_slice(), self.cursors.as_mut_slice());
        nodes[blocks.entry.index()].rank = Rank(0);
        for &block in self.postorder.iter().rev() {
            let (data, node) = (&blocks[block], &mut nodes[block.index()]);
            if data.is_merge {
                let next = &mut cursors[node.idom.index()].next_rank;
                node.rank = Rank(*next);
                *next += node.dominated;
            }
            order[node.rank.0 as usize] = block;
            let mut next = node.rank.0 + 1;
            let mut place = |nodes: &mut [Node], succ: Block| {
                nodes[succ.index()].rank = Rank(next);
                next += nodes[succ.index()].dominated;
            };
            if let Some(merge) = data.merge_after() {
                let cursor = &mut cursors[merge.index()];
                self.merge_preds[(blocks[merge].preds.start + cursor.preds) as usize] = block;
                cursor.preds += 1;
                if cursor.next_rank != 0 || merge == block {
                    self.retreating.add((block, merge));
                }
            } else if data.num_succs() == 2 {
                let [first, last] = data.outer_succs;
                let is_first_larger =
                    nodes[first.index()].dominated >= nodes[last.index()].dominated;
                let (smaller, larger) =
                    core::hint::select_unpredictable(is_first_larger, (last, first), (first, last));
                place(nodes, smaller);
                place(nodes, larger);
            } else {
                let succs = blocks.succs(block).iter().rev().copied();
                let largest = succs
                    .clone()
                    .max_by_key(|succ| nodes[succ.index()].dominated);
                let others = succs.filter(|&succ| Some(succ) != largest);
                others.chain(largest).for_each(|succ| place(nodes, succ));
            }
            cursors[block.index()].next_rank = next;
        }
        if self.retreating.is_empty() {
            return true;
        }
        // In an irreducible graph, an edge against the search may still raise the rank, and the reverse.
        let is_reducible = (self.retreating.iter()).all(|&(from, to)| self.dominates(to, from));
        if !is_reducible {
            self.retreating.clear();
            for &from in self.order.iter() {
                let retreats = |&to: &Block| self.nodes[to].rank <= self.nodes[from].rank;
                let to = blocks[from].merge_after().filter(retreats);
                self.retreating.extend(to.map(|to| (from, to)));
            }
        }
        let nodes = &self.nodes;
        (self.retreating).sort_unstable_by_key(|&(from, to)| (nodes[to].rank, nodes[from].rank));
        is_reducible
    }
}
