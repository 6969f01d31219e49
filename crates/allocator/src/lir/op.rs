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
/// It is a fixed or reused use.
const HINTS: u32 = 1 << 14;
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

    /// What it adds to its instruction's [`Tally`].
    #[inline]
    pub fn tally(self) -> Tally {
        const TALLIES: [u32; (GIVEN as usize >> 2) + 1] = {
            let mut all = [Tally::OTHER; (GIVEN as usize >> 2) + 1];
            let mut code = 1;
            all[((code << CONSTRAINT_SHIFT | USE) >> 2) as usize] = Tally::PLAIN_USE;
            all[((code << CONSTRAINT_SHIFT | LATE) >> 2) as usize] = Tally::PLAIN_DEF;
            code = REUSE;
            while code < FIXED {
                all[((code << CONSTRAINT_SHIFT | LATE) >> 2) as usize] = Tally::REUSE;
                code += 1;
            }
            all
        };
        Tally(TALLIES[(self.bits & GIVEN) as usize >> 2])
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

    /// Whether it is a use that asks for a particular register: a fixed one, or that of the def
    /// which reuses it.
    #[inline]
    pub fn hints(self) -> bool {
        self.bits & HINTS != 0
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
        self.bits |= REUSED | HINTS | (u32::from(!def.is_late()) * SOLE);
    }

    #[inline]
    pub fn set_hints(&mut self, hints: bool) {
        self.bits |= HINTS * u32::from(hints);
    }

    #[inline]
    pub fn set_early(&mut self) {
        self.bits &= !LATE;
    }

    #[inline]
    pub fn make_inert(&mut self) {
        self.value = Value::NOTHING;
        self.set_constraint(Constraint::Any);
        self.bits = (self.bits & !(REUSED | HINTS | SOLE)) | INERT;
    }
}

/// How an instruction is allocated. Nine in ten are *plain*: up to three plain uses, at most one
/// def that is plain or reuses one of them, and no clobbers. The rest are *constrained*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape(pub u8);

impl Shape {
    /// The most uses that a plain instruction has. The low two bits of a shape count them.
    pub const MAX_USES: usize = 3;
    pub const MAX_OPS: usize = Self::MAX_USES + 1;
    /// Added to the number of uses if there is a plain def.
    pub const DEF: u8 = 4;
    /// Added to the number of uses if there is a def that reuses an input.
    pub const REUSE: u8 = 8;
    /// Constrained, but every operand is simply fixed and no two conflict.
    pub const FIXED: Shape = Shape(12);
    pub const CONSTRAINED: Shape = Shape(13);
}

/// The kinds of an instruction's operands, summed so that few plain ones spell their [`Shape`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally(u32);

impl Tally {
    // Any fourth use or second def carries into a bit of `NOT_PLAIN`, and the most operands that
    // an instruction may have do not overflow.
    const PLAIN_USE: u32 = 1 << 8 | 1;
    const PLAIN_DEF: u32 = 1 << 12 | Shape::DEF as u32;
    const REUSE: u32 = 1 << 12 | Shape::REUSE as u32;
    const OTHER: u32 = 1 << 13;
    const NOT_PLAIN: u32 = !(3 << 8 | 1 << 12 | 0xff);

    /// Whatever is added to this, the instruction is not plain.
    pub const NEVER_PLAIN: Tally = Tally(Self::OTHER);

    #[inline]
    pub fn add(self, other: Tally) -> Tally {
        Tally(self.0 + other.0)
    }

    /// The shape, if the operands are plain.
    #[inline]
    pub fn shape(self) -> Option<Shape> {
        (self.0 & Self::NOT_PLAIN == 0).then_some(Shape(self.0 as u8))
    }
}
