//! Saved copies of the register file, of which like ones share their memory.

use crate::lir::op::Value;
use crate::machine::{ROW, Reg, RegSet, agreeing, holding};
use crate::table::{Buffer, Span};
use alloc::vec::Vec;

/// The contents of the register file, kept in [`Rows`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Contents {
    pub occupied: RegSet,
    rows: Span,
}

/// Past this many rows, or one for a register file, contents are worth comparing with the last ones saved.
const FEW_ROWS: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Rows(Vec<[Value; ROW]>);

impl Rows {
    #[inline]
    pub(super) fn restart(&mut self, num_blocks: usize) {
        self.0.restart(num_blocks.min(FEW_ROWS + num_blocks / 4));
    }

    #[inline]
    pub(super) fn save(&mut self, holders: &[Value; Reg::COUNT], occupied: RegSet) -> Contents {
        let (start, rows) = (self.0.len(), holders.as_chunks().0);
        if (occupied.0 >> ROW == 0) & (start < FEW_ROWS) {
            self.0.add(rows[0]);
            let rows = Span::new(start, start + 1);
            return Contents { occupied, rows };
        }
        let count = occupied.end().div_ceil(ROW).max(1);
        let last = (start.checked_sub(count)).map(|last| self.0[last..].as_flattened());
        if last.is_none_or(|last| (occupied - agreeing(last, holders)).any()) {
            rows[..count].iter().for_each(|&row| self.0.add(row));
        }
        let rows = Span::new(self.0.len() - count, self.0.len());
        Contents { occupied, rows }
    }

    /// A buffer is held twice while it grows.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.0[..]) * 2
    }

    /// The value in each register. Only the occupied ones are meaningful.
    #[inline]
    pub fn holders(&self, contents: Contents) -> &[Value] {
        self.0[contents.rows.range()].as_flattened()
    }

    /// The register that holds `value`, as a set that is empty if none does.
    #[inline]
    pub fn find(&self, contents: Contents, value: Value) -> RegSet {
        holding(self.holders(contents), value) & contents.occupied
    }
}
