//! Keeps the number of moves in proportion to the function.
//!
//! One edge or call can cost a move for every register, so a function of little else would need
//! dozens of moves per instruction, and the memory for them. The walk therefore has a budget. If it
//! overspends, it starts again *frugally*:
//!
//! - A value that leaves its block is stored as soon as it is defined, so no eviction repeats.
//! - A merge keeps only as many values in registers as its edges can afford to reload.
//! - A value whose register is clobbered is not moved to another.
//!
//! That is at most a store per def, a load per use and a few moves per edge and argument.

use super::journal::Cause;
use super::walk::Walk;
use crate::analysis::Facts;
use crate::machine::{ROW, Reg, RegSet};

/// The bytes that the walk may spend for each instruction, operand and branch argument.
const BYTES_PER_ELEMENT: usize = 48;
/// Each block takes this much of that, as its own tables need more than the 200 bytes that an
/// element may cost.
const BYTES_PER_BLOCK: usize = 112;
/// A small function may spend this much however dense its moves are.
const LEAST_BUDGET: usize = 1 << 18;
/// Under stress, some functions get less than this.
pub(super) const STRESSED_BUDGET: u32 = 2000;
/// In a frugal walk, so many elements pay for one reload on an edge, or for one more row in the saved
/// state of a block.
const ELEMENTS_PER_RELOAD: usize = 3;
const ELEMENTS_PER_ROW: usize = 3;

/// The bytes that the records of the first walk may take.
#[inline]
pub(super) fn budget(facts: &Facts) -> usize {
    (facts.code.size().saturating_mul(BYTES_PER_ELEMENT))
        .saturating_sub(facts.blocks.len() * BYTES_PER_BLOCK)
        .max(LEAST_BUDGET)
}

/// Stores the values that have just been defined and leave their block. Called before each
/// instruction, so a terminator's results are stored in each successor, or in the merge beyond an edge block.
#[cold]
pub(super) fn store_globals(walk: &mut Walk<'_>) {
    let (facts, block) = (walk.facts, walk.block);
    if walk.inst == facts.blocks[block].insts.start
        && let Some(entry) = walk.record.entry_of(block)
    {
        let older = walk.regs.occupied() - walk.record.entries[entry].params;
        let stored = older.filter(|reg| {
            !facts
                .code
                .is_from_terminator(&facts.blocks, walk.regs.holder(reg))
        });
        walk.regs.mark_clean(stored);
    }
    let leaving = (walk.regs.occupied() - walk.regs.clean()).filter(|reg| {
        let info = &facts.code.values[walk.regs.holder(reg)];
        info.last >= facts.code.bodies[info.block].end
    });
    walk.note_losses(leaving, Cause::Budget);
    leaving.iter().for_each(|reg| walk.store(reg));
}

/// How many values, besides its parameters, a merge may want in registers.
#[cold]
pub(super) fn affordable_reloads(facts: &Facts) -> usize {
    facts.code.size() / ELEMENTS_PER_RELOAD / facts.blocks.num_merge_edges
}

/// The registers that saved states can afford. In a function of little but blocks, the first row.
#[cold]
pub(super) fn affordable_regs(facts: &Facts) -> RegSet {
    let rows = facts.code.size() / ELEMENTS_PER_ROW / facts.blocks.len();
    RegSet(u64::MAX >> (Reg::COUNT - (rows * ROW).clamp(ROW, Reg::COUNT)))
}
