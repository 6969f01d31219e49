//! Variables, and the ways in which an instruction can name one.

use core::fmt;
use regalloc2::{OperandConstraint, OperandKind, OperandPos, PReg, RegClass};

/// What a variable holds. It picks the registers, and the room that an argument takes on the stack.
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
    /// An address inside an object, or just past it. Its base is the one reference, or the base of
    /// the one derived pointer, that the instruction which writes it reads. Safepoints report both.
    Derived,
}

impl Type {
    pub(super) fn class(self) -> RegClass {
        match self {
            Self::F32 | Self::F64 | Self::V128 => RegClass::Float,
            _ => RegClass::Int,
        }
    }

    /// Whether a collector may change it.
    pub(super) fn moves(self) -> bool {
        matches!(self, Self::Ref | Self::Derived)
    }

    pub(super) fn bytes(self) -> u8 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::Ref | Self::Derived | Self::F64 => 8,
            Self::V128 => 16,
        }
    }
}

/// A variable, which may be written any number of times. A [`Builder`](super::Builder) numbers its
/// variables from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(super) number: u32,
    pub(super) ty: Type,
    /// The register that it is, if it is pinned.
    pub(super) pinned: Option<PReg>,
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

    pub(super) fn index(self) -> usize {
        self.number as usize
    }

    /// The hidden variable that holds the base of this derived pointer.
    pub(super) fn base(self) -> Self {
        Self {
            number: self.number + 1,
            ty: Type::Ref,
            pinned: None,
        }
    }

    /// A read that leaves the value wherever it is until the instruction has ended.
    pub(super) fn held(self, role: Role) -> Operand {
        Operand {
            role,
            ..self.read().anywhere().throughout()
        }
    }

    fn operand(self, kind: OperandKind, pos: OperandPos) -> Operand {
        Operand {
            variable: self,
            kind,
            pos,
            role: Role::Plain,
            fixed: None,
            reuses: None,
            room: Room::Register,
            immediates: None,
            is_undone: false,
            is_contradictory: false,
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "variable {} ({:?})", self.number, self.ty)
    }
}

/// Why an instruction has an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Its author or its convention asks for it.
    Plain,
    /// An argument that is on the stack already, and needs no other place.
    Passed,
    /// The variable at this position of the state.
    State(u32),
    /// A reference that a safepoint consumes, and must still report.
    Kept,
    /// A derived pointer that is live at a safepoint. Its `Base` is the next operand.
    Derived,
    Base,
}

/// Where an operand may be that is neither fixed nor tied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    Register,
    Anywhere,
    Stack,
}

/// Says which constants an instruction can encode.
#[derive(Clone, Copy, Debug)]
pub(super) struct Immediates(pub fn(u64) -> bool);

impl PartialEq for Immediates {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl Eq for Immediates {}

/// An input or a result of an instruction, from [`Variable::read`] or [`Variable::write`].
///
/// Modifiers add up, in any order. [`fixed`](Self::fixed) and [`reusing`](Self::reusing) are
/// demands, and all are met. [`anywhere`](Self::anywhere) is a permission, which they override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub(super) variable: Variable,
    pub(super) kind: OperandKind,
    pub(super) pos: OperandPos,
    pub(super) role: Role,
    pub(super) fixed: Option<PReg>,
    pub(super) reuses: Option<u32>,
    pub(super) room: Room,
    pub(super) immediates: Option<Immediates>,
    pub(super) is_undone: bool,
    /// It was given two different registers, or two different inputs to reuse.
    pub(super) is_contradictory: bool,
}

impl Operand {
    /// It must be in `reg`.
    pub fn fixed(mut self, reg: PReg) -> Self {
        self.is_contradictory |= self.fixed.replace(reg).is_some_and(|old| old != reg);
        self
    }

    /// Any [`Place`](super::Place) will do: also the stack or, for an input, a constant.
    pub fn anywhere(mut self) -> Self {
        self.room = Room::Anywhere;
        self
    }

    /// If this input is a constant whose bits pass `fits`, it takes no register, and its place is
    /// that [`Place::Constant`](super::Place::Constant), even if it is `fixed`. Any other constant is
    /// put in a register, even if it may be `anywhere`. An input that is reused is never an immediate.
    pub fn or_immediate(mut self, fits: fn(u64) -> bool) -> Self {
        self.immediates = Some(Immediates(fits));
        self
    }

    /// This result takes the register of the input at `index` among the operands, as on x86.
    pub fn reusing(mut self, index: usize) -> Self {
        let index = u32::try_from(index).unwrap_or(u32::MAX);
        self.is_contradictory |= self.reuses.replace(index).is_some_and(|old| old != index);
        self
    }

    /// The guard's exit turns this result back into the input that it reuses, as a subtraction does
    /// after an addition has overflowed. The state then needs no copy of that input: it names this
    /// register. The other inputs last until the exit.
    pub fn undone_on_exit(mut self) -> Self {
        self.is_undone = true;
        self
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

    /// Whether this input takes `bits` as they are, in no register.
    pub(super) fn accepts(self, bits: u64) -> bool {
        match self.immediates {
            Some(fits) => fits.0(bits),
            None => self.room != Room::Register && self.fixed.is_none(),
        }
    }

    pub(super) fn is_write(self) -> bool {
        self.kind == OperandKind::Def
    }

    pub(super) fn is_late(self) -> bool {
        self.pos == OperandPos::Late
    }

    /// `renumbered` gives an operand's index among those that the allocator sees.
    pub(super) fn constraint(self, renumbered: impl Fn(usize) -> usize) -> OperandConstraint {
        match (self.fixed, self.reuses, self.room) {
            (Some(reg), ..) => OperandConstraint::FixedReg(reg),
            (_, Some(input), _) => OperandConstraint::Reuse(renumbered(input as usize)),
            (.., Room::Register) => OperandConstraint::Reg,
            (.., Room::Anywhere) => OperandConstraint::Any,
            (.., Room::Stack) => OperandConstraint::Stack,
        }
    }
}

/// A list of variables that many guards share, from [`Builder::locals`](super::Builder::locals).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Locals(pub(super) usize);
