//! Shows the proof a problem's marks, and what a placement makes of them.

use super::Placement;
use super::graph::Graph;
use crate::allocator::proof::{CheckError, Fault, Marks};
use crate::lir::Problem;
use crate::lir::marks::{Kind, Kinds};
use regalloc2::{Allocation, Inst, VReg};

pub(crate) struct Marked<'a> {
    problem: &'a Problem,
    placement: &'a Placement,
    kinds: Kinds,
}

impl<'a> Marked<'a> {
    pub fn new(problem: &'a Problem, placement: &'a Placement) -> Result<Self, CheckError> {
        Graph::expect_well_formed(problem)?;
        let mut previous = None;
        for entry @ &(inst, place) in &placement.references {
            if previous.replace(entry) >= Some(entry) || !problem.is_safepoint(inst) {
                return Err(Fault::WrongReference(place).anywhere());
            }
        }
        let kinds = problem
            .kinds()
            .map_err(|why| Fault::Marks(why).anywhere())?;
        Ok(Self {
            problem,
            placement,
            kinds,
        })
    }
}

impl Marks for Marked<'_> {
    fn is_reference(&self, value: VReg) -> bool {
        self.kinds.of(value) == Kind::Reference
    }

    fn is_constant(&self, value: VReg) -> bool {
        self.kinds.of(value) == Kind::Constant
    }

    fn made_by(&self, edit: usize) -> Option<VReg> {
        let value = *self.placement.remade.get(&edit)?;
        self.problem.constant(value).map(|_| value)
    }

    fn safepoint(&self, inst: Inst) -> Option<&[(Inst, Allocation)]> {
        self.problem
            .is_safepoint(inst)
            .then(|| self.placement.listed_at(inst))
    }
}
