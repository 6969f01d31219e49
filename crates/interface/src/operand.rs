//! Virtual registers and operands, which 0.15 made wider. Their bits and their text are those of 0.15.

use crate::OperandConstraint::{self, Any, FixedReg, Limit, Reg, Reuse, Stack};
use crate::OperandKind::{self, Def, Use};
use crate::OperandPos::{self, Early, Late};
use crate::{PReg, RegClass};
use core::fmt;

#[inline]
const fn class_of(bits: u32) -> RegClass {
    match bits & 3 {
        0 => RegClass::Int,
        1 => RegClass::Float,
        2 => RegClass::Vector,
        _ => unreachable!(),
    }
}

/// A value: a number and a register class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct VReg {
    bits: u32,
}

impl VReg {
    /// The width of the number.
    pub const MAX_BITS: usize = 30;
    /// The greatest number. It stands for no value.
    pub const MAX: usize = (1 << Self::MAX_BITS) - 1;

    /// The value with this number and class.
    #[inline]
    pub const fn new(virt_reg: usize, class: RegClass) -> Self {
        debug_assert!(virt_reg <= Self::MAX);
        Self::from_bits((virt_reg as u32) << 2 | class as u32)
    }

    /// Its number.
    #[inline]
    pub const fn vreg(self) -> usize {
        self.bits() >> 2
    }

    /// Its class.
    #[inline]
    pub const fn class(self) -> RegClass {
        class_of(self.bits)
    }

    /// No value.
    #[inline]
    pub const fn invalid() -> Self {
        Self::new(Self::MAX, RegClass::Int)
    }

    /// The number, above two bits of class.
    #[inline]
    pub const fn bits(self) -> usize {
        self.bits as usize
    }

    /// The inverse of [`VReg::bits`].
    #[inline]
    pub const fn from_bits(bits: u32) -> VReg {
        Self { bits }
    }
}

impl From<u32> for VReg {
    #[inline]
    fn from(value: u32) -> Self {
        Self::from_bits(value)
    }
}

impl fmt::Debug for VReg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (number, class) = (self.vreg(), self.class());
        write!(f, "VReg(vreg = {number}, class = {class:?})")
    }
}

impl fmt::Display for VReg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}", self.vreg())
    }
}

/// One mention of a value by an instruction, with the places that it may have there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Operand {
    /// The value's number in the lower half, and the *details* in the upper half.
    bits: u64,
}

// The details are two bits of class, then these. 0.14 has the same, above a number of 21 bits.
const LATE: u32 = 1 << 2;
const USE: u32 = 1 << 3;
const CONSTRAINT_SHIFT: u32 = 4;
const DETAIL_BITS: u32 = 11;

// The highest bit of a constraint's code gives its kind, and the lower bits its argument.
const LIMIT: usize = 16;
const REUSE: usize = 32;
const FIXED: usize = 64;

macro_rules! shorthands {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty)?) = $constraint:expr, $kind:ident, $pos:ident;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(vreg: VReg $(, $arg: $type)?) -> Self {
            Self::new(vreg, $constraint, $kind, $pos)
        }
    )*};
}

impl Operand {
    /// An operand from its parts.
    #[inline(always)]
    pub fn new(
        vreg: VReg,
        constraint: OperandConstraint,
        kind: OperandKind,
        pos: OperandPos,
    ) -> Self {
        let code = match constraint {
            Any => 0,
            Reg => 1,
            Stack => 2,
            Limit(count) => {
                assert!(
                    count.is_power_of_two() && count <= PReg::MAX + 1,
                    "a limit is a power of two, and at most the size of a register class"
                );
                LIMIT | count.ilog2() as usize
            }
            Reuse(input) => {
                debug_assert!(input < REUSE);
                REUSE | input
            }
            FixedReg(preg) => {
                debug_assert_eq!(preg.class(), vreg.class());
                FIXED | preg.hw_enc()
            }
        };
        let details = vreg.class() as u32
            | (pos as u32 * LATE)
            | (kind as u32 * USE)
            | (code as u32) << CONSTRAINT_SHIFT;
        Self::from_parts(vreg.vreg(), details)
    }

    shorthands! {
        /// An early use in a register.
        reg_use() = Reg, Use, Early;
        /// A late use in a register.
        reg_use_at_end() = Reg, Use, Late;
        /// A late def in a register.
        reg_def() = Reg, Def, Late;
        /// An early def in a register.
        reg_def_at_start() = Reg, Def, Early;
        /// A register for the instruction's own purposes, which is an early def.
        reg_temp() = Reg, Def, Early;
        /// A late def in the register of operand `idx`.
        reg_reuse_def(idx: usize) = Reuse(idx), Def, Late;
        /// An early use in `preg`.
        reg_fixed_use(preg: PReg) = FixedReg(preg), Use, Early;
        /// A late def in `preg`.
        reg_fixed_def(preg: PReg) = FixedReg(preg), Def, Late;
        /// A late use in `preg`.
        reg_fixed_use_at_end(preg: PReg) = FixedReg(preg), Use, Late;
        /// An early def in `preg`.
        reg_fixed_def_at_start(preg: PReg) = FixedReg(preg), Def, Early;
        /// An early use in a register or a slot.
        any_use() = Any, Use, Early;
        /// A late def in a register or a slot.
        any_def() = Any, Def, Late;
    }

    /// An operand without a value, whose place is `preg`. That register must not be allocatable.
    #[inline]
    pub fn fixed_nonallocatable(preg: PReg) -> Self {
        Self::reg_fixed_use(VReg::new(VReg::MAX, preg.class()), preg)
    }

    /// Its value.
    #[inline]
    pub fn vreg(self) -> VReg {
        VReg::new(self.number(), self.class())
    }

    /// The class of its value.
    #[inline]
    pub fn class(self) -> RegClass {
        class_of(self.details())
    }

    /// Whether it reads or writes.
    #[inline]
    pub fn kind(self) -> OperandKind {
        if self.details() & USE == 0 { Def } else { Use }
    }

    /// When it does so.
    #[inline]
    pub fn pos(self) -> OperandPos {
        match self.details() & LATE {
            0 => Early,
            _ => Late,
        }
    }

    /// Where it may be.
    #[inline]
    pub fn constraint(self) -> OperandConstraint {
        match (self.details() >> CONSTRAINT_SHIFT) as usize % (2 * FIXED) {
            0 => Any,
            1 => Reg,
            2 => Stack,
            3..LIMIT => unreachable!(),
            code @ LIMIT..REUSE => Limit(1 << (code - LIMIT)),
            code @ REUSE..FIXED => Reuse(code - REUSE),
            code => FixedReg(PReg::new(code - FIXED, self.class())),
        }
    }

    /// The register, if [`Operand::fixed_nonallocatable`] made this.
    #[inline]
    pub fn as_fixed_nonallocatable(self) -> Option<PReg> {
        match (self.number(), self.constraint()) {
            (VReg::MAX, FixedReg(preg)) => Some(preg),
            _ => None,
        }
    }

    /// Its packed form.
    #[inline]
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The inverse of [`Operand::bits`].
    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        debug_assert_eq!(bits >> (32 + DETAIL_BITS), 0);
        Self { bits }
    }

    #[inline]
    #[doc(hidden)]
    pub fn number(self) -> usize {
        self.bits as u32 as usize
    }

    #[inline]
    #[doc(hidden)]
    pub fn details(self) -> u32 {
        (self.bits >> 32) as u32
    }

    #[inline]
    #[doc(hidden)]
    pub fn from_parts(number: usize, details: u32) -> Self {
        let bits = u64::from(details) << 32 | number as u64;
        Self { bits }
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let role = match (self.kind(), self.pos()) {
            (Use, Early) => "Use",
            (Use, Late) => "Use@Late",
            (Def, Early) => "Def@Early",
            (Def, Late) => "Def",
        };
        let class = ["i", "f", "v"][self.class() as usize];
        match self.as_fixed_nonallocatable() {
            Some(preg) => write!(f, "Fixed: {preg}"),
            None => write!(f, "{role}: {}{class} {}", self.vreg(), self.constraint()),
        }
    }
}
