//! Notes in the journal what a constrained instruction has done, once its moves are in order.

use super::constraints::Plan;
use crate::assign::journal::{Cause, Note};
use crate::assign::walk::Walk;
use crate::lir::op::{Op, Value};
use crate::machine::{Reg, RegSet};
use alloc::vec::Vec;

/// The values of the `displaced` registers are now in the `relocated` ones, or else in their slots.
#[cold]
pub(super) fn explain(
    walk: &mut Walk<'_>,
    plan: &Plan,
    (ops, clobbers): (&[Op], RegSet),
    (displaced, relocated): (RegSet, RegSet),
) {
    let machine = &walk.facts.machine;
    let place = |index: usize| match ops[index] {
        op if op.is_inert() => None,
        op if op.is_fixed() => Some(machine.reg(op.fixed_index())),
        _ => plan.places[index].get(),
    };
    // Defs come last, and have the last word.
    let claimant = |reg: Reg| Some(ops[(0..ops.len()).rfind(|&at| place(at) == Some(reg))?]);
    let displacing = |reg: Reg, value: Value| match claimant(reg) {
        _ if clobbers.any() && plan.halves.written.has(reg) => Cause::Call,
        Some(def) if def.is_reuse() && ops[def.reused_input()].value == value => {
            Cause::Reused(def.value)
        }
        Some(op) if op.value != value => Cause::Evicted(op.value),
        _ => Cause::Fixed,
    };
    let (mut moved, mut called) = ([None; Reg::COUNT], RegSet::EMPTY);
    for from in displaced.iter() {
        let value = walk.regs.holder(from);
        let cause = displacing(from, value);
        match relocated.iter().find(|to| plan.values[to.index()] == value) {
            Some(to) => moved[to.index()] = Some(cause),
            None if matches!(cause, Cause::Call) => called |= from.set(),
            None => walk.note(Note::Loss(value, cause)),
        }
    }
    walk.note_losses(called, Cause::Call);
    // Only the last move into a register brings what belongs there.
    let (mut unfilled, mut causes) = (plan.halves.inputs | relocated, Vec::new());
    let first = walk.record.journal.num_moves.min(walk.record.moves.len());
    for step in walk.record.moves[first..].iter().rev() {
        let to = (step.to.regs() & unfilled).iter().next();
        unfilled -= step.to.regs();
        causes.push(match (to, step.from.as_home()) {
            (None, _) => Cause::Transit,
            (_, Some(value)) => Cause::Reload(value),
            (Some(to), _) if plan.halves.inputs.has(to) => match claimant(to) {
                Some(def) if def.is_reuse() => Cause::Reused(def.value),
                _ => Cause::Fixed,
            },
            (Some(to), _) => moved[to.index()].unwrap_or(Cause::Transit),
        });
    }
    for cause in causes.into_iter().rev() {
        walk.note(Note::Move(cause));
    }
}
