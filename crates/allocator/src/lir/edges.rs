//! Validates the edges between blocks that have each been read.

use super::blocks::Blocks;
use crate::error::{Error, ErrorKind};
use regalloc2::Block;

impl Blocks {
    /// Marks the blocks that jump to a merge. Tells whether all edges are right: each that a block
    /// lists as incoming is a different real one, and they are as many as the real ones.
    pub(super) fn link_merges(&mut self) -> bool {
        let blocks = self.data.as_mut_slice();
        let (mut is_right, mut listed) = (true, 0);
        self.num_merges = 0;
        for (block, &source) in self.sources.iter().enumerate() {
            let data = &blocks[block];
            listed += data.preds.len();
            if !data.is_merge {
                is_right &= data.preds.is_empty() | ((source == data.pred) & source.is_valid());
                continue;
            }
            self.num_merges += 1;
            for pred in &self.merge_preds[data.preds.range()] {
                let Some(pred) = blocks.get_mut(pred.0 as usize) else {
                    return false;
                };
                is_right &= (pred.succs.len() == 1)
                    & (pred.outer_succs[0].0 as usize == block)
                    & !core::mem::replace(&mut pred.jumps_to_merge, true);
            }
        }
        is_right && listed == self.num_edges
    }

    /// Names the fault that [`Blocks::link_merges`] has found.
    #[cold]
    pub(super) fn edge_fault(&self) -> Error {
        let mut is_claimed = alloc::vec![false; self.len()];
        let mut is_inconsistent = |block: Block| {
            // A merge claims each of its predecessors, so one that is listed twice shows.
            self.preds(block).iter().any(|&pred| {
                pred.0 as usize >= self.len()
                    || (self[block].is_merge
                        && (self.succs(pred) != [block]
                            || core::mem::replace(&mut is_claimed[pred.index()], true)))
            })
        };
        let critical = self.all().find_map(|block| {
            let succs = self.succs(block);
            let merge = succs.iter().find(|&&succ| self[succ].is_merge)?;
            (succs.len() > 1)
                .then(|| ErrorKind::CriticalEdge(*merge).at(block, self[block].insts.last()))
        });
        let mut wrong = self.all().find(|&block| is_inconsistent(block));
        let mut incoming = alloc::vec![0; self.len()];
        for block in self.all() {
            for &succ in self.succs(block) {
                incoming[succ.index()] += 1;
                if !self[succ].is_merge && self.preds(succ) != [block] {
                    wrong.get_or_insert(succ);
                }
            }
        }
        let miscounted = |&block: &Block| incoming[block.index()] != self.preds(block).len();
        let block = wrong.or(self.all().find(miscounted)).unwrap_or(self.entry);

        critical.unwrap_or_else(|| {
            ErrorKind::InconsistentPredecessors.at(block, self[block].insts.start)
        })
    }
}
