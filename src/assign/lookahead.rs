//! The backward sweep of the linear-scan strategy.
//!
//! It gives every operand of a segment the position of its value's next use, and carries register
//! hints backwards: from the merge where the segment rejoins and from fixed operands, through
//! parameters and reused inputs, to the definitions.

use super::Walker;
use super::machine::Machine;
use super::regs::{Reg, RegSet};
use super::state::Track;
use crate::lir::flat::BlockData;
use crate::lir::op::{Op, Value};
use crate::table::NONE;
use regalloc2::Block;

/// How many of a loop's most used values the segment before it tries to keep in registers.
const KEPT_FOR_LOOP: usize = 8;

impl Walker<'_> {
    #[inline]
    pub(super) fn look_ahead(&mut self, blocks: &[Block]) {
        let code = self.facts.code;
        self.scratch.calls_ahead.clear();
        self.preferences.awaited = RegSet::EMPTY;
        self.next_call = NONE;
        if !self.sees_ahead {
            return;
        }
        // A block takes a position for each operand, and one for its end.
        let mut end = self.now
            + blocks
                .iter()
                .map(|&block| code.blocks[block].ops.len() as u32 + 1)
                .sum::<u32>();
        for (index, &block) in blocks.iter().enumerate().rev() {
            end -= 1;
            let data = &code.blocks[block];
            if let Some(merge) = data.merge_after() {
                if index + 1 == blocks.len() {
                    self.aim_at(block, merge, end);
                } else if !data.args.is_empty() {
                    self.carry_through_params(block, merge);
                }
            }
            end -= data.ops.len() as u32;
            self.sweep(data, end);
        }
        self.next_call = self.scratch.calls_ahead.pop().unwrap_or(NONE);
    }

    /// Notes that the instruction being allocated is the next call.
    #[inline]
    pub(super) fn pass_call(&mut self) {
        self.next_call = self.scratch.calls_ahead.pop().unwrap_or(NONE);
    }

    /// Treats what the merge at the end of the segment wants in registers as used at `end`.
    fn aim_at(&mut self, block: Block, merge: Block, end: u32) {
        let args = self.facts.code.args(block);
        let first_param = self.facts.values.first_param[merge];
        let passed = |value: Value| {
            args.get(value.0.wrapping_sub(first_param.0) as usize)
                .map_or(value, |&arg| arg)
        };
        if let Some(entry) = self.out.entries.get(self.out.visits[merge].entry as usize) {
            let holders = self.out.holders(entry.contents);
            self.preferences.awaited = entry.contents.occupied;
            for reg in entry.contents.occupied.iter() {
                let track = &mut self.tracks[passed(holders[reg.index()]).0 as usize];
                track.next = end;
                track.wish(reg, true);
            }
        } else if let Some(index) = self.planned_loop(merge) {
            for &(value, _) in self
                .scratch
                .loop_uses
                .ranked(index)
                .iter()
                .take(KEPT_FOR_LOOP)
            {
                let wishes = self.tracks[value.0 as usize];
                let track = &mut self.tracks[passed(value).0 as usize];
                track.next = end;
                track.inherit(wishes);
            }
        }
    }

    /// An argument is next used where its parameter is, and wants what the parameter wants.
    fn carry_through_params(&mut self, block: Block, merge: Block) {
        let span = self.facts.code.blocks[block].args;
        let args = &self.facts.code.args[span.range()];
        for (saved, &arg) in self.scratch.arg_next_uses[span.range()]
            .iter_mut()
            .zip(args)
        {
            *saved = self.tracks[arg.0 as usize].next;
        }
        for (param, &arg) in (self.facts.values.first_param[merge].0..)
            .map(Value)
            .zip(args)
        {
            if self.track(param).hint == Reg::NONE
                && let Some(reg) = self.web_place(param)
            {
                self.track_mut(param).wish(reg, false);
            }
            let (param, now) = (*self.track(param), self.now);
            let track = self.track_mut(arg);
            if track.next < now {
                track.next = param.next;
                track.inherit(param);
            }
        }
    }

    /// Gives the arguments of the current block their own next uses back, once past the edge.
    pub(super) fn pass_edge(&mut self) {
        let span = self.facts.code.blocks[self.block].args;
        for (&saved, arg) in self.scratch.arg_next_uses[span.range()]
            .iter()
            .zip(&self.facts.code.args[span.range()])
        {
            self.tracks[arg.0 as usize].next = saved;
        }
    }

    /// Visits the operands of `block`, the first of which is at position `start`.
    #[inline]
    fn sweep(&mut self, data: &BlockData, start: u32) {
        let code = self.facts.code;
        if !data.calls.is_empty() {
            self.note_calls(data, start);
        }
        let ops = code.ops[data.ops.range()]
            .iter()
            .zip(&mut self.next_uses[data.ops.range()]);
        sweep_ops(
            ops,
            self.tracks,
            self.facts.machine,
            start + data.ops.len() as u32,
        );
    }

    fn note_calls(&mut self, data: &BlockData, start: u32) {
        let code = self.facts.code;
        for (call, clobbers) in code.calls[data.calls.range()]
            .iter()
            .zip(&self.facts.clobbers[data.calls.range()])
            .rev()
        {
            if clobbers.any() {
                let last_op = code.inst_ops(call.inst).end.wrapping_sub(1);
                self.scratch
                    .calls_ahead
                    .push(start.wrapping_add(last_op).wrapping_sub(data.ops.start));
            }
        }
    }
}

/// Visits operands backwards, the last of which is just before position `end`.
#[inline]
fn sweep_ops<'a>(
    ops: impl DoubleEndedIterator<Item = (&'a Op, &'a mut u32)>,
    tracks: &mut [Track],
    machine: &Machine,
    mut end: u32,
) {
    // The latest def. With several, an input may get the hint of another than its own.
    let mut heir = Value::NOTHING;
    for (op, next_use) in ops.rev() {
        end -= 1;
        *next_use = core::mem::replace(&mut tracks[op.value.0 as usize].next, end);
        heir = core::hint::select_unpredictable(op.is_use(), heir, op.value);
        if op.passes_hint() {
            let heir = tracks[heir.0 as usize];
            let track = &mut tracks[op.value.0 as usize];
            if op.is_fixed() {
                track.wish(machine.reg(op.fixed_index()), false);
            } else {
                track.inherit(heir);
            }
        }
    }
}
