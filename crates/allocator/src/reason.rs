//! Why the allocator inserted a move.

use core::fmt;
use regalloc2::{Block, Inst, VReg};

/// The cause of one move, spill or reload: see [`Allocator::reasons`](crate::Allocator::reasons).
///
/// A spill, and a reload for an instruction, have the cause that took the value out of its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Another value needed the register.
    Evicted {
        /// That value.
        by: VReg,
        /// The instruction that needed it.
        at: Inst,
    },
    /// A call, or another instruction with clobbers, overwrites the register.
    Call(Inst),
    /// The value moves to a callee-saved register once, and not before each call that it crosses.
    CallsAhead,
    /// An operand of this instruction must be in a particular register, or on the stack.
    Fixed(Inst),
    /// A result overwrites its input, which is still needed.
    Reused {
        /// That result.
        by: VReg,
        /// Its instruction.
        at: Inst,
    },
    /// The loop with this header has its registers planned for the values that it uses most.
    Loop(Block),
    /// This path has the value elsewhere than the path that decided the block ahead.
    Merge {
        /// That block.
        block: Block,
        /// Another predecessor, whose register the block took over.
        decided_by: Block,
    },
    /// A parameter of this block gets another register than its argument has.
    Parameter(Block),
    /// Other paths into this block pass calls, so the value does not start it in a caller-saved register.
    Exposed(Block),
    /// The value, or the parameter that it is passed to, starts this block on the stack.
    OnStack(Block),
    /// An operand of this instruction may be on the stack, and no register is free for it.
    Crowded(Inst),
    /// The value arrived in a register that is not allocatable.
    Reserved,
    /// It is a step of moves that form a cycle, or that go from memory to memory.
    Transit,
    /// The function needs so many moves that values are stored where they are defined.
    Budget,
    /// The function had a [second try](crate::Allocator::second_try), which keeps every value on the stack.
    SecondTry,
}

impl Reason {
    /// A word for the variant, fit for a column or a key.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Evicted { .. } => "evicted",
            Self::Call(_) => "call",
            Self::CallsAhead => "calls-ahead",
            Self::Fixed(_) => "fixed",
            Self::Reused { .. } => "reused",
            Self::Loop(_) => "loop",
            Self::Merge { .. } => "merge",
            Self::Parameter(_) => "parameter",
            Self::Exposed(_) => "exposed",
            Self::OnStack(_) => "on-stack",
            Self::Crowded(_) => "crowded",
            Self::Reserved => "reserved",
            Self::Transit => "transit",
            Self::Budget => "budget",
            Self::SecondTry => "second-try",
        }
    }

    /// The other value that is to blame, if there is one.
    pub fn value(&self) -> Option<VReg> {
        match *self {
            Self::Evicted { by, .. } | Self::Reused { by, .. } => Some(by),
            _ => None,
        }
    }

    /// The instruction that is to blame, if there is one.
    pub fn inst(&self) -> Option<Inst> {
        match *self {
            Self::Evicted { at, .. } | Self::Reused { at, .. } => Some(at),
            Self::Call(at) | Self::Fixed(at) | Self::Crowded(at) => Some(at),
            _ => None,
        }
    }

    /// The merge or loop header that is to blame, if there is one.
    pub fn block(&self) -> Option<Block> {
        match *self {
            Self::Loop(block) | Self::Merge { block, .. } => Some(block),
            Self::Parameter(block) | Self::Exposed(block) | Self::OnStack(block) => Some(block),
            _ => None,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Evicted { by, at } => write!(f, "evicted for v{} at inst{}", by.vreg(), at.0),
            Self::Call(at) => write!(f, "clobbered by the call at inst{}", at.0),
            Self::CallsAhead => f.write_str("kept safe from the calls ahead"),
            Self::Fixed(at) => write!(f, "fixed operand of inst{}", at.0),
            Self::Reused { by, at } => {
                write!(f, "v{} overwrites its input at inst{}", by.vreg(), at.0)
            }
            Self::Loop(header) => write!(f, "plan of the loop at block{}", header.0),
            Self::Merge { block, decided_by } => {
                let (block, first) = (block.0, decided_by.0);
                write!(f, "merge at block{block}, decided from block{first}")
            }
            Self::Parameter(block) => write!(f, "copied for a parameter of block{}", block.0),
            Self::Exposed(block) => write!(f, "other paths into block{} pass calls", block.0),
            Self::OnStack(block) => write!(f, "block{} starts with it on the stack", block.0),
            Self::Crowded(at) => write!(f, "no register is free at inst{}", at.0),
            Self::Reserved => f.write_str("leaves a reserved register"),
            Self::Transit => f.write_str("step through a temporary"),
            Self::Budget => f.write_str("stored early to bound the function's moves"),
            Self::SecondTry => f.write_str("the second try keeps every value on the stack"),
        }
    }
}
