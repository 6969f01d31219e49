//! Decides a loop header's registers from what the whole loop uses, not from the path that happens
//! to reach it first. What the loop needs is loaded before it, and what it does not is evicted there.

use super::Draft;
use crate::analysis::loop_uses::Summary;
use crate::assign::inst::Step;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::tuning;
use regalloc2::Block;

/// A value that the loop uses and that gets a register.
#[derive(Clone, Copy, Default)]
struct Resident {
    value: Value,
    /// The registers that suit it.
    suitable: RegSet,
}

/// Per class, how many more values can be live throughout the loop at no cost to it.
type Room = [u32; 3];

/// The `surviving` registers hold the values that are live into `header`.
#[inline(never)]
pub(super) fn plan(
    step: &mut Step<'_>,
    draft: &mut Draft,
    header: Block,
    summary: &Summary,
    surviving: RegSet,
) {
    let cx = step.cx;
    let passed = cx.code.passed_by(&cx.code.bodies[step.state.block], header);
    let mut room = [0, 1, 2].map(|class| {
        step.chooser
            .class(class)
            .count()
            .saturating_sub(summary.pressure[class])
    });
    let mut residents = [Resident::default(); Reg::COUNT];
    let count = admit(
        step,
        header,
        summary,
        draft.barred(),
        &mut room,
        &mut residents,
    );

    // A value that lives on has the first claim to its register, before a parameter that it seeds.
    let (mut idle, mut unplaced) = (surviving, 0);
    for index in 0..count {
        let Resident { value, suitable } = residents[index];
        let current = step.state.regs.regs_of(passed(value));
        let is_param = passed(value) != value || cx.code.values[value].def.block == header;
        idle -= current.when(!is_param);
        let claimed = draft.vacant(current & suitable) - surviving.when(is_param);
        if claimed.any() {
            draft.put(claimed.first(), value);
        } else {
            residents[unplaced] = residents[index];
            unplaced += 1;
        }
    }
    for &Resident { value, suitable } in &residents[..unplaced] {
        let class = step.chooser.class(cx.code.values[value].class());
        let free = draft.vacant(suitable).or(draft.vacant(class));
        let (own, empty) = (
            step.state.regs.regs_of(passed(value)),
            free - step.state.regs.occupied(),
        );
        draft.put(
            step.pick(value, empty.or(free - idle).or(free & own).or(free)),
            value,
        );
    }

    let undisturbed = if summary.calls > 0.0 {
        cx.calls.callee_saved
    } else {
        RegSet::ALL
    };
    keep_idle(step, draft, idle, undisturbed, &mut room);
    // A parameter that the loop never looks at may still be passed on.
    for param in cx.code.params(&cx.blocks, header) {
        let (info, current) = (
            &cx.code.values[param],
            step.state.regs.regs_of(passed(param)),
        );
        let vacant = draft.vacant(step.chooser.class(info.class()));
        let suitable = vacant & undisturbed & step.chooser.paid_for(step.state);
        if current.any()
            && suitable.any()
            && info.is_used()
            && draft.place_of(param).is_none()
            && vacant.count() > tuning::RATIONED
        {
            draft.put(suitable.prefer(current).first(), param);
        }
    }
}

/// A value that the loop does not use may stay in a register that the loop will never need.
fn keep_idle(
    step: &mut Step<'_>,
    draft: &mut Draft,
    idle: RegSet,
    undisturbed: RegSet,
    room: &mut Room,
) {
    let (machine, callee_saved) = (&step.cx.facts.machine, step.cx.calls.callee_saved);
    let in_place = draft.vacant(idle & undisturbed);
    for reg in (in_place & callee_saved)
        .iter()
        .chain((in_place - callee_saved).iter())
    {
        let room = &mut room[machine.class_of(reg)];
        draft.keep(reg.set().when(*room > 0));
        *room = room.saturating_sub(1);
    }
    for reg in (idle - undisturbed).iter() {
        let room = &mut room[machine.class_of(reg)];
        if *room > 0 && draft.put_in_callee_saved(step, step.state.regs.holder(reg)) {
            *room -= 1;
        }
    }
}

/// Chooses the residents, the most used first, and tells how many there are.
fn admit(
    step: &Step<'_>,
    header: Block,
    summary: &Summary,
    barred: RegSet,
    room: &mut Room,
    residents: &mut [Resident],
) -> usize {
    let (cx, calls) = (step.cx, summary.calls);
    let regs = [0, 1, 2].map(|class| step.chooser.class(class) - barred);
    let affordable =
        step.chooser.paid_for(step.state) | RegSet::ALL.when(calls >= tuning::WORTH_SAVING);
    let callee_saved = cx.calls.callee_saved & affordable;
    let mut left = regs.map(RegSet::count);
    let mut callee_saved_left = regs.map(|regs| (regs & callee_saved).count());
    let mut count = 0;
    for &(value, weight) in cx.advice.loops.ranked(summary) {
        let info = &cx.code.values[value];
        let (class, is_param) = (info.class(), info.def.block == header);
        let crosses = calls > 0.0 && (!is_param || step.ahead.preference(value).crosses_call());
        let gets_callee_saved = crosses && callee_saved_left[class] > 0;
        let is_rationed = left[class] <= tuning::RATIONED && room[class] == 0;
        let ration = || {
            (1..left[class]).fold(tuning::LAST_REGISTER, |uses, _| {
                uses * tuning::EARLIER_REGISTER
            })
        };
        let reloads = calls * f32::from(crosses && !gets_callee_saved);
        if left[class] == 0
            || (is_rationed && weight < ration() * cx.cost(header))
            || weight < tuning::USES_PER_RELOAD * reloads
        {
            continue;
        }
        left[class] -= 1;
        callee_saved_left[class] -= u32::from(gets_callee_saved);
        room[class] = room[class].saturating_sub(u32::from(!is_param));
        let suitable = match (gets_callee_saved, calls > 0.0) {
            (true, _) => regs[class] & callee_saved,
            (false, true) => (regs[class] - cx.calls.callee_saved).or(regs[class]),
            (false, false) => regs[class],
        };
        residents[count] = Resident { value, suitable };
        count += 1;
    }
    count
}
