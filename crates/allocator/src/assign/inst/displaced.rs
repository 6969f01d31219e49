//! Finds other registers for the live values that a constrained instruction displaces.

use super::Step;
use super::constraints::Plan;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::moves::{ParallelMove, Place};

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

/// The `displaced` registers have been freed. Their values go into the plan, as if they were
/// inputs, or are evicted.
#[inline(never)]
pub(super) fn relocate_displaced(
    step: &mut Step<'_>,
    plan: &mut Plan,
    parallel: &mut ParallelMove,
    mut displaced: RegSet,
) -> Relocated {
    let (halves, machine) = (plan.halves, &step.cx.facts.machine);
    let mut relocated = Relocated::default();
    // A value that is copied to an input which survives the instruction can stay there.
    for to in ((halves.inputs & machine.allocatable) - halves.written).iter() {
        let holds = |&from: &Reg| step.state.regs.holder(from) == plan.values[to.index()];
        if let Some(from) = displaced.iter().find(holds) {
            displaced -= from.set();
            relocated.add(to, step.state.regs.clean().has(from));
        }
    }
    let mut unused = machine.allocatable - halves.early - halves.late;
    let mut may_evict = step.ahead.is_swept;
    // A block can be long, so this does not wait for the end of it to keep to the budget.
    if step.cx.is_frugal || step.cx.is_overspent(&step.state.record) {
        (unused, may_evict) = (RegSet::EMPTY, false);
    }
    while displaced.any() && (may_evict || (unused - step.state.regs.occupied()).any()) {
        let from = step.view().most_needed(displaced);
        displaced -= from.set();
        let Some(to) = other_register(step, from, unused, &mut may_evict) else {
            step.state.store(from);
            continue;
        };
        step.state.regs.note_read(from.set());
        parallel.push(Place::reg(from), Place::reg(to), machine.class_of(from));
        plan.values[to.index()] = step.state.regs.holder(from);
        unused -= to.set();
        relocated.add(to, step.state.regs.clean().has(from));
    }
    for from in (displaced - step.state.regs.clean()).iter() {
        step.state.store(from);
    }
    relocated
}

/// One of `regs` for the value in `from`, if that is better than evicting it. The values come most
/// needed first, so once one fails to evict another, `may_evict` is cleared.
#[inline]
fn other_register(
    step: &mut Step<'_>,
    from: Reg,
    regs: RegSet,
    may_evict: &mut bool,
) -> Option<Reg> {
    let value = step.state.regs.holder(from);
    let preference = step.ahead.preference(value);
    let is_used = step.ahead.is_used(preference);
    let regs = regs & step.chooser.class(step.cx.machine.class_of(from));
    if regs.is_empty() || (step.ahead.is_swept && !is_used && step.state.is_stored(from)) {
        return None;
    }
    let free = regs - step.state.regs.occupied();
    if free.count() == 1
        && let Some(usual) = taken_by_stray(step, value, regs - free)
    {
        step.state.evict(usual, value);
        return Some(usual);
    }
    let paid_for = free & step.chooser.paid_for(step.state);
    if paid_for.any() {
        return Some(step.pick(value, paid_for));
    } else if free.any() {
        let pays = preference.crosses_often()
            || step
                .chooser
                .note_avoidable_spill(step.cx.cost(step.state.block));
        return pays.then(|| step.pick(value, free));
    }
    let is_idle = |reg| {
        !step
            .ahead
            .is_used(step.ahead.preference(step.state.regs.holder(reg)))
    };
    let idle = regs.when(*may_evict && is_used).filter(is_idle);
    *may_evict = idle.any();
    may_evict.then(|| step.evict_one(idle, value))
}

/// The usual register of the web of `value`, if it is among the `occupied` ones and holds a member of
/// a web that belongs elsewhere. Taking the last free register instead would push the next web out of
/// its own, and so on for ever.
fn taken_by_stray(step: &Step<'_>, value: Value, occupied: RegSet) -> Option<Reg> {
    let usual_of = |value| Some(step.ahead.web_regs.of(step.cx.advice.webs.of(value)?));
    let usual = usual_of(value)?.get().filter(|&reg| occupied.has(reg))?;
    (usual_of(step.state.regs.holder(usual))? != usual.into()).then_some(usual)
}
