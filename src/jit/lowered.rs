//! An allocation problem, with all that is needed to turn its solution into the author's terms.

use super::draft::Action;
use super::variable::Type;
use crate::lir::{Problem, marks::Kinds};
use crate::target::Target;
use alloc::vec::Vec;
use core::ops::Range;
use regalloc2::{PReg, PRegSet, VReg};

/// Where to find the place of something that the author named.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// The instruction's operand with this index in the problem.
    Operand(u32),
    Constant(u64),
    Pinned(PReg),
}

/// A derived pointer that is live at a safepoint.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub value: VReg,
    /// Its operand there, and its base's unless that is a constant.
    pub operand: u32,
    pub base: Option<u32>,
}

/// What an instruction of the problem stands for.
pub(super) struct Attached<I> {
    pub action: Action<I>,
    /// In [`Lowered::sources`]: the author's operands, and then the state.
    pub sources: Range<u32>,
    /// In [`Lowered::locals`].
    pub locals: Range<u32>,
    /// In [`Lowered::pairs`], sorted by value.
    pub pairs: Range<u32>,
    pub is_safepoint: bool,
}

pub(super) struct Lowered<I> {
    pub target: Target,
    pub problem: Problem,
    pub kinds: Kinds,
    /// By instruction.
    pub attached: Vec<Attached<I>>,
    pub sources: Vec<Source>,
    /// The position and the type of each variable of a state.
    pub locals: Vec<(u32, Type)>,
    pub pairs: Vec<Pair>,
    /// By value: whether it is a derived pointer, which the problem marks as a reference.
    pub is_derived: Vec<bool>,
    pub callee_saved: PRegSet,
    /// What is written other than by the problem's defs and moves.
    pub clobbered: PRegSet,
    /// How much of a float register may be in use.
    pub float_bytes: u8,
    pub outgoing: u32,
    pub space: u32,
}

pub(super) fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}
