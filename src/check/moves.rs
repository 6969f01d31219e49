//! Checks that moves are of some use: each reads a value, and none serves only to spill a constant.

use super::{CheckError, Fault, Holds, fault_at, owner};
use crate::allocator::proof::{Marks, Term};
use crate::lir::Problem;
use alloc::{vec, vec::Vec};
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, OperandConstraint, Output, ProgPoint, RegClass, VReg,
};

/// What the proof has found of one edit.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    /// What it copies, if it is a reachable move.
    pub term: Option<Term>,
    /// A value that it takes to a use, and whether any such is more than a constant.
    pub value: Option<VReg>,
    pub is_ordinary: bool,
}

pub(super) struct Moves {
    /// By edit.
    pub seen: Vec<Seen>,
    /// The reachable instructions.
    pub reached: Vec<Inst>,
}

impl Marks for Moves {
    const OBSERVES: bool = true;

    fn copies(&mut self, edit: usize, term: Term) {
        self.seen[edit].term = Some(term);
    }

    fn carries(&mut self, edit: usize, value: VReg) {
        self.seen[edit].value = Some(value);
    }
}

impl Moves {
    pub fn new(output: &Output) -> Self {
        Self {
            seen: vec![Seen::default(); output.edits.len()],
            reached: Vec::new(),
        }
    }

    pub fn check_defined<F: Function + ?Sized>(
        &self,
        function: &F,
        output: &Output,
        holds: Holds<'_>,
    ) -> Result<(), CheckError> {
        for (index, seen) in self.seen.iter().enumerate() {
            let (point, Edit::Move { from, to }) = output.edits[index];
            let class = from
                .as_reg()
                .or(to.as_reg())
                .map_or(RegClass::Int, |reg| reg.class());
            if let (Some(term), None) = (seen.term, seen.value)
                && !saves_or_restores(&output.edits, index)
                && let Err(through) = holds(term, VReg::new(VReg::MAX, class))
            {
                let through = through
                    .or(owner(function, point.inst()))
                    .unwrap_or(Block::invalid());
                return Err(fault_at(
                    function,
                    Fault::UndefinedMove(from, through),
                    point.inst(),
                ));
            }
        }
        Ok(())
    }

    /// A store that carries a constant serves a parameter or an operand, if there is no reload for it
    /// to serve.
    pub fn check_constants(&self, problem: &Problem, output: &Output) -> Result<(), CheckError> {
        let fixed_stack = &problem.env().fixed_stack_slots;
        let on_stack = |place: Allocation| {
            place.is_stack() || place.as_reg().is_some_and(|reg| fixed_stack.contains(&reg))
        };
        for &inst in &self.reached {
            let operands = problem.inst_operands(inst);
            let is_reused = |index| {
                operands
                    .iter()
                    .any(|def| def.constraint() == OperandConstraint::Reuse(index))
            };
            for (index, (operand, &place)) in
                operands.iter().zip(output.inst_allocs(inst)).enumerate()
            {
                if operand.constraint() == OperandConstraint::Any
                    && on_stack(place)
                    && problem.constant(operand.vreg()).is_some()
                    && !is_reused(index)
                {
                    return Err(fault_at(
                        problem,
                        Fault::ConstantOnStack(operand.vreg(), place),
                        inst,
                    ));
                }
            }
        }
        for (seen, &(point, Edit::Move { from, to })) in self.seen.iter().zip(&output.edits) {
            let fault = match seen.value {
                None if seen.term.is_some() && on_stack(to) => Fault::UnreadStore(to),
                Some(constant) if !seen.is_ordinary && on_stack(from) => {
                    Fault::ConstantOnStack(constant, from)
                }
                _ => continue,
            };
            return Err(fault_at(problem, fault, point.inst()));
        }
        Ok(())
    }
}

/// Whether the edit saves a register that is borrowed at the same point, or brings it back. That is
/// harmless whatever the register holds.
fn saves_or_restores(edits: &[(ProgPoint, Edit)], index: usize) -> bool {
    let (point, Edit::Move { from, to }) = edits[index];
    let here =
        |&(at, Edit::Move { from, to }): &(ProgPoint, Edit)| (at == point).then_some((from, to));
    let mut earlier = edits[..index].iter().rev().map_while(here);
    let mut later = edits[index..].iter().map_while(here);
    match from.is_stack() {
        true => earlier.any(|other| other == (to, from)),
        false => to.is_stack() && later.any(|other| other.1 == from),
    }
}
