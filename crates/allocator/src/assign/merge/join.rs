//! Decides the registers of a merge that heads no planned loop. It starts from what the first edge
//! has, and takes out what the other edges would pay too much for.

use super::Draft;
use crate::assign::assignment::Home;
use crate::assign::choose::{FAR, View};
use crate::assign::inst::Step;
use crate::lir::op::Value;

use crate::tuning;
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Debug, Default)]
pub(super) struct Join {
    /// The parameters that want a register, and whether their argument is in one.
    unplaced: Vec<(Value, bool)>,
}

impl Join {
    /// `draft` holds the values that are live through the merge and in a register.
    #[inline]
    pub fn plan(&mut self, step: &mut Step<'_>, draft: &mut Draft, merge: Block) {
        if step.cx.blocks[merge].num_params != 0 {
            self.place_params(step, draft, merge);
        }
        if step.ahead.is_swept && step.cx.advice.exposure.of(merge) > 0.0 {
            drop_exposed(step, draft, merge);
        }
    }

    /// A parameter takes the register of its argument if that dies, else another if it deserves one.
    #[inline(never)]
    fn place_params(&mut self, step: &mut Step<'_>, draft: &mut Draft, merge: Block) {
        let (cx, callee_saved) = (step.cx, step.cx.calls.callee_saved);
        self.unplaced.clear();
        for (param, arg) in cx
            .code
            .params(&cx.blocks, merge)
            .zip(cx.code.args(step.state.block))
        {
            let (current, preference) = (
                step.state.regs.regs_of(arg.value),
                step.ahead.preference(param),
            );
            // A variable that the surrounding code keeps in memory is best left there until it is used.
            let lives_in_slot = || {
                (cx.advice.webs.of(param)).is_some_and(|web| step.ahead.web_regs.is_in_slot(web))
            };
            let is_idle = !step.ahead.is_used(preference)
                && (current.is_empty()
                    || !cx.code.values[param].is_used()
                    || (step.ahead.is_swept && lives_in_slot()));
            // One that will cross calls moves to a callee-saved register now, not on each path to a call.
            let moves = preference.crosses_often()
                && (current & callee_saved).is_empty()
                && draft
                    .vacant(
                        (callee_saved & step.chooser.class(arg.class()))
                            - step.state.regs.occupied(),
                    )
                    .any();
            if is_idle {
                continue;
            } else if draft.vacant(current).any() && !moves {
                draft.put(current.first(), param);
            } else {
                self.unplaced.push((param, current.any()));
            }
        }
        for &(param, is_in_reg) in &self.unplaced {
            place_elsewhere(step, draft, merge, param, is_in_reg);
        }
    }
}

/// Finds a register for a parameter that cannot have its argument's.
fn place_elsewhere(
    step: &mut Step<'_>,
    draft: &mut Draft,
    merge: Block,
    param: Value,
    is_in_reg: bool,
) {
    let preference = step.ahead.preference(param);
    let regs = step.chooser.class(step.cx.code.values[param].class());
    let free = draft.vacant(regs);
    let gets_callee_saved = (free & step.chooser.deserved(step.view(), preference)).any();
    if !is_in_reg && !pays_to_load(step.view(), merge, param, gets_callee_saved) {
        return;
    } else if free.any() {
        return draft.put(step.pick(param, free), param);
    }
    let view = step.view();
    let is_idle = |reg| view.distance(view.state.regs.holder(reg), true) >= FAR;
    let idle = (regs & draft.kept())
        .when(view.ahead.is_used(preference))
        .filter(is_idle);
    if idle.any() {
        let reg = step.victim(idle);
        draft.remove(reg.set());
        draft.put(reg, param);
    }
}

/// Whether a parameter that is used ahead should be in a register, though its argument is in memory.
/// Each edge with that argument then loads it, and the others are spared a store.
fn pays_to_load(view: View<'_>, merge: Block, param: Value, gets_callee_saved: bool) -> bool {
    let cx = view.cx;
    if !gets_callee_saved && view.ahead.is_past_call(view.ahead.preference(param)) {
        return false;
    }
    let index = (param.0 - cx.code.bodies[merge].first_value.0) as usize;
    let own = cx.code.args(view.state.block)[index].value;
    let cost = |&pred: &Block| {
        let arg = cx.code.args(pred)[index].value;
        let home = view.state.record.homes[arg];
        let is_in_memory = arg == own || home.is(Home::BIRTHPLACE);
        cx.cost(pred)
            * if is_in_memory {
                1.0
            } else {
                -tuning::PARAM_STORE
            }
    };
    cx.cfg
        .preds(&cx.blocks, merge)
        .iter()
        .map(cost)
        .sum::<f32>()
        < tuning::RELOAD_AT_USE * cx.cost(merge)
}

/// Takes out of the caller-saved registers the values that are cheaper to reload at their next use
/// than on the edges with calls from here to there.
#[inline(never)]
fn drop_exposed(step: &mut Step<'_>, draft: &mut Draft, merge: Block) {
    let (view, cx) = (step.view(), step.cx);
    let (exposure, first_param) = (&cx.advice.exposure, cx.code.bodies[merge].first_value);
    // Each reload is cheap, but a crowd of them can dwarf the code around it.
    let caller_saved = draft.occupied() - cx.calls.callee_saved;
    let crowding = 1.0 + tuning::CROWDING * caller_saved.count() as f32;
    let is_exposed = |reg| {
        let value = draft.holder(&view.state.regs, reg);
        let index = value.0.wrapping_sub(first_param.0);
        let (here, stores) = if index < cx.blocks[merge].num_params {
            exposure.of_param(cx, merge, index as usize)
        } else {
            (exposure.of(merge), 0.0)
        };
        let preference = view.ahead.preference(value);
        let (later, chance) = if !view.ahead.is_used(preference) {
            (
                cx.cost(merge) * cx.advice.weights.of(value) / cx.usage(value).max(cx.cost(merge)),
                tuning::USED_ELSEWHERE,
            )
        } else if view.ahead.is_past_call(preference) {
            (cx.cost(merge), tuning::RELOAD_AT_USE)
        } else {
            (
                view.ahead.exposure_before(preference),
                tuning::RELOAD_AT_USE,
            )
        };
        here > 0.0
            && (here + later) * crowding > chance * cx.cost(merge) + tuning::PARAM_STORE * stores
    };
    let exposed = caller_saved.filter(is_exposed);
    for reg in exposed.iter() {
        let value = draft.holder(&step.state.regs, reg);
        draft.remove(reg.set());
        draft.put_in_callee_saved(step, value);
    }
}
