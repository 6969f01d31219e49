//! Gives each global value its *column*: its bit in the live sets.

use super::intervals::Intervals;
use crate::analysis::Graph;
use crate::analysis::cfg::Rank;
use crate::lir::op::Value;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Column(u16);

impl Column {
    /// The column of values that stay in their block. Its bit is never set.
    const LOCAL: Column = Column(0);
    /// In place of a column: the live interval has to do.
    const LACKING: Column = Column(u16::MAX);

    #[inline]
    pub fn index(self) -> Option<usize> {
        (self != Self::LACKING).then_some(self.0.into())
    }

    /// The index of its word among the sets of all blocks. Without a column, one past any plane.
    #[inline]
    pub fn word(self, num_blocks: usize, block: Block) -> usize {
        usize::from(self.0 / 64) * num_blocks + block.index()
    }

    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }

    /// Whether its bit is set in a word of its plane.
    #[inline]
    pub fn is_in(self, word: u64) -> bool {
        word >> (self.0 % 64) & 1 != 0
    }
}

#[derive(Debug, Default)]
pub(super) struct Columns {
    pub of: Table<Value, Column>,
    pub count: usize,
    /// Whether every global value has a column.
    pub is_exact: bool,
    /// Scratch: per rank the first of the columns that come free after it, and per column the next.
    /// `LOCAL` ends these lists.
    ending: Table<Rank, Column>,
    next: Vec<Column>,
    free: Vec<Column>,
}

impl Columns {
    /// Uses at most `available` columns. If those are too few, the longest intervals go without:
    /// their values are the likeliest to be live all the way.
    pub fn assign(&mut self, graph: Graph<'_>, intervals: &Intervals, available: usize) {
        let globals = graph.code.globals();
        self.of.refill(graph.code.num_values(), Column::LOCAL);
        (self.count, self.is_exact) = (globals.len() + 1, true);
        if globals.len() < available.min(64) {
            for (column, &value) in (1..).zip(globals) {
                self.of[value] = Column(column);
            }
            return;
        }
        let mut longest = graph.cfg.order.len() as u32;
        while !self.share(graph, intervals, available, longest) {
            longest /= 4;
            self.is_exact = false;
        }
    }

    /// Values whose intervals do not overlap share a column. Only those that cover at most `longest`
    /// ranks get one.
    #[inline(never)]
    fn share(
        &mut self,
        Graph { cfg, code, .. }: Graph<'_>,
        intervals: &Intervals,
        available: usize,
        longest: u32,
    ) -> bool {
        self.ending.refill(cfg.order.len(), Column::LOCAL);
        self.next.refill(1, Column::LOCAL);
        self.free.clear();
        let mut released = 0;
        for &value in code.globals() {
            let (start, end) = (
                cfg.rank(code.values[value].def.block),
                intervals.end(value).rank(),
            );
            if end.0 - start.0 >= longest {
                self.of[value] = Column::LACKING;
                continue;
            }
            while self.free.is_empty() && released < start.0 {
                let mut ended = self.ending[Rank(released)];
                while ended != Column::LOCAL {
                    self.free.push(ended);
                    ended = self.next[usize::from(ended.0)];
                }
                released += 1;
            }
            let column = match self.free.pop() {
                Some(column) => column,
                None if self.next.len() >= available => return false,
                None => {
                    self.next.push(Column::LOCAL);
                    Column(self.next.len() as u16 - 1)
                }
            };
            self.of[value] = column;
            self.next[usize::from(column.0)] = core::mem::replace(&mut self.ending[end], column);
        }
        self.count = self.next.len();
        true
    }
}
