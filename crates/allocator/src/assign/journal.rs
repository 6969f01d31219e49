//! Why the walk did what it did. Only reasons are made from this, and only if they are asked for.

use super::contents::Contents;
use crate::lir::op::Value;
use crate::machine::Reg;
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::Block;

/// A [`Reason`](crate::Reason) without its place, which [`Note::At`] gives.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause {
    Evicted(Value),
    Call,
    CallsAhead,
    Fixed,
    Reused(Value),
    /// The note's block is a merge, whose state is being decided.
    Loop,
    Exposed,
    OnStack,
    Crowded,
    Reserved,
    Transit,
    Budget,
    /// Whatever took the value out of its register.
    Reload(Value),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Note {
    /// The notes from here on are made in this block, before this instruction.
    At(Block, u32),
    /// The value is stored, or leaves its register for its slot.
    Loss(Value, Cause),
    /// So do those at this index of [`Journal::crowds`].
    Losses(u32, Cause),
    /// The next of the assignment's moves.
    Move(Cause),
    /// The operand at this index of `Output::allocs` is in its slot.
    Operand(u32, Cause),
}

#[derive(Debug, Default)]
pub(crate) struct Journal {
    pub is_on: bool,
    /// In the order of the walk, so those of one block are together.
    pub notes: Vec<Note>,
    /// Parts of saved states. Each arm of a switch may lose all the registers, too many for a note each.
    pub crowds: Vec<Contents>,
    /// The registers that a merge has given a value because the other edges have it there, each with one of these.
    pub votes: Vec<((Block, u8), Block)>,
    /// How many of the notes are on moves, and where the latest was made.
    pub(super) num_moves: usize,
    at: Option<(Block, u32)>,
    /// The latest state that has been saved on the path to here.
    pub(super) saved: Contents,
}

impl Journal {
    pub(super) fn clear(&mut self) {
        self.notes.clear();
        self.crowds.clear();
        self.votes.clear();
        (self.num_moves, self.at, self.saved) = Default::default();
    }

    /// Takes back the notes from `first` on that are on losses and moves, and the moves past `num_moves`.
    pub(super) fn keep_only_operands(&mut self, first: usize, num_moves: usize) {
        let is_void = |note: &mut Note| !matches!(note, Note::At(..) | Note::Operand(..));
        self.notes.extract_if(first.., is_void).for_each(drop);
        self.num_moves = num_moves;
    }

    #[inline]
    pub(super) fn note_vote(&mut self, merge: Block, reg: Reg, voter: Block) {
        if self.is_on {
            self.votes.add(((merge, reg.0), voter));
        }
    }

    #[cold]
    pub(super) fn add(&mut self, at: (Block, u32), note: Note) {
        if self.at.replace(at) != Some(at) {
            self.notes.add(Note::At(at.0, at.1));
        }
        self.num_moves += usize::from(matches!(note, Note::Move(_)));
        self.notes.add(note);
    }
}
