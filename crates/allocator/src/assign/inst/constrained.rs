//! Constrained instructions: calls, fixed registers, temporaries, operands in slots.
//!
//! Once every operand has a place, the live values that are in the way move to free registers or
//! are evicted. All the moves before the instruction form one parallel move.

use super::constraints::{Halves, Plan};
use super::displaced::Relocated;
use super::explain::explain;
use crate::assign::journal::{Cause, Note};
use crate::assign::walk::Walk;
use crate::error::ErrorKind;
use crate::lir::op::{CLASSES, Constraint, Op};
use crate::machine::{Reg, RegSet};
use crate::moves::{ParallelMove, Place};
use crate::table::Buffer;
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
    /// The index of its first place in `Output::allocs`.
    first_place: usize,
    ops: &'a [Op],
    clobbers: RegSet,
}

impl<'a> Inst<'a> {
    /// Moves the walk past the operands and the clobbers of its current instruction.
    #[inline]
    fn take(walk: &mut Walk<'a>) -> Self {
        let facts = walk.facts;
        let ops = facts.code.inst_ops_from(walk.next_op as usize, walk.inst);
        let (call, mut clobbers) = (walk.calls.start as usize, RegSet::EMPTY);
        if !walk.calls.is_empty() && facts.code.calls[call].inst == walk.inst {
            (walk.calls.start, clobbers) = (walk.calls.start + 1, facts.calls.clobbers[call]);
        }
        walk.next_op = ops.end;
        Self {
            first_place: facts.code.offsets[walk.inst as usize] as usize,
            ops: &walk.ops[ops.range()],
            clobbers,
        }
    }

    #[inline]
    fn place(&self, walk: &mut Walk<'_>, op: Op, reg: Reg) {
        walk.allocs[self.first_place + op.position()] = walk.facts.machine.allocations[reg.index()];
    }

    /// Resolution fills in the slot. Until then no register of an abandoned walk may show.
    fn place_in_slot(&self, walk: &mut Walk<'_>, op: Op) {
        let index = self.first_place + op.position();
        walk.allocs[index] = Allocation::none();
        walk.record.slot_operands.add((index as u32, op.value));
        let cause = match op.constraint() {
            Constraint::Stack => Cause::Fixed,
            _ if op.is_use() && walk.regs.reg_of(op.value).is_none() => Cause::Reload(op.value),
            _ if self.clobbers.any() => Cause::Call,
            _ => Cause::Crowded,
        };
        walk.note(Note::Operand(index as u32, cause));
        if !matches!(cause, Cause::Reload(_)) {
            walk.note(Note::Loss(op.value, cause));
        }
    }

    #[inline]
    fn define(&self, walk: &mut Walk<'_>, op: Op, reg: Reg) {
        self.place(walk, op, reg);
        walk.regs.take(reg, op.value, false);
        walk.regs.free(reg.set().when(op.dies()));
    }
}

impl Constrained {
    /// Allocates an instruction with any constraints. Returns the registers of its fixed defs.
    #[inline(never)]
    pub fn any(&mut self, walk: &mut Walk<'_>) -> Result<RegSet, ErrorKind> {
        let inst = Inst::take(walk);
        let (uses, _) = inst
            .ops
            .split_at(inst.ops.iter().take_while(|op| op.is_use()).count());
        let dying = (uses.iter()).fold(RegSet::EMPTY, |dying, op| {
            dying | walk.regs.regs_of(op.value).when(op.dies())
        });
        self.plan.make(walk, inst.ops, inst.clobbers, dying)?;
        let (mut in_place, mut filled) = (RegSet::EMPTY, RegSet::EMPTY);
        for (index, &op) in uses.iter().enumerate().filter(|(_, op)| !op.is_inert()) {
            if let Some(reg) = self.plan.places[index].get() {
                inst.place(walk, op, reg);
                if !filled.has(reg) {
                    in_place |= self.fill(walk, op, reg);
                }
                filled |= reg.set();
            } else {
                inst.place_in_slot(walk, op);
                walk.record.source(op.value, RegSet::EMPTY);
                walk.regs
                    .regs_of(op.value)
                    .iter()
                    .for_each(|reg| walk.store(reg));
            }
        }
        self.make_way(walk, inst, in_place, dying)?;
        let mut results = RegSet::EMPTY;
        for (index, &op) in inst.ops.iter().enumerate().skip(uses.len()) {
            match self.plan.places[index].get() {
                _ if op.is_inert() => {}
                Some(reg) => {
                    inst.define(walk, op, reg);
                    results |= reg.set().when(op.is_fixed());
                }
                None => {
                    inst.place_in_slot(walk, op);
                    walk.record.define_in_slot(op.value);
                }
            }
        }
        Ok(results)
    }

    /// As [`Constrained::any`] for the shape `FIXED`, such as most calls, which leaves nothing to plan.
    #[inline(never)]
    pub fn fixed(&mut self, walk: &mut Walk<'_>) -> Result<RegSet, ErrorKind> {
        let (inst, machine) = (Inst::take(walk), &walk.facts.machine);
        let (mut inputs, mut in_place, mut dying) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        let (mut results, mut defs) = (RegSet::EMPTY, inst.ops);
        while let &[op, ref rest @ ..] = defs
            && op.is_use()
        {
            let reg = machine.reg(op.fixed_index());
            inputs |= reg.set();
            dying |= walk.regs.regs_of(op.value).when(op.dies());
            in_place |= self.fill(walk, op, reg);
            inst.place(walk, op, reg);
            self.plan.values[reg.index()] = op.value;
            defs = rest;
        }
        defs.iter()
            .for_each(|op| results |= machine.reg(op.fixed_index()).set());
        if (results & inst.clobbers).any() {
            return Err(ErrorKind::FixedClobbered(
                machine.preg((results & inst.clobbers).first()),
            ));
        }
        let written = results | inst.clobbers;
        self.plan.halves = Halves {
            early: inputs,
            late: written,
            inputs,
            written,
        };
        self.make_way(walk, inst, in_place, dying)?;
        defs.iter()
            .for_each(|&op| inst.define(walk, op, machine.reg(op.fixed_index())));
        Ok(results)
    }

    /// Schedules the move that brings the use `op` to `reg`. Returns `reg` if there need be none.
    #[inline(always)]
    fn fill(&mut self, walk: &mut Walk<'_>, op: Op, reg: Reg) -> RegSet {
        if walk.regs.contains(reg, op.value) {
            walk.regs.note_read(reg.set());
            return reg.set();
        }
        let current = walk.regs.regs_of(op.value);
        walk.regs.note_read(current);
        let from = walk.record.source(op.value, current);
        self.parallel.push(from, Place::reg(reg), op.class());
        RegSet::EMPTY
    }

    /// Clears the planned registers of the live values that are in the way, and makes the moves.
    #[inline(always)]
    fn make_way(
        &mut self,
        walk: &mut Walk<'_>,
        inst: Inst<'_>,
        in_place: RegSet,
        dying: RegSet,
    ) -> Result<(), ErrorKind> {
        let (halves, machine) = (self.plan.halves, &walk.facts.machine);
        let displaced =
            (walk.regs.occupied() - dying) & (halves.written | (halves.early - in_place));
        walk.regs.free(dying | displaced);
        let relocated = if displaced.any() {
            walk.relocate_displaced(
                &mut self.plan,
                &mut self.parallel,
                displaced,
                inst.clobbers.any(),
            )
        } else {
            Relocated::default()
        };
        let (spare, first_move) = (
            walk.paid_for() - walk.regs.occupied() - in_place,
            walk.record.moves.len(),
        );
        let is_simple = (self.parallel.sources() & (halves.inputs | relocated.to)).is_empty();
        (self.parallel).resolve(machine, spare, walk.inst, &mut walk.record.moves)?;
        if walk.record.journal.is_on {
            explain(
                walk,
                &self.plan,
                (inst.ops, inst.clobbers),
                (displaced, relocated.to),
            );
        }
        // Any spare register may have served as a temporary.
        let has_temporaries =
            (!is_simple | machine.stack.any()) & (walk.record.moves.len() > first_move);
        (walk.regs).lose_copies(halves.written | halves.inputs | spare.when(has_temporaries));
        for reg in relocated.to.iter() {
            (walk.regs).take(reg, self.plan.values[reg.index()], relocated.clean.has(reg));
        }
        let inputs = halves.inputs & machine.allocatable;
        walk.regs.note_written(inputs);
        // An input stays where it is if it lives on, as the value's register or as a copy.
        for reg in (inputs - halves.written - walk.regs.occupied()).iter() {
            let value = self.plan.values[reg.index()];
            if inst.ops.iter().any(|op| op.dies() && op.value == value) {
                continue;
            } else if walk.regs.reg_of(value).is_some() {
                walk.regs.note_copy(reg, value);
            } else {
                walk.regs.take(reg, value, true);
            }
        }
        Ok(())
    }
}

impl Walk<'_> {
    /// Moves values out of the registers that are not allocatable. The back end may use those for
    /// anything, and a fixed stack slot could not be stored or passed on without a register.
    #[cold]
    pub(in crate::assign) fn evacuate(&mut self) -> Result<(), ErrorKind> {
        for from in (self.regs.occupied() - self.facts.machine.allocatable).iter() {
            let class = self.facts.machine.class_of(from);
            if self.class(class).is_empty() {
                return Err(ErrorKind::TooFewRegisters(CLASSES[class]));
            }
            let value = self.regs.holder(from);
            let to = self.obtain(value, self.class(class), self.web(value).reg.set());
            self.relocate(from, to, Cause::Reserved);
        }
        Ok(())
    }

    /// Moves the values in the fixed `regs` to callee-saved ones now, if otherwise each of several
    /// paths to a call would have to.
    #[inline]
    pub(in crate::assign) fn move_results_to_callee_saved(&mut self, regs: RegSet) {
        let least = tuning::MOVE_AT_ONCE * self.facts.cost(self.block);
        for from in ((regs & self.regs.occupied()) - self.choices.callee_saved).iter() {
            let value = self.regs.holder(from);
            let preference = self.preference(value);
            let benefit = preference.benefit - preference.passed_on;
            if benefit >= least {
                let class = self.class(self.facts.machine.class_of(from));
                let free = (self.deserved(benefit) & class) - self.regs.occupied();
                if free.any() {
                    let to = self.pick(value, free);
                    self.relocate(from, to, Cause::CallsAhead);
                }
            }
        }
    }
}
