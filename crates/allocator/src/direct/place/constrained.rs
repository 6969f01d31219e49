//! Instructions that are not plain. Each operand is in its value's home if it can be, and otherwise is
//! moved. A live value whose home is overwritten goes to its slot.

use super::{Purpose, Walk};
use crate::direct::sketch::{Bit, Constrained, Input, Outcome};
use crate::lir::op::Constraint;
use crate::machine::{Reg, RegSet};
use crate::moves::Place;
use crate::tuning;

/// The registers of the instruction's uses.
#[derive(Default)]
struct Inputs {
    all: RegSet,
    /// Those that no def may take, not even a late one.
    lasting: RegSet,
}

impl Walk<'_> {
    /// The places of the instruction start at `offset`.
    #[inline(never)]
    pub(super) fn constrained(&mut self, inst: u32, offset: usize) -> Option<()> {
        self.constrained_left -= 1;
        let own = &self.sketch.constrained[self.constrained_left];
        let (mut inputs, mut dying) = (Inputs::default(), RegSet::EMPTY);
        // The inputs that are their own value's home, and those that need no move.
        let (mut at_home, mut ready) = (RegSet::EMPTY, RegSet::EMPTY);
        for input in &self.sketch.inputs[own.inputs.range()] {
            let home = self.placer.homes[input.bit];
            dying |= home.set.when(input.dies);
            let reg = match input.reg.get() {
                Some(fixed) => fixed,
                None => self.choose_input(own, input, home.set, &mut inputs)?,
            };
            self.allocs[offset + input.op.position()] = self.machine.allocations[reg.index()];
            let is_copy =
                (home.origin == reg.into()) & (self.placer.copied[Bit(reg.0)] == input.bit);
            let holding = (home.set - self.path.absent) | self.path.copies.when(is_copy);
            // One that may be anywhere would better stay in its slot.
            (holding.has(reg) | (input.op.constraint() != Constraint::Any)).then_some(())?;
            ready |= holding & reg.set();
            if !(holding | inputs.all).has(reg) {
                let from = self.source(home.set.first());
                self.placer
                    .parallel
                    .push(from, Place::reg(reg), input.op.class());
            }
            inputs.all |= reg.set();
            at_home |= reg.set() & home.set;
        }
        self.path.absent -= at_home;
        self.occupied -= dying - self.pinned;
        let displaced = (self.occupied - self.path.absent) & (own.written | (inputs.all - at_home));
        if displaced.any() {
            self.spill(displaced, inst)?;
        }
        self.resolve((self.occupied - self.path.absent) | ready, inst)?;
        self.note(Purpose::Operands);
        self.path.copies -= own.written;
        if !own.results.is_empty() {
            self.define(own, &inputs, (inst, offset))?;
        }
        Some(())
    }

    /// The register for a use that is not fixed.
    #[inline]
    fn choose_input(
        &mut self,
        own: &Constrained,
        input: &Input,
        home: RegSet,
        inputs: &mut Inputs,
    ) -> Option<Reg> {
        let lasts = input.op.is_late() | input.op.is_reused();
        let is_needed =
            !input.dies | (self.pinned & home).any() | (own.repeated & input.bit.mask() != 0);
        let (barred, mut regs) = (own.fixed | own.written.when(lasts), home);
        if (barred & home).any() | (input.op.is_reused() & is_needed) {
            let free = self.machine.class(input.op.class()) - self.occupied - barred - inputs.all;
            regs = free.prefer(self.paid_for);
        }
        let reg = regs.iter().next()?;
        self.paid_for |= reg.set();
        inputs.lasting |= reg.set().when(lasts);
        Some(reg)
    }

    /// Sends the values of the `homes` to their slots, unless the general path would do much better.
    #[inline(never)]
    fn spill(&mut self, homes: RegSet, inst: u32) -> Option<()> {
        let before = self.placer.moves.len();
        self.store(homes, inst);
        self.note(Purpose::Spill((inst, homes)));
        self.path.absent |= homes;

        let most = match self.blocks[self.block].is_cold {
            true => tuning::LENIENT_SLOTS,
            false => self.tolerance.slots(&self.sketch.nodes[self.block]),
        };
        (self.placer.slots.count() <= most).then_some(())?;
        self.charge(before)
    }

    #[inline]
    fn define(
        &mut self,
        own: &Constrained,
        inputs: &Inputs,
        (inst, offset): (u32, usize),
    ) -> Option<()> {
        let (mut taken, mut arriving) = (inputs.lasting, RegSet::EMPTY);
        let results = &self.sketch.results[own.results.range()];
        for Outcome { op, def, reg } in results {
            let reg = if let Some(fixed) = reg.get() {
                fixed
            } else if op.is_reuse() {
                let input = self.sketch.inputs[own.inputs.range()][op.reused_input()];
                self.machine
                    .reg(self.allocs[offset + input.op.position()].index())
            } else {
                let free = RegSet::ALL
                    - self.occupied
                    - own.written
                    - taken
                    - inputs.all.when(!op.is_late());
                self.choices(def, free, RegSet::EMPTY).iter().next()?
            };
            self.allocs[offset + op.position()] = self.machine.allocations[reg.index()];
            taken |= reg.set();
            self.paid_for |= reg.set();
            if (self.occupied | def.preference.lost.when(op.is_fixed())).has(reg) {
                arriving |= reg.set().when(def.is_used);
            } else {
                self.settle(def, reg);
            }
        }
        if arriving.any() {
            self.rehome_results(results, arriving, inst)?;
        }
        Some(())
    }

    /// Finds homes for the results of `inst` that have arrived in `regs`, which do not suit them.
    #[inline]
    fn rehome_results(&mut self, results: &[Outcome], regs: RegSet, inst: u32) -> Option<()> {
        // No move can follow a terminator.
        let others = (RegSet::ALL - regs).when(inst < self.blocks[self.block].insts.last());
        for Outcome { def, reg, .. } in results
            .iter()
            .filter(|result| (result.reg.set() & regs).any())
        {
            let free = (others | reg.set()) - self.occupied;
            let from = reg.set().first();
            let home = self.choices(def, free, reg.set()).iter().next()?;
            self.settle(def, home);
            if home != from {
                self.emit(inst + 1, Place::reg(from), Place::reg(home));
                let from_calls = (self.machine.class(def.class.into()) & self.machine.preferred)
                    - def.preference.lost
                    == RegSet::EMPTY;
                self.note(Purpose::FixedDef { from_calls });
                (
                    self.placer.homes[def.bit].origin,
                    self.placer.copied[Bit(from.0)],
                ) = (*reg, def.bit);
                self.path.copies |= from.set();
            }
        }
        Some(())
    }
}
