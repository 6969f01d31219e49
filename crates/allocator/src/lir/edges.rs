//! Holds the caller's lists of predecessors against its lists of successors. All blocks that those
//! branch to exist.

use crate::error::{Error, ErrorKind};
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::{Block, Function, Inst};

fn is_merge<F: Function + ?Sized>(function: &F, block: Block) -> bool {
    function.block_preds(block).len() + usize::from(block == function.entry_block()) > 1
}

/// The first block that lists a predecessor which does not branch to it, or one of them twice.
pub(super) fn wrong_list<F: Function + ?Sized>(
    function: &F,
    listers: &mut Vec<Block>,
) -> Option<Block> {
    let blocks = || (0..function.num_blocks() as u32).map(Block);
    // By block, one that branches to it; and then the merge that has listed it.
    listers.refill(2 * function.num_blocks(), Block::invalid());
    let (sources, merges) = listers.split_at_mut(function.num_blocks());
    for block in blocks() {
        (function.block_succs(block).iter()).for_each(|succ| sources[succ.index()] = block);
    }
    blocks().find(|&block| {
        function
            .block_preds(block)
            .iter()
            .any(|&pred| match merges.get_mut(pred.0 as usize) {
                None => true,
                Some(_) if !is_merge(function, block) => sources[block.index()] != pred,
                Some(merge) => {
                    function.block_succs(pred) != [block]
                        || core::mem::replace(merge, block) == block
                }
            })
    })
}

/// Names the fault of a function whose edges are not right.
#[cold]
pub(super) fn fault<F: Function + ?Sized>(function: &F) -> Error {
    let blocks = || (0..function.num_blocks() as u32).map(Block);
    let insts = |block| function.block_insns(block).iter().map(|Inst(inst)| inst);
    let mut incoming = alloc::vec![0; function.num_blocks()];
    let mut wrong = wrong_list(function, &mut Vec::new());
    for block in blocks() {
        let succs = function.block_succs(block);
        for &succ in succs {
            incoming[succ.index()] += 1;
            if !is_merge(function, succ) && function.block_preds(succ) != [block] {
                wrong.get_or_insert(succ);
            } else if is_merge(function, succ) && succs.len() > 1 {
                return ErrorKind::CriticalEdge(succ)
                    .at(block, insts(block).next_back().unwrap_or(0));
            }
        }
    }
    let miscounted = |&block: &Block| incoming[block.index()] != function.block_preds(block).len();
    let block = (wrong.or(blocks().find(miscounted))).unwrap_or(function.entry_block());
    ErrorKind::InconsistentPredecessors.at(block, insts(block).next().unwrap_or(0))
}
