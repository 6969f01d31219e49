//! Constrained instructions: calls, fixed registers, temporaries, operands in slots.
//!
//! Once every operand has a place, the live values that are in the way move to free registers or
//! are evicted. All the moves before the instruction form one parallel move.

use super::Walker;
use super::choice::FAR;
use super::regs::{Place, Reg, RegSet};
use super::state::Track;
use crate::error::ErrorKind;
use crate::lir::op::{CLASSES, Op, Value};

/// The live values that change register before an instruction.
struct Rescued {
    to: RegSet,
    /// The part of `to` whose value is in its home slot too.
    clean: RegSet,
}

impl Walker<'_> {
    #[inline(never)]
    pub(super) fn constrained(&mut self, clobbers: RegSet) -> Result<(), ErrorKind> {
        let span = self.facts.code.inst_ops(self.inst);
        let (first, ops) = (span.start as usize, &self.facts.code.ops[span.range()]);
        let uses = &ops[..ops.iter().take_while(|op| op.is_use()).count()];
        let dying = uses.iter().fold(RegSet::EMPTY, |dying, op| {
            dying | self.regs_of(op.value).when(op.is_kill())
        });
        self.plan(ops, clobbers, dying)?;
        if self.sees_ahead {
            for (op, &next) in ops.iter().zip(&self.next_uses[span.range()]) {
                self.tracks[op.value.0 as usize].next = next;
            }
        }
        if clobbers.any() {
            self.pass_call();
        }

        let in_place = self.gather_inputs(first, uses);
        let halves = self.scratch.plan.halves;
        let live = self.state.occupied - dying;
        let displaced = live & (halves.written | (halves.early - in_place));
        self.free(dying | displaced);
        let rescued = self.rescue(displaced);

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
        self.preferences.opened |= halves.inputs & self.facts.machine.allocatable;
        let loaded = (halves.inputs & self.facts.machine.allocatable)
            - halves.written
            - self.state.occupied
            - in_place;
        if loaded.any() {
            self.keep_loaded(uses, loaded);
        }
        self.define(first, ops, uses.len());
        Ok(())
    }

    /// Schedules the moves that bring each use to its place. Returns the inputs that need none.
    fn gather_inputs(&mut self, first: usize, uses: &[Op]) -> RegSet {
        let (mut in_place, mut filled) = (RegSet::EMPTY, RegSet::EMPTY);
        for (index, op) in uses.iter().enumerate().filter(|(_, op)| !op.is_inert()) {
            let (reg, from) = (self.scratch.places[index], self.place_of(op.value));
            if reg == Reg::NONE {
                self.out
                    .slot_operands
                    .push(((first + op.position()) as u32, op.value));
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
    fn rescue(&mut self, mut displaced: RegSet) -> Rescued {
        let halves = self.scratch.plan.halves;
        let mut rescued = Rescued {
            to: RegSet::EMPTY,
            clean: RegSet::EMPTY,
        };
        let copies = (halves.inputs & self.facts.machine.allocatable) - halves.written;
        let mut refuges = self.facts.machine.allocatable - halves.early - halves.late;
        while displaced.any() {
            let from = self.most_needed(displaced);
            let value = self.holder(from);
            displaced -= from.set();
            let copy = copies
                .iter()
                .find(|reg| self.scratch.plan.values[reg.index()] == value);
            let Some(to) = copy.or_else(|| self.refuge(from, refuges)) else {
                self.store(from);
                continue;
            };
            if copy.is_none() {
                self.read(from.set());
                self.scratch.parallel.push(
                    Place::reg(from),
                    Place::reg(to),
                    self.track(value).class.into(),
                );
                self.scratch.plan.values[to.index()] = value;
                refuges -= to.set();
            }
            rescued.to |= to.set();
            rescued.clean |= to.set().when(self.state.clean.has(from));
        }
        rescued
    }

    fn most_needed(&self, regs: RegSet) -> Reg {
        if regs.count() == 1 {
            return regs.first();
        }
        let ranked = regs
            .iter()
            .map(|reg| u64::from(self.distance(self.holder(reg), true)) << 8 | u64::from(reg.0));
        Reg(ranked.fold(u64::MAX, u64::min) as u8)
    }

    /// One of the `refuges` for the value in `from`, if that is better than evicting it.
    fn refuge(&mut self, from: Reg, refuges: RegSet) -> Option<Reg> {
        let value = self.holder(from);
        let track = *self.track(value);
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
            let pays = track.is(Track::CROSSES_OFTEN) || self.preferences.regrets(self.frequency());
            return pays.then(|| self.pick(track, free));
        } else if !self.is_used_ahead(&track) {
            return None;
        }
        let victim = self.victim(refuges);
        let weight = |value: Value| self.facts.values.info[value].weight;
        let holder = self.holder(victim);
        (self.distance(holder, true) >= FAR && weight(holder) < weight(value)).then(|| {
            self.evict(victim);
            victim
        })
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

    fn define(&mut self, first: usize, ops: &[Op], num_uses: usize) {
        for (index, op) in ops
            .iter()
            .enumerate()
            .skip(num_uses)
            .filter(|(_, op)| !op.is_inert())
        {
            let reg = self.scratch.places[index];
            if reg == Reg::NONE {
                self.out
                    .slot_operands
                    .push(((first + op.position()) as u32, op.value));
                self.define_in_slot(op.value);
            } else {
                self.place(first, op, reg);
                self.assign(reg, op.value, false);
                self.free(reg.set().when(op.is_kill()));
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

    /// Moves those results of the previous instruction that will cross calls to safe registers now,
    /// once, rather than on each path to a call.
    pub(super) fn shelter_results(&mut self) {
        let ops = &self.facts.code.ops[self.facts.code.inst_ops(self.inst - 1).range()];
        let results = ops.iter().filter(|op| !op.is_use());
        let regs = results.fold(RegSet::EMPTY, |regs, op| {
            regs | self
                .regs_of(op.value)
                .when(self.track(op.value).is(Track::CROSSES_OFTEN))
        });
        let mut exposed = regs - self.preferences.safe;
        while exposed.any() {
            let from = self.most_needed(exposed);
            exposed -= from.set();
            let track = *self.track(self.holder(from));
            let free = (self.preferences.class(track.class.into()) & self.preferences.safe)
                - self.state.occupied;
            if free.any() {
                let to = self.pick(track, free);
                self.relocate(from, to);
            }
        }
    }
}
