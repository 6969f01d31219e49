//! Shows the proof a problem's marks, and what a placement makes of them.

use super::graph::Graph;
use super::lowered::{Lowered, part};
use super::placement::Placement;
use crate::allocator::proof::{CheckError, Fault, Marks};
use crate::lir::Problem;
use crate::lir::marks::{Kind, Kinds};
use alloc::{vec, vec::Vec};
use regalloc2::{Allocation, Function, Inst, VReg};

pub(crate) struct Marked<'a> {
    problem: &'a Problem,
    placement: &'a Placement,
    kinds: &'a Kinds,
    /// By instruction: its part of the placement's references, if it is a safepoint.
    maps: Vec<Option<&'a [(Inst, Allocation)]>>,
}

impl<'a> Marked<'a> {
    /// The kinds of a problem that may be malformed.
    pub fn kinds(problem: &Problem) -> Result<Kinds, CheckError> {
        Graph::expect_well_formed(problem)?;
        problem.kinds().map_err(|why| Fault::Marks(why).anywhere())
    }

    pub fn new(
        problem: &'a Problem,
        placement: &'a Placement,
        kinds: &'a Kinds,
    ) -> Result<Self, CheckError> {
        let mut maps = vec![None; problem.num_insts()];
        for safepoint in problem.marks.safepoints.range(..Inst::new(maps.len())) {
            maps[safepoint.index()] = Some(&[][..]);
        }
        let all = &placement.references;
        if let Some(pair) = all.windows(2).find(|pair| pair[0] >= pair[1]) {
            return Err(Fault::WrongReference(pair[1].1).anywhere());
        }
        for own in all.chunk_by(|a, b| a.0 == b.0) {
            match maps.get_mut(own[0].0.0 as usize) {
                Some(Some(map)) => *map = own,
                _ => return Err(Fault::WrongReference(own[0].1).anywhere()),
            }
        }
        Ok(Self {
            problem,
            placement,
            kinds,
            maps,
        })
    }
}

/// The proof takes a derived pointer for a reference, and finds it and its base in the places of
/// their operands. This checks the rest: that each is reported as what it is, with a base.
pub(super) fn check_derived<I>(
    function: &Lowered<I>,
    placement: &Placement,
) -> Result<(), CheckError> {
    if function.is_derived.is_empty() {
        return Ok(());
    }
    let wrong = |place| Err(Fault::WrongReference(place).anywhere());
    let pairs = |inst: Inst| part(&function.pairs, &function.attached[inst.index()].pairs);
    for &(inst, place, value) in &placement.derived {
        if pairs(inst)
            .binary_search_by_key(&value, |pair| pair.value)
            .is_err()
        {
            return wrong(place);
        }
    }
    for &inst in &function.problem.marks.safepoints {
        let (places, derived) = (
            placement.output.inst_allocs(inst),
            placement.derived_at(inst),
        );
        let is_derived = |place| {
            derived
                .binary_search_by_key(&place, |entry| entry.1)
                .is_ok()
        };
        for pair in pairs(inst) {
            let (place, base) = (
                places[pair.operand as usize],
                pair.base.map(|at| places[at as usize]),
            );
            if !is_derived(place) || base.is_some_and(is_derived) {
                return wrong(place);
            }
        }
    }
    Ok(())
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
        *self.maps.get(inst.0 as usize)?
    }
}
