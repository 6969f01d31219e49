//! The two choices that decide code quality: which free register to take, and which value to evict.
//! Neither changes the register file. Any answer is correct, which the stress mode exploits by
//! answering at random.

use super::assignment::Home;
use super::walk::{Choices, Walk};
use crate::analysis::Facts;
use crate::lir::op::{Pattern, Value};
use crate::machine::{Reg, RegSet};
use crate::stress::Stress;
use crate::table::Span;
use crate::tuning;

/// The distance of a value that the trace does not use again.
pub(super) const FAR: u32 = 1 << 20;

impl Choices {
    pub fn new(facts: &Facts, stress: Stress) -> Self {
        let (machine, callee_saved) = (&facts.machine, facts.calls.callee_saved);
        let unsaved = if callee_saved.any() {
            machine.allocatable - callee_saved
        } else {
            machine.preferred
        };
        let mut choices = Self {
            classes: machine.classes,
            cheap: machine.preferred - callee_saved,
            unsaved: (machine.scratch.into_iter())
                .fold(unsaved, |unsaved, scratch| unsaved | scratch),
            callee_saved,
            stress,
            ..Self::default()
        };
        if stress.is_on() {
            choices.shrink();
        }
        choices
    }

    /// Leaves each class three to six registers, chosen at random.
    #[cold]
    fn shrink(&mut self) {
        self.cheap = RegSet::EMPTY;
        for class in 0..3 {
            let keep = Pattern::MOST_USES as u32 + self.stress.roll(4);
            while self.classes[class].count() > keep {
                let dropped = self.at_random(self.classes[class]);
                self.classes[class] -= dropped.set();
            }
        }
    }

    #[cold]
    fn at_random(&mut self, regs: RegSet) -> Reg {
        let skipped = self.stress.roll(regs.count()) as usize;
        regs.iter().nth(skipped).unwrap_or(regs.first())
    }
}

impl Walk<'_> {
    /// The callee-saved registers that this much benefit deserves. One that no path has written yet
    /// costs a save and a restore on every invocation.
    #[inline]
    pub fn deserved(&self, benefit: f32) -> RegSet {
        let pays = (benefit >= tuning::WORTH_SAVING)
            & (self.facts.exposure.total >= tuning::CALLS_WORTH_SAVING);
        let deserved = self.choices.callee_saved
            & (self.regs.written().when(benefit > tuning::WORTH_KEEPING) | RegSet::ALL.when(pays));
        if self.facts.calls.takes_callee_saved {
            return deserved - self.next_clobbers();
        }
        deserved
    }

    /// What the trace's next call clobbers, if that is near. One that may throw preserves nothing.
    #[inline(never)]
    fn next_clobbers(&self) -> RegSet {
        let later = self
            .rest
            .iter()
            .skip(1)
            .take(tuning::BLOCKS_TO_NEXT_CALL as usize);
        let calls = core::iter::once(self.calls)
            .chain(later.map(|&block| self.facts.code.bodies[block].calls));
        let next = calls.flat_map(Span::range).next();
        next.map_or(RegSet::EMPTY, |call| self.facts.calls.clobbers[call])
    }

    /// Most values cross no call, and find their web's register or a cheap one among the `free` ones.
    #[inline(always)]
    pub fn pick_quickly(&self, value: Value, free: RegSet) -> Option<Reg> {
        let (hint, due) = (self.web(value).reg.set(), self.choices.due);
        let others = ((free & self.choices.cheap) - due).sparing(self.choices.awaited);
        let best = (hint & free).or(others.when((hint & due).is_empty()));
        (best.any() & (self.preference(value).benefit.to_bits() == 0)).then(|| best.first())
    }

    /// The best of the `free` registers, of which there is at least one, for `value`.
    #[inline]
    pub fn pick(&mut self, value: Value, free: RegSet) -> Reg {
        self.pick_near(value, free, self.web(value).reg.set())
    }

    /// As [`Walk::pick`], for a value that is wanted in `hint`.
    pub fn pick_near(&mut self, value: Value, free: RegSet, hint: RegSet) -> Reg {
        if self.choices.stress.is_on() {
            return self.choices.at_random(free);
        }
        let (preference, hint) = (self.preference(value), free & hint);
        // Once the web has its register, another that is saved for it would only be left again.
        let is_astray = hint.is_empty() & self.web(value).is_decided;
        let benefit = preference.benefit - preference.passed_on * f32::from(is_astray);
        let suitable = free.prefer(self.deserved(benefit));
        if (suitable & hint).any() {
            return (suitable & hint).first();
        } else if hint.any() {
            // A callee-saved register would only cost a move, unless the value itself crosses a call.
            let stays = preference.benefit - preference.passed_on < tuning::WORTH_STRAYING;
            if self.web(value).is_decided & stays
                || (hint & self.choices.due).any() && self.calls_ahead() < tuning::LIKELY_CALL
            {
                return hint.first();
            }
        }
        let paid = suitable.prefer(self.paid_for());
        if (paid - self.choices.due).is_empty() {
            return self.borrow_due(value, paid);
        }
        let ordinary = (paid - self.choices.due).prefer(self.choices.cheap);
        ordinary.sparing(self.choices.awaited).first()
    }

    /// How long `value` can do without a register, if it is now in a callee-saved one or not.
    #[inline]
    pub fn distance(&mut self, value: Value, is_callee_saved: bool) -> u32 {
        if let Some(next) = self.next_use(value) {
            let past_call = (next.clock - self.clock() >= tuning::LIKELY_CALL) & !is_callee_saved;
            return next.distance.min(FAR / 4)
                + tuning::NEAR
                + u32::from(past_call) * tuning::PAST_CALL;
        }
        let code = &self.facts.code;
        if !self.looks_ahead && code.values[value].last < code.bodies[self.block].end {
            return tuning::NEAR;
        }
        // The bits of a float are roughly its logarithm: the less used, the further.
        FAR + (!self.preference(value).usage.to_bits() >> 12 & (FAR / 2 - 1))
    }

    /// The best to evict of the occupied `regs`, of which there is at least one. A value goes twice as
    /// gladly if that needs no store here.
    pub fn victim(&mut self, regs: RegSet) -> Reg {
        debug_assert!(regs.any());
        if self.choices.stress.is_on() {
            return self.choices.at_random(regs);
        }
        let (frequencies, mut best) = (&self.facts.frequencies.of, 0);
        let here = frequencies[self.block];
        for reg in regs.iter() {
            let value = self.regs.holder(reg);
            let home = self.record.homes[value];
            let is_cheap = self.regs.clean().has(reg)
                | home.is(Home::BIRTHPLACE)
                | home.is(Home::EVICTED_TO)
                | (frequencies[self.facts.code.values[value].block] * 2.0 < here);
            let gladly =
                self.distance(value, self.choices.callee_saved.has(reg)) << u32::from(is_cheap);
            best = best.max(u64::from(gladly) << 8 | u64::from(reg.0));
        }
        Reg(best as u8)
    }

    /// One of `regs` for `value`, freed if need be.
    #[inline]
    pub fn obtain(&mut self, value: Value, regs: RegSet, hint: RegSet) -> Reg {
        let free = regs - self.regs.occupied();
        if free.any() {
            return self.pick_near(value, free, hint);
        }
        let reg = self.victim(regs);
        self.evict(reg, value);
        reg
    }
}
