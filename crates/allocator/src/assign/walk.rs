//! The point that the walk has reached: the register file, and the record of how it got so.
//! Whatever changes both goes through here.

use super::assignment::{Assignment, Exit};
use super::journal::{Cause, Note};
use super::lookahead::{Lookahead, NextUse};
use super::registers::Registers;
use crate::analysis::Facts;
use crate::analysis::preference::Preference;
use crate::lir::op::{Op, Value};
use crate::machine::{MaybeReg, Reg, RegSet, agreeing};
use crate::moves::{Move, Place};
use crate::stress::Stress;
use crate::table::{Buffer, Span};
use regalloc2::{Allocation, Block};

/// Where the members of a web keep, so that they need no moves between them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WebPlace {
    pub reg: MaybeReg,
    /// Whether a parameter has had `reg`, and whether the latest starts in its slot.
    pub is_decided: bool,
    pub is_in_slot: bool,
    /// The last trace that was to deliver the web in `reg` at its end.
    pub due_in: u32,
}

/// The registers to choose from, by what they cost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Choices {
    /// Per class. The fourth set is empty and saves a bounds check.
    pub classes: [RegSet; 4],
    /// The best registers for a value that crosses no call.
    pub cheap: RegSet,
    /// The registers that the prologue never has to save.
    pub unsaved: RegSet,
    pub callee_saved: RegSet,
    /// The registers that are [due](super::goal); and those with the ones that operands of the current block want.
    pub due: RegSet,
    pub awaited: RegSet,
    /// The cost of the spills that one more callee-saved register might have avoided.
    pub avoidable_cost: f32,
    pub stress: Stress,
}

pub(super) struct Walk<'a> {
    pub facts: &'a Facts,
    /// Two of the facts, which every instruction reads.
    pub ops: &'a [Op],
    pub preferences: &'a [Preference],
    pub regs: Registers<'a>,
    pub choices: Choices,
    /// The value for each register that is due.
    pub due_values: [Value; Reg::COUNT],
    pub webs: &'a mut [WebPlace],
    pub ahead: &'a mut Lookahead,
    pub record: &'a mut Assignment,
    pub allocs: &'a mut [Allocation],
    /// Whether this is a second walk, which spares moves. The first has a budget: see `frugal`.
    pub is_frugal: bool,
    pub budget: usize,
    /// The trace's number from 1, whether it gets the linear scan, and its blocks from the current one on.
    pub trace: u32,
    pub looks_ahead: bool,
    pub rest: &'a [Block],
    /// The block, the instruction before which moves go, and the first operand after that.
    pub block: Block,
    pub inst: u32,
    pub next_op: u32,
    /// The calls that are left in the block.
    pub calls: Span,
}

impl Walk<'_> {
    #[inline(always)]
    pub fn class(&self, class: usize) -> RegSet {
        self.choices.classes[class & 3]
    }

    /// The registers that can be written without making the prologue save another one.
    #[inline]
    pub fn paid_for(&self) -> RegSet {
        self.choices.unsaved | self.regs.written()
    }

    #[inline(always)]
    pub fn preference(&self, value: Value) -> &Preference {
        &self.preferences[value.0 as usize]
    }

    #[inline(always)]
    pub fn web(&self, value: Value) -> WebPlace {
        self.webs[self.preference(value).web.0 as usize]
    }

    /// [The clock](crate::analysis::exposure) here.
    #[inline]
    pub fn clock(&self) -> f32 {
        self.facts.exposure.of(self.block).end - self.calls.len() as i32 as f32
    }

    /// How many calls the rest of the trace is likely to pass.
    #[inline]
    pub fn calls_ahead(&self) -> f32 {
        let last = self
            .rest
            .last()
            .map_or(self.block, |&last| self.facts.cfg.nodes[last].source);
        self.facts.exposure.of(last).end - self.clock()
    }

    /// Where the trace next uses `value`, if the walk looks ahead.
    #[inline]
    pub fn next_use(&mut self, value: Value) -> Option<NextUse> {
        if !self.looks_ahead {
            return None;
        } else if !self.ahead.is_swept {
            self.ahead.sweep(self.facts, self.record, self.rest);
        }
        self.ahead.next_use(value, self.block, self.next_op)
    }

    #[inline]
    pub fn is_overspent(&self) -> bool {
        self.record.bytes() > self.budget
    }

    /// Writes in the journal, if that is on.
    #[inline]
    pub fn note(&mut self, note: Note) {
        if self.record.journal.is_on {
            self.record.journal.add((self.block, self.inst), note);
        }
    }

    /// Notes the loss of the values that are in `regs`, or were until those were freed.
    #[cold]
    pub fn note_losses(&mut self, mut regs: RegSet, cause: Cause) {
        if !self.record.journal.is_on {
            return;
        }
        let mut crowd = self.record.journal.saved;
        crowd.occupied &= regs & agreeing(self.record.rows.holders(crowd), self.regs.holders());
        if crowd.occupied.count() > 2 {
            self.note(Note::Losses(self.record.journal.crowds.len() as u32, cause));
            self.record.journal.crowds.add(crowd);
            regs -= crowd.occupied;
        }
        (regs.iter()).for_each(|reg| self.note(Note::Loss(self.regs.holder(reg), cause)));
    }

    /// Requires the value in `reg` to be in its home slot from here on.
    #[inline]
    pub fn store(&mut self, reg: Reg) {
        if !self.regs.clean().has(reg) {
            let (held, place) = ((self.regs.holder(reg), reg), (self.block, self.inst));
            self.record.evict(held, place, self.regs.origin());
            self.regs.mark_clean(reg.set());
        }
    }

    /// Frees the occupied `reg`, whose value lives on in its home slot, for the value `by`.
    pub fn evict(&mut self, reg: Reg, by: Value) {
        self.note(Note::Loss(self.regs.holder(reg), Cause::Evicted(by)));
        self.store(reg);
        self.regs.free(reg.set());
    }

    /// Copies `from` into the free `to` before the current instruction. The caller then takes `to`.
    #[inline]
    pub fn copy(&mut self, from: Place, to: Reg, cause: Cause) {
        self.note(Note::Move(cause));
        debug_assert!(!self.regs.occupied().has(to));
        self.regs.note_read(from.regs());
        self.record.moves.add(Move {
            inst: self.inst,
            from,
            to: Place::reg(to),
        });
    }

    /// Moves the value in `from` to the free `to`.
    pub fn relocate(&mut self, from: Reg, to: Reg, cause: Cause) {
        let value = self.regs.holder(from);
        self.copy(Place::reg(from), to, cause);
        self.regs.free(from.set());
        self.regs.take(to, value, self.regs.clean().has(from));
        if self.facts.machine.allocatable.has(from) {
            self.regs.note_copy(from, value);
        }
    }

    /// Tells the last merge which of its registers have been read.
    #[inline]
    pub fn report_reads(&mut self) {
        let (entry, read) = self.regs.take_reads();
        self.record.entries[entry].read |= read;
    }

    /// Keeps the state for the successors of the current block.
    #[inline]
    pub fn save_exit(&mut self, occupied: RegSet) {
        let contents = self.record.rows.save(self.regs.holders(), occupied);
        self.record.journal.saved = contents;
        self.record.visits[self.block].exit = self.record.exits.next_key().into();
        self.record.exits.push(Exit {
            contents,
            clean: self.regs.clean(),
            origin: self.regs.origin(),
        });
    }

    /// Takes up the state that a block left.
    #[inline]
    pub fn load_exit(&mut self, exit: Exit) {
        self.report_reads();
        self.record.journal.saved = exit.contents;
        (self.regs).restore(
            self.record.rows.holders(exit.contents),
            exit.contents.occupied,
        );
        self.regs.resume(exit.origin, exit.clean);
    }

    /// The registers whose value is live into `to`, a successor of `from`, whose state this is.
    #[inline(always)]
    pub fn entering(&self, from: Block, to: Block) -> RegSet {
        let live = self.facts.live();
        if !live.may_die_between(from, to) {
            return self.regs.occupied();
        }
        let enters = live.entering(to);
        self.regs
            .occupied()
            .filter(|reg| enters(self.regs.holder(reg)))
    }
}
