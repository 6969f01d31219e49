//! Decides the state in which a merge starts, when the first edge reaches it.

use super::Walker;
use super::choice::FAR;
use super::regs::{ROW, Reg, RegSet, agreeing};
use super::state::Track;
use crate::lir::op::Value;
use regalloc2::Block;

/// A use within this many operands is taken to come before any further merge.
const SOON: u32 = 30;
/// The cost of reloading a value at its use. At a tie that is better, as it leaves the edges empty.
const USED_AHEAD: f32 = 0.98;
/// The chance that a value which the segment does not use again is read before its next eviction.
const USED_ELSEWHERE: f32 = 0.5;

/// A merge's register file while it is being decided.
pub(super) struct Draft {
    pub holders: [Value; Reg::COUNT],
    pub occupied: RegSet,
    /// The registers that no value can arrive in, as a jump to the merge clobbers them.
    pub barred: RegSet,
}

impl Draft {
    pub fn put(&mut self, reg: Reg, value: Value) {
        self.holders[reg.index()] = value;
        self.occupied |= reg.set();
    }

    pub fn vacant(&self, regs: RegSet) -> RegSet {
        regs - self.occupied - self.barred
    }
}

impl Walker<'_> {
    /// Makes the current state that of `merge`, if nothing about the merge calls for another.
    #[inline]
    pub(super) fn adopt_entry(&mut self, merge: Block) -> bool {
        let code = self.facts.code;
        if !code.blocks[merge].params.is_empty()
            || self.planned_loop(merge).is_some()
            || code.has_clobbering_jump
            || self.is_frugal
            || self.scratch.exposure.of(merge) > 0.0
        {
            return false;
        }
        self.state.occupied = self.surviving(merge);
        let contents = self.out.save(&self.state.holders, self.state.occupied);
        self.out.add_entry(merge, contents, RegSet::EMPTY, false);
        true
    }

    /// The registers whose value is live into `merge`. Of the values at a jump only the arguments
    /// can be dead there, or those of which liveness knows only the hull.
    #[inline]
    fn surviving(&self, merge: Block) -> RegSet {
        let (live, args) = (&self.facts.live, self.facts.code.args(self.block));
        if !live.is_exact() {
            return self.entering(self.state.occupied, merge);
        }
        args.iter().fold(self.state.occupied, |regs, &arg| {
            regs - self.regs_of(arg).when(!live.enters(arg, merge))
        })
    }

    #[inline(never)]
    pub(super) fn decide_entry(&mut self, merge: Block) {
        let mut draft = Draft {
            holders: self.state.holders,
            occupied: RegSet::EMPTY,
            barred: self.barred(merge),
        };
        if let Some(index) = self.planned_loop(merge) {
            self.draft_loop_entry(&mut draft, index);
        } else {
            draft.occupied = self.surviving(merge) - draft.barred;
            self.draft_params(&mut draft, merge);
            self.drop_exposed(&mut draft, merge);
        }
        if self.is_frugal {
            self.thin_out(&mut draft, merge);
        }
        let num_in_slots = self.out.born_in_slot.len();
        let has_params = !self.facts.code.blocks[merge].params.is_empty();
        let params = if has_params {
            self.settle_params(&draft, merge)
        } else {
            RegSet::EMPTY
        };
        self.preferences.opened |= draft.occupied;
        let contents = self.out.save(&draft.holders, draft.occupied);
        self.out.add_entry(
            merge,
            contents,
            params,
            self.out.born_in_slot.len() > num_in_slots,
        );
    }

    fn barred(&self, merge: Block) -> RegSet {
        let code = self.facts.code;
        if !code.has_clobbering_jump {
            return RegSet::EMPTY;
        }
        code.preds(merge)
            .iter()
            .fold(RegSet::EMPTY, |barred, &pred| {
                let data = &code.blocks[pred];
                let jump = data
                    .calls
                    .range()
                    .last()
                    .filter(|&call| code.calls[call].inst == data.insts.last());
                barred | jump.map_or(RegSet::EMPTY, |call| self.facts.clobbers[call])
            })
    }

    /// Takes out of the caller-saved registers the values that are cheaper to reload at their next
    /// use than on the edges with calls from here to there.
    fn drop_exposed(&mut self, draft: &mut Draft, merge: Block) {
        let (exposure, facts) = (&self.scratch.exposure, &self.facts);
        if exposure.of(merge) == 0.0 {
            return;
        }
        let (first_param, num_params) = (
            facts.values.first_param[merge],
            facts.code.blocks[merge].params.len(),
        );
        let exposed = (draft.occupied - self.preferences.safe).filter(|reg| {
            let value = draft.holders[reg.index()];
            let (track, index) = (
                self.track(value),
                value.0.wrapping_sub(first_param.0) as usize,
            );
            let is_used = self.is_used_ahead(track);
            let here = if index < num_params {
                exposure.of_param(facts, merge, index)
            } else {
                exposure.of(merge)
            };
            let calls_per_use = facts.call_weights.of[value] / facts.values.info[value].weight;
            let later = if is_used && track.next - self.now <= SOON {
                0.0
            } else {
                calls_per_use
            };
            here > 0.0 && here + later > if is_used { USED_AHEAD } else { USED_ELSEWHERE }
        });
        draft.occupied -= exposed;
        for reg in exposed.iter() {
            self.shelter(draft, draft.holders[reg.index()]);
        }
    }

    /// Puts `value` in a vacant register that calls preserve, if it deserves one.
    pub(super) fn shelter(&mut self, draft: &mut Draft, value: Value) -> bool {
        let track = *self.track(value);
        let free = draft
            .vacant(self.preferences.class(track.class.into()) & self.preferences.safe_for(&track));
        if free.any() {
            draft.put(self.pick(track, free), value);
        }
        free.any()
    }

    /// Where the latest parameter in the web of `param` was put: `Reg::NONE` for its slot.
    pub(super) fn web_place(&self, param: Value) -> Option<Reg> {
        self.scratch.webs[self.webs.of(param)?]
    }

    /// The parameters of `merge` that are used, each with its argument on the current edge.
    pub(super) fn used_params(
        &self,
        merge: Block,
    ) -> impl Iterator<Item = (Value, Value)> + use<'_> {
        let facts = self.facts;
        let params = (facts.values.first_param[merge].0..).map(Value);
        let pairs = params.zip(facts.code.args(self.block).iter().copied());
        pairs.filter(move |&(param, _)| facts.values.info[param].weight > 0.0)
    }

    /// A parameter takes the register of its argument if that dies, else another if it deserves one.
    fn draft_params(&mut self, draft: &mut Draft, merge: Block) {
        self.scratch.unplaced.clear();
        let mut unplaced = core::mem::take(&mut self.scratch.unplaced);
        for (param, arg) in self.used_params(merge) {
            let current = self.regs_of(arg);
            let is_used = self.is_used_ahead(self.track(param));
            // A variable that the surrounding code keeps in memory is best left there until it is used.
            let lives_in_slot = self.web_place(param) == Some(Reg::NONE);
            // One that will cross calls moves to a safe register now, rather than on each path to a call.
            let safe = draft.vacant(self.preferences.safe - self.state.occupied);
            let moves = self.track(param).is(Track::CROSSES_OFTEN)
                && (current & self.preferences.safe).is_empty()
                && safe.any();
            if !is_used && (current.is_empty() || (lives_in_slot && self.sees_ahead)) {
                continue;
            } else if draft.vacant(current).any() && !moves {
                draft.put(current.first(), param);
            } else {
                unplaced.push((param, current.any()));
            }
        }
        for &(param, is_in_reg) in &unplaced {
            let track = *self.track(param);
            let regs = self.preferences.class(track.class.into()) - draft.barred;
            let free = draft.vacant(regs);
            if !is_in_reg
                && track.next > self.next_call
                && (free & self.preferences.safe_for(&track)).is_empty()
            {
                continue;
            } else if free.any() {
                draft.put(self.pick(track, free), param);
            } else if self.is_used_ahead(&track) {
                let unused =
                    regs.filter(|reg| self.distance(draft.holders[reg.index()], true) >= FAR);
                let kept = (unused & self.state.occupied)
                    .filter(|reg| draft.holders[reg.index()] == self.holder(reg));
                if kept.any() {
                    draft.put(self.victim(kept), param);
                }
            }
        }
        self.scratch.unplaced = unplaced;
    }

    /// Gives the used parameters that got no register their home slot, and tells their webs.
    /// Returns the registers of the others.
    fn settle_params(&mut self, draft: &Draft, merge: Block) -> RegSet {
        let first = self.facts.values.first_param[merge].0;
        let params = first..first + self.facts.code.blocks[merge].params.len() as u32;
        // Nothing has defined a parameter yet, so until now its register is `NONE`.
        let placed = draft.occupied
            - (agreeing(
                &draft.holders[..draft.occupied.end().next_multiple_of(ROW)],
                &self.state.holders,
            ) & self.state.occupied);
        let regs = placed.filter(|reg| params.contains(&draft.holders[reg.index()].0));
        for reg in regs.iter() {
            self.track_mut(draft.holders[reg.index()]).reg = reg;
        }
        for param in params
            .map(Value)
            .filter(|&param| self.facts.values.info[param].weight > 0.0)
        {
            let Track { reg, .. } = *self.track(param);
            if reg == Reg::NONE {
                self.define_in_slot(param);
            }
            if let Some(web) = self.webs.of(param) {
                self.scratch.webs[web] = Some(reg);
            }
        }
        regs
    }
}
