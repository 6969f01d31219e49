//! What the checker must know of a placement beyond its `Output`.

use regalloc2::{Allocation, Inst, VReg};

/// References, constants and safepoints. `()` marks nothing.
pub trait Marks {
    /// Whether `value` is a constant.
    fn is_constant(&self, _value: VReg) -> bool {
        false
    }
    /// Whether a collector may change `value`.
    fn may_move(&self, _value: VReg) -> bool {
        false
    }
    /// Whether any value is a constant.
    fn has_constants(&self) -> bool {
        false
    }
    /// Whether a collector may run during `inst`.
    fn is_safepoint(&self, _inst: Inst) -> bool {
        false
    }
    /// The constant that the edit with this index makes.
    fn made_by(&self, _edit: usize) -> Option<VReg> {
        None
    }
    /// Each safepoint with each place that it lists.
    fn references(&self) -> &[(Inst, Allocation)] {
        &[]
    }
}

impl Marks for () {}
