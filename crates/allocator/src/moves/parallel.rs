//! Turns a parallel move into a sequence of moves, none of them from memory to memory.
//!
//! A move is made once nothing still reads its target. What then remains are cycles, each broken by
//! parking one value in a free register or, failing that, in a spare slot.

use super::{Move, Place};
use crate::error::ErrorKind;
use crate::lir::op::CLASSES;
use crate::machine::{Machine, RegSet};
use crate::table::Buffer;
use alloc::vec::Vec;
use core::mem::take;

#[derive(Clone, Copy, Debug)]
struct Part {
    from: Place,
    to: Place,
    class: usize,
}

impl Part {
    /// For a part that writes a register. A slot that has just been loaded is not loaded again.
    #[inline]
    fn make_simply(self, inst: u32, out: &mut Vec<Move>) {
        let is_same = |last: &&Move| {
            (last.inst, last.from) == (inst, self.from) && self.from.as_home().is_some()
        };
        let from = out.last().filter(is_same).map_or(self.from, |last| last.to);
        out.add(Move {
            inst,
            from,
            to: self.to,
        });
    }
}

/// How the parts not yet made depend on a place.
#[derive(Clone, Copy, Debug)]
struct Users {
    readers: u32,
    /// The index of the part that writes it.
    writer: Option<u32>,
}

const UNUSED: Users = Users {
    readers: 0,
    writer: None,
};

/// A set of spare slots. Each class has two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spares(u8);

impl Spares {
    pub fn of_class(self, class: usize) -> impl Iterator<Item = Place> {
        let used = (0..2).filter(move |which| self.0 >> (2 * class + which) & 1 != 0);
        used.map(move |which| Place::spare(class, which))
    }
}

#[derive(Debug, Default)]
pub(crate) struct ParallelMove {
    parts: Vec<Part>,
    /// The registers that the parts read and write, and whether any writes a slot.
    sources: RegSet,
    targets: RegSet,
    writes_slot: bool,
    /// By place. All `UNUSED` between parallel moves.
    users: Vec<Users>,
    /// The spare slots that have been used since the last reset.
    pub spares: Spares,
}

/// Where the sequence goes, and which registers it may borrow.
struct Sequence<'a> {
    machine: &'a Machine,
    inst: u32,
    out: &'a mut Vec<Move>,
    /// The registers that hold nothing needed afterwards, less the targets already written.
    spare: RegSet,
    /// The registers that a part still reads.
    sources: RegSet,
    /// A class that needed a register and has none.
    starved: Option<usize>,
    spares: Spares,
}

impl Sequence<'_> {
    fn emit(&mut self, from: Place, to: Place) {
        self.out.add(Move {
            inst: self.inst,
            from,
            to,
        });
    }

    fn spare_slot(&mut self, class: usize, which: usize) -> Place {
        self.spares.0 |= 1 << (2 * class + which);
        Place::spare(class, which)
    }

    fn temporary(&self, class: usize) -> Option<Place> {
        let regs = (self.machine.scratch[class] | self.machine.class(class)) & self.spare;
        (regs - self.sources)
            .prefer(self.machine.scratch[class])
            .iter()
            .next()
            .map(Place::reg)
    }

    fn make(&mut self, Part { from, to, class }: Part) {
        if ((from.regs() | to.regs()) - self.machine.stack).any() {
            self.emit(from, to);
        } else if let Some(temporary) = self.temporary(class) {
            self.emit(from, temporary);
            self.emit(temporary, to);
        } else if let Some(reg) = (self.machine.class(class).or(self.machine.scratch[class]))
            .iter()
            .next()
        {
            let (borrowed, saved) = (Place::reg(reg), self.spare_slot(class, 1));
            self.emit(borrowed, saved);
            self.emit(from, borrowed);
            self.emit(borrowed, to);
            self.emit(saved, borrowed);
        } else {
            self.starved = Some(class);
        }
    }
}

impl ParallelMove {
    /// Forgets the spare slots, and any parts that an error left behind.
    #[inline]
    pub fn reset(&mut self) {
        self.parts.clear();
        (self.spares, self.sources, self.targets, self.writes_slot) = Default::default();
    }

    /// Adds a part. No other may have the same target, and `from` must differ from it.
    #[inline]
    pub fn push(&mut self, from: Place, to: Place, class: usize) {
        debug_assert_ne!(from, to);
        self.parts.push(Part { from, to, class });
        self.sources |= from.regs();
        self.targets |= to.regs();
        self.writes_slot |= to.regs().is_empty();
    }

    /// The registers that the parts so far read.
    #[inline]
    pub fn sources(&self) -> RegSet {
        self.sources
    }

    /// Appends the moves to `out`, before `inst`, and starts a new parallel move. The `spare`
    /// registers hold nothing that is needed afterwards, unless a part puts it there.
    #[inline]
    pub fn resolve(
        &mut self,
        machine: &Machine,
        spare: RegSet,
        inst: u32,
        out: &mut Vec<Move>,
    ) -> Result<(), ErrorKind> {
        if self.parts.is_empty() {
            Ok(())
        } else {
            self.resolve_some(machine, spare, inst, out)
        }
    }

    fn resolve_some(
        &mut self,
        machine: &Machine,
        mut spare: RegSet,
        inst: u32,
        out: &mut Vec<Move>,
    ) -> Result<(), ErrorKind> {
        let (mut sources, mut targets) = (take(&mut self.sources), take(&mut self.targets));
        let is_simple = !take(&mut self.writes_slot) & (targets & machine.stack).is_empty();
        if is_simple & (targets & sources).is_empty() {
            self.parts
                .iter()
                .for_each(|&part| part.make_simply(inst, out));
            self.parts.clear();
            return Ok(());
        }
        // With only registers to write, a few rounds over the few parts beat any bookkeeping.
        while is_simple && (targets - sources).any() {
            let blocked = sources;
            (sources, targets) = (RegSet::EMPTY, targets & blocked);
            let mut waiting = 0;
            for index in 0..self.parts.len() {
                let part @ Part { from, to, .. } = self.parts[index];
                if (to.regs() & blocked).any() {
                    sources |= from.regs();
                    self.parts[waiting] = part;
                    waiting += 1;
                } else {
                    part.make_simply(inst, out);
                    spare -= to.regs();
                }
            }
            self.parts.truncate(waiting);
        }
        if self.parts.is_empty() {
            return Ok(());
        }
        let mut sequence = Sequence {
            machine,
            inst,
            out,
            spare,
            sources,
            starved: None,
            spares: self.spares,
        };
        self.order(&mut sequence);
        self.parts.clear();
        self.spares = sequence.spares;
        sequence.starved.map_or(Ok(()), |class| {
            Err(ErrorKind::TooFewRegisters(CLASSES[class]))
        })
    }

    #[inline(never)]
    fn order(&mut self, sequence: &mut Sequence<'_>) {
        let greatest = self
            .parts
            .iter()
            .map(|part| part.from.index().max(part.to.index()));
        self.users
            .cover(greatest.fold(Place::FIRST_HOME, usize::max) + 1, UNUSED);
        for (index, part) in self.parts.iter().enumerate() {
            self.users[part.from.index()].readers += 1;
            self.users[part.to.index()].writer = Some(index as u32);
        }
        // Last first: callers list the slots last, and those want the targets as temporaries.
        for index in (0..self.parts.len()).rev() {
            self.make_chain(self.parts[index].to, sequence);
        }
        for index in 0..self.parts.len() {
            let part = self.parts[index];
            if self.users[part.to.index()].writer.is_some() {
                let parked = sequence
                    .temporary(part.class)
                    .unwrap_or_else(|| sequence.spare_slot(part.class, 0));
                sequence.make(Part { to: parked, ..part });
                sequence.sources = (sequence.sources - part.from.regs()) | parked.regs();
                self.parts[index].from = parked;
                self.users[parked.index()].readers += 1;
                self.users[part.from.index()].readers -= 1;
                self.make_chain(part.from, sequence);
            }
        }
    }

    /// Writes `place` if nothing reads it any more, then whatever that frees, and so on.
    fn make_chain(&mut self, mut place: Place, sequence: &mut Sequence<'_>) {
        while let Users {
            readers: 0,
            writer: Some(writer),
        } = self.users[place.index()]
        {
            let part = self.parts[writer as usize];
            self.users[place.index()].writer = None;
            sequence.make(part);
            sequence.spare -= part.to.regs();
            place = part.from;
            let users = &mut self.users[place.index()];
            users.readers -= 1;
            sequence.sources -= place.regs().when(users.readers == 0);
        }
    }
}
