//! Operands and instruction shapes, in the packed form that the allocator works on.

use crate::table::index_type;
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};

index_type! {
    /// A value. Values are numbered densely in the order of their definitions, dominators first.
    Value
}

impl Value {
    /// The value of operands that need no place. It is never live.
    pub const NOTHING: Value = Value(0);
}

pub(crate) const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// Only this many of an instruction's first operands can be reused.
pub(crate) const REUSABLE: usize = REUSE as usize;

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
/// The bits that come from the caller's operand.
const GIVEN: u32 = (1 << 11) - 1;
/// A def takes over the register of this use.
const REUSED: u32 = 1 << 12;
/// The allocator has nothing to choose for this operand.
const INERT: u32 = 1 << 13;
const DIES: u32 = 1 << 11;
/// An early def reuses this use, so not even another use of its value may share the register.
const SOLE: u32 = 1 << 15;

/// The width of the register number in an `Operand`.
const VREG_WIDTH: u32 = 32;

impl Op {
    /// Reads the bits of `operand`, as its accessors cost several branches each.
    #[inline]
    pub fn new(operand: Operand, position: usize) -> Self {
        let bits = operand.bits();
        Self {
            value: Value(bits as u32),
            bits: ((bits >> VREG_WIDTH) as u32 & GIVEN) | (position as u32) << 16,
        }
    }

    /// A branch argument.
    #[inline]
    pub fn argument(value: Value, class: usize) -> Self {
        Self {
            value,
            bits: USE | class as u32,
        }
    }

    /// The operand at `position` of the plain `pattern`, with its value.
    #[inline(always)]
    pub fn plain(pattern: Pattern, position: usize, value: Value, class: usize) -> Self {
        let bits = match pattern.reused {
            Some(input) if input == position => pattern.kind(position) | REUSED,
            Some(_) if pattern.def == Some(position) => {
                (REUSE | (pattern.uses() as u32 - 1)) << CONSTRAINT_SHIFT | LATE
            }
            _ => pattern.kind(position),
        };
        let bits = bits | class as u32 | (position as u32) << 16;
        Self { value, bits }
    }

    /// Whether this regalloc2 packs operands as [`Op::new`] assumes.
    pub fn layout_is_known() -> bool {
        use {OperandConstraint as Theirs, OperandKind::*, OperandPos::*};
        let vreg = VReg::new(0x1a_bcde, RegClass::Vector);
        let samples = [
            (Theirs::Any, Constraint::Any, Use, Early),
            (Theirs::Reg, Constraint::Reg, Def, Early),
            (Theirs::Stack, Constraint::Stack, Use, Late),
            (
                Theirs::FixedReg(PReg::new(45, RegClass::Vector)),
                Constraint::Fixed(45),
                Def,
                Late,
            ),
            (Theirs::Reuse(21), Constraint::Reuse(21), Def, Late),
            (Theirs::Limit(32), Constraint::Limit(5), Use, Early),
        ];
        samples.into_iter().all(|(theirs, ours, kind, pos)| {
            let op = Op::new(Operand::new(vreg, theirs, kind, pos), 0);
            (op.value.0, op.class(), op.constraint()) == (0x1a_bcde, 2, ours)
                && (op.is_use(), op.is_late()) == (kind == Use, pos == Late)
        })
    }

    #[inline]
    pub fn class(self) -> usize {
        (self.bits & CLASS) as usize
    }

    #[inline]
    pub fn is_use(self) -> bool {
        self.bits & USE != 0
    }

    #[inline]
    pub fn is_late(self) -> bool {
        self.bits & LATE != 0
    }

    #[inline]
    pub fn is_reused(self) -> bool {
        self.bits & REUSED != 0
    }

    #[inline]
    pub fn is_inert(self) -> bool {
        self.bits & INERT != 0
    }

    #[inline]
    pub fn is_fixed(self) -> bool {
        self.code() & FIXED != 0
    }

    /// Its constraint, and whether it is a use and late.
    #[inline]
    pub fn kind(self) -> u32 {
        self.bits & GIVEN & !CLASS
    }

    /// Whether its value is dead afterwards. That of a branch argument is not known.
    #[inline]
    pub fn dies(self) -> bool {
        self.bits & DIES != 0
    }

    /// Marks it as dying if it `dies`, and else leaves it as it is.
    #[inline]
    pub fn may_die(&mut self, dies: bool) {
        self.bits |= u32::from(dies) * DIES;
    }

    #[inline]
    pub fn set_dies(&mut self, dies: bool) {
        self.bits = self.bits & !DIES | (u32::from(dies) * DIES);
    }

    /// Whether it is a fixed early use or a fixed late def, as the operands of calls are.
    #[inline]
    pub fn is_simply_fixed(self) -> bool {
        self.is_fixed() & (self.is_use() != self.is_late())
    }

    /// Whether it is a def that takes the register of a use.
    #[inline]
    pub fn is_reuse(self) -> bool {
        self.code() & (FIXED | REUSE) == REUSE
    }

    /// Its position in the caller's list of the instruction's operands.
    #[inline]
    pub fn position(self) -> usize {
        (self.bits >> 16) as usize
    }

    #[inline]
    fn code(self) -> u32 {
        (self.bits & CONSTRAINT) >> CONSTRAINT_SHIFT
    }

    /// The position of the reused input. Meaningful if [`Op::is_reuse`].
    #[inline]
    pub fn reused_input(self) -> usize {
        (self.code() & (REUSE - 1)) as usize
    }

    /// The index of the fixed register. Meaningful if [`Op::is_fixed`].
    #[inline]
    pub fn fixed_index(self) -> usize {
        self.class() << 6 | (self.code() & (FIXED - 1)) as usize
    }

    #[inline]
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

    #[inline]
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

    #[inline]
    pub fn is_sole(self) -> bool {
        self.bits & SOLE != 0
    }

    #[inline]
    pub fn set_reused_by(&mut self, def: Op) {
        self.bits |= REUSED | (u32::from(!def.is_late()) * SOLE);
    }

    #[inline]
    pub fn set_early(&mut self) {
        self.bits &= !LATE;
    }

    #[inline]
    pub fn make_inert(&mut self) {
        self.value = Value::NOTHING;
        self.set_constraint(Constraint::Any);
        self.bits = (self.bits & !(REUSED | SOLE)) | INERT;
    }
}

/// The operands of a *plain* instruction, in the caller's order: early uses and at most one late def, each
/// in any register. Nine instructions in ten are plain, and the rest are *constrained*.
#[derive(Clone, Copy)]
pub(crate) struct Pattern {
    pub len: usize,
    /// The position of the def, and of the use whose register it takes.
    pub def: Option<usize>,
    pub reused: Option<usize>,
}

impl Pattern {
    pub const MOST_USES: usize = 3;

    const fn new(len: usize, def: Option<usize>, reused: Option<usize>) -> Self {
        Self { len, def, reused }
    }

    pub const fn uses(self) -> usize {
        self.len - self.def.is_some() as usize
    }

    /// The position of each of its [`Op`]s. A reused input is the last of the uses, so that it is the
    /// one at which a value that is used twice dies.
    pub const fn positions(self) -> [usize; Self::MOST_USES + 1] {
        let (mut all, mut count, mut position) = ([0; Self::MOST_USES + 1], 0, 0);
        while position < self.len {
            match (self.def, self.reused) {
                (Some(def), _) if def == position => all[self.len - 1] = position,
                (_, Some(reused)) if reused == position => all[self.len - 2] = position,
                _ => (all[count], count) = (position, count + 1),
            }
            position += 1;
        }
        all
    }

    /// What [`Op::kind`] is for the operand at `position`.
    pub const fn kind(self, position: usize) -> u32 {
        match (self.def, self.reused) {
            (Some(def), Some(input)) if def == position => {
                (REUSE | input as u32) << CONSTRAINT_SHIFT | LATE
            }
            (Some(def), None) if def == position => 1 << CONSTRAINT_SHIFT | LATE,
            _ => 1 << CONSTRAINT_SHIFT | USE,
        }
    }
}

/// Those of Cranelift's back ends, and of those that list a reusing def first.
pub(crate) const PLAIN: [Pattern; 12] = [
    Pattern::new(1, None, None),
    Pattern::new(1, Some(0), None),
    Pattern::new(2, Some(0), None),
    Pattern::new(2, None, None),
    Pattern::new(2, Some(1), Some(0)),
    Pattern::new(2, Some(0), Some(1)),
    Pattern::new(3, Some(0), None),
    Pattern::new(3, None, None),
    Pattern::new(3, Some(1), Some(0)),
    Pattern::new(3, Some(0), Some(1)),
    Pattern::new(4, Some(0), None),
    Pattern::new(4, Some(1), Some(0)),
];

/// How an instruction is allocated: an index into [`PLAIN`], or one of the constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape(pub u8);

impl Shape {
    /// It has no operand and no clobber.
    pub const EMPTY: Shape = Shape(12);
    /// Constrained, but every operand is simply fixed and no two conflict.
    pub const FIXED: Shape = Shape(13);
    pub const CONSTRAINED: Shape = Shape(14);
    /// No instruction: the block has nothing more to allocate.
    pub const END: Shape = Shape(15);
}
