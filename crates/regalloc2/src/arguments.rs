//! Reads branch arguments from a function that may be malformed.

use crate::{Block, Function, VReg};

/// What `block` passes to each successor. Ion refuses a block without a branch later.
pub(crate) fn arguments_of(func: &impl Function, block: Block) -> impl Iterator<Item = &[VReg]> {
    let insts = func.block_insns(block);
    let branch = (insts.len() > 0).then(|| insts.last());
    let branch = branch.filter(|&last| func.is_branch(last));
    (0..func.block_succs(block).len()).map(move |succ| match branch {
        Some(branch) => func.branch_blockparams(block, branch, succ),
        None => &[],
    })
}
