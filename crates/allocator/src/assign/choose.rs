//! The two choices that decide code quality: which free register to take, and which value to evict.
//! Neither changes the register file. Any answer is correct, which the stress mode exploits by
//! answering at random.

use super::Context;
use super::assignment::Home;
use super::lookahead::{Lookahead, Preference};
use super::state::State;
use crate::analysis::Facts;
use crate::lir::op::{Shape, Value};
use crate::machine::{Reg, RegSet};
use crate::stress::Stress;
use crate::tuning;

/// The distance of a value that the segment does not use again.
pub(super) const FAR: u32 = 1 << 20;

/// What a choice may look at.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub cx: &'a Context<'a>,
    pub state: &'a State,
    pub ahead: &'a Lookahead,
}

impl View<'_> {
    /// How long `value` can do without a register, if it is now in a callee-saved one or not.
    #[inline]
    pub fn distance(self, value: Value, is_callee_saved: bool) -> u32 {
        let preference = self.ahead.preference(value);
        if self.ahead.is_used(preference) {
            let past_call = self.ahead.is_past_call(preference) & !is_callee_saved;
            return self.ahead.distance(preference).min(FAR / 4)
                + tuning::NEAR
                + u32::from(past_call) * tuning::PAST_CALL;
        }
        let info = &self.cx.code.values[value];
        if !self.ahead.is_swept && info.is_local() {
            return tuning::NEAR;
        }
        // The bits of a float are roughly its logarithm: the less used, the further.
        FAR + (!self.cx.usage(value).to_bits() >> 12 & (FAR / 2 - 1))
    }

    /// How gladly the value in the occupied `reg` is evicted: twice as much if that needs no store
    /// here.
    #[inline]
    fn dispensability(self, reg: Reg) -> u32 {
        let (View { cx, state, .. }, value) = (self, self.state.regs.holder(reg));
        let (home, frequencies) = (state.record.homes[value], &cx.frequencies.of);
        let is_cheap = state.regs.clean().has(reg)
            || home.is(Home::BIRTHPLACE)
            || home.is(Home::EVICTED_TO)
            || frequencies[cx.code.values[value].def.block] * 2.0 < frequencies[state.block];
        self.distance(value, cx.calls.callee_saved.has(reg)) << u32::from(is_cheap)
    }

    /// The one of `regs` whose value is needed soonest.
    pub fn most_needed(self, regs: RegSet) -> Reg {
        if regs == regs.first().set() || !self.ahead.is_swept {
            return regs.first();
        }
        let rank = |reg: Reg| {
            u64::from(self.distance(self.state.regs.holder(reg), true)) << 8 | u64::from(reg.0)
        };
        Reg(regs.iter().map(rank).fold(u64::MAX, u64::min) as u8)
    }
}

/// The registers to choose from, by what they cost.
#[derive(Debug, Default)]
pub(super) struct Chooser {
    /// Per class. The fourth set is empty and saves a bounds check.
    classes: [RegSet; 4],
    /// The best registers for a value that crosses no call.
    cheap: RegSet,
    /// The registers that the prologue never has to save.
    unsaved: RegSet,
    /// The cost of the spills that one more callee-saved register might have avoided.
    avoidable_cost: f32,
    stress: Stress,
}

impl Chooser {
    pub fn new(facts: &Facts, stress: Stress) -> Self {
        let (machine, callee_saved) = (&facts.machine, facts.calls.callee_saved);
        let unsaved = if callee_saved.any() {
            machine.allocatable - callee_saved
        } else {
            machine.preferred
        };
        let mut chooser = Self {
            classes: machine.classes,
            cheap: machine.preferred - callee_saved,
            unsaved: (machine.scratch.into_iter())
                .fold(unsaved, |unsaved, scratch| unsaved | scratch),
            avoidable_cost: 0.0,
            stress,
        };
        if stress.is_on() {
            chooser.shrink();
        }
        chooser
    }

    /// Leaves each class three to six registers, chosen at random.
    #[cold]
    fn shrink(&mut self) {
        self.cheap = RegSet::EMPTY;
        for class in 0..3 {
            let keep = Shape::MAX_USES as u32 + self.stress.roll(4);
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

    #[inline]
    pub fn class(&self, class: usize) -> RegSet {
        self.classes[class & 3]
    }

    /// The registers that can be written without making the prologue save another one.
    #[inline]
    pub fn paid_for(&self, state: &State) -> RegSet {
        self.unsaved | state.regs.written()
    }

    /// The callee-saved registers that a value deserves.
    #[inline]
    pub fn deserved(&self, view: View<'_>, preference: Preference) -> RegSet {
        view.cx.calls.callee_saved
            & (self.paid_for(view.state).when(preference.crosses_call())
                | RegSet::ALL.when(preference.crosses_often()))
    }

    /// Notes a spill around a call, of this cost. Tells whether such spills have by now cost
    /// as much as another callee-saved register does.
    pub fn note_avoidable_spill(&mut self, cost: f32) -> bool {
        self.avoidable_cost += cost;
        let enough = self.avoidable_cost >= tuning::WORTH_SAVING;
        if enough {
            self.avoidable_cost = 0.0;
        }
        enough
    }

    /// Most values cross no call, and find a cheap register among the `free` ones.
    #[inline(always)]
    pub fn pick_quickly(&self, ahead: &Lookahead, value: Value, free: RegSet) -> Option<Reg> {
        let hint = ahead.simple_hint(value)?;
        let cheap = (free & self.cheap) - ahead.awaited;
        cheap.any().then(|| (free & hint.set()).or(cheap).first())
    }

    /// The best of the `free` registers, of which there is at least one, for `value`.
    pub fn pick(&mut self, view: View<'_>, value: Value, free: RegSet) -> Reg {
        if self.stress.is_on() {
            return self.at_random(free);
        }
        let (ahead, preference) = (view.ahead, view.ahead.preference(value));
        // With no call left before the merge, being where the merge wants it is all that matters.
        let hint = free & preference.hint.set();
        let suitable = (hint.when(preference.is_awaited & !ahead.has_call()))
            .or(free.prefer(self.deserved(view, preference)));
        let usual = (view.cx.advice.webs.of(value))
            .map_or(RegSet::EMPTY, |web| ahead.web_regs.of(web).set());
        let ordinary = suitable
            .prefer(self.paid_for(view.state))
            .prefer(self.cheap);
        (suitable & hint)
            .or(suitable & usual)
            .or(ordinary - ahead.awaited)
            .or(ordinary)
            .first()
    }

    /// The best to evict of the occupied `regs`, of which there is at least one.
    pub fn victim(&mut self, view: View<'_>, regs: RegSet) -> Reg {
        debug_assert!(regs.any());
        if self.stress.is_on() {
            return self.at_random(regs);
        }
        let rank = |reg: Reg| u64::from(view.dispensability(reg)) << 8 | u64::from(reg.0);
        Reg(regs.iter().map(rank).fold(0, u64::max) as u8)
    }
}
