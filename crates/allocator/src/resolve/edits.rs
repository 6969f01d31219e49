//! Sorts the function's moves by instruction, which is the order of `Output::edits`.

use super::edges::Edges;
use super::stores::Stores;
use crate::analysis::Facts;
use crate::assign::Assignment;
use crate::moves::Move;
use crate::table::Buffer;
use alloc::vec::Vec;

/// The list that a move is in.
#[derive(Clone, Copy, Debug)]
pub(super) enum List {
    EarlyStore,
    LateStore,
    Walk,
    Edge,
}

/// All moves of a function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edits<'a> {
    pub stores: &'a Stores,
    of_walk: &'a [Move],
    of_edges: &'a [Move],
    num_insts: usize,
}

impl<'a> Edits<'a> {
    #[inline]
    pub fn new(
        facts: &Facts,
        assignment: &'a Assignment,
        stores: &'a Stores,
        edges: &'a Edges,
    ) -> Self {
        Self {
            stores,
            of_walk: &assignment.moves,
            of_edges: &edges.moves,
            num_insts: facts.blocks.num_insts,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.stores.early.len() + self.stores.late.len() + self.of_walk.len() + self.of_edges.len()
    }

    /// Visits each move with its index among the edits, which start at `first`. The moves of one list are
    /// visited in its order. `cursors` is scratch.
    #[inline]
    pub fn place(
        &self,
        first: usize,
        cursors: &mut Vec<u32>,
        mut visit: impl FnMut(List, &Move, u32),
    ) {
        let (stores, of_walk) = (self.stores, self.of_walk);
        cursors.refill(self.num_insts, 0);
        let cursors = &mut cursors[..];
        for list in [&stores.early, of_walk, self.of_edges] {
            (list.iter()).for_each(|step| cursors[step.inst as usize] += 1);
        }
        (stores.late.iter()).for_each(|(_, step)| cursors[step.inst as usize] += 1);
        let mut end = first as u32;
        for cursor in cursors.iter_mut() {
            end += core::mem::replace(cursor, end);
        }
        let mut place = |list, steps: &[Move]| {
            for step in steps {
                let cursor = &mut cursors[step.inst as usize];
                visit(list, step, *cursor);
                *cursor += 1;
            }
        };
        place(List::EarlyStore, &stores.early);
        let mut placed = 0;
        for &(moves_before, store) in &stores.late {
            place(List::Walk, &of_walk[placed..moves_before as usize]);
            place(List::LateStore, &[store]);
            placed = moves_before as usize;
        }
        place(List::Walk, &of_walk[placed..]);
        place(List::Edge, self.of_edges);
    }
}
