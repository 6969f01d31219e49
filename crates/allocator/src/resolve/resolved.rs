//! What the search for debug locations starts from.

use super::demand::Demand;
use super::frame::Frame;
use super::stores::Stores;
use crate::analysis::Facts;
use crate::assign::Assignment;
use crate::moves::Move;
use regalloc2::{Inst, VReg};

/// What the caller wants to find: a value, from one instruction up to another, under a number.
pub(super) type Label = (VReg, Inst, Inst, u32);

/// A function whose allocation is complete.
#[derive(Clone, Copy)]
pub(super) struct Resolved<'a> {
    pub facts: &'a Facts,
    pub assignment: &'a Assignment,
    pub demand: &'a Demand,
    pub stores: &'a Stores,
    pub frame: &'a Frame,
    pub edge_moves: &'a [Move],
}
