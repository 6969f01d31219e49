//! What the checker must know of a placement beyond its `Output`.

use super::{CheckError, Fault};
use crate::jit::Placement;
use crate::lir::Problem;
use crate::lir::marks::{Kind, Kinds};
use regalloc2::{Allocation, Inst, VReg};

/// The default marks nothing.
#[derive(Default)]
pub(super) struct Marks<'a> {
    of: Option<(&'a Problem, &'a Placement)>,
    kinds: Kinds,
}

impl<'a> Marks<'a> {
    pub fn new(problem: &'a Problem, placement: &'a Placement) -> Result<Self, CheckError> {
        Ok(Self {
            of: Some((problem, placement)),
            kinds: problem
                .kinds()
                .map_err(|why| Fault::Marks(why).anywhere())?,
        })
    }

    pub fn is_constant(&self, value: VReg) -> bool {
        self.kinds.of(value) == Kind::Constant
    }

    /// Whether a collector may change `value`.
    pub fn may_move(&self, value: VReg) -> bool {
        self.kinds.of(value) == Kind::Reference
    }

    pub fn has_constants(&self) -> bool {
        self.of.is_some_and(|of| !of.0.marks.constants.is_empty())
    }

    pub fn is_safepoint(&self, inst: Inst) -> bool {
        self.of.is_some_and(|of| of.0.is_safepoint(inst))
    }

    /// The constant that the edit with this index makes.
    pub fn made_by(&self, edit: usize) -> Option<VReg> {
        let (problem, placement) = self.of?;
        let value = *placement.remade.get(&edit)?;
        problem.constant(value).map(|_| value)
    }

    pub fn references(&self) -> &'a [(Inst, Allocation)] {
        self.of.map_or(&[], |of| &of.1.references)
    }
}
