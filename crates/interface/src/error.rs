//! Why Ion or Fastalloc gave up.

use crate::{Block, Inst, VReg};
use core::fmt;

/// A failed allocation.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
#[allow(clippy::upper_case_acronyms)]
pub enum RegAllocError {
    /// The edge between these blocks is critical.
    CritEdge(Block, Block),
    /// At this instruction the value is defined again, or used where its definition does not dominate.
    SSA(VReg, Inst),
    /// The block does not end in exactly one branch or return.
    BB(Block),
    /// The arguments of this branch do not match the parameters of its successors.
    Branch(Inst),
    /// A value is live at the start of the function.
    EntryLivein,
    /// This branch has operands, and a successor with several predecessors.
    DisallowedBranchArg(Inst),
    /// More values are live than can be given a place.
    TooManyLiveRegs,
    /// An instruction has too many operands.
    TooManyOperands,
}

impl fmt::Display for RegAllocError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl core::error::Error for RegAllocError {}
