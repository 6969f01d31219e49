//! The checker, which proves that an allocation keeps the meaning of a function.

use crate::allocator::proof::{Marks, check_marked};
use crate::jit::Placement;
use crate::lir::Problem;
use crate::lir::marks::{Kind, Kinds};
use regalloc2::{Allocation, Inst, VReg};

pub use crate::allocator::proof::{CheckError, Fault, check};

/// Checks `placement` as [`check`] does, and against the marks of `problem`:
///
/// - a safepoint lists each place once, and exactly those from which a reference is later read, so
///   no stale copy is used and the collector sees nothing but references;
/// - state is in its places until its instruction has ended;
/// - a constant is never reloaded, and is stored only to become a parameter's value or for an
///   operand that must be on the stack.
pub fn check_placement(problem: &Problem, placement: &Placement) -> Result<(), CheckError> {
    crate::jit::graph::Graph::new(problem)?;
    let kinds = problem
        .kinds()
        .map_err(|why| Fault::Marks(why).anywhere())?;
    let marks = Placed(problem, placement, kinds);
    check_marked(problem, problem.env(), &placement.output, &marks)
}

struct Placed<'a>(&'a Problem, &'a Placement, Kinds);

impl Marks for Placed<'_> {
    fn is_constant(&self, value: VReg) -> bool {
        self.2.of(value) == Kind::Constant
    }

    fn may_move(&self, value: VReg) -> bool {
        self.2.of(value) == Kind::Reference
    }

    fn has_constants(&self) -> bool {
        !self.0.marks.constants.is_empty()
    }

    fn is_safepoint(&self, inst: Inst) -> bool {
        self.0.is_safepoint(inst)
    }

    fn made_by(&self, edit: usize) -> Option<VReg> {
        let value = *self.1.remade.get(&edit)?;
        self.0.constant(value).map(|_| value)
    }

    fn references(&self) -> &[(Inst, Allocation)] {
        &self.1.references
    }
}
