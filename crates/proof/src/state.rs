//! What each place holds at the point that the walk has reached, and at the end of each block.
//!
//! Registers are saved whole, as a *row*. Of the frame, only what a block itself writes is kept.

use crate::graph::NONE;
use crate::rules::Cells;
use crate::terms::{NOTHING, Source, Term, Terms};
use alloc::vec::Vec;
use core::ops::Range;
use regalloc2::{Allocation, Edit, Inst, Output, PReg, PRegSet, RegClass, SpillSlot};

/// A row has only the groups of this many registers of which the output may name one.
const GROUP: usize = 16;
const GROUPS: usize = PReg::NUM_INDEX / GROUP;

/// A block's last write to a unit of the frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub unit: u32,
    pub term: Term,
    pub class: RegClass,
    /// The block's last safepoint before it, or `NONE`.
    pub safepoint: u32,
}

/// The end of a block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Exit {
    /// Where its row starts in `rows`.
    row: u32,
    /// Its part of `writes`, which is sorted by unit.
    writes: [u32; 2],
    /// Its last safepoint, or `NONE`.
    pub safepoint: u32,
}

#[derive(Debug, Default)]
pub(crate) struct State {
    regs: [[Term; GROUP]; GROUPS],
    groups: Vec<usize>,
    /// The saved row that `regs` equals, or `NONE`.
    row: u32,
    rows: Vec<[Term; GROUP]>,
    block: u32,
    /// The block's first write, and its last safepoint so far.
    first_write: usize,
    safepoint: u32,
    writes: Vec<Write>,
    /// By unit: where its write in this block is, if that one is of this block and unit.
    latest: Vec<u32>,
    pub exits: Vec<Exit>,
    /// Each safepoint with each place that it lists, and what that then holds.
    pub listed: Vec<(Inst, Allocation, Term)>,
}

pub(crate) fn place_of(unit: u32) -> Allocation {
    Allocation::stack(SpillSlot::new(unit as usize))
}

impl State {
    pub fn start(&mut self, output: &Output, num_blocks: usize) {
        // Every bit of a named register's index is among these.
        let bits = |place: Allocation| {
            if place < place_of(0) {
                place.index() as u32
            } else {
                0
            }
        };
        let edits = output.edits.iter();
        let used = edits.fold(0, |all, &(_, Edit::Move { from, to })| {
            all | bits(from) | bits(to)
        });
        let used = (output.allocs.iter()).fold(used, |all, &place| all | bits(place)) as usize;
        self.groups.clear();
        (self.groups).extend((0..GROUPS).filter(|group| (group * GROUP) & !used == 0));
        self.regs = Default::default();
        self.rows.clear();
        self.writes.clear();
        self.latest.resize(output.num_spillslots, 0);
        self.exits.clear();
        self.exits.resize(num_blocks, Exit::default());
        self.listed.clear();
    }

    pub fn num_units(&self) -> usize {
        self.latest.len()
    }

    /// The number of terms in a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.groups.len() * GROUP
    }

    /// Starts a root, whose registers hold the terms from `first_input` on.
    #[inline]
    pub fn enter_root(&mut self, block: u32, mut first_input: u32) {
        for &group in &self.groups {
            self.regs[group] = core::array::from_fn(|index| Term(first_input + index as u32));
            first_input += GROUP as u32;
        }
        (self.block, self.first_write, self.safepoint, self.row) =
            (block, self.writes.len(), NONE, NONE);
    }

    /// Starts a block with the registers that `parent` left.
    #[inline]
    pub fn enter_from(&mut self, block: u32, parent: u32) {
        let row = self.exits[parent as usize].row;
        if row != self.row {
            for (&group, &terms) in self.groups.iter().zip(&self.rows[row as usize..]) {
                self.regs[group] = terms;
            }
        }
        (self.block, self.first_write, self.safepoint, self.row) =
            (block, self.writes.len(), NONE, row);
    }

    /// Ends a block that has successors.
    #[inline(always)]
    pub fn leave(&mut self) {
        if self.row == NONE {
            self.row = self.rows.len() as u32;
            self.rows
                .extend(self.groups.iter().map(|&group| self.regs[group]));
        }
        if self.writes.len() > self.first_write + 1 {
            self.writes[self.first_write..].sort_unstable_by_key(|write| write.unit);
        }
        self.exits[self.block as usize] = Exit {
            row: self.row,
            writes: [self.first_write as u32, self.writes.len() as u32],
            safepoint: self.safepoint,
        };
    }

    /// The register at `position` of a row, at the end of `block`.
    #[inline]
    pub fn reg_at_end(&self, block: u32, position: usize) -> Term {
        self.rows.as_flattened()[self.exits[block as usize].row as usize * GROUP + position]
    }

    #[inline]
    pub fn writes_of(&self, exit: &Exit) -> &[Write] {
        &self.writes[exit.writes[0] as usize..exit.writes[1] as usize]
    }

    #[inline]
    pub fn reg(&self, reg: PReg) -> Term {
        self.regs.as_flattened()[reg.index()]
    }

    #[inline]
    pub fn set_reg(&mut self, reg: PReg, term: Term) {
        self.regs.as_flattened_mut()[reg.index()] = term;
        self.row = NONE;
    }

    #[inline]
    pub fn wipe(&mut self, regs: &PRegSet) {
        for &group in &self.groups {
            let first = group % GROUPS * GROUP;
            for (index, term) in self.regs[group].iter_mut().enumerate() {
                let is_lost = regs.contains(PReg::from_index(first + index));
                *term = if is_lost { NOTHING } else { *term };
            }
        }
        self.row = NONE;
    }

    /// The index of this block's write to `unit`.
    #[inline]
    fn written(&self, unit: u32) -> Option<usize> {
        let index = self.latest[unit as usize] as usize;
        (index >= self.first_write && self.writes.get(index)?.unit == unit).then_some(index)
    }

    #[inline(always)]
    pub fn read(&self, cells: Cells, terms: &mut Terms) -> Term {
        match cells {
            Cells::Reg(reg) => self.reg(reg),
            Cells::Slot(units, class) => self.read_slot(units, class, terms),
        }
    }

    #[inline]
    fn read_slot(&self, units: Range<u32>, class: RegClass, terms: &mut Terms) -> Term {
        let mut all = None;
        for unit in units {
            let (mut term, safepoint) = match self.written(unit).map(|index| self.writes[index]) {
                Some(write) if write.class == class => (write.term, write.safepoint),
                Some(_) => return NOTHING,
                None => (terms.add(Source::Unit(self.block, unit)), NONE),
            };
            if safepoint != self.safepoint {
                term = terms.add(Source::Unlisted(term, Inst(self.safepoint), place_of(unit)));
            }
            all = Some(match all {
                Some(others) if others != term => terms.add(Source::Both(others, term)),
                _ => term,
            });
        }
        all.unwrap_or(NOTHING)
    }

    #[inline]
    pub fn write(&mut self, cells: Cells, term: Term) {
        let (units, class) = match cells {
            Cells::Reg(reg) => return self.set_reg(reg, term),
            Cells::Slot(units, class) => (units, class),
        };
        for unit in units {
            let write = Write {
                unit,
                term,
                class,
                safepoint: self.safepoint,
            };
            if let Some(index) = self.written(unit) {
                self.writes[index] = write;
            } else {
                self.latest[unit as usize] = self.writes.len() as u32;
                self.writes.push(write);
            }
        }
    }

    /// Lets a collector run at `inst`. The caller then writes the listed places anew.
    pub fn collect(&mut self, inst: Inst, terms: &mut Terms) {
        for &group in &self.groups {
            let held = self.regs[group].iter_mut().enumerate();
            for (index, term) in held.filter(|(_, term)| **term != NOTHING) {
                let place = Allocation::reg(PReg::from_index(group * GROUP + index));
                *term = terms.add(Source::Unlisted(*term, inst, place));
            }
        }
        (self.safepoint, self.row) = (inst.0, NONE);
    }
}
