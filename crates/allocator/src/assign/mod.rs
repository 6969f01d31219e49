//! Assigns registers, one trace at a time.
//!
//! A trace starts from the state that its predecessor left and is walked as straight-line code.
//! The state is the register file alone: a value is in at most one register, and a live value that
//! is in none is in its home slot. The trace that holds a merge decides the state in which the
//! merge starts, so hot traces choose and cold ones adapt.
//!
//! Nothing is stored here. Where a value must be in its slot an [`Eviction`] is noted, and where an
//! edge disagrees with its merge an [`Edge`]; resolution turns those into moves.
//!
//! | Part | Does |
//! |---|---|
//! | [`assigner`], [`traces`] | the order of work |
//! | [`registers`], [`walk`] | the register file, and the few ways to change it |
//! | [`lookahead`], [`choose`] | next uses; which register to take, and which value to evict |
//! | [`goal`] | what the merge at the end of the trace wants |
//! | [`inst`], [`merge`] | one instruction; one merge |
//! | [`edges`] | afterwards, how each edge differs from its merge |

mod assigner;
mod assignment;
mod choose;
mod contents;
mod edges;
mod frugal;
mod goal;
mod inst;
mod journal;
mod lookahead;
mod merge;
mod registers;
mod traces;
mod walk;

pub(crate) use assigner::Assigner;
pub(crate) use assignment::{Assignment, Edge, EntryId, Eviction, Home, Load, Origin};
pub(crate) use contents::Contents;
pub(crate) use inst::Plan;
pub(crate) use journal::{Cause, Note};
