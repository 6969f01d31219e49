//! What the search for debug locations starts from.

use super::demand::Demand;
use super::frame::Frame;
use super::stores::Stores;
use crate::analysis::Facts;
use crate::analysis::code::Reader;
use crate::assign::Assignment;
use crate::moves::Move;
use regalloc2::{Inst, VReg};

/// What the caller wants to find: for each label its value, its instructions and its number.
#[derive(Clone, Copy)]
pub(crate) struct Labels<'a> {
    pub requests: &'a [(VReg, Inst, Inst, u32)],
    pub names: &'a Reader,
}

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
