//! Drafts a merge that heads no planned loop.

use super::draft::Draft;
use super::vote::{self, Verdict};
use crate::analysis::exposure::chance_of_call;
use crate::assign::walk::Walk;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::tuning;

#[inline(always)]
pub(super) fn plan(walk: &mut Walk<'_>, draft: &mut Draft) {
    draft.kept = draft.surviving - draft.barred;
    let has_vote = vote::is_needed(walk, draft) && vote::hold(walk, draft);
    if walk.facts.blocks[walk.block].num_params != 0 {
        place_params(walk, draft, has_vote);
    }
    if walk.looks_ahead & (walk.facts.exposure.of(walk.block).exposure > 0.0) {
        drop_exposed(walk, draft);
    }
}

/// A parameter whose argument is in a register gets one too: that one if the argument dies. So does one that
/// cannot share its argument's slot, as the copy would pass through a register anyway.
#[inline]
fn place_params(walk: &mut Walk<'_>, draft: &mut Draft, has_vote: bool) {
    let facts = walk.facts;
    draft.waiting.clear();
    let params = facts.code.params(&facts.blocks, walk.block);
    for (param, arg) in params.zip(facts.code.args(draft.from)) {
        let (current, web) = (walk.regs.regs_of(arg.value), walk.web(param));
        // A variable that the surrounding code keeps in memory is best left there until it is used.
        if current.is_empty() && walk.preference(arg.value).web == walk.preference(param).web
            || !facts.code.values[param].is_used()
            || web.is_in_slot && walk.looks_ahead && walk.next_use(param).is_none()
        {
            continue;
        }
        let likely = current.iter().next().unwrap_or_default();
        let wanted = match has_vote.then(|| vote::on(walk, draft, param, likely)) {
            None => draft.vacant(current),
            Some(Verdict::Reg(reg, _)) => reg.set(),
            Some(Verdict::AnyReg) => RegSet::EMPTY,
            Some(Verdict::Slot) => continue,
        };
        // Later on, each of several paths to a call would have to move it.
        let is_better_saved = (wanted & walk.choices.callee_saved).is_empty()
            && walk.preference(param).benefit > tuning::SAVE_AT_MERGE * facts.cost(walk.block)
            && draft.callee_saved_for(walk, param).any();
        match wanted.when(!is_better_saved).iter().next() {
            Some(reg) => draft.put(reg, param),
            None => draft.waiting.push((param, walk.class(arg.class()))),
        }
    }
    for index in 0..draft.waiting.len() {
        let (param, regs) = draft.waiting[index];
        if draft.vacant(regs).any() {
            let reg = walk.pick(param, draft.vacant(regs));
            draft.put(reg, param);
        } else if walk.next_use(param).is_some() {
            let idle =
                (regs & draft.kept).filter(|reg| walk.next_use(walk.regs.holder(reg)).is_none());
            if idle.any() {
                let reg = walk.victim(idle);
                draft.remove(reg.set());
                draft.put(reg, param);
            }
        }
    }
}

/// Takes out of the caller-saved registers the values that are cheaper to reload at their next use
/// than on the edges with calls from here to there.
#[inline(never)]
fn drop_exposed(walk: &mut Walk<'_>, draft: &mut Draft) {
    let (facts, merge) = (walk.facts, walk.block);
    let (level, cost) = (facts.exposure.of(merge), facts.cost(merge));
    let since = facts.exposure.of(facts.cfg.nodes[merge].idom).end;
    let own = facts.exposure.of(facts.cfg.nodes[draft.from].source).end;
    let exposure = level.exposure - facts.cost(draft.from) * chance_of_call(since, own);
    // Each reload is cheap, but a crowd of them can dwarf the code around it.
    let caller_saved = draft.occupied() - walk.choices.callee_saved;
    let crowding = 1.0 + tuning::CROWDING * caller_saved.count() as f32;
    let is_exposed = |reg: Reg| {
        let value = draft.holder(walk, reg);
        let (here, stores) = match facts.code.values[value].block == merge {
            true => exposure_of_param(walk, draft, value, since),
            false => (exposure, 0.0),
        };
        if here <= tuning::LEAST_EXPOSURE * cost {
            return false;
        }
        let (later, chance) = match walk.next_use(value) {
            Some(next) => ((next.clock - level.start) * tuning::LATER_CALLS, 1.0),
            None => {
                let preference = walk.preference(value);
                (
                    preference.benefit / preference.usage.max(cost),
                    tuning::USED_ELSEWHERE,
                )
            }
        };
        (here + later * cost) * crowding
            > tuning::RELOAD_AT_USE * chance * cost + tuning::PARAM_STORE * stores
    };
    for reg in caller_saved.filter(is_exposed).iter() {
        let value = draft.holder(walk, reg);
        draft.remove(reg.set());
        let safe = draft.callee_saved_for(walk, value);
        if safe.any() {
            draft.put(walk.pick(value, safe), value);
        }
    }
}

/// What the other edges pay in reloads if `param` is in a caller-saved register, and what all pay in stores
/// if it is in its slot. An argument that is defined after the last call on its path is in a register anyway.
fn exposure_of_param(walk: &Walk<'_>, draft: &Draft, param: Value, since: f32) -> (f32, f32) {
    let (facts, merge) = (walk.facts, walk.block);
    let index = (param.0 - facts.code.bodies[merge].first_value.0) as usize;
    let (mut reloads, mut stores) = (0.0, 0.0);
    for pred in facts.cfg.preds(merge) {
        let info = &facts.code.values[facts.code.args(pred)[index].value];
        let is_older = facts.cfg.rank(info.block) <= facts.cfg.rank(facts.cfg.nodes[merge].idom);
        let born = facts.exposure.of(info.block).start + info.calls_before() as f32;
        let now = facts.exposure.of(facts.cfg.nodes[pred].source).end;
        let chance = chance_of_call(if is_older { since } else { born }, now)
            * f32::from(pred != draft.from);
        reloads += chance * facts.cost(pred);
        stores += (1.0 - chance) * facts.cost(pred) * f32::from(!is_older);
    }
    (reloads, stores)
}
