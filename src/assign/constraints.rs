//! Finds a place for every operand of a constrained instruction, without changing the state.
//!
//! A register has an early half and a late half. An early use takes the first, a late def or a
//! clobber the second, and a late use, an early def or a reused input both. Uses of one value may
//! share. Fixed operands are placed first. The others then go where they cost least, and only if
//! that fails are they packed as tightly as can be.

use super::Walker;
use super::regs::{Reg, RegSet};
use crate::error::ErrorKind;
use crate::lir::op::{CLASSES, Constraint, Op, Value};

/// Which halves are taken.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Halves {
    pub early: RegSet,
    pub late: RegSet,
    /// The registers that hold a use.
    pub inputs: RegSet,
    /// The registers that the instruction overwrites.
    pub written: RegSet,
}

/// The registers of one instruction.
#[derive(Debug)]
pub(super) struct Plan {
    pub halves: Halves,
    /// The value in each of `halves.inputs`.
    pub values: [Value; Reg::COUNT],
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            halves: Halves::default(),
            values: [Value::NOTHING; Reg::COUNT],
        }
    }
}

fn takes_both(op: Op) -> bool {
    (op.is_use() == op.is_late()) | op.is_reused()
}

/// Whether `op` needs a register that is still to be chosen.
fn needs_choice(op: Op) -> bool {
    match op.constraint() {
        Constraint::Reg | Constraint::Limit(_) => true,
        Constraint::Any => op.is_reused(),
        _ => false,
    }
}

impl Plan {
    /// The registers whose halves are free for `op`.
    #[inline]
    fn vacant(&self, op: Op) -> RegSet {
        let Halves { early, late, .. } = self.halves;
        RegSet::ALL
            - early.when(op.is_use() | takes_both(op))
            - late.when(!op.is_use() | takes_both(op))
    }

    /// Those of `regs` that `op` can share with another use of its value.
    #[inline]
    fn shared(&self, op: Op, regs: RegSet) -> RegSet {
        let Halves {
            inputs,
            late,
            written,
            ..
        } = self.halves;
        let regs = (regs & inputs).when(op.is_use())
            - written.when(op.is_late())
            - late.when(op.is_reused());
        regs.filter(|reg| self.values[reg.index()] == op.value)
    }

    #[inline]
    fn take(&mut self, op: Op, reg: Reg) {
        let halves = &mut self.halves;
        halves.early |= reg.set().when(op.is_use() | takes_both(op));
        halves.late |= reg.set().when(!op.is_use() | takes_both(op));
        halves.written |= reg.set().when(!op.is_use() | op.is_reused());
        if op.is_use() {
            halves.inputs |= reg.set();
            self.values[reg.index()] = op.value;
        }
    }
}

impl Walker<'_> {
    /// Fills `scratch.plan` and `scratch.places`. The values in `dying` registers die here.
    pub(super) fn plan(
        &mut self,
        ops: &[Op],
        clobbers: RegSet,
        dying: RegSet,
    ) -> Result<(), ErrorKind> {
        let (plan, machine) = (&mut self.scratch.plan, self.facts.machine);
        plan.halves = Halves {
            late: clobbers,
            written: clobbers,
            ..Halves::default()
        };
        self.scratch.places.clear();
        let mut all_fixed = true;
        for &op in ops {
            let mut reg = Reg::NONE;
            if op.is_fixed() {
                reg = machine.reg(op.fixed_index());
                if !plan.vacant(op).has(reg) && plan.shared(op, reg.set()).is_empty() {
                    let is_clobbered = clobbers.has(reg) && (takes_both(op) || !op.is_use());
                    let kind = if is_clobbered {
                        ErrorKind::FixedClobbered
                    } else {
                        ErrorKind::FixedConflict
                    };
                    return Err(kind(machine.preg(reg)));
                }
                plan.take(op, reg);
            } else {
                all_fixed = false;
            }
            self.scratch.places.push(reg);
        }
        if all_fixed {
            return Ok(());
        }
        let fixed = plan.halves;
        if !self.choose_cheaply(ops, dying) {
            self.scratch.plan.halves = fixed;
            self.pack(ops)?;
        }
        self.place_the_rest(ops, dying);
        Ok(())
    }

    fn allowed(&self, op: Op) -> RegSet {
        let machine = self.facts.machine;
        match op.constraint() {
            Constraint::Limit(log) => machine.class(op.class()) & machine.below[log],
            _ => machine.class(op.class()),
        }
    }

    fn settle(&mut self, index: usize, op: Op, reg: Reg) {
        self.scratch.plan.take(op, reg);
        self.scratch.places[index] = reg;
    }

    /// The registers in which the use `op` would need no move.
    fn at_hand(&self, op: Op) -> RegSet {
        let (plan, allowed) = (&self.scratch.plan, self.allowed(op));
        let current = self.regs_of(op.value).when(op.is_use());
        plan.shared(op, allowed)
            .or(current & allowed & plan.vacant(op))
    }

    /// Those of `regs` that `op` can take without displacing a live value.
    fn unoccupied(&self, op: Op, regs: RegSet, dying: RegSet) -> RegSet {
        regs - (self.state.occupied - dying.when(!op.is_use() && op.is_late()))
    }

    fn choose_cheaply(&mut self, ops: &[Op], dying: RegSet) -> bool {
        for (index, &op) in ops.iter().enumerate().filter(|(_, op)| needs_choice(**op)) {
            let at_hand = self.at_hand(op);
            let vacant = self.allowed(op)
                & self.scratch.plan.vacant(op)
                & self.preferences.class(op.class());
            let free = self.unoccupied(op, vacant, dying);
            let reg = if at_hand.any() {
                at_hand.first()
            } else if free.any() {
                self.pick(*self.track(op.value), free)
            } else if vacant.any() {
                self.victim(vacant)
            } else {
                return false;
            };
            self.settle(index, op, reg);
        }
        true
    }

    /// Limits nest, so the narrowest go first. Within a limit the operands that take both halves go
    /// first, and the others fill registers that are half taken, which keeps the most whole ones.
    #[cold]
    fn pack(&mut self, ops: &[Op]) -> Result<(), ErrorKind> {
        let limit = |op: Op| match op.constraint() {
            Constraint::Limit(log) => log,
            _ => 6,
        };
        for turn in (0..=6).flat_map(|log| [(log, true), (log, false)]) {
            for (index, &op) in ops.iter().enumerate() {
                if !needs_choice(op) || (limit(op), takes_both(op)) != turn {
                    continue;
                }
                let (plan, allowed) = (&self.scratch.plan, self.allowed(op));
                let vacant =
                    (allowed & plan.vacant(op)).prefer(plan.halves.early | plan.halves.late);
                // A late def keeps off the inputs that a later operand could still extend.
                let extends = |reg: Reg| {
                    ops.iter().any(|other| {
                        other.is_use()
                            && takes_both(*other)
                            && limit(*other) > turn.0
                            && other.value == plan.values[reg.index()]
                    })
                };
                let extensible = (plan.halves.inputs & vacant).filter(extends);
                let regs = plan
                    .shared(op, allowed)
                    .prefer(plan.halves.late)
                    .or((vacant - extensible).or(vacant));
                if regs.is_empty() {
                    return Err(ErrorKind::TooFewRegisters(CLASSES[op.class()]));
                }
                self.settle(index, op, regs.first());
            }
        }
        Ok(())
    }

    /// Operands that may be anywhere get a register only if that costs nothing.
    fn place_the_rest(&mut self, ops: &[Op], dying: RegSet) {
        for (index, &op) in ops.iter().enumerate() {
            match op.constraint() {
                Constraint::Reuse(input) => self.scratch.places[index] = self.scratch.places[input],
                Constraint::Any if op.is_inert() || op.is_reused() => {}
                Constraint::Any if op.is_use() => {
                    if let Some(reg) = self.at_hand(op).iter().next() {
                        self.settle(index, op, reg);
                    }
                }
                Constraint::Any => {
                    let vacant = self.preferences.class(op.class())
                        & self.preferences.opened
                        & self.scratch.plan.vacant(op);
                    let free = self.unoccupied(op, vacant, dying);
                    if free.any() {
                        let reg = self.pick(*self.track(op.value), free);
                        self.settle(index, op, reg);
                    }
                }
                _ => {}
            }
        }
    }
}
