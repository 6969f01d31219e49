//! Allocates one instruction. Its moves all go before it.

mod constrained;
mod constraints;
mod displaced;
mod explain;
mod plain;

pub(super) use constrained::Constrained;
pub(crate) use constraints::Plan;
pub(super) use plain::run as plain_run;

use super::Context;
use super::choose::{Chooser, View};
use super::journal::Cause;
use super::lookahead::{Lookahead, Preference};
use super::state::State;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};

/// The parts that every instruction works on.
pub(super) struct Step<'a> {
    pub cx: &'a Context<'a>,
    pub state: &'a mut State,
    pub ahead: &'a mut Lookahead,
    pub chooser: &'a mut Chooser,
}

impl Step<'_> {
    #[inline]
    pub fn view(&self) -> View<'_> {
        View {
            cx: self.cx,
            state: self.state,
            ahead: self.ahead,
        }
    }

    #[inline]
    pub fn chooser(&mut self) -> (&mut Chooser, View<'_>) {
        let (cx, state, ahead) = (self.cx, &*self.state, &*self.ahead);
        (self.chooser, View { cx, state, ahead })
    }

    /// The best of the `free` registers for `value`. The rest of its web will follow it there.
    #[inline]
    pub fn pick(&mut self, value: Value, free: RegSet) -> Reg {
        let (chooser, view) = self.chooser();
        let reg = chooser.pick(view, value, free);
        if let Some(web) = self.cx.advice.webs.of(value) {
            self.ahead
                .web_regs
                .note_member(web, reg, self.cx.calls.callee_saved);
        }
        reg
    }

    #[inline]
    pub fn victim(&mut self, regs: RegSet) -> Reg {
        let (chooser, view) = self.chooser();
        chooser.victim(view, regs)
    }

    #[inline(never)]
    fn evict_one(&mut self, regs: RegSet, by: Value) -> Reg {
        let reg = self.victim(regs);
        self.state.evict(reg, by);
        reg
    }

    /// If the merge ahead wants `value` in a register whose own value it wants in a free one of `regs`,
    /// makes that move now. Left to the edge, the two would form a chain or a cycle.
    #[inline]
    fn vacate_hint(&mut self, value: Value, regs: RegSet) {
        let (preference, occupied) = (self.ahead.preference(value), self.state.regs.occupied());
        let is_settled =
            |preference: Preference| preference.is_awaited & self.ahead.is_used(preference);
        if let Some(hint) = preference
            .hint
            .get()
            .filter(|&hint| occupied.has(hint) & is_settled(preference))
        {
            let other = self.ahead.preference(self.state.regs.holder(hint));
            let survives = self.cx.calls.callee_saved | RegSet::ALL.when(!self.ahead.has_call());
            let target = (other.hint.set() & regs & survives) - occupied;
            if target.any() && is_settled(other) && survives.has(hint) {
                self.state
                    .relocate(hint, target.first(), Cause::Evicted(value));
            }
        }
    }

    /// One of `regs` for `value`, freed if need be.
    #[inline]
    fn obtain(&mut self, value: Value, regs: RegSet) -> Reg {
        let free = regs - self.state.regs.occupied();
        if free.any() {
            self.pick(value, free)
        } else {
            self.evict_one(regs, value)
        }
    }
}
