//! Immediate dominators. A reducible graph needs one pass, as its retreating edges change nothing.

use super::{Cfg, NONE, Rank};
use crate::lir::blocks::Blocks;
use crate::table::Buffer;
use core::hint::select_unpredictable;

/// The quick way gives up after this many steps up the tree per block.
const STEPS_PER_BLOCK: usize = 16;

impl Cfg {
    /// Builds the tree from the forward edges alone and lists the others, unless that takes too long.
    /// Meanwhile a rank is a position in reverse postorder.
    pub(super) fn find_dominators_quickly(&mut self) -> bool {
        let nodes = self.nodes.as_mut_slice();
        let mut steps_left = STEPS_PER_BLOCK * nodes.len();
        self.retreating.clear();
        for (rank, &block) in (0..).zip(self.postorder.iter().rev()) {
            // The search has left its parent here.
            let (mut idom, mut pred) = (nodes[block.index()].idom, nodes[block.index()].first_pred);
            while pred != NONE {
                let mut other = nodes[pred.index()].source;
                if nodes[other.index()].rank == Rank::UNREACHABLE {
                    self.retreating.add((pred, block));
                    other = idom;
                }
                while other != idom {
                    let (ours, theirs) = (&nodes[idom.index()], &nodes[other.index()]);
                    (idom, other) = select_unpredictable(
                        ours.rank > theirs.rank,
                        (ours.idom, other),
                        (idom, theirs.idom),
                    );
                    let Some(left) = steps_left.checked_sub(1) else {
                        return false;
                    };
                    steps_left = left;
                }
                pred = nodes[pred.index()].next_pred;
            }
            let node = &mut nodes[block.index()];
            (node.rank, node.idom) = (Rank(rank), idom);
        }
        true
    }

    #[cold]
    pub(super) fn find_any_dominators(&mut self, blocks: &Blocks) {
        (self.search).run(blocks, |block| super::preds(&self.nodes, block));
        for &block in &self.postorder {
            let idom = self.search.idom(block).unwrap_or(block);
            (self.nodes[block].idom, self.nodes[block].dominated) = (self.nodes[idom].source, 1);
        }
    }
}
