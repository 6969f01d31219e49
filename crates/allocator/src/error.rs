//! Why a function was refused, and where.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;
use regalloc2::{Block, Inst, PReg, RegClass};

/// A failure to allocate. Its text names the block, the instruction and the cause.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    block: Option<Block>,
    inst: Option<Inst>,
}

/// The cause of an [`Error`]. A value is given by its virtual register number.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The function is past one of the [`limits`](crate::limits): what was counted, and the limit.
    #[error("too many {0}: the limit is {1}")]
    TooLarge(&'static str, usize),
    /// A block, instruction or value does not exist: what was named, and its number.
    #[error("{0} {1} is out of range")]
    OutOfRange(&'static str, usize),
    /// A block has no instruction.
    #[error("the block is empty, so it has no terminator")]
    EmptyBlock,
    /// An instruction belongs to this other block too.
    #[error("the instruction also belongs to block{}", .0.0)]
    OverlappingBlocks(Block),
    /// A block ends in neither a branch nor a return.
    #[error("missing terminator: the block ends in neither a branch nor a return")]
    MissingTerminator,
    /// A branch or a return is not the last instruction of its block.
    #[error("a terminator stands in the middle of the block")]
    MisplacedTerminator,
    /// A block that returns has successors.
    #[error("the block returns but has successors")]
    ReturnWithSuccessors,
    /// A block's predecessors are not the blocks that branch to it.
    #[error("the block's predecessors are not the blocks that branch to it")]
    InconsistentPredecessors,
    /// A block with several successors branches to this one, which has several predecessors.
    #[error("the critical edge to block{} must be split", .0.0)]
    CriticalEdge(Block),
    /// A jump to this block, which has several predecessors, has operands.
    #[error("the jump has operands, but block{} has several predecessors", .0.0)]
    OperandsOnJump(Block),
    /// A branch passes the wrong number of arguments: the target, how many, and how many it takes.
    #[error("wrong argument count: the branch passes {1} to block{target}, which takes {2}", target = .0.0)]
    ArgumentCount(Block, usize, usize),
    /// The entry block has parameters.
    #[error("the entry block has parameters; its first instruction must define the arguments")]
    EntryParameters,
    /// A value is used where it has not been defined.
    #[error("v{0} is undefined here: no definition dominates this use")]
    Undefined(usize),
    /// A value has more than one definition.
    #[error("v{0} is defined twice")]
    DefinedTwice(usize),
    /// A value is mentioned with, or passed to, another register class than its own.
    #[error("v{0} does not have the register class that is wanted here")]
    ClassMismatch(usize),
    /// An operand makes no sense: its position, and why.
    #[error("operand {0} {1}")]
    InvalidOperand(usize, &'static str),
    /// Two operands need this register at the same time.
    #[error("two values are fixed to register {0} at once")]
    FixedConflict(PReg),
    /// A def or a late use is fixed to this register, which the instruction clobbers.
    #[error("a def or late use is fixed to register {0}, which is also clobbered")]
    FixedClobbered(PReg),
    /// An instruction needs more registers of this class than it may use.
    #[error("the operands need more {0:?} registers than there are")]
    TooFewRegisters(RegClass),
    /// The registers or slot sizes make no sense.
    #[error("invalid machine description: {0}")]
    InvalidMachine(String),
    /// The [`Profile`](crate::Profile) does not fit the function, or holds a bad number.
    #[error("invalid frequency profile: {0}")]
    InvalidProfile(String),
    /// A [`TraceBuilder`](crate::trace::TraceBuilder) broke the rules for traces.
    #[error("invalid traces: {0}")]
    InvalidTraces(&'static str),
    /// The proof rejected the allocation.
    #[error("the proof rejected the allocation: {0}")]
    Check(tracera_proof::CheckError),
    /// The allocator panicked, with this message.
    #[error("the allocator panicked: {0}")]
    Panic(String),
}

impl Error {
    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// The block at fault, if there is one.
    pub fn block(&self) -> Option<Block> {
        self.0.block
    }

    /// The instruction at fault, if there is one.
    pub fn inst(&self) -> Option<Inst> {
        self.0.inst
    }
}

impl ErrorKind {
    #[cold]
    pub(crate) fn placed(self, block: Option<Block>, inst: Option<Inst>) -> Error {
        Error(Box::new(Details {
            kind: self,
            block,
            inst,
        }))
    }

    pub(crate) fn in_block(self, block: Block) -> Error {
        self.placed(Some(block), None)
    }

    pub(crate) fn at(self, block: Block, inst: u32) -> Error {
        self.placed(Some(block), Some(Inst(inst)))
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        kind.placed(None, None)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.block(), self.inst()) {
            (Some(block), Some(inst)) => write!(f, "block{}, inst{}: ", block.0, inst.0)?,
            (Some(block), None) => write!(f, "block{}: ", block.0)?,
            (None, Some(inst)) => write!(f, "inst{}: ", inst.0)?,
            (None, None) => {}
        }
        self.kind().fmt(f)
    }
}

impl core::error::Error for Error {}
