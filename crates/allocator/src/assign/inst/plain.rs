//! Plain instructions: a few uses and at most one def, each in any register. Their moves can be
//! made one after the other.

use crate::assign::journal::Cause;
use crate::assign::walk::Walk;
use crate::lir::op::{Op, PLAIN, Pattern, Shape};
use crate::machine::{Reg, RegSet};
use crate::moves::Place;

/// An instruction, with the index of its first operand and what to add to that for its first place.
#[derive(Clone, Copy)]
struct At {
    inst: u32,
    op: u32,
    shift: u32,
}

impl Walk<'_> {
    /// Allocates instructions from `self.inst` on, whose operands start at `self.next_op`, and stops at
    /// the first that is not plain. Gives the shapes from that one on.
    #[inline(always)]
    pub(in crate::assign) fn plain_run<'s>(
        &mut self,
        mut shapes: &'s [Shape],
        shift: u32,
    ) -> &'s [Shape] {
        let mut at = At {
            inst: self.inst,
            op: self.next_op,
            shift,
        };
        while let [shape, rest @ ..] = shapes {
            // The counts are constants, so that one jump on the shape replaces every branch on them.
            at.op += match shape.0 {
                0 => self.plain::<0>(at),
                1 => self.plain::<1>(at),
                2 => self.plain::<2>(at),
                3 => self.plain::<3>(at),
                4 => self.plain::<4>(at),
                5 => self.plain::<5>(at),
                6 => self.plain::<6>(at),
                7 => self.plain::<7>(at),
                8 => self.plain::<8>(at),
                9 => self.plain::<9>(at),
                10 => self.plain::<10>(at),
                11 => self.plain::<11>(at),
                12 => 0,
                _ => break,
            };
            (at.inst, shapes) = (at.inst + 1, rest);
        }
        (self.inst, self.next_op) = (at.inst, at.op);
        shapes
    }

    /// Returns the number of operands.
    #[inline(always)]
    fn plain<const SHAPE: usize>(&mut self, at: At) -> u32 {
        let (pattern, positions) = const { (PLAIN[SHAPE], PLAIN[SHAPE].positions()) };
        let (ops, uses) = (
            &self.ops[at.op as usize..at.op as usize + pattern.len],
            pattern.uses(),
        );
        let here = (at.inst, at.op + pattern.len as u32);
        let mut regs = [Reg::default(); Pattern::MOST_USES + 1];
        let (mut inputs, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        for index in 0..uses {
            regs[index] = match self.regs.reg_of(ops[index].value) {
                Some(reg) => reg,
                None => self.reload(here, ops[index], &ops[..uses]),
            };
            inputs |= regs[index].set();
            dying |= regs[index].set().when(ops[index].dies());
        }
        self.regs.note_read(inputs);
        if pattern.reused.is_some() {
            if !ops[uses - 1].dies() {
                regs[uses - 1] = self.copy_reused(here, regs[uses - 1], ops[uses], inputs);
            }
            regs[uses] = regs[uses - 1];
        }
        self.regs.free(dying);
        if pattern.def.is_some() {
            let def = ops[uses];
            if pattern.reused.is_none() {
                let free = self.class(def.class()) - self.regs.occupied();
                regs[uses] = match self.pick_quickly(def.value, free) {
                    Some(reg) => reg,
                    None => self.obtain_for_def(here, def, inputs),
                };
            }
            self.regs.take(regs[uses], def.value, false);
            if def.dies() {
                core::hint::cold_path();
                self.regs.free(regs[uses].set());
            }
        }
        let first = at.op.wrapping_add(at.shift) as usize;
        let (allocs, places) = (
            &mut self.allocs[first..first + pattern.len],
            &self.facts.machine.allocations,
        );
        for index in 0..pattern.len {
            allocs[positions[index]] = places[regs[index].index()];
        }
        pattern.len as u32
    }

    #[inline(never)]
    fn obtain_for_def(&mut self, here: (u32, u32), def: Op, inputs: RegSet) -> Reg {
        (self.inst, self.next_op) = here;
        let (regs, hint) = (self.class(def.class()), self.web(def.value).reg.set());
        (self.vacate_due(def.value, inputs)).unwrap_or_else(|| self.obtain(def.value, regs, hint))
    }

    /// Loads `op` from its home slot, sparing the registers of the other `uses`.
    #[inline(never)]
    fn reload(&mut self, here: (u32, u32), op: Op, uses: &[Op]) -> Reg {
        (self.inst, self.next_op) = here;
        let mut regs = self.class(op.class());
        if (regs - self.regs.occupied()).is_empty() {
            uses.iter()
                .for_each(|op| regs -= self.regs.regs_of(op.value));
        }
        let reg = self.obtain(op.value, regs, self.due_place(op.value));
        let home = self.record.source(op.value, RegSet::EMPTY);
        self.copy(home, reg, Cause::Reload(op.value));
        self.regs.take(reg, op.value, true);
        reg
    }

    /// The value in `reg` lives on, so it or the `def` that reuses it needs another register. Returns a
    /// free register that holds the input.
    #[inline(never)]
    fn copy_reused(&mut self, here: (u32, u32), reg: Reg, def: Op, inputs: RegSet) -> Reg {
        (self.inst, self.next_op) = here;
        let (regs, input) = (self.class(def.class()), self.regs.holder(reg));
        let (free, hint) = (regs - self.regs.occupied(), self.web(def.value).reg.set());
        if free.any() && hint == reg.set() {
            let other = self.pick(input, free);
            self.relocate(reg, other, Cause::Reused(def.value));
            return reg;
        }
        let copy = self.obtain(def.value, (regs - inputs) | reg.set(), hint);
        if copy != reg {
            self.copy(Place::reg(reg), copy, Cause::Reused(def.value));
        }
        copy
    }
}
