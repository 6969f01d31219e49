//! Constrained instructions: calls, fixed registers, temporaries, operands in slots.
//!
//! Once every operand has a place, the live values that are in the way move to free registers or
//! are evicted. All the moves before the instruction form one parallel move.

use super::Walker;
use super::constraints::Halves;
use super::regs::{Place, Reg, RegSet};
use super::state::Track;
use crate::error::ErrorKind;
use crate::lir::op::{CLASSES, Op};
use crate::table::{Buffer, Span};
use regalloc2::Allocation;

/// The live values that change register before an instruction.
#[derive(Default)]
struct Rescued {
    to: RegSet,
    /// The part of `to` whose value is in its home slot too.
    clean: RegSet,
}

impl Rescued {
    fn add(&mut self, to: Reg, is_clean: bool) {
        self.to |= to.set();
        self.clean |= to.set().when(is_clean);
    }
}

impl Walker<'_> {
    /// Allocates an instruction with any constraints.
    #[inline(never)]
    pub(super) fn constrained(&mut self, span: Span, clobbers: RegSet) -> Result<(), ErrorKind> {
        let (first, ops) = (span.start as usize, &self.facts.code.ops[span.range()]);
        let uses = &ops[..ops.iter().take_while(|op| op.is_use()).count()];
        let dying = uses.iter().fold(RegSet::EMPTY, |dying, op| {
            dying | self.regs_of(op.value).when(op.is_kill())
        });
        self.plan(ops, clobbers, dying)?;
        let in_place = self.gather_inputs(first, uses);
        self.make_way(span, uses, clobbers, in_place, dying)?;
        for (index, op) in ops
            .iter()
            .enumerate()
            .skip(uses.len())
            .filter(|(_, op)| !op.is_inert())
        {
            match self.scratch.places[index] {
                Reg::NONE => {
                    self.place_in_slot(first, op);
                    self.define_in_slot(op.value);
                }
                reg => self.define(first, op, reg),
            }
        }
        Ok(())
    }

    /// Allocates an instruction of shape `FIXED`, such as most calls, for which there is nothing to plan.
    #[inline]
    pub(super) fn fixed(&mut self, span: Span, clobbers: RegSet) -> Result<(), ErrorKind> {
        let machine = self.facts.machine;
        let (first, ops) = (span.start as usize, &self.facts.code.ops[span.range()]);
        let (mut inputs, mut in_place, mut dying) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        let mut defs = ops;
        while let [op, rest @ ..] = defs
            && op.is_use()
        {
            let (reg, current) = (machine.reg(op.fixed_index()), self.regs_of(op.value));
            inputs |= reg.set();
            in_place |= current & reg.set();
            dying |= current.when(op.is_kill());
            self.read(current);
            self.place(first, op, reg);
            self.scratch.plan.values[reg.index()] = op.value;
            if current != reg.set() {
                let from = if current.any() {
                    Place::reg(current.first())
                } else {
                    Place::home(op.value)
                };
                self.scratch
                    .parallel
                    .push(from, Place::reg(reg), op.class());
            }
            defs = rest;
        }
        let results = defs.iter().fold(RegSet::EMPTY, |results, op| {
            results | machine.reg(op.fixed_index()).set()
        });
        let written = results | clobbers;
        self.scratch.plan.halves = Halves {
            early: inputs,
            late: written,
            inputs,
            written,
        };
        self.make_way(
            span,
            &ops[..ops.len() - defs.len()],
            clobbers,
            in_place,
            dying,
        )?;
        if (results & clobbers).any() {
            return Err(ErrorKind::FixedClobbered(
                machine.preg((results & clobbers).first()),
            ));
        }
        for op in defs {
            self.define(first, op, machine.reg(op.fixed_index()));
        }
        Ok(())
    }

    /// Clears the planned registers of the live values that are in the way, and makes the moves.
    #[inline]
    fn make_way(
        &mut self,
        span: Span,
        uses: &[Op],
        clobbers: RegSet,
        in_place: RegSet,
        dying: RegSet,
    ) -> Result<(), ErrorKind> {
        if self.sees_ahead {
            for (op, &next) in self.facts.code.ops[span.range()]
                .iter()
                .zip(&self.next_uses[span.range()])
            {
                self.tracks[op.value.0 as usize].next = next;
            }
            if clobbers.any() {
                self.pass_call();
            }
        }
        let halves = self.scratch.plan.halves;
        let displaced =
            (self.state.occupied - dying) & (halves.written | (halves.early - in_place));
        self.free(dying | displaced);
        let rescued = if displaced.any() {
            self.rescue(displaced)
        } else {
            Rescued::default()
        };

        let spare = self.preferences.opened - self.state.occupied - in_place;
        self.scratch
            .parallel
            .resolve(self.facts.machine, spare, self.inst, &mut self.out.moves)?;
        for reg in rescued.to.iter() {
            self.assign(
                reg,
                self.scratch.plan.values[reg.index()],
                rescued.clean.has(reg),
            );
        }
        let inputs = halves.inputs & self.facts.machine.allocatable;
        self.preferences.opened |= inputs;
        let loaded = inputs - halves.written - self.state.occupied - in_place;
        if loaded.any() {
            self.keep_loaded(uses, loaded);
        }
        Ok(())
    }

    /// Resolution fills in the slot. Until then no register of an abandoned walk may show.
    fn place_in_slot(&mut self, first: usize, op: &Op) {
        let index = first + op.position();
        self.allocs[index] = Allocation::none();
        self.out.slot_operands.add((index as u32, op.value));
    }

    /// Schedules the moves that bring each use to its place. Returns the inputs that need none.
    fn gather_inputs(&mut self, first: usize, uses: &[Op]) -> RegSet {
        let (mut in_place, mut filled) = (RegSet::EMPTY, RegSet::EMPTY);
        for (index, op) in uses.iter().enumerate().filter(|(_, op)| !op.is_inert()) {
            let (reg, from) = (self.scratch.places[index], self.place_of(op.value));
            if reg == Reg::NONE {
                self.place_in_slot(first, op);
                if let Some(reg) = self.reg_of(op.value) {
                    self.store(reg);
                }
                continue;
            }
            self.place(first, op, reg);
            self.read(from.regs());
            if from == Place::reg(reg) {
                in_place |= reg.set();
            } else if !filled.has(reg) {
                filled |= reg.set();
                self.scratch
                    .parallel
                    .push(from, Place::reg(reg), op.class());
            }
        }
        in_place
    }

    /// Finds other registers for the live values in the `displaced` ones, which have been freed,
    /// and evicts those that get none. The values go into the plan, as if they were inputs.
    #[inline(never)]
    fn rescue(&mut self, mut displaced: RegSet) -> Rescued {
        let halves = self.scratch.plan.halves;
        let mut rescued = Rescued::default();
        // A value that is copied to an input which survives the instruction can stay there.
        for to in ((halves.inputs & self.facts.machine.allocatable) - halves.written).iter() {
            let from = self.track(self.scratch.plan.values[to.index()]).reg;
            if displaced.has(from) && self.holder(from) == self.scratch.plan.values[to.index()] {
                displaced -= from.set();
                rescued.add(to, self.state.clean.has(from));
            }
        }
        let mut refuges = self.facts.machine.allocatable - halves.early - halves.late;
        let mut may_evict = self.sees_ahead;
        // A block can be long, so this does not wait for the end of it to keep to the budget.
        if self.is_frugal || self.is_overspent() {
            (refuges, may_evict) = (RegSet::EMPTY, false);
        }
        while displaced.any() && (may_evict || (refuges - self.state.occupied).any()) {
            let from = self.most_needed(displaced);
            let value = self.holder(from);
            displaced -= from.set();
            let Some(to) = self.refuge(from, refuges, &mut may_evict) else {
                self.store(from);
                continue;
            };
            self.read(from.set());
            self.scratch.parallel.push(
                Place::reg(from),
                Place::reg(to),
                self.track(value).class.into(),
            );
            self.scratch.plan.values[to.index()] = value;
            refuges -= to.set();
            rescued.add(to, self.state.clean.has(from));
        }
        (displaced - self.state.clean)
            .iter()
            .for_each(|from| self.store(from));
        rescued
    }

    fn most_needed(&self, regs: RegSet) -> Reg {
        if regs == regs.first().set() || !self.sees_ahead {
            return regs.first();
        }
        let ranked = regs
            .iter()
            .map(|reg| u64::from(self.distance(self.holder(reg), true)) << 8 | u64::from(reg.0));
        Reg(ranked.fold(u64::MAX, u64::min) as u8)
    }

    /// One of the `refuges` for the value in `from`, if that is better than evicting it. The values
    /// come most needed first, so once one fails to evict another, `may_evict` is cleared.
    fn refuge(&mut self, from: Reg, refuges: RegSet, may_evict: &mut bool) -> Option<Reg> {
        let track = *self.track(self.holder(from));
        let is_wanted = self.is_used_ahead(&track) || !self.sees_ahead;
        let refuges = refuges & self.preferences.class(track.class.into());
        if refuges.is_empty() || (!is_wanted && self.is_stored(from)) {
            return None;
        }
        let free = refuges - self.state.occupied;
        let opened = free & self.preferences.opened;
        if opened.any() {
            return Some(self.pick(track, opened));
        } else if free.any() {
            let pays = track.is(Track::CROSSES_OFTEN)
                || self
                    .preferences
                    .regrets(self.facts.frequencies.of_call(self.facts.code, self.block));
            return pays.then(|| self.pick(track, free));
        }
        let unused = refuges
            .when(*may_evict && self.is_used_ahead(&track))
            .filter(|reg| !self.is_used_ahead(self.track(self.holder(reg))));
        *may_evict = unused.any();
        may_evict.then(|| self.evict_one(unused))
    }

    /// A value that was loaded into one of `regs` for the instruction stays there if it lives on.
    fn keep_loaded(&mut self, uses: &[Op], regs: RegSet) {
        for reg in regs.iter() {
            let value = self.scratch.plan.values[reg.index()];
            if self.reg_of(value).is_none()
                && !uses.iter().any(|op| op.is_kill() && op.value == value)
            {
                self.assign(reg, value, true);
            }
        }
    }

    /// Moves results out of the registers that are not allocatable. The back end may use those for
    /// anything, and a fixed stack slot could not be stored or passed on without a register.
    #[cold]
    pub(super) fn evacuate(&mut self) -> Result<(), ErrorKind> {
        for from in (self.state.occupied - self.facts.machine.allocatable).iter() {
            let track = *self.track(self.holder(from));
            if self.preferences.class(track.class.into()).is_empty() {
                return Err(ErrorKind::TooFewRegisters(
                    CLASSES[usize::from(track.class)],
                ));
            }
            let to = self.obtain(track, RegSet::EMPTY);
            self.relocate(from, to);
        }
        Ok(())
    }
}
