//! Operands and instruction shapes, in the packed form that the allocator works on.

use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};

/// A value. Values are numbered densely in the order of their definitions, dominators first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Value(pub u32);
cranelift_entity::entity_impl!(Value, "%");

impl Value {
    /// The value of operands that need no place. It is never live.
    pub const NOTHING: Value = Value(0);
}

pub(crate) const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constraint {
    Any,
    Reg,
    Stack,
    /// The register with this hardware encoding.
    Fixed(usize),
    /// The register of the use at this position in the instruction's [`Op`]s.
    Reuse(usize),
    /// A register whose encoding is below two to this power.
    Limit(usize),
}

/// An operand. Within an instruction the uses come first, then the defs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Op {
    /// The virtual register number until the values are numbered.
    pub value: Value,
    /// Class (2 bits), late, use and constraint (7 bits), laid out as in regalloc2's `Operand`;
    /// then the flags below; and in the upper half the position in the caller's operand list.
    bits: u32,
}

const CLASS: u32 = 3;
const LATE: u32 = 1 << 2;
const USE: u32 = 1 << 3;
const CONSTRAINT_SHIFT: u32 = 4;
const CONSTRAINT: u32 = 127 << CONSTRAINT_SHIFT;
const FIXED: u32 = 64;
const REUSE: u32 = 32;
const LIMIT: u32 = 16;
/// The value is dead after this operand.
const KILL: u32 = 1 << 11;
/// A def takes over the register of this use.
const REUSED: u32 = 1 << 12;
/// The allocator has nothing to choose for this operand.
const INERT: u32 = 1 << 13;

/// The width of the register number in an `Operand`: regalloc2 0.14 packs it into 32 bits, 0.15
/// into 64.
const VREG_WIDTH: u32 = if size_of::<Operand>() == 4 { 21 } else { 32 };

impl Op {
    /// Reads the bits of `operand`, as its accessors cost several branches each.
    #[inline]
    pub fn new(operand: Operand, position: usize) -> Self {
        let bits = u128::from(operand.bits()) as u64;
        Self {
            value: Value((bits & ((1 << VREG_WIDTH) - 1)) as u32),
            bits: ((bits >> VREG_WIDTH) as u32 & (KILL - 1)) | (position as u32) << 16,
        }
    }

    /// Whether this regalloc2 packs operands as [`Op::new`] assumes. Folds to a constant.
    #[inline]
    pub fn layout_is_known() -> bool {
        let vreg = VReg::new(0x1a_bcde, RegClass::Vector);
        let agrees = |theirs, ours, kind, pos| {
            let op = Op::new(Operand::new(vreg, theirs, kind, pos), 0);
            (op.value.0, op.class(), op.constraint()) == (0x1a_bcde, 2, ours)
                && op.is_use() == (kind == OperandKind::Use)
                && op.is_late() == (pos == OperandPos::Late)
        };
        use {OperandConstraint as C, OperandKind::*, OperandPos::*};
        let fixed = C::FixedReg(PReg::new(45, RegClass::Vector));
        agrees(C::Any, Constraint::Any, Use, Early)
            && agrees(C::Reg, Constraint::Reg, Def, Early)
            && agrees(C::Stack, Constraint::Stack, Use, Late)
            && agrees(fixed, Constraint::Fixed(45), Def, Late)
            && agrees(C::Reuse(21), Constraint::Reuse(21), Def, Late)
            && agrees(C::Limit(32), Constraint::Limit(5), Use, Early)
    }

    pub fn class(self) -> usize {
        (self.bits & CLASS) as usize
    }

    pub fn is_use(self) -> bool {
        self.bits & USE != 0
    }

    pub fn is_late(self) -> bool {
        self.bits & LATE != 0
    }

    pub fn is_kill(self) -> bool {
        self.bits & KILL != 0
    }

    pub fn is_reused(self) -> bool {
        self.bits & REUSED != 0
    }

    pub fn is_inert(self) -> bool {
        self.bits & INERT != 0
    }

    pub fn is_fixed(self) -> bool {
        self.code() & FIXED != 0
    }

    /// Whether it is an early use in any register.
    pub fn is_plain_use(self) -> bool {
        self.bits & (CONSTRAINT | USE | LATE) == (1 << CONSTRAINT_SHIFT) | USE
    }

    /// Whether it is a late def in any register.
    pub fn is_plain_def(self) -> bool {
        self.bits & (CONSTRAINT | USE | LATE) == (1 << CONSTRAINT_SHIFT) | LATE
    }

    /// Whether it is a def that takes the register of a use.
    pub fn is_reuse(self) -> bool {
        self.code() & (FIXED | REUSE) == REUSE
    }

    /// Whether it is the last use of its value and asks for a particular register: a fixed one, or
    /// that of the def which reuses it.
    pub fn passes_hint(self) -> bool {
        (self.bits & (USE | KILL) == USE | KILL)
            & (self.bits & (REUSED | FIXED << CONSTRAINT_SHIFT) != 0)
    }

    /// Its position in the caller's list of the instruction's operands.
    pub fn position(self) -> usize {
        (self.bits >> 16) as usize
    }

    fn code(self) -> u32 {
        (self.bits & CONSTRAINT) >> CONSTRAINT_SHIFT
    }

    /// The position of the reused input. Meaningful if [`Op::is_reuse`].
    pub fn reused_input(self) -> usize {
        (self.code() & (REUSE - 1)) as usize
    }

    /// The index of the fixed register. Meaningful if [`Op::is_fixed`].
    pub fn fixed_index(self) -> usize {
        self.class() << 6 | (self.code() & (FIXED - 1)) as usize
    }

    pub fn constraint(self) -> Constraint {
        match self.code() {
            0 => Constraint::Any,
            1 => Constraint::Reg,
            2..LIMIT => Constraint::Stack,
            code @ LIMIT..REUSE => Constraint::Limit((code - LIMIT).min(6) as usize),
            code @ REUSE..FIXED => Constraint::Reuse((code - REUSE) as usize),
            code => Constraint::Fixed((code - FIXED) as usize),
        }
    }

    pub fn set_constraint(&mut self, constraint: Constraint) {
        let code = match constraint {
            Constraint::Any => 0,
            Constraint::Reg => 1,
            Constraint::Stack => 2,
            Constraint::Limit(log) => LIMIT | log as u32,
            Constraint::Reuse(input) => REUSE | input as u32,
            Constraint::Fixed(encoding) => FIXED | encoding as u32,
        };
        self.bits = (self.bits & !CONSTRAINT) | code << CONSTRAINT_SHIFT;
    }

    pub fn set_kill(&mut self, kill: bool) {
        self.bits = (self.bits & !KILL) | (u32::from(kill) * KILL);
    }

    pub fn set_reused(&mut self) {
        self.bits |= REUSED;
    }

    pub fn set_early(&mut self) {
        self.bits &= !LATE;
    }

    pub fn make_inert(&mut self) {
        self.value = Value::NOTHING;
        self.set_constraint(Constraint::Any);
        self.bits = (self.bits & !(KILL | REUSED)) | INERT;
    }
}

/// How an instruction is allocated. Nine in ten are *plain*: up to three plain uses, at most one
/// def that is plain or reuses one of them, and no clobbers. The rest are *constrained*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape(pub u8);

impl Shape {
    /// The most uses that a plain instruction has. The low two bits of a shape count them.
    pub const MAX_USES: usize = 3;
    /// Added to the number of uses if there is a plain def.
    pub const DEF: u8 = 4;
    /// Added to the number of uses if there is a def that reuses an input.
    pub const REUSE: u8 = 8;
    pub const CONSTRAINED: Shape = Shape(12);
}
