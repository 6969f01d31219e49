//! The dominator tree. A reducible graph needs one pass, as its retreating edges change nothing.

use super::{Cfg, Node, UNREACHED};
use crate::lir::flat::Flat;
use crate::table::{Buffer, NO_BLOCK};
use regalloc2::Block;

impl Cfg {
    /// Whether every path from the entry to the reachable block `b` passes `a`.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let a = &self.nodes[a];
        self.nodes[b].preorder.wrapping_sub(a.preorder) < a.dominated
    }

    /// The lowest block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let (x, y) = (&self.nodes[a], &self.nodes[b]);
            let lift = |node: &Node, depth| {
                if self.nodes[node.skip].depth >= depth {
                    node.skip
                } else {
                    node.idom
                }
            };
            if x.depth > y.depth {
                a = lift(x, y.depth);
            } else if y.depth > x.depth {
                b = lift(y, x.depth);
            } else if x.skip != y.skip {
                (a, b) = (x.skip, y.skip);
            } else {
                (a, b) = (x.idom, y.idom);
            }
        }
        a
    }

    /// Ranks the blocks as in `order` and builds the tree from the forward edges. Fails unless
    /// each block has such an edge and every retreating edge is a back edge.
    pub(super) fn find_dominators_if_reducible(&mut self, code: &Flat) -> bool {
        self.nodes.refill(code.num_blocks(), UNREACHED);
        self.retreating.clear();
        self.nodes[code.entry].skip = code.entry;
        for rank in 0..self.order.len() {
            let block = self.order[rank];
            let mut idom = if rank == 0 { block } else { NO_BLOCK };
            for &pred in code.preds(block) {
                if !self.is_reachable(pred) {
                    self.retreating.push((pred, block));
                } else if idom == NO_BLOCK {
                    idom = pred;
                } else {
                    idom = self.common_dominator(idom, pred);
                }
            }
            if idom == NO_BLOCK {
                return false;
            }
            self.nodes[block].rank = rank as u32;
            self.attach(block, idom);
        }
        let nodes = &self.nodes;
        self.retreating
            .retain(|&(from, _)| nodes[from].dominated != 0);
        self.number_tree();
        self.retreating
            .iter()
            .all(|&(from, to)| self.dominates(to, from))
    }

    /// Hangs `block` under `idom`, which is in the tree already.
    #[inline]
    pub(super) fn attach(&mut self, block: Block, idom: Block) {
        // Skew-binary skips: two skips of equal length, and the step to them, make one.
        let parent = self.nodes[idom];
        let far = self.nodes[parent.skip];
        let doubles = parent.depth - far.depth == far.depth - self.nodes[far.skip].depth;
        let node = &mut self.nodes[block];
        node.idom = idom;
        node.skip = core::hint::select_unpredictable(doubles, far.skip, idom);
        node.depth = parent.depth + u32::from(block != idom);
        node.dominated = 1;
    }

    /// Numbers the tree so that the blocks which one block dominates are consecutive.
    pub(super) fn number_tree(&mut self) {
        // Going down the ranks, `preorder` first holds how much of the parent's range follows.
        for &block in self.order[1..].iter().rev() {
            let Node {
                idom, dominated, ..
            } = self.nodes[block];
            self.nodes[idom].dominated += dominated;
            self.nodes[block].preorder = self.nodes[idom].dominated - 1;
        }
        self.nodes[self.order[0]].preorder = 0;
        for &block in &self.order[1..] {
            let parent = self.nodes[self.nodes[block].idom];
            let node = &mut self.nodes[block];
            node.preorder = parent.preorder + parent.dominated - node.preorder;
        }
    }
}
