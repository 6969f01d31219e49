//! Finds other registers for the live values that a constrained instruction displaces.

use super::constraints::Plan;
use crate::assign::walk::Walk;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::moves::{ParallelMove, Place};
use crate::tuning;

/// The live values that change register before an instruction.
#[derive(Default)]
pub(super) struct Relocated {
    pub to: RegSet,
    /// The part of `to` whose value is in its home slot too.
    pub clean: RegSet,
}

impl Relocated {
    fn add(&mut self, to: Reg, is_clean: bool) {
        self.to |= to.set();
        self.clean |= to.set().when(is_clean);
    }
}

impl Walk<'_> {
    /// The `displaced` registers have been freed. Their values go into the plan, as if they were
    /// inputs, or are evicted.
    #[inline(never)]
    pub(super) fn relocate_displaced(
        &mut self,
        plan: &mut Plan,
        parallel: &mut ParallelMove,
        mut displaced: RegSet,
        is_call: bool,
    ) -> Relocated {
        let (halves, machine) = (plan.halves, &self.facts.machine);
        let mut relocated = Relocated::default();
        // A value that is copied to an input which survives the instruction can stay there.
        for to in ((halves.inputs & machine.allocatable) - halves.written).iter() {
            let holds = |&from: &Reg| self.regs.holder(from) == plan.values[to.index()];
            if let Some(from) = displaced.iter().find(holds) {
                displaced -= from.set();
                relocated.add(to, self.regs.clean().has(from));
            }
        }
        // A block can be long, so this does not wait for the end of it to keep to the budget.
        let mut unused = (machine.allocatable - halves.early - halves.late)
            .when(!self.is_frugal & !self.is_overspent());
        for class in self.choices.classes {
            let mut waiting = displaced & class;
            while waiting.any() & (unused & class).any() {
                let from = self.most_beneficial(waiting);
                let Some(to) =
                    self.other_register(from, unused & class, parallel.sources(), is_call)
                else {
                    break;
                };
                self.regs.note_read(from.set());
                parallel.push(Place::reg(from), Place::reg(to), machine.class_of(from));
                plan.values[to.index()] = self.regs.holder(from);
                relocated.add(to, self.regs.clean().has(from));
                (waiting, displaced, unused) = (
                    waiting - from.set(),
                    displaced - from.set(),
                    unused - to.set(),
                );
            }
        }
        (displaced - self.regs.clean())
            .iter()
            .for_each(|from| self.store(from));
        relocated
    }

    #[inline]
    fn benefit_in(&self, reg: Reg) -> f32 {
        self.preference(self.regs.holder(reg)).benefit
    }

    #[inline]
    fn most_beneficial(&self, regs: RegSet) -> Reg {
        let key = |reg: Reg| u64::from(self.benefit_in(reg).to_bits()) << 8 | u64::from(reg.0);
        Reg(regs.iter().map(key).fold(0, u64::max) as u8)
    }

    /// One of `regs` for the value in `from`, if that is better than evicting it. One that the other moves
    /// read, as they do `sources`, might close a cycle.
    #[inline]
    fn other_register(
        &mut self,
        from: Reg,
        regs: RegSet,
        sources: RegSet,
        is_call: bool,
    ) -> Option<Reg> {
        let (value, benefit) = (self.regs.holder(from), self.benefit_in(from));
        let free = regs - self.regs.occupied();
        let mut affordable = free & (self.paid_for() | self.deserved(benefit));
        if affordable.is_empty() && free.any() {
            // Such spills may add up to what another callee-saved register costs.
            self.choices.avoidable_cost += self.facts.cost(self.block);
            if self.choices.avoidable_cost < tuning::SPILLS_WORTH_SAVING {
                return None;
            }
            (self.choices.avoidable_cost, affordable) = (0.0, free);
        }
        if affordable.any() {
            let regs = affordable.prefer(self.paid_for()).sparing(sources);
            return Some(self.pick_near(value, regs, self.due_place(value)));
        } else if !self.looks_ahead {
            return None;
        }
        let victim = if is_call {
            self.outbid(value, benefit, regs)?
        } else {
            let victim = self.victim(regs);
            (self.distance(self.regs.holder(victim), true) / 2 > self.distance(value, true))
                .then_some(victim)?
        };
        self.evict(victim, value);
        Some(victim)
    }

    /// The one of the callee-saved `regs` whose value gains much less from it than `value` would. What
    /// the trace does not use again gains only a share.
    fn outbid(&mut self, value: Value, benefit: f32, regs: RegSet) -> Option<Reg> {
        let bid =
            (benefit - tuning::OUTBID_BY * self.facts.cost(self.block)) / tuning::OUTBID_TIMES;
        let weaker = regs.filter(|reg| self.benefit_in(reg) * tuning::IDLE_SHARE < bid);
        if weaker.is_empty() || self.next_use(value).is_none() {
            return None;
        }
        let mut best = (bid, None);
        for reg in weaker.iter() {
            let is_idle = self.next_use(self.regs.holder(reg)).is_none();
            let mut gain = self.benefit_in(reg) * if is_idle { tuning::IDLE_SHARE } else { 1.0 };
            // The merge ahead would want both back where they were.
            if self.choices.due.has(reg) & !is_idle
                && self.calls_ahead() < tuning::CALLS_WORTH_SWAPPING
            {
                gain = bid;
            }
            if gain < best.0 {
                best = (gain, Some(reg));
            }
        }
        best.1
    }
}
