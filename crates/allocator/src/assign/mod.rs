//! Assigns registers, one trace at a time.
//!
//! A trace starts from the state that its predecessor left and is walked as straight-line code.
//! The state is the register file alone: a value is in at most one register, and a live value that
//! is in none is in its home slot. The first edge to reach a merge decides the state in which the
//! merge starts, so hot traces choose and cold ones adapt.
//!
//! Nothing is stored here. Where a value must be in its slot an [`Eviction`] is noted, and where an
//! edge disagrees with its merge an [`Edge`]; resolution turns those into moves.
//!
//! | Part | Owns |
//! |---|---|
//! | [`registers`], [`state`] | the register file, and the record of what changed it |
//! | [`lookahead`], [`web_regs`] | next uses and hints |
//! | [`choose`] | the registers to choose from |
//! | [`inst`], [`merge`] | the plan of one instruction, the draft of one merge |
//! | [`walk`] | all of them, and the order of work |

mod assignment;
mod choose;
mod frugal;
mod inst;
mod journal;
mod lookahead;
mod merge;
mod registers;
mod state;
mod walk;
mod web_regs;

pub(crate) use assignment::{Assignment, Contents, Edge, EntryId, Eviction, Home, Origin};
pub(crate) use inst::Plan;
pub(crate) use journal::{Cause, Note, Subject};
pub(crate) use walk::Assigner;

use crate::analysis::loop_uses::Summary;
use crate::analysis::{Advice, Facts};
use regalloc2::Block;

/// What stays the same throughout one walk.
struct Context<'a> {
    facts: &'a Facts,
    advice: &'a Advice,
    /// Whether this is a second walk, which spares moves. The first has a budget: see [`frugal`].
    is_frugal: bool,
    budget: usize,
}

impl core::ops::Deref for Context<'_> {
    type Target = Facts;
    #[inline]
    fn deref(&self) -> &Facts {
        self.facts
    }
}

impl<'a> Context<'a> {
    #[inline]
    fn is_overspent(&self, record: &Assignment) -> bool {
        record.bytes() > self.budget
    }

    /// The loop that `merge` heads, if its registers are to be planned.
    #[inline]
    fn planned_loop(&self, merge: Block) -> Option<&'a Summary> {
        self.advice.loops.summary(self.cfg.headed_by(merge)?)
    }
}
