//! What lies ahead in a segment: the backward sweep of the linear-scan strategy.
//!
//! It gives every operand the position of its value's next use, and carries register hints
//! backwards: from the merge where the segment rejoins and from fixed operands, through parameters
//! and reused inputs, to the definitions.

use super::Context;
use super::assignment::Assignment;
use super::web_regs::WebRegs;
use crate::analysis::code::Body;
use crate::lir::op::{Op, Value};
use crate::machine::{MaybeReg, RegSet};
use crate::table::{Buffer, Table};
use crate::tuning;
use alloc::vec::Vec;
use regalloc2::Block;

/// A point in a segment. Sweeps count them up, so within a segment the greater comes first, and
/// what an earlier sweep left behind lies beyond the segment's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(u32);

/// What a value asks of its register.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Preference {
    pub next_use: Position,
    /// The register that would save a move later.
    pub hint: MaybeReg,
    /// Whether the hint is where a merge ahead wants it.
    pub is_awaited: bool,
    flags: u16,
}

impl Preference {
    /// It, or a value that takes over its register, is live across a call.
    const CROSSES_CALL: u16 = 1;
    /// It crosses calls often enough to pay for saving a callee-saved register.
    const CROSSES_OFTEN: u16 = 2;
    const IN_WEB: u16 = 4;

    #[inline]
    pub fn crosses_call(self) -> bool {
        self.flags & Self::CROSSES_CALL != 0
    }

    #[inline]
    pub fn crosses_often(self) -> bool {
        self.flags & Self::CROSSES_OFTEN != 0
    }

    /// Takes on the preferences of `successor`, which will take over its register.
    #[inline]
    fn inherit(&mut self, successor: Preference) {
        (self.hint, self.is_awaited) = (successor.hint, successor.is_awaited);
        self.flags |= successor.flags & (Self::CROSSES_CALL | Self::CROSSES_OFTEN);
    }
}

#[derive(Debug, Default)]
pub(super) struct Lookahead {
    /// Whether the current segment has been swept.
    pub is_swept: bool,
    preferences: Table<Value, Preference>,
    /// By operand: where the segment next mentions its value.
    next_uses: Vec<Position>,
    /// The latest position given out, and the latest before this segment.
    latest: Position,
    end: Position,
    now: Position,
    /// The position of an operand of the current block, plus its index.
    base: u32,
    /// The next call, or a position beyond the end; then the later calls, the nearest last.
    next_call: Position,
    calls: Vec<Position>,
    /// The exposed merges, the nearest last, each with the summed exposure from it to the end.
    merges: Vec<(Position, f64)>,
    /// The registers that operands ahead, or the merge at the end of the segment, want filled.
    pub awaited: RegSet,
    pub web_regs: WebRegs,
}

impl Lookahead {
    pub fn reset(&mut self, cx: &Context<'_>) {
        let (weights, webs) = (&cx.advice.weights, &cx.advice.webs);
        self.latest = Position::default();
        self.web_regs.reset(webs.len());
        self.preferences
            .refill(cx.code.num_values(), Preference::default());
        let crossing = |calls: f32| {
            u16::from(calls > 0.0) * Preference::CROSSES_CALL
                + u16::from(calls >= tuning::WORTH_SAVING) * Preference::CROSSES_OFTEN
        };
        for &value in &weights.crossing {
            self.preferences[value].flags = crossing(weights.of(value));
        }
        // One register for a whole web saves the moves between its members.
        for &value in &webs.members {
            let calls = webs.of(value).map_or(0.0, |web| weights.of_web(web));
            let follows = calls >= tuning::WEB_CALLS * cx.cost(cx.code.values[value].def.block);
            self.preferences[value].flags |=
                Preference::IN_WEB | crossing(calls * f32::from(follows));
        }
    }

    #[inline]
    pub fn preference(&self, value: Value) -> Preference {
        self.preferences[value]
    }

    /// The hint of `value`, if nothing else bears on the choice. Loading the whole preference would
    /// stall, as its next use has just been stored.
    #[inline]
    pub fn simple_hint(&self, value: Value) -> Option<MaybeReg> {
        let preference = &self.preferences[value];
        (preference.flags == 0).then_some(preference.hint)
    }

    /// Whether the segment is known to use the value again.
    #[inline]
    pub fn is_used(&self, preference: Preference) -> bool {
        preference.next_use > self.end
    }

    /// The operands from here to the next use, which must be in the segment.
    #[inline]
    pub fn distance(&self, preference: Preference) -> u32 {
        self.now.0.saturating_sub(preference.next_use.0)
    }

    #[inline]
    pub fn has_call(&self) -> bool {
        self.next_call > self.end
    }

    /// Whether a call comes before the next use, which must be in the segment.
    #[inline]
    pub fn is_past_call(&self, preference: Preference) -> bool {
        preference.next_use < self.next_call
    }

    /// The summed exposure of the merges between the one being entered and the next use.
    pub fn exposure_before(&self, preference: Preference) -> f32 {
        let beyond = |position: Position| {
            let count = self.merges.partition_point(|merge| merge.0 < position);
            count.checked_sub(1).map_or(0.0, |last| self.merges[last].1)
        };
        (beyond(self.now) - beyond(preference.next_use)).max(0.0) as f32
    }

    /// Starts a block, which is the segment's first or follows the last one.
    #[inline]
    pub fn enter(&mut self, body: &Body) {
        self.base = self.now.0.wrapping_add(body.ops.start);
    }

    /// Goes on to this operand of the current block.
    #[inline]
    pub fn move_to(&mut self, op: usize) {
        self.now = Position(self.base.wrapping_sub(op as u32));
    }

    /// Goes on to the head of the next block.
    #[inline]
    pub fn leave(&mut self, body: &Body) {
        self.move_to(body.args_end as usize + 1);
    }

    /// Goes past `ops`, the first of which has this index.
    #[inline(always)]
    pub fn pass(&mut self, ops: &[Op], first: usize) {
        if self.is_swept {
            for (op, &next_use) in ops.iter().zip(&self.next_uses[first..first + ops.len()]) {
                self.preferences[op.value].next_use = next_use;
            }
        }
    }

    #[inline]
    pub fn pass_call(&mut self) {
        self.next_call = self.calls.pop().unwrap_or_default();
    }

    /// Starts a segment without looking ahead.
    #[inline]
    pub fn skip(&mut self) {
        (self.is_swept, self.end, self.awaited) = (false, self.latest, RegSet::EMPTY);
        self.calls.clear();
        self.merges.clear();
        self.next_call = Position::default();
    }

    pub fn sweep(&mut self, cx: &Context<'_>, record: &Assignment, segment: &[Block]) {
        self.skip();
        self.is_swept = true;
        self.next_uses.cover(cx.code.num_ops(), Position::default());
        let mut is_last = true;
        for &block in segment.iter().rev() {
            // A block takes a position for each operand and argument, and one for its end.
            let body = &cx.code.bodies[block];
            self.latest.0 += 1;
            if let Some(merge) = cx.blocks[block].merge_after() {
                if is_last {
                    self.aim_at(cx, record, body, merge);
                } else {
                    self.cross_merge(cx, body, merge);
                }
                self.latest.0 += body.args().len() as u32;
            }
            is_last = false;
            if !body.calls.is_empty() {
                self.note_calls(cx, body);
            }
            self.sweep_ops(cx, body);
        }
        self.now = self.latest;
        self.pass_call();
    }

    /// Treats what the merge at the end of the segment wants in registers as used there.
    #[inline]
    fn aim_at(&mut self, cx: &Context<'_>, record: &Assignment, body: &Body, merge: Block) {
        let passed = cx.code.passed_by(body, merge);
        if let Some(entry) = record.entry_of(merge) {
            let contents = record.entries[entry].contents;
            let holders = record.rows.holders(contents);
            self.awaited = contents.occupied;
            for reg in contents.occupied.iter() {
                let preference = &mut self.preferences[passed(holders[reg.index()])];
                (preference.next_use, preference.hint, preference.is_awaited) =
                    (self.latest, reg.into(), true);
            }
        } else if let Some(summary) = cx.planned_loop(merge) {
            let ranked = cx.advice.loops.ranked(summary).iter();
            for &(value, _) in ranked.take(tuning::KEPT_FOR_LOOP as usize) {
                let wanted = self.preferences[value];
                let preference = &mut self.preferences[passed(value)];
                preference.next_use = self.latest;
                preference.inherit(wanted);
            }
        }
    }

    /// An argument is next used where its parameter is, and wants what the parameter wants.
    #[inline]
    fn cross_merge(&mut self, cx: &Context<'_>, body: &Body, merge: Block) {
        let exposure = cx.advice.exposure.of(merge);
        if exposure > 0.0 {
            let later = self.merges.last().map_or(0.0, |merge| merge.1);
            self.merges.add((self.latest, later + f64::from(exposure)));
        }
        let args = &cx.code.ops[body.args().range()];
        for (saved, arg) in self.next_uses[body.args().range()].iter_mut().zip(args) {
            *saved = self.preferences[arg.value].next_use;
        }
        for (param, arg) in (cx.code.bodies[merge].first_value.0..).map(Value).zip(args) {
            let successor = self.preferences[param];
            let preference = &mut self.preferences[arg.value];
            if preference.next_use <= self.end {
                preference.next_use = successor.next_use;
                preference.inherit(successor);
            }
        }
    }

    fn note_calls(&mut self, cx: &Context<'_>, body: &Body) {
        let calls = cx.code.calls[body.calls.range()].iter();
        for (call, clobbers) in calls.zip(&cx.calls.clobbers[body.calls.range()]).rev() {
            if clobbers.any() {
                let after = body.ops.end - (call.op + call.num_defs);
                self.calls.add(Position(self.latest.0 + after + 1));
            }
        }
    }

    #[inline]
    fn sweep_ops(&mut self, cx: &Context<'_>, body: &Body) {
        let range = body.ops.range();
        let (ops, kills) = (
            &cx.code.ops[range.clone()],
            &cx.liveness.kills[range.clone()],
        );
        let (next_uses, preferences) =
            (&mut self.next_uses[range], self.preferences.as_mut_slice());
        // The latest def. With several, an input may get the hint of another than its own.
        let (mut successor, mut position) = (Value::NOTHING, self.latest);
        for ((op, next_use), &dies) in ops.iter().zip(next_uses).zip(kills).rev() {
            position.0 += 1;
            *next_use =
                core::mem::replace(&mut preferences[op.value.0 as usize].next_use, position);
            successor = core::hint::select_unpredictable(op.is_use(), successor, op.value);
            if op.hints() & dies {
                if op.is_fixed() {
                    let preference = &mut preferences[op.value.0 as usize];
                    let reg = cx.machine.reg(op.fixed_index());
                    self.awaited |= reg.set();
                    (preference.hint, preference.is_awaited) = (reg.into(), false);
                } else {
                    let Preference {
                        hint,
                        is_awaited,
                        flags,
                        ..
                    } = preferences[successor.0 as usize];
                    preferences[op.value.0 as usize].inherit(Preference {
                        hint,
                        is_awaited,
                        flags,
                        ..Preference::default()
                    });
                }
            }
        }
        self.latest = position;
    }
}
