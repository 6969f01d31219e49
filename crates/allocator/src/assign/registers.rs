//! The register file, and the few operations that change it.
//!
//! A value is in at most one register. A live value that is in none is in its home slot.

use super::assignment::{EntryId, Origin};
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};

pub(super) struct Registers<'a> {
    /// The value in each occupied register.
    holders: [Value; Reg::COUNT],
    occupied: RegSet,
    /// The occupied registers whose value is known to be in its home slot too. Stale for the others.
    clean: RegSet,
    /// The registers, free ones too, that are known to contain their last holder. Any may be taken.
    copies: RegSet,
    /// The last merge, its registers that have not been written since, and those that were read first.
    entry: EntryId,
    untouched: RegSet,
    read: RegSet,
    /// Every register that the function has written so far, on any path.
    written: RegSet,
    /// By value, and never cleared: an entry counts only if the register is occupied and holds the value.
    places: &'a mut [Reg],
}

impl<'a> Registers<'a> {
    pub fn new(places: &'a mut [Reg]) -> Self {
        Self {
            holders: [Value::NOTHING; Reg::COUNT],
            occupied: RegSet::EMPTY,
            clean: RegSet::EMPTY,
            copies: RegSet::EMPTY,
            entry: EntryId::default(),
            untouched: RegSet::EMPTY,
            read: RegSet::EMPTY,
            written: RegSet::EMPTY,
            places,
        }
    }

    #[inline]
    pub fn holders(&self) -> &[Value; Reg::COUNT] {
        &self.holders
    }

    /// The value that is in `reg`, or that was until it was freed.
    #[inline]
    pub fn holder(&self, reg: Reg) -> Value {
        self.holders[reg.index()]
    }

    #[inline]
    pub fn occupied(&self) -> RegSet {
        self.occupied
    }

    #[inline]
    pub fn clean(&self) -> RegSet {
        self.clean
    }

    #[inline]
    pub fn written(&self) -> RegSet {
        self.written
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        Origin {
            entry: self.entry,
            untouched: self.untouched,
        }
    }

    /// The register that holds `value`, as a set that is empty if none does.
    #[inline]
    pub fn regs_of(&self, value: Value) -> RegSet {
        let reg = self.places[value.0 as usize];
        (reg.set() & self.occupied).when(self.holder(reg) == value)
    }

    #[inline(always)]
    pub fn reg_of(&self, value: Value) -> Option<Reg> {
        let reg = self.places[value.0 as usize];
        (self.holder(reg) == value && self.occupied.has(reg)).then_some(reg)
    }

    /// Whether `reg` contains `value`, if only as a copy.
    #[inline]
    pub fn contains(&self, reg: Reg, value: Value) -> bool {
        (self.holder(reg) == value) & (self.occupied | self.copies).has(reg)
    }

    /// Puts `value`, which is in no register, in the free `reg`.
    #[inline(always)]
    pub fn take(&mut self, reg: Reg, value: Value, is_clean: bool) {
        debug_assert!(!self.occupied.has(reg), "{reg:?} is taken");
        debug_assert!(self.reg_of(value).is_none(), "{value:?} has a register");
        debug_assert_ne!(value, Value::NOTHING);
        self.holders[reg.index()] = value;
        self.places[value.0 as usize] = reg;
        self.occupied |= reg.set();
        self.clean = (self.clean - reg.set()) | reg.set().when(is_clean);
        self.untouched -= reg.set();
        self.written |= reg.set();
    }

    /// Frees `regs`, whose values are dead, stored, or about to be taken elsewhere.
    #[inline(always)]
    pub fn free(&mut self, regs: RegSet) {
        debug_assert!(
            (regs - self.occupied).is_empty(),
            "{regs:?} are not all taken"
        );
        self.occupied -= regs;
    }

    #[inline]
    pub fn keep_only(&mut self, regs: RegSet) {
        self.occupied &= regs;
    }

    #[inline]
    pub fn mark_clean(&mut self, regs: RegSet) {
        self.clean |= regs;
    }

    /// Notes that the free `reg` contains `value`.
    #[inline]
    pub fn note_copy(&mut self, reg: Reg, value: Value) {
        self.holders[reg.index()] = value;
        self.copies |= reg.set();
    }

    /// Notes that `regs` are overwritten without being taken.
    #[inline]
    pub fn lose_copies(&mut self, regs: RegSet) {
        self.copies -= regs;
    }

    /// Notes that an instruction or a move reads `regs`.
    #[inline(always)]
    pub fn note_read(&mut self, regs: RegSet) {
        self.read |= regs & self.untouched;
    }

    /// Notes that moves write `regs`, which are not taken.
    #[inline]
    pub fn note_written(&mut self, regs: RegSet) {
        self.written |= regs;
    }

    /// Hands over the reads that the last merge has to supply.
    #[inline]
    pub fn take_reads(&mut self) -> (EntryId, RegSet) {
        (self.entry, core::mem::take(&mut self.read))
    }

    /// Empties the register file, and lends out its table by value.
    pub fn abandon(&mut self) -> &mut [Reg] {
        (self.occupied, self.copies) = (RegSet::EMPTY, RegSet::EMPTY);
        self.places
    }

    /// Replaces the contents by saved ones.
    #[inline]
    pub fn restore(&mut self, holders: &[Value], occupied: RegSet) {
        for reg in occupied.iter() {
            let value = holders[reg.index()];
            self.holders[reg.index()] = value;
            self.places[value.0 as usize] = reg;
        }
        self.occupied = occupied;
    }

    /// Goes on at another point of the function. The reads must have been handed over.
    #[inline]
    pub fn resume(&mut self, origin: Origin, clean: RegSet) {
        debug_assert!(self.read.is_empty());
        (self.entry, self.untouched) = (origin.entry, origin.untouched);
        (self.clean, self.copies) = (clean, RegSet::EMPTY);
    }
}
