//! Places and the moves between them, for both assignment and resolution.

mod parallel;

pub(crate) use parallel::{ParallelMove, Spares};

use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};

/// A register, a value's home slot, or one of the spare slots that parallel moves borrow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(u32);

impl Place {
    const SPARES: usize = 6;
    pub const FIRST_HOME: usize = Reg::COUNT + Self::SPARES;

    #[inline]
    pub fn reg(reg: Reg) -> Self {
        Self(u32::from(reg.0))
    }

    #[inline]
    pub fn spare(class: usize, which: usize) -> Self {
        Self((Reg::COUNT + 2 * class + which) as u32)
    }

    #[inline]
    pub fn home(value: Value) -> Self {
        Self(Self::FIRST_HOME as u32 + value.0)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The register as a set, which is empty for a slot.
    #[inline]
    pub fn regs(self) -> RegSet {
        Reg(self.0 as u8).set().when(self.index() < Reg::COUNT)
    }

    /// The value whose home slot this is.
    #[inline]
    pub fn as_home(self) -> Option<Value> {
        self.0.checked_sub(Self::FIRST_HOME as u32).map(Value)
    }
}

/// A move to be made before instruction `inst`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub inst: u32,
    pub from: Place,
    pub to: Place,
}
