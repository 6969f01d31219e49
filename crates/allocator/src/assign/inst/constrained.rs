//! Constrained instructions: calls, fixed registers, temporaries, operands in slots.
//!
//! Once every operand has a place, the live values that are in the way move to free registers or
//! are evicted. All the moves before the instruction form one parallel move.

use super::Step;
use super::constraints::{Halves, Plan};
use super::displaced::{Relocated, relocate_displaced};
use super::explain::explain;
use crate::assign::journal::{Cause, Subject};
use crate::error::ErrorKind;
use crate::lir::op::{CLASSES, Op};
use crate::machine::{Reg, RegSet};
use crate::moves::{ParallelMove, Place};
use crate::table::{Buffer, Span};
use crate::tuning;
use regalloc2::Allocation;

#[derive(Debug, Default)]
pub(in crate::assign) struct Constrained {
    plan: Plan,
    pub parallel: ParallelMove,
}

/// The instruction being allocated.
#[derive(Clone, Copy)]
struct Inst<'a> {
    /// The index of its first operand, and of its first place in `Output::allocs`.
    first_op: usize,
    first_place: usize,
    ops: &'a [Op],
    kills: &'a [bool],
    clobbers: RegSet,
}

impl<'a> Inst<'a> {
    #[inline]
    fn new(step: &Step<'a>, ops: Span, clobbers: RegSet) -> Self {
        let facts = step.cx.facts;
        Self {
            first_op: ops.start as usize,
            first_place: facts.code.offsets[step.state.inst as usize] as usize,
            ops: &facts.code.ops[ops.range()],
            kills: &facts.liveness.kills[ops.range()],
            clobbers,
        }
    }

    #[inline]
    fn place(&self, step: &mut Step<'_>, op: Op, reg: Reg) {
        step.state.allocs[self.first_place + op.position()] =
            step.cx.machine.allocations[reg.index()];
    }

    /// Resolution fills in the slot. Until then no register of an abandoned walk may show.
    fn place_in_slot(&self, step: &mut Step<'_>, op: Op) {
        let index = self.first_place + op.position();
        step.state.allocs[index] = Allocation::none();
        step.state
            .record
            .slot_operands
            .add((index as u32, op.value));
    }

    #[inline]
    fn define(&self, step: &mut Step<'_>, index: usize, reg: Reg) {
        self.place(step, self.ops[index], reg);
        step.state.regs.take(reg, self.ops[index].value, false);
        step.state.regs.free(reg.set().when(self.kills[index]));
    }
}

impl Constrained {
    /// Allocates an instruction with any constraints. Returns the registers of its fixed defs.
    #[inline(never)]
    pub fn any(
        &mut self,
        step: &mut Step<'_>,
        ops: Span,
        clobbers: RegSet,
    ) -> Result<RegSet, ErrorKind> {
        let inst = Inst::new(step, ops, clobbers);
        let num_uses = inst.ops.iter().take_while(|op| op.is_use()).count();
        let uses = inst.ops[..num_uses].iter().zip(inst.kills);
        let dying = uses.fold(RegSet::EMPTY, |dying, (op, &dies)| {
            dying | step.state.regs.regs_of(op.value).when(dies)
        });
        self.plan.make(step, inst.ops, clobbers, dying)?;
        let in_place = self.gather_inputs(step, inst, num_uses);
        self.make_way(step, inst, in_place, dying)?;
        let mut results = RegSet::EMPTY;
        for (index, &op) in inst.ops.iter().enumerate().skip(num_uses) {
            match self.plan.places[index].get() {
                _ if op.is_inert() => {}
                Some(reg) => {
                    inst.define(step, index, reg);
                    results |= reg.set().when(op.is_fixed());
                }
                None => {
                    inst.place_in_slot(step, op);
                    step.state.define_in_slot(op.value);
                }
            }
        }
        Ok(results)
    }

    /// As [`Constrained::any`] for the shape `FIXED`, such as most calls, which leaves nothing to plan.
    #[inline]
    pub fn fixed(
        &mut self,
        step: &mut Step<'_>,
        ops: Span,
        clobbers: RegSet,
    ) -> Result<RegSet, ErrorKind> {
        let (inst, machine) = (Inst::new(step, ops, clobbers), &step.cx.facts.machine);
        let (mut inputs, mut in_place, mut dying) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        let (mut read, mut results, mut num_uses) = (RegSet::EMPTY, RegSet::EMPTY, 0);
        for (&op, &dies) in inst.ops.iter().zip(inst.kills) {
            let reg = machine.reg(op.fixed_index());
            if !op.is_use() {
                results |= reg.set();
                continue;
            }
            let current = step.state.regs.regs_of(op.value);
            num_uses += 1;
            inputs |= reg.set();
            in_place |= current & reg.set();
            dying |= current.when(dies);
            read |= current;
            inst.place(step, op, reg);
            self.plan.values[reg.index()] = op.value;
            if current != reg.set() {
                let from = step.state.source(op.value, current);
                self.parallel.push(from, Place::reg(reg), op.class());
            }
        }
        if (results & clobbers).any() {
            return Err(ErrorKind::FixedClobbered(
                machine.preg((results & clobbers).first()),
            ));
        }
        step.state.regs.note_read(read);
        let written = results | clobbers;
        self.plan.halves = Halves {
            early: inputs,
            late: written,
            inputs,
            written,
        };
        self.make_way(step, inst, in_place, dying)?;
        for index in num_uses..inst.ops.len() {
            inst.define(step, index, machine.reg(inst.ops[index].fixed_index()));
        }
        Ok(results)
    }

    /// Schedules the moves that bring each use to its place. Returns the inputs that need none.
    fn gather_inputs(&mut self, step: &mut Step<'_>, inst: Inst<'_>, num_uses: usize) -> RegSet {
        let (mut in_place, mut filled) = (RegSet::EMPTY, RegSet::EMPTY);
        let uses = inst.ops[..num_uses].iter().zip(&self.plan.places);
        for (&op, place) in uses.filter(|(op, _)| !op.is_inert()) {
            let current = step.state.regs.regs_of(op.value);
            let Some(reg) = place.get() else {
                inst.place_in_slot(step, op);
                step.state.read_home(op.value);
                for reg in current.iter() {
                    step.state.note(Subject::Loss(op.value), Cause::Fixed);
                    step.state.store(reg);
                }
                continue;
            };
            inst.place(step, op, reg);
            step.state.regs.note_read(current);
            if current == reg.set() {
                in_place |= current;
            } else if !filled.has(reg) {
                filled |= reg.set();
                let from = step.state.source(op.value, current);
                self.parallel.push(from, Place::reg(reg), op.class());
            }
        }
        in_place
    }

    /// Clears the planned registers of the live values that are in the way, and makes the moves.
    #[inline]
    fn make_way(
        &mut self,
        step: &mut Step<'_>,
        inst: Inst<'_>,
        in_place: RegSet,
        dying: RegSet,
    ) -> Result<(), ErrorKind> {
        step.ahead.pass(inst.ops, inst.first_op);
        if inst.clobbers.any() {
            step.ahead.pass_call();
        }
        let (halves, machine) = (self.plan.halves, &step.cx.facts.machine);
        let displaced =
            (step.state.regs.occupied() - dying) & (halves.written | (halves.early - in_place));
        step.state.regs.free(dying | displaced);
        let relocated = if displaced.any() {
            relocate_displaced(step, &mut self.plan, &mut self.parallel, displaced)
        } else {
            Relocated::default()
        };

        let spare = step.chooser.paid_for(step.state) - step.state.regs.occupied() - in_place;
        let state = &mut *step.state;
        (self.parallel).resolve(machine, spare, state.inst, &mut state.record.moves)?;
        if state.record.journal.is_on {
            explain(
                step,
                &self.plan,
                (inst.ops, inst.clobbers),
                (displaced, relocated.to),
            );
        }
        let state = &mut *step.state;
        for reg in relocated.to.iter() {
            state
                .regs
                .take(reg, self.plan.values[reg.index()], relocated.clean.has(reg));
        }
        let inputs = halves.inputs & machine.allocatable;
        state.regs.note_written(inputs);
        // A value that was loaded for the instruction stays there if it lives on.
        for reg in (inputs - halves.written - state.regs.occupied() - in_place).iter() {
            let value = self.plan.values[reg.index()];
            let dies = |(op, &dies): (&Op, &bool)| dies && op.value == value;
            if state.regs.reg_of(value).is_none() && !inst.ops.iter().zip(inst.kills).any(dies) {
                state.regs.take(reg, value, true);
            }
        }
        Ok(())
    }
}

impl Step<'_> {
    /// Moves values out of the registers that are not allocatable. The back end may use those for
    /// anything, and a fixed stack slot could not be stored or passed on without a register.
    #[cold]
    pub fn evacuate(&mut self) -> Result<(), ErrorKind> {
        for from in (self.state.regs.occupied() - self.cx.machine.allocatable).iter() {
            let class = self.cx.machine.class_of(from);
            let regs = self.chooser.class(class);
            if regs.is_empty() {
                return Err(ErrorKind::TooFewRegisters(CLASSES[class]));
            }
            let to = self.obtain(self.state.regs.holder(from), regs);
            self.state.relocate(from, to, Cause::Reserved);
        }
        Ok(())
    }

    /// Moves the values in the fixed `regs` to callee-saved ones now, if otherwise each of several
    /// paths to a call would have to. No call may follow in this block.
    pub fn move_results_to_callee_saved(&mut self, regs: RegSet) {
        let (cx, occupied) = (self.cx, self.state.regs.occupied());
        for from in ((regs & occupied) - cx.calls.callee_saved).iter() {
            let value = self.state.regs.holder(from);
            if cx.advice.weights.of(value) < tuning::MOVE_AT_ONCE * cx.cost(self.state.block) {
                continue;
            }
            let deserved = self
                .chooser
                .deserved(self.view(), self.ahead.preference(value));
            let free = (deserved & self.chooser.class(cx.machine.class_of(from)))
                - self.state.regs.occupied();
            let preference = self.ahead.preference(value);
            let is_settled = preference.is_awaited & !self.ahead.has_call();
            if free.any() && !is_settled {
                let to = self.pick(value, free);
                self.state.relocate(from, to, Cause::CallsAhead);
            }
        }
    }
}
