//! Turns a parallel move into a sequence of moves, none of them from memory to memory.
//!
//! A move is made once nothing still reads its target. What then remains are cycles, each broken by
//! parking one value in a free register or, failing that, in a spare slot.

use crate::assign::{Machine, Move, Place, RegSet};
use crate::error::ErrorKind;
use crate::lir::op::CLASSES;
use crate::table::{Buffer, NONE};
use alloc::vec::Vec;

#[derive(Clone, Copy, Debug)]
struct Part {
    from: Place,
    to: Place,
    class: usize,
}

/// How the parts not yet made depend on a place.
#[derive(Clone, Copy, Debug)]
struct Users {
    readers: u32,
    /// The index of the part that writes it, or `NONE`.
    writer: u32,
}

const UNUSED: Users = Users {
    readers: 0,
    writer: NONE,
};

#[derive(Debug, Default)]
pub(crate) struct ParallelMove {
    parts: Vec<Part>,
    sources: RegSet,
    targets: RegSet,
    /// One more than the greatest place mentioned.
    end: usize,
    writes_slot: bool,
    /// By place. All `UNUSED` between parallel moves.
    users: Vec<Users>,
    /// A bit for each spare slot that has been used since the owner last cleared them.
    pub spares: u8,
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
    spares: u8,
}

impl Sequence<'_> {
    fn emit(&mut self, from: Place, to: Place) {
        self.out.push(Move {
            inst: self.inst,
            from,
            to,
        });
    }

    fn spare_slot(&mut self, class: usize, which: usize) -> Place {
        self.spares |= 1 << (2 * class + which);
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
    /// Adds a part. No other may have the same target, and `from` must differ from it.
    #[inline]
    pub fn push(&mut self, from: Place, to: Place, class: usize) {
        self.parts.push(Part { from, to, class });
        self.sources |= from.regs();
        self.targets |= to.regs();
        self.writes_slot |= to.regs().is_empty();
        self.end = self.end.max(from.index().max(to.index()) + 1);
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
        let mut starved = None;
        if (self.targets & (self.sources | machine.stack)).is_empty() && !self.writes_slot {
            out.extend(
                self.parts
                    .iter()
                    .map(|&Part { from, to, .. }| Move { inst, from, to }),
            );
        } else {
            let mut sequence = Sequence {
                machine,
                inst,
                out,
                spare,
                sources: self.sources,
                starved,
                spares: self.spares,
            };
            self.order(&mut sequence);
            (starved, self.spares) = (sequence.starved, sequence.spares);
        }
        self.parts.clear();
        (self.sources, self.targets, self.end, self.writes_slot) = Default::default();
        starved.map_or(Ok(()), |class| {
            Err(ErrorKind::TooFewRegisters(CLASSES[class]))
        })
    }

    fn order(&mut self, sequence: &mut Sequence<'_>) {
        self.users.cover(self.end.max(Place::FIRST_HOME), UNUSED);
        for (index, part) in self.parts.iter().enumerate() {
            self.users[part.from.index()].readers += 1;
            self.users[part.to.index()].writer = index as u32;
        }
        // Last first: callers list the slots last, and those want the targets as temporaries.
        for index in (0..self.parts.len()).rev() {
            self.make_chain(self.parts[index].to, sequence);
        }
        for index in 0..self.parts.len() {
            let part = self.parts[index];
            if self.users[part.to.index()].writer != NONE {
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
        while let Users { readers: 0, writer } = self.users[place.index()]
            && writer != NONE
        {
            let part = self.parts[writer as usize];
            self.users[place.index()].writer = NONE;
            sequence.make(part);
            sequence.spare -= part.to.regs();
            place = part.from;
            let users = &mut self.users[place.index()];
            users.readers -= 1;
            sequence.sources -= place.regs().when(users.readers == 0);
        }
    }
}
