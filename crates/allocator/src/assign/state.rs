//! The point that the walk has reached: the register file, and the record of how it got so.
//! Whatever changes both goes through here.

use super::assignment::{Assignment, EntryId, Eviction, Exit, Home, Origin};
use super::journal::{Cause, Note, Subject};
use super::registers::Registers;
use crate::analysis::Facts;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::moves::{Move, Place};
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

#[derive(Debug)]
pub(super) struct State {
    pub regs: Registers,
    pub record: Assignment,
    /// `Output::allocs`, borrowed for the walk.
    pub allocs: Vec<Allocation>,
    /// The block, and the instruction before which moves go.
    pub block: Block,
    pub inst: u32,
}

impl Default for State {
    fn default() -> Self {
        Self {
            regs: Registers::default(),
            record: Assignment::default(),
            allocs: Vec::new(),
            block: Block::invalid(),
            inst: 0,
        }
    }
}

impl State {
    pub fn reset(&mut self, facts: &Facts) {
        self.regs.reset(facts.code.num_values());
        self.record.reset(facts);
        let empty = self.record.rows.save(self.regs.holders(), RegSet::EMPTY);
        self.record
            .add_entry(facts.blocks.entry, empty, RegSet::EMPTY, false);
    }

    /// Writes in the journal, if that is on.
    #[inline]
    pub fn note(&mut self, subject: Subject, cause: Cause) {
        if self.record.journal.is_on {
            self.record.journal.add(Note {
                block: self.block,
                inst: self.inst,
                subject,
                cause,
            });
        }
    }

    /// The home slot of the live `value`, to read it from.
    #[inline]
    pub fn read_home(&mut self, value: Value) -> Place {
        self.record.homes[value].mark(Home::READ);
        Place::home(value)
    }

    /// Where to read the live `value` from, given the register that holds it, if one does.
    #[inline]
    pub fn source(&mut self, value: Value, current: RegSet) -> Place {
        if current.any() {
            Place::reg(current.first())
        } else {
            self.read_home(value)
        }
    }

    /// Whether the value in `reg` is known to be in its home slot.
    #[inline]
    pub fn is_stored(&self, reg: Reg) -> bool {
        self.regs.clean().has(reg) | self.record.homes[self.regs.holder(reg)].is(Home::BIRTHPLACE)
    }

    /// Requires the value in `reg` to be in its home slot from here on.
    pub fn store(&mut self, reg: Reg) {
        if self.is_stored(reg) {
            return;
        }
        let value = self.regs.holder(reg);
        self.record.evictions.add(Eviction {
            value,
            block: self.block,
            inst: self.inst,
            moves_before: self.record.moves.len() as u32,
            reg,
            entry: self.regs.origin().of(reg).into(),
        });
        self.regs.mark_clean(reg.set());
        self.record.homes[value].mark(Home::EVICTED_TO);
    }

    /// Frees the occupied `reg`, whose value lives on in its home slot, for the value `by`.
    pub fn evict(&mut self, reg: Reg, by: Value) {
        self.note(Subject::Loss(self.regs.holder(reg)), Cause::Evicted(by));
        self.store(reg);
        self.regs.free(reg.set());
    }

    /// Copies `from` into the free `to` before the current instruction.
    #[inline]
    pub fn copy(&mut self, from: Place, to: Reg, cause: Cause) {
        self.note(Subject::Move, cause);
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
        self.copy(Place::reg(from), to, cause);
        self.regs.free(from.set());
        (self.regs).take(to, self.regs.holder(from), self.regs.clean().has(from));
    }

    pub fn define_in_slot(&mut self, value: Value) {
        self.record.homes[value].mark(Home::BIRTHPLACE);
        self.record.born_in_slot.add(value);
    }

    /// Tells the last merge which of its registers have been read.
    #[inline]
    pub fn report_reads(&mut self) {
        let (entry, read) = self.regs.take_reads();
        self.record.entries[entry].read |= read;
    }

    /// Keeps the `occupied` registers for the successors of the current block.
    #[inline]
    pub fn save_exit(&mut self, occupied: RegSet) {
        let contents = self.record.rows.save(self.regs.holders(), occupied);
        self.record.visits[self.block].exit = self.record.exits.next_key().into();
        self.record.exits.add(Exit {
            contents,
            clean: self.regs.clean(),
            origin: self.regs.origin(),
        });
    }

    /// Takes up the state that a branch left.
    #[inline]
    pub fn load_exit(&mut self, exit: Exit) {
        self.report_reads();
        (self.regs).restore(
            self.record.rows.holders(exit.contents),
            exit.contents.occupied,
        );
        self.regs.resume(exit.origin, exit.clean);
    }

    /// Takes up the state in which a merge starts.
    pub fn load_entry(&mut self, entry: EntryId) {
        let contents = self.record.entries[entry].contents;
        (self.regs).restore(self.record.rows.holders(contents), contents.occupied);
        self.enter(entry);
    }

    /// Enters the merge whose contents the registers have. Other edges may arrive with a value not
    /// yet stored, so no register is clean.
    #[inline]
    pub fn enter(&mut self, entry: EntryId) {
        self.report_reads();
        let untouched = self.regs.occupied();
        self.regs.resume(Origin { entry, untouched }, RegSet::EMPTY);
    }

    /// Those of `regs` whose value is live into `block`, a successor of the current one.
    #[inline(always)]
    pub fn entering(&self, facts: &Facts, regs: RegSet, block: Block) -> RegSet {
        match facts.liveness.quick_enters(block) {
            Some(enters) => regs.filter(|reg| enters(self.regs.holder(reg))),
            None => self.entering_slowly(facts, regs, block),
        }
    }

    #[inline(never)]
    fn entering_slowly(&self, facts: &Facts, regs: RegSet, block: Block) -> RegSet {
        regs.filter(|reg| facts.live().enters(self.regs.holder(reg), block))
    }
}
