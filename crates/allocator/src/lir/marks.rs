//! What a problem can say beyond regalloc2's interface: references, safepoints, state and constants.
//!
//! The allocator does not read the marks. `jit::Placement` applies them to its
//! result.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use regalloc2::{Inst, Operand, OperandConstraint, OperandKind, OperandPos, VReg};

#[derive(Clone, Default, PartialEq)]
pub struct Marks {
    pub references: BTreeSet<VReg>,
    pub constants: BTreeMap<VReg, u64>,
    pub safepoints: BTreeSet<Inst>,
    /// How many of the instruction's last operands are its state. Never 0.
    pub states: BTreeMap<Inst, usize>,
}

/// What the marks make of a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// A reference that a collector may change.
    Reference,
    Constant,
}

/// The operand that keeps `value` somewhere until its instruction has ended.
pub fn state_operand(value: VReg) -> Operand {
    let constraint = OperandConstraint::Any;
    Operand::new(value, constraint, OperandKind::Use, OperandPos::Late)
}

/// The kind of each value. The default knows only plain ones.
#[derive(Default)]
pub struct Kinds(pub(super) Vec<Kind>);

impl Kinds {
    pub fn of(&self, value: VReg) -> Kind {
        self.0.get(value.vreg()).copied().unwrap_or(Kind::Plain)
    }
}
