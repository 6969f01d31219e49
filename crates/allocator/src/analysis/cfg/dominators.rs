//! Immediate dominators. A reducible graph needs one pass, as its retreating edges change nothing.

use super::{Cfg, Rank};
use crate::lir::blocks::Blocks;
use core::hint::select_unpredictable;

/// The quick way gives up after this many steps up the tree per block.
const STEPS_PER_BLOCK: usize = 16;

impl Cfg {
    /// Builds the tree from the forward edges alone, unless that takes too long. Meanwhile a rank is
    /// a position in reverse postorder.
    pub(super) fn find_dominators_quickly(&mut self, blocks: &Blocks) -> bool {
        let nodes = self.nodes.as_mut_slice();
        let mut steps_left = STEPS_PER_BLOCK * nodes.len();
        nodes[blocks.entry.index()].rank = Rank(0);
        for (rank, &block) in (1..).zip(self.postorder.iter().rev().skip(1)) {
            let mut idom = blocks[block].pred;
            if blocks[block].is_merge {
                let is_ranked =
                    |pred: &&regalloc2::Block| nodes[pred.index()].rank != Rank::UNREACHABLE;
                let mut preds = blocks.preds(block).iter().filter(is_ranked).copied();
                idom = preds.next().unwrap_or(idom);
                for mut pred in preds {
                    while pred != idom {
                        let (ours, theirs) = (&nodes[idom.index()], &nodes[pred.index()]);
                        (idom, pred) = select_unpredictable(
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
            let node = &mut nodes[block.index()];
            (node.rank, node.idom) = (Rank(rank), idom);
        }
        true
    }

    #[cold]
    pub(super) fn find_any_dominators(&mut self, blocks: &Blocks) {
        self.search.run(blocks);
        for block in blocks.all() {
            if let Some(idom) = self.search.idom(block) {
                (self.nodes[block].idom, self.nodes[block].dominated) = (idom, 1);
            }
        }
    }
}
