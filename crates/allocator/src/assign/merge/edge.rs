//! Records an edge: how the current state differs from the one in which its merge starts.

use super::Draft;
use crate::analysis::Facts;
use crate::assign::assignment::{Assignment, EntryId, Home, Load, SlotArg};
use crate::assign::inst::Step;
use crate::assign::journal::{Cause, Subject};
use crate::assign::state::State;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet, agreeing};
use crate::table::Buffer;
use regalloc2::Block;

/// An edge while its registers are compared with the merge's.
struct Comparison {
    /// The registers that hold what the merge wants there.
    right: RegSet,
    /// The registers whose value is in some register at the merge, under its own name.
    staying: RegSet,
}

impl Comparison {
    /// The merge wants in `reg` what is now called `value`.
    #[inline]
    fn want(&mut self, state: &mut State, reg: Reg, value: Value, is_param: bool) {
        let current = state.regs.regs_of(value);
        self.staying |= current.when(!is_param);
        if current == reg.set() {
            self.right |= current;
        } else {
            let from = state.source(value, current);
            state.record.loads.add(Load { from, to: reg });
        }
    }
}

/// Makes `draft` the state of `merge`, records the first edge to it, and enters it.
#[inline]
pub(super) fn decide(step: &mut Step<'_>, draft: &Draft, merge: Block, surviving: RegSet) {
    let (cx, state) = (step.cx, &mut *step.state);
    let passed = cx.code.passed_by(&cx.code.bodies[state.block], merge);
    let mut edge = Comparison {
        right: draft.kept(),
        staying: draft.kept(),
    };
    let mut params = RegSet::EMPTY;
    for (reg, value) in draft.placed() {
        let is_param = cx.code.values[value].def.block == merge;
        params |= reg.set().when(is_param);
        edge.want(state, reg, passed(value), is_param);
    }
    let mut has_slot_params = false;
    for param in cx.code.params(&cx.blocks, merge) {
        let reg = draft.place_of(param);
        let is_in_slot = reg.is_none() && cx.code.values[param].is_used();
        if is_in_slot {
            has_slot_params = true;
            state.define_in_slot(param);
            pass_to_slot(state, param, passed(param));
        }
        if let Some(web) = cx.advice.webs.of(param) {
            step.ahead.web_regs.note_param(web, reg, is_in_slot);
        }
    }
    for reg in (surviving - edge.staying).iter() {
        state.note(Subject::Loss(state.regs.holder(reg)), Cause::Merge);
        state.store(reg);
    }
    let origin = state.regs.origin();
    state.report_reads();
    state.regs.keep_only(draft.kept());
    for (reg, value) in draft.placed() {
        state.regs.take(reg, value, false);
    }
    let contents = (state.record.rows).save(state.regs.holders(), state.regs.occupied());
    let entry = state
        .record
        .add_entry(merge, contents, params, has_slot_params);
    state
        .record
        .add_edge(state.block, entry, origin, edge.right);
    state.enter(entry);
}

#[inline]
fn pass_to_slot(state: &mut State, param: Value, value: Value) {
    let reg = state.regs.reg_of(value);
    if reg.is_none() {
        state.read_home(value);
    }
    state.record.slot_args.add(SlotArg {
        param,
        value,
        reg,
        is_stored: reg.is_none_or(|reg| state.is_stored(reg)),
    });
}

/// Records an edge to a merge whose state has been decided.
#[inline(never)]
pub(super) fn adapt(facts: &Facts, state: &mut State, merge: Block, id: EntryId) {
    let entry = state.record.entries[id];
    let passed = facts.code.passed_by(&facts.code.bodies[state.block], merge);
    let (wanted, occupied) = (entry.contents.occupied, state.regs.occupied());
    let agree = agreeing(
        state.record.rows.holders(entry.contents),
        state.regs.holders(),
    );
    let same = (agree & wanted & occupied) - entry.params;
    let mut edge = Comparison {
        right: same,
        staying: same,
    };
    for reg in (wanted - same).iter() {
        let value = state.record.rows.holders(entry.contents)[reg.index()];
        edge.want(state, reg, passed(value), entry.params.has(reg));
    }
    if entry.has_slot_params {
        for param in facts.code.params(&facts.blocks, merge) {
            if state.record.homes[param].is(Home::BIRTHPLACE) {
                pass_to_slot(state, param, passed(param));
            }
        }
    }
    for reg in state
        .entering(facts, occupied - edge.staying - state.regs.clean(), merge)
        .iter()
    {
        state.store(reg);
    }
    (state.record).add_edge(state.block, id, state.regs.origin(), edge.right);
}

/// Records the edge of a trivial block without taking up its predecessor's state, provided that the
/// edge needs no move and no store. Most do not.
#[inline]
pub(in crate::assign) fn pass_through(
    facts: &Facts,
    record: &mut Assignment,
    block: Block,
) -> Option<()> {
    let data = &facts.blocks[block];
    let merge = data.merge_after().filter(|_| !data.is_merge)?;
    let (id, exit) = (record.entry_of(merge)?, *record.exit_of(data.pred)?);
    let entry = &record.entries[id];
    let (right, occupied) = (entry.contents.occupied, exit.contents.occupied);
    let (wanted, held) = (
        record.rows.holders(entry.contents),
        record.rows.holders(exit.contents),
    );
    let staying = right - entry.params;
    if entry.has_slot_params | (right - occupied).any() || (staying - agreeing(wanted, held)).any()
    {
        return None;
    }
    if entry.params.any() {
        let passed = facts.code.passed_by(&facts.code.bodies[block], merge);
        let is_right = |reg: Reg| passed(wanted[reg.index()]) == held[reg.index()];
        entry.params.iter().all(is_right).then_some(())?;
    }
    let is_dead = |reg: Reg| !facts.live().enters(held[reg.index()], merge);
    (occupied - staying - exit.clean)
        .iter()
        .all(is_dead)
        .then_some(())?;
    record.add_edge(block, id, exit.origin, right);
    Some(())
}
