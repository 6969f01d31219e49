//! The largest functions that are accepted. Past a limit, allocation fails at once with
//! [`ErrorKind::TooLarge`]. Nesting depth has no limit of its own.

use crate::ErrorKind;
use regalloc2::Function;

/// Instructions in a function.
pub const MAX_INSTS: usize = 1 << 26;
/// Blocks in a function.
pub const MAX_BLOCKS: usize = 1 << 24;
/// Virtual register numbers in a function, unused ones included.
pub const MAX_VALUES: usize = 1 << 26;
/// Operands in a function. Edges, block parameters and branch arguments each have the same limit.
pub const MAX_OPERANDS: usize = 1 << 27;
/// Operands of one instruction.
pub const MAX_INST_OPERANDS: usize = 1 << 16;
/// Units of the spill area that one value takes.
pub const MAX_SLOT_SIZE: usize = 1 << 12;
/// Units in the spill area, which is as many as `regalloc2::SpillSlot` can name.
pub const MAX_FRAME_SIZE: usize = 1 << 24;

/// Tests the limits that take no time to test.
#[inline]
pub(crate) fn admit<F: Function + ?Sized>(function: &F) -> Result<(), ErrorKind> {
    within("instructions", function.num_insts(), MAX_INSTS)?;
    within("blocks", function.num_blocks(), MAX_BLOCKS)?;
    within("virtual registers", function.num_vregs(), MAX_VALUES)
}

#[inline]
pub(crate) fn within(what: &'static str, count: usize, limit: usize) -> Result<(), ErrorKind> {
    if count > limit {
        return Err(ErrorKind::TooLarge(what, limit));
    }
    Ok(())
}
