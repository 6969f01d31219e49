//! Drafts a loop's header from what the whole loop uses, not from the path that happens to reach it
//! first. What the loop needs is loaded before it, and what it does not is evicted there.

use super::draft::Draft;
use crate::analysis::loop_uses::Summary;
use crate::assign::walk::Walk;
use crate::machine::RegSet;
use crate::tuning;

/// Per class, how many more values can be live throughout the loop at no cost to it: in any register,
/// and in a callee-saved one.
struct Room {
    any: [u32; 4],
    callee_saved: [u32; 4],
}

#[inline(never)]
pub(super) fn plan(walk: &mut Walk<'_>, draft: &mut Draft, summary: &Summary) {
    let (facts, header) = (walk.facts, walk.block);
    let (passed, first_param) = (
        facts.code.passed_by(draft.from, header),
        facts.code.bodies[header].first_value,
    );
    let mut room = admit(walk, draft, summary);

    // A value that lives on has the first claim to its register, before a parameter that it seeds.
    let (mut idle, mut unplaced) = (draft.surviving, 0);
    for index in 0..draft.waiting.len() {
        let (value, suitable) = draft.waiting[index];
        let (current, is_param) = (walk.regs.regs_of(passed(value)), value >= first_param);
        idle -= current.when(!is_param);
        let claimed = draft.vacant(current & suitable) - draft.surviving.when(is_param);
        if claimed.is_empty() {
            draft.waiting[unplaced] = (value, suitable);
            unplaced += 1;
        } else if is_param {
            draft.put(claimed.first(), value);
        } else {
            draft.kept |= claimed;
        }
    }
    for index in 0..unplaced {
        let (value, suitable) = draft.waiting[index];
        let class = walk.class(facts.code.values[value].class());
        let free = draft.vacant(suitable).or(draft.vacant(class));
        let (own, empty) = (
            walk.regs.regs_of(passed(value)),
            free - walk.regs.occupied(),
        );
        let regs = empty.or(free - idle).or(free & own).or(free);
        draft.put(walk.pick_near(value, regs, walk.due_place(value)), value);
    }

    let is_calling = summary.calls > tuning::CALLS_THAT_DISTURB * facts.cost(header);
    let undisturbed = if is_calling {
        walk.choices.callee_saved
    } else {
        RegSet::ALL
    };
    keep_idle(walk, draft, idle, undisturbed, &mut room);
    keep_idle_params(walk, draft, undisturbed);
}

/// A parameter that the loop never looks at may still be passed on. It stays where its argument is if it can.
fn keep_idle_params(walk: &Walk<'_>, draft: &mut Draft, undisturbed: RegSet) {
    let (facts, header) = (walk.facts, walk.block);
    let passed = facts.code.passed_by(draft.from, header);
    draft.waiting.clear();
    for param in facts.code.params(&facts.blocks, header) {
        let is_placed = || (draft.placed.iter()).any(|reg| draft.values[reg.index()] == param);
        if walk.regs.regs_of(passed(param)).any()
            && facts.code.values[param].is_used()
            && !is_placed()
        {
            let crosses =
                walk.preference(param).benefit >= tuning::IDLE_CROSSES * facts.cost(header);
            (draft.waiting).push((
                param,
                walk.paid_for() & (undisturbed | RegSet::ALL.when(!crosses)),
            ));
        }
    }
    for may_move in [false, true] {
        for index in 0..draft.waiting.len() {
            let (param, suitable) = draft.waiting[index];
            let vacant = draft.vacant(walk.class(facts.code.values[param].class()));
            let regs =
                vacant & suitable & (walk.regs.regs_of(passed(param)) | RegSet::ALL.when(may_move));
            if regs.any() && vacant.count() > tuning::RATIONED {
                draft.put(regs.sparing(walk.choices.callee_saved).first(), param);
                draft.waiting[index].1 = RegSet::EMPTY;
            }
        }
    }
}

/// A value that the loop does not use may stay in a register that the loop will never need.
fn keep_idle(
    walk: &mut Walk<'_>,
    draft: &mut Draft,
    idle: RegSet,
    undisturbed: RegSet,
    room: &mut Room,
) {
    let (machine, callee_saved) = (&walk.facts.machine, walk.choices.callee_saved);
    let in_place = draft.vacant(idle & undisturbed);
    let groups = [
        in_place & callee_saved,
        in_place - callee_saved,
        idle - undisturbed,
    ];
    for reg in groups.into_iter().flat_map(RegSet::iter) {
        let (class, value) = (machine.class_of(reg) % 4, walk.regs.holder(reg));
        let regs = if undisturbed.has(reg) {
            reg.set()
        } else {
            draft.callee_saved_for(walk, value)
        };
        let is_saved = (regs & callee_saved).any();
        if regs.is_empty() || room.any[class] == 0 || is_saved && room.callee_saved[class] == 0 {
            continue;
        }
        room.any[class] -= 1;
        room.callee_saved[class] -= u32::from(is_saved);
        if regs == reg.set() {
            draft.kept |= regs;
        } else {
            draft.put(walk.pick(value, regs), value);
        }
    }
}

/// Lists the values that get a register in `draft.waiting`, the most used first.
fn admit(walk: &Walk<'_>, draft: &mut Draft, summary: &Summary) -> Room {
    let (facts, calls, cost) = (walk.facts, summary.calls, walk.facts.cost(walk.block));
    let first_param = facts.code.bodies[walk.block].first_value;
    let regs = walk.choices.classes.map(|regs| regs - draft.barred);
    let callee_saved = walk.deserved(calls * tuning::LOOP_CALLS);
    let (mut left, mut room) = (
        [0; 4],
        Room {
            any: [0; 4],
            callee_saved: [0; 4],
        },
    );
    for class in (0..3).filter(|&class| facts.code.classes[class]) {
        left[class] = regs[class].count();
        room.any[class] = left[class].saturating_sub(summary.pressure[class]);
        room.callee_saved[class] = (regs[class] & walk.choices.callee_saved).count();
    }
    let mut affordable = regs.map(|regs| regs & callee_saved);
    draft.waiting.clear();
    for &(value, weight) in facts.loops.ranked(summary) {
        let (class, is_param) = (facts.code.values[value].class(), value >= first_param);
        let crossed = match is_param {
            true => calls.min(tuning::CALLS_PER_BENEFIT * walk.preference(value).benefit),
            false => calls,
        };
        let crosses = crossed > 0.0;
        let gets_callee_saved = crosses && affordable[class].any();
        let is_rationed = left[class] <= tuning::RATIONED && room.any[class] == 0;
        let ration = || {
            (1..left[class]).fold(tuning::LAST_REGISTER, |uses, _| {
                uses * tuning::EARLIER_REGISTER
            })
        };
        let reloads = crossed * f32::from(!gets_callee_saved);
        if left[class] == 0
            || (is_rationed && weight < ration() * cost)
            || weight < tuning::USES_PER_RELOAD * reloads
        {
            continue;
        }
        left[class] -= 1;
        room.any[class] = room.any[class].saturating_sub(u32::from(!is_param));
        let mut suitable = regs[class].sparing(walk.choices.callee_saved.when(calls > 0.0));
        if gets_callee_saved {
            // This only counts them off: which register the value gets is settled later.
            affordable[class] -= affordable[class].first().set();
            room.callee_saved[class] -= 1;
            suitable = regs[class] & callee_saved;
        } else if !callee_saved.any() {
            suitable = regs[class];
        }
        draft.waiting.push((value, suitable));
    }
    (0..4).for_each(|class| {
        room.callee_saved[class] = room.callee_saved[class].saturating_sub(summary.crossing[class])
    });
    room
}
