//! Gives each value that leaves its block a *column*: its bit in the live sets. The sweep goes backwards,
//! so a value takes one at its last use and gives it up at its definition.

use crate::table::bits;
use alloc::collections::VecDeque;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Column(u16);

impl Column {
    /// The column of the values whose interval has to do. Its bit is always set.
    pub const NONE: Column = Column(0);

    #[inline]
    pub fn plane(self) -> usize {
        usize::from(self.0 / 64)
    }

    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }

    /// Sets its bit in a word of its plane, and tells whether it was set.
    #[inline]
    pub fn add_to(self, word: &mut u64) -> bool {
        self.is_in(core::mem::replace(word, *word | self.bit()))
    }

    /// Whether its bit is set in a word of its plane.
    #[inline]
    pub fn is_in(self, word: u64) -> bool {
        word >> (self.0 % 64) & 1 != 0
    }
}

#[derive(Debug, Default)]
pub(super) struct Columns {
    count: usize,
    available: usize,
    /// Each with the point before which it is free. The highest points come first.
    free: VecDeque<(Column, u32)>,
}

impl Columns {
    pub fn reset(&mut self, available: usize) {
        (self.count, self.available) = (1, available);
        self.free.clear();
    }

    /// A column for an interval with this `end`. One that `is_stretched` ends beyond the sweep's
    /// point, so it needs a column that has been free for long.
    #[inline]
    pub fn take(&mut self, end: u32, is_stretched: bool) -> Column {
        if self.count.is_multiple_of(64) || self.count >= self.available {
            let reused = match is_stretched {
                true => self.free.pop_front_if(|free| end <= free.1),
                false => self.free.pop_back(),
            };
            if reused.is_some() || self.count >= self.available {
                return reused.map_or(Column::NONE, |free| free.0);
            }
        }
        self.count += 1;
        Column(self.count as u16 - 1)
    }

    /// Frees the columns in `word`, whose values are defined in the block with this `head`.
    #[inline]
    pub fn release(&mut self, plane: usize, word: u64, head: u32) {
        bits(word).for_each(|bit| {
            self.free
                .push_back((Column((plane * 64 + bit) as u16), head))
        });
    }
}
