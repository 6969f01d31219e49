//! From virtual register numbers to values.

use super::KIND_BITS;
use crate::table::Buffer;
use alloc::vec::Vec;

/// Maps virtual register numbers to values. Those numbers are sparse, so the table is not cleared
/// between functions: each function's entries lie above those of the last.
#[derive(Debug, Default)]
pub(super) struct Names {
    /// `base` plus the value, then its class or `ALIAS`.
    pub entries: Vec<u32>,
    pub base: u32,
}

impl Names {
    /// Forgets the last function's `count` values.
    pub fn advance(&mut self, count: usize, num_vregs: usize) {
        self.base += (count as u32 + 1) << KIND_BITS;
        if self.base > u32::MAX / 4 {
            self.entries.fill(0);
            self.base = 1 << KIND_BITS;
        }
        self.entries.cover(num_vregs, 0);
    }
}

/// The value in a table entry, if it has this kind. Otherwise a number above all values.
#[inline]
pub(super) fn decode(entry: u32, base: u32, kind: u32) -> usize {
    (entry.wrapping_sub(base) ^ kind).rotate_right(KIND_BITS) as usize
}

/// Whether a table entry belongs to one of the function's `count` values.
#[inline]
pub(super) fn is_current(entry: u32, base: u32, count: usize) -> bool {
    ((entry.wrapping_sub(base) >> KIND_BITS) as usize) < count
}
