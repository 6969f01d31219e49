//! Variables, and the ways in which an instruction can name one.

use core::fmt;
use regalloc2::{OperandConstraint, OperandKind, OperandPos, PReg, RegClass};

/// What a variable holds. It picks the registers, and the room that an argument takes on the stack.
/// A value that is narrower than its register is never extended for you.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// An integer of 8 bits.
    I8,
    /// An integer of 16 bits.
    I16,
    /// An integer of 32 bits.
    I32,
    /// An integer of 64 bits, or an address that no collector changes.
    I64,
    /// A reference, which is in an integer register and which safepoints report.
    Ref,
    /// A float of 32 bits.
    F32,
    /// A float of 64 bits.
    F64,
    /// A vector of 128 bits, in a float register.
    V128,
}

impl Type {
    pub(super) fn class(self) -> RegClass {
        match self {
            Self::F32 | Self::F64 | Self::V128 => RegClass::Float,
            _ => RegClass::Int,
        }
    }

    pub(super) fn bytes(self) -> u8 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::Ref | Self::F64 => 8,
            Self::V128 => 16,
        }
    }
}

/// A variable, which may be written any number of times. A [`Builder`](super::Builder) numbers its
/// variables from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(super) index: usize,
    pub(super) ty: Type,
}

impl Variable {
    /// What it holds.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// An input in any register, which is read before any result is written.
    pub fn read(self) -> Operand {
        self.operand(OperandKind::Use, OperandPos::Early)
    }

    /// A result in any register, which is written after all inputs are read.
    pub fn write(self) -> Operand {
        self.operand(OperandKind::Def, OperandPos::Late)
    }

    fn operand(self, kind: OperandKind, pos: OperandPos) -> Operand {
        Operand {
            variable: self,
            constraint: OperandConstraint::Reg,
            kind,
            pos,
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "variable {} ({:?})", self.index, self.ty)
    }
}

/// An input or a result of an instruction, from [`Variable::read`] or [`Variable::write`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub(super) variable: Variable,
    pub(super) constraint: OperandConstraint,
    pub(super) kind: OperandKind,
    pub(super) pos: OperandPos,
}

impl Operand {
    /// It must be in `reg`.
    pub fn fixed(self, reg: PReg) -> Self {
        self.constrained(OperandConstraint::FixedReg(reg))
    }

    /// Any [`Place`](super::Place) will do: also the stack or, for an input, a constant.
    pub fn anywhere(self) -> Self {
        self.constrained(OperandConstraint::Any)
    }

    /// This result takes the register of the input at `index` among the operands, as on x86.
    pub fn reusing(self, index: usize) -> Self {
        self.constrained(OperandConstraint::Reuse(index))
    }

    /// It keeps its place to itself during the whole instruction: an input is still read after a
    /// result is written, or a result is written before the inputs are read. A temporary register
    /// is such a result that nothing reads.
    pub fn throughout(mut self) -> Self {
        self.pos = match self.kind {
            OperandKind::Use => OperandPos::Late,
            OperandKind::Def => OperandPos::Early,
        };
        self
    }

    fn constrained(self, constraint: OperandConstraint) -> Self {
        Self { constraint, ..self }
    }

    pub(super) fn is_write(self) -> bool {
        self.kind == OperandKind::Def
    }
}
