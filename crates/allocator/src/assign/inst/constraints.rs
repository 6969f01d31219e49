//! Finds a place for every operand of a constrained instruction, without changing the state.
//!
//! A register has an early half and a late half. An early use takes the first, a late def or a
//! clobber the second, and a late use, an early def or a reused input both. Uses of one value may
//! share. Fixed operands are placed first. The others then go where they cost least, and only if
//! that fails are they packed as tightly as can be.

use crate::assign::walk::Walk;
use crate::error::ErrorKind;
use crate::lir::op::{CLASSES, Constraint, Op, Value};
use crate::machine::{Machine, MaybeReg, Reg, RegSet};
use alloc::vec::Vec;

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
pub(crate) struct Plan {
    pub(super) halves: Halves,
    /// The value in each of `halves.inputs`.
    pub values: [Value; Reg::COUNT],
    /// The register of each operand, or none for a slot.
    pub places: Vec<MaybeReg>,
    turns: Vec<Turn>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            halves: Halves::default(),
            values: [Value::NOTHING; Reg::COUNT],
            places: Vec::new(),
            turns: Vec::new(),
        }
    }
}

/// One operand's step in the search for a tight placement.
#[derive(Clone, Copy, Debug)]
struct Turn {
    index: usize,
    before: Halves,
    tried: RegSet,
}

/// The search gives up after going back this often.
const MOST_RETREATS: u32 = 20_000;

fn limit(op: Op) -> usize {
    match op.constraint() {
        Constraint::Limit(log) => log,
        _ => 6,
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

fn allowed(machine: &Machine, op: Op) -> RegSet {
    machine.class(op.class()) & machine.below[limit(op)]
}

/// Those of `regs` that `op` can take without displacing a live value.
fn unoccupied(walk: &Walk<'_>, op: Op, regs: RegSet, dying: RegSet) -> RegSet {
    regs - (walk.regs.occupied() - dying.when(!op.is_use() && op.is_late()))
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
        let regs = (regs & inputs).when(op.is_use() & !op.is_sole())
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
            self.values[reg.index()] = if op.is_sole() {
                Value::NOTHING
            } else {
                op.value
            };
        }
    }

    /// The values in the `dying` registers die at the instruction.
    pub(super) fn make(
        &mut self,
        walk: &mut Walk<'_>,
        ops: &[Op],
        clobbers: RegSet,
        dying: RegSet,
    ) -> Result<(), ErrorKind> {
        let machine = &walk.facts.machine;
        if self.place_fixed(machine, ops, clobbers)? {
            return Ok(());
        }
        let fixed = self.halves;
        if !self.choose_cheaply(walk, ops, dying) {
            self.halves = fixed;
            self.pack(machine, ops)?;
        }
        self.place_the_rest(walk, ops, dying);
        Ok(())
    }

    /// Places the operands for an empty register file. Those that may be anywhere get a slot.
    pub fn make_from_nothing(
        &mut self,
        machine: &Machine,
        ops: &[Op],
        clobbers: RegSet,
    ) -> Result<(), ErrorKind> {
        self.place_fixed(machine, ops, clobbers)?;
        self.pack(machine, ops)?;
        for (index, op) in ops.iter().enumerate().filter(|(_, op)| op.is_reuse()) {
            self.places[index] = self.places[op.reused_input()];
        }
        Ok(())
    }

    /// Tells whether that was all of them.
    #[inline]
    fn place_fixed(
        &mut self,
        machine: &Machine,
        ops: &[Op],
        clobbers: RegSet,
    ) -> Result<bool, ErrorKind> {
        self.halves = Halves {
            late: clobbers,
            written: clobbers,
            ..Halves::default()
        };
        self.places.clear();
        let mut all_fixed = true;
        for &op in ops {
            let mut place = MaybeReg::default();
            if op.is_fixed() {
                let reg = machine.reg(op.fixed_index());
                place = reg.into();
                if !self.vacant(op).has(reg) && self.shared(op, reg.set()).is_empty() {
                    let is_clobbered = clobbers.has(reg) && (takes_both(op) || !op.is_use());
                    let kind = if is_clobbered {
                        ErrorKind::FixedClobbered
                    } else {
                        ErrorKind::FixedConflict
                    };
                    return Err(kind(machine.preg(reg)));
                }
                self.take(op, reg);
            } else {
                all_fixed = false;
            }
            self.places.push(place);
        }
        Ok(all_fixed)
    }

    fn settle(&mut self, index: usize, op: Op, reg: Reg) {
        self.take(op, reg);
        self.places[index] = reg.into();
    }

    /// The registers in which the use `op` would need no move.
    fn at_hand(&self, walk: &Walk<'_>, op: Op) -> RegSet {
        let allowed = allowed(&walk.facts.machine, op);
        let current = walk.regs.regs_of(op.value).when(op.is_use());
        self.shared(op, allowed)
            .or(current & allowed & self.vacant(op))
    }

    fn choose_cheaply(&mut self, walk: &mut Walk<'_>, ops: &[Op], dying: RegSet) -> bool {
        for (index, &op) in ops.iter().enumerate().filter(|(_, op)| needs_choice(**op)) {
            let at_hand = self.at_hand(walk, op);
            let vacant =
                allowed(&walk.facts.machine, op) & self.vacant(op) & walk.class(op.class());
            let free = unoccupied(walk, op, vacant, dying);
            let reg = if at_hand.any() {
                at_hand.first()
            } else if free.any() {
                walk.pick(op.value, free)
            } else if vacant.any() {
                walk.victim(vacant)
            } else {
                return false;
            };
            self.settle(index, op, reg);
        }
        true
    }

    /// Searches for any placement. Limits nest, so the narrowest go first. Within a limit the
    /// operands that take both halves go first, and the others fill registers that are half taken,
    /// which keeps the most whole ones. Only a value that is used in several ways can make that
    /// order fail where another succeeds.
    #[cold]
    fn pack(&mut self, machine: &Machine, ops: &[Op]) -> Result<(), ErrorKind> {
        let fixed = self.halves;
        let mut turns = core::mem::take(&mut self.turns);
        let result = (0..3).try_for_each(|class| {
            turns.clear();
            let wanting = ops
                .iter()
                .enumerate()
                .filter(|(_, op)| op.class() == class && needs_choice(**op));
            turns.extend(wanting.map(|(index, _)| Turn {
                index,
                before: fixed,
                tried: RegSet::EMPTY,
            }));
            turns.sort_unstable_by_key(|turn| {
                (
                    limit(ops[turn.index]),
                    !takes_both(ops[turn.index]),
                    turn.index,
                )
            });
            self.search(machine, ops, &mut turns)
                .ok_or(ErrorKind::TooFewRegisters(CLASSES[class]))
        });
        self.turns = turns;
        result
    }

    fn search(&mut self, machine: &Machine, ops: &[Op], turns: &mut [Turn]) -> Option<()> {
        let (mut depth, mut retreats) = (0, 0);
        while let Some(turn) = turns.get_mut(depth) {
            let op = ops[turn.index];
            if turn.tried.is_empty() {
                turn.before = self.halves;
            }
            self.halves = turn.before;
            let allowed = allowed(machine, op) - turn.tried;
            let Halves { early, late, .. } = self.halves;
            let regs = self
                .shared(op, allowed)
                .prefer(late)
                .or((allowed & self.vacant(op)).prefer(early | late));
            if regs.is_empty() {
                turn.tried = RegSet::EMPTY;
                retreats += 1;
                depth = depth.checked_sub(1).filter(|_| retreats < MOST_RETREATS)?;
                continue;
            }
            // The later limits are no narrower, so they cannot tell untouched registers apart.
            let reg = regs.first();
            turn.tried |= if (early | late).has(reg) {
                reg.set()
            } else {
                RegSet::ALL - early - late
            };
            self.settle(turn.index, op, reg);
            depth += 1;
        }
        Some(())
    }

    /// Operands that may be anywhere get a register only if that costs nothing.
    fn place_the_rest(&mut self, walk: &mut Walk<'_>, ops: &[Op], dying: RegSet) {
        for (index, &op) in ops.iter().enumerate() {
            match op.constraint() {
                Constraint::Reuse(input) => self.places[index] = self.places[input],
                Constraint::Any if op.is_inert() || op.is_reused() => {}
                Constraint::Any if op.is_use() => {
                    if let Some(reg) = self.at_hand(walk, op).iter().next() {
                        self.settle(index, op, reg);
                    }
                }
                Constraint::Any => {
                    let vacant = walk.class(op.class()) & walk.paid_for() & self.vacant(op);
                    let free = unoccupied(walk, op, vacant, dying);
                    if free.any() {
                        let reg = walk.pick(op.value, free);
                        self.settle(index, op, reg);
                    }
                }
                _ => {}
            }
        }
    }
}
