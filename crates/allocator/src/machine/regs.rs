//! Registers, and sets of them.

use crate::lir::op::Value;
use core::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A register in the [`Machine`](super::Machine)'s numbering, which spans all classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reg(pub u8);

impl Reg {
    pub const COUNT: usize = 64;

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0) % Self::COUNT
    }

    /// The set of just this register.
    #[inline]
    pub fn set(self) -> RegSet {
        RegSet(1 << self.index())
    }
}

/// An `Option<Reg>` in one byte, which turns into a set without a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MaybeReg(u8);

impl MaybeReg {
    const PRESENT: u8 = Reg::COUNT as u8;

    #[inline]
    pub fn get(self) -> Option<Reg> {
        (self.0 != 0).then_some(Reg(self.0 % Self::PRESENT))
    }

    /// This register, or `other` if there is none.
    #[inline]
    pub fn or(self, other: MaybeReg) -> MaybeReg {
        core::hint::select_unpredictable(self.0 != 0, self, other)
    }

    #[inline]
    pub fn set(self) -> RegSet {
        RegSet(u64::from(self.0 / Self::PRESENT) << (self.0 % Self::PRESENT))
    }
}

impl From<Reg> for MaybeReg {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self(reg.0 | Self::PRESENT)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    pub const ALL: RegSet = RegSet(u64::MAX);

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn any(self) -> bool {
        self.0 != 0
    }

    #[inline]
    pub fn has(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest register of a set that is not empty.
    #[inline]
    pub fn first(self) -> Reg {
        debug_assert!(self.any());
        Reg(self.0.trailing_zeros() as u8)
    }

    /// One more than the highest register.
    #[inline]
    pub fn end(self) -> usize {
        Reg::COUNT - self.0.leading_zeros() as usize
    }

    /// This set, or `other` if it is empty.
    #[inline]
    pub fn or(self, other: RegSet) -> RegSet {
        core::hint::select_unpredictable(self.any(), self, other)
    }

    /// Those of this set that are `wanted`, or all of it if none is.
    #[inline]
    pub fn prefer(self, wanted: RegSet) -> RegSet {
        (self & wanted).or(self)
    }

    /// This set without `others`, or all of it if that leaves none.
    #[inline]
    pub fn sparing(self, others: RegSet) -> RegSet {
        (self - others).or(self)
    }

    /// This set if `condition` holds, else the empty one.
    #[inline]
    pub fn when(self, condition: bool) -> RegSet {
        RegSet(self.0 & u64::from(condition).wrapping_neg())
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        crate::table::bits(self.0).map(|index| Reg(index as u8))
    }

    #[inline]
    pub fn filter(self, mut keep: impl FnMut(Reg) -> bool) -> RegSet {
        self.iter()
            .fold(Self::EMPTY, |kept, reg| kept | reg.set().when(keep(reg)))
    }
}

macro_rules! set_operator {
    ($trait:ident $method:ident, $assign_trait:ident $assign:ident, |$a:ident, $b:ident| $result:expr) => {
        impl $trait for RegSet {
            type Output = RegSet;
            #[inline]
            fn $method(self, RegSet($b): RegSet) -> RegSet {
                let $a = self.0;
                RegSet($result)
            }
        }

        impl $assign_trait for RegSet {
            #[inline]
            fn $assign(&mut self, other: RegSet) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitAnd bitand, BitAndAssign bitand_assign, |a, b| a & b);
set_operator!(BitOr bitor, BitOrAssign bitor_assign, |a, b| a | b);
set_operator!(Sub sub, SubAssign sub_assign, |a, b| a & !b);

/// The contents of the register file are kept and compared in rows of this many registers, which
/// the compiler turns into vector instructions.
pub(crate) const ROW: usize = 16;

/// The registers that hold the same value in both, as far as both go.
#[inline]
pub(crate) fn agreeing(ours: &[Value], theirs: &[Value]) -> RegSet {
    let rows = ours.as_chunks().0.iter().zip(theirs.as_chunks().0).rev();
    RegSet(rows.fold(0, |later, (ours, theirs)| {
        later << ROW | u64::from(agreeing_in_row(ours, theirs))
    }))
}

/// On its own, so that nothing around it keeps the compiler from using vector instructions.
#[inline(never)]
fn agreeing_in_row(ours: &[Value; ROW], theirs: &[Value; ROW]) -> u32 {
    let bits: [u32; ROW] = core::array::from_fn(|index| {
        if ours[index] == theirs[index] {
            1 << index
        } else {
            0
        }
    });
    bits.iter().sum()
}

/// The registers that hold `value`, as far as `holders` goes.
#[inline]
pub(crate) fn holding(holders: &[Value], value: Value) -> RegSet {
    let rows = holders.as_chunks().0.iter().rev();
    RegSet(rows.fold(0, |later, row| {
        later << ROW | u64::from(agreeing_in_row(row, &[value; ROW]))
    }))
}
