//! The dominator tree. A reducible graph needs one pass, as its retreating edges change nothing.

use super::{Cfg, Node, UNREACHED};
use crate::lir::flat::Flat;
use crate::table::{Buffer, NO_BLOCK, NONE};
use regalloc2::Block;

/// The quick way gives up after this many steps up the tree per block.
const STEPS_PER_BLOCK: usize = 16;

impl Node {
    pub(super) fn new(rank: u32, idom: Block) -> Self {
        Self {
            rank,
            idom,
            dominated: 1,
            ..UNREACHED
        }
    }
}

impl Cfg {
    /// Whether every path from the entry to the reachable block `b` passes `a`.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let a = &self.nodes[a];
        self.nodes[b].preorder.wrapping_sub(a.preorder) < a.dominated
    }

    /// Ranks the blocks as in `order` and builds the tree from the forward edges. Fails unless
    /// each block has such an edge, every retreating edge is a back edge, and it is quick.
    pub(super) fn find_dominators_quickly(&mut self, code: &Flat) -> bool {
        self.nodes.refill(code.num_blocks(), UNREACHED);
        self.retreating.clear();
        let nodes = self.nodes.as_mut_slice();
        let mut steps_left = STEPS_PER_BLOCK * nodes.len();
        for (rank, &block) in (0..).zip(&self.order) {
            let mut idom = if rank == 0 { block } else { NO_BLOCK };
            for &(mut pred) in code.preds(block) {
                if nodes[pred.index()].rank == NONE {
                    self.retreating.add((pred, block));
                } else if idom == NO_BLOCK {
                    idom = pred;
                } else {
                    while pred != idom {
                        let (ours, theirs) = (&nodes[idom.index()], &nodes[pred.index()]);
                        (idom, pred) = core::hint::select_unpredictable(
                            ours.rank > theirs.rank,
                            (ours.idom, pred),
                            (idom, theirs.idom),
                        );
                        let Some(left) = steps_left.checked_sub(1) else {
                            return false;
                        };
                        steps_left = left;
                    }
                }
            }
            if idom == NO_BLOCK {
                return false;
            }
            nodes[block.index()] = Node::new(rank, idom);
        }
        if self.order.len() < nodes.len() {
            self.retreating
                .retain(|&(from, _)| nodes[from.index()].rank != NONE);
        }
        self.number_tree()
    }

    /// Numbers the tree so that the blocks which one block dominates are consecutive. Tells whether
    /// every retreating edge is a back edge.
    pub(super) fn number_tree(&mut self) -> bool {
        let nodes = self.nodes.as_mut_slice();
        // Going down the ranks, `preorder` first holds how much of the parent's range follows.
        for &block in self.order[1..].iter().rev() {
            let Node {
                idom, dominated, ..
            } = nodes[block.index()];
            nodes[idom.index()].dominated += dominated;
            nodes[block.index()].preorder = nodes[idom.index()].dominated - 1;
        }
        nodes[self.order[0].index()].preorder = 0;
        for &block in &self.order[1..] {
            let parent = nodes[nodes[block.index()].idom.index()];
            let node = &mut nodes[block.index()];
            node.preorder = parent.preorder + parent.dominated - node.preorder;
        }
        self.retreating
            .iter()
            .all(|&(from, to)| self.dominates(to, from))
    }
}
