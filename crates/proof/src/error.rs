//! What the proof reports.

use alloc::string::String;
use core::fmt;
use regalloc2::{Allocation, Block, Inst, Operand, VReg};

/// A fault in an allocation, and where it shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckError {
    fault: Fault,
    at: Option<(Block, Inst)>,
}

impl CheckError {
    /// What is wrong.
    pub fn fault(&self) -> &Fault {
        &self.fault
    }

    /// The block where the fault shows, unless it concerns the whole output.
    pub fn block(&self) -> Option<Block> {
        self.at.map(|(block, _)| block)
    }

    /// The instruction where the fault shows. For a move, the one that it stands before or after.
    pub fn inst(&self) -> Option<Inst> {
        self.at.map(|(_, inst)| inst)
    }
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((block, inst)) = self.at {
            write!(f, "block{}, inst{}: ", block.index(), inst.index())?;
        }
        self.fault.fmt(f)
    }
}

impl core::error::Error for CheckError {}

/// The rule that an allocation breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The function itself is broken, so no allocation of it is right.
    #[error("the function is malformed: {0}")]
    Malformed(&'static str),
    /// The value has more than one definition, or a number past `num_vregs`.
    #[error("the function is not in SSA form: {0} is defined twice or does not exist")]
    NotSsa(VReg),
    /// The allocation may be right, but showing that would take more than linear time.
    #[error("the proof would take more than linear time")]
    TooCostly,
    /// `allocs` and `inst_alloc_offsets` do not give each operand one place, in instruction order.
    #[error("the places do not match the operands one to one")]
    Layout,
    /// The place does not meet the operand's constraint.
    #[error("{1} does not meet the constraint of `{0}`")]
    Constraint(Operand, Allocation),
    /// A register of one class is given an operand or a move of another.
    #[error("{0} is of the wrong class")]
    Class(Allocation),
    /// The register is not the allocator's to use, or there is no place at all.
    #[error("{0} is not allocatable")]
    NotAllocatable(Allocation),
    /// The slot is not aligned to the size of its class.
    #[error("{0} is misaligned")]
    MisalignedSlot(Allocation),
    /// The slot ends past `num_spillslots`.
    #[error("{0} is outside the frame")]
    SlotOutsideFrame(Allocation),
    /// A def overwrites another operand that the instruction still needs.
    #[error("`{0}` overwrites `{1}` in {2}")]
    Overlap(Operand, Operand, Allocation),
    /// A def or a late use is in a register that its instruction clobbers.
    #[error("`{0}` is in {1}, which the instruction clobbers")]
    Clobbered(Operand, Allocation),
    /// Two defs of one value have different places.
    #[error("the defs of {0} have different places")]
    SplitDef(VReg),
    /// The edits are not sorted, or one names no instruction.
    #[error("an edit is out of order or out of range")]
    EditOrder,
    /// An edit after a terminator would never be emitted.
    #[error("an edit follows the terminator")]
    EditAfterTerminator,
    /// A move has no register at either end.
    #[error("the move from {0} to {1} goes from stack to stack")]
    StackToStack(Allocation, Allocation),
    /// On some path, a move reads a place that holds no value of its class.
    #[error("a move reads {0}, which is undefined on a path through block{through}", through = .1.index())]
    UndefinedMove(Allocation, Block),
    /// On some path, a use does not find its value. The block is where that path goes wrong.
    #[error("{1} does not hold {0} on a path through block{through}", through = .2.index())]
    WrongValue(VReg, Allocation, Block),
    /// The locations of this debug label are unsorted, overlap or lie outside the function.
    #[error("the locations of debug label {0} are out of order or out of range")]
    DebugOrder(u32),
    /// The place does not hold a value that has this debug label here.
    #[error("{1} does not hold the value of debug label {0}")]
    DebugValue(u32, Allocation),
    /// The problem misuses its marks, so no placement of it is right.
    #[error("the marks are misused: {0}")]
    Marks(String),
    /// The safepoint does not list a place from which this reference is later read.
    #[error("{1} holds the live reference {0}, but the safepoint does not list it")]
    UnlistedReference(VReg, Allocation),
    /// A place is listed twice or out of order, or holds no live reference at a safepoint.
    #[error("{0} is listed twice, out of order, or where it holds no live reference")]
    WrongReference(Allocation),
    /// A constant is read from the stack instead of being made again.
    #[error("the constant {0} is read from {1}")]
    ConstantOnStack(VReg, Allocation),
    /// In a function with constants, a store is never read, as that of a constant would be.
    #[error("nothing reads the store to {0}")]
    UnreadStore(Allocation),
}

impl Fault {
    #[cold]
    #[doc(hidden)]
    pub fn at(self, block: Block, inst: Inst) -> CheckError {
        CheckError {
            fault: self,
            at: Some((block, inst)),
        }
    }

    #[cold]
    #[doc(hidden)]
    pub fn anywhere(self) -> CheckError {
        CheckError {
            fault: self,
            at: None,
        }
    }
}
