//! A merge's register file while it is being decided, as changes to the current one.

use crate::assign::Contents;
use crate::assign::walk::Walk;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use alloc::vec::Vec;
use regalloc2::Block;

/// The latest state that is known on the way from the predecessor `pred`, for a [vote](super::vote).
#[derive(Clone, Copy, Debug)]
pub(super) struct Ballot {
    pub pred: Block,
    /// The operand at which the state holds.
    pub end: u32,
    pub contents: Contents,
    /// The registers that no call takes from there on.
    pub lasting: RegSet,
}

#[derive(Debug)]
pub(in crate::assign) struct Draft {
    /// The predecessor whose state the walk has.
    pub(super) from: Block,
    /// The registers whose value is live into the merge.
    pub(super) surviving: RegSet,
    /// The registers whose value stays where it is, and those that get another.
    pub(super) kept: RegSet,
    pub(super) placed: RegSet,
    pub(super) values: [Value; Reg::COUNT],
    /// The registers that no value can arrive in, as a jump to the merge clobbers them.
    pub(super) barred: RegSet,
    /// The registers whose value too many other edges have in its slot.
    pub(super) outvoted: RegSet,
    pub(super) ballots: Vec<Ballot>,
    /// Scratch: values that are to get a register, each with the ones that suit it.
    pub(super) waiting: Vec<(Value, RegSet)>,
}

impl Default for Draft {
    fn default() -> Self {
        Self {
            from: Block::invalid(),
            surviving: RegSet::EMPTY,
            kept: RegSet::EMPTY,
            placed: RegSet::EMPTY,
            values: [Value::NOTHING; Reg::COUNT],
            barred: RegSet::EMPTY,
            outvoted: RegSet::EMPTY,
            ballots: Vec::new(),
            waiting: Vec::new(),
        }
    }
}

impl Draft {
    #[inline]
    pub(super) fn occupied(&self) -> RegSet {
        self.kept | self.placed
    }

    #[inline]
    pub(super) fn vacant(&self, regs: RegSet) -> RegSet {
        regs - self.occupied() - self.barred
    }

    #[inline]
    pub(super) fn holder(&self, walk: &Walk<'_>, reg: Reg) -> Value {
        debug_assert!(self.occupied().has(reg));
        core::hint::select_unpredictable(
            self.kept.has(reg),
            walk.regs.holder(reg),
            self.values[reg.index()],
        )
    }

    /// Gives the vacant `reg` to `value`, which has no other.
    #[inline]
    pub(super) fn put(&mut self, reg: Reg, value: Value) {
        debug_assert!(self.vacant(reg.set()).any());
        self.placed |= reg.set();
        self.values[reg.index()] = value;
    }

    #[inline]
    pub(super) fn remove(&mut self, regs: RegSet) {
        self.kept -= regs;
        self.placed -= regs;
    }

    /// The vacant callee-saved registers that `value` deserves.
    #[inline]
    pub(super) fn callee_saved_for(&self, walk: &Walk<'_>, value: Value) -> RegSet {
        let class = walk.class(walk.facts.code.values[value].class());
        self.vacant(class & walk.deserved(walk.preference(value).benefit))
    }
}
