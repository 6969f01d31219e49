//! Why the walk did what it did. Only reasons are made from this, and only if they are asked for.

use crate::lir::op::Value;
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::Block;

/// A [`Reason`](crate::Reason) without its place, which the [`Note`] has.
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
pub(crate) enum Subject {
    /// The value is stored, or leaves its register for its slot.
    Loss(Value),
    /// The next of the assignment's moves.
    Move,
    /// The operand at this index of `Output::allocs` is in its slot.
    Operand(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Note {
    pub block: Block,
    pub inst: u32,
    pub subject: Subject,
    pub cause: Cause,
}

#[derive(Debug, Default)]
pub(crate) struct Journal {
    pub is_on: bool,
    /// In the order of the walk, so those of one block are together.
    pub notes: Vec<Note>,
    /// How many of them are on moves.
    pub(super) num_moves: usize,
}

impl Journal {
    pub(super) fn clear(&mut self) {
        self.notes.clear();
        self.num_moves = 0;
    }

    /// Takes back the notes from `first` on that are not on operands, and the moves past `num_moves`.
    pub(super) fn keep_only_operands(&mut self, first: usize, num_moves: usize) {
        let is_void = |note: &mut Note| !matches!(note.subject, Subject::Operand(_));
        self.notes.extract_if(first.., is_void).for_each(drop);
        self.num_moves = num_moves;
    }

    #[cold]
    pub(super) fn add(&mut self, note: Note) {
        self.num_moves += usize::from(matches!(note.subject, Subject::Move));
        self.notes.add(note);
    }
}
