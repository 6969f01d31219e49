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

use super::Walker;
use super::merge_entry::Draft;
use super::regs::{ROW, Reg, RegSet};
use crate::lir::flat::Flat;
use regalloc2::Block;

/// The bytes that the walk may spend for each instruction, operand and branch argument. Blocks earn
/// nothing, as their own tables take their share of the 200 bytes that an element may cost. The
/// large functions of the benchmarks spend about half of this.
const BYTES_PER_ELEMENT: usize = 64;
/// A small function may spend this much however dense its moves are.
const LEAST_BUDGET: usize = 1 << 20;
/// Under stress, some functions get less than this.
pub(super) const STRESSED_BUDGET: u32 = 2000;
/// In a frugal walk, so many elements pay for one reload on an edge.
const ELEMENTS_PER_RELOAD: usize = 2;
/// And so many for one more row in the saved state of a block.
const ELEMENTS_PER_ROW: usize = 2;

/// The most that [`Assignment::cost`](super::Assignment::cost) may reach in the first walk.
#[inline]
pub(super) fn budget(code: &Flat) -> usize {
    code.size()
        .saturating_mul(BYTES_PER_ELEMENT)
        .max(LEAST_BUDGET)
}

impl Walker<'_> {
    #[inline]
    pub(super) fn is_overspent(&self) -> bool {
        self.out.cost() > self.budget
    }

    /// Stores the values that have just been defined and leave their block. Called before each
    /// instruction, so a terminator's results are stored in each successor.
    #[cold]
    pub(super) fn store_globals(&mut self) {
        let (code, live) = (self.facts.code, self.facts.live);
        let data = &code.blocks[self.block];
        if data.is_merge && self.inst == data.insts.start {
            let entry = &self.out.entries[self.out.visits[self.block].entry as usize];
            self.state.clean = self.state.occupied - entry.params;
        }
        for reg in (self.state.occupied - self.state.clean).iter() {
            if !live.is_local(self.holder(reg)) {
                self.store(reg);
            }
        }
    }

    /// The registers that saved states can afford. In a function of little but blocks, the first row.
    #[cold]
    pub(super) fn affordable_regs(&self) -> RegSet {
        let code = self.facts.code;
        let rows = code.size() / ELEMENTS_PER_ROW / code.num_blocks();
        RegSet(u64::MAX >> (Reg::COUNT - (rows * ROW).clamp(ROW, Reg::COUNT)))
    }

    /// Leaves in `draft` the parameters, which their arguments pay for, and the most needed others.
    #[cold]
    pub(super) fn thin_out(&self, draft: &mut Draft, merge: Block) {
        let (code, values) = (self.facts.code, self.facts.values);
        let affordable = code.size() / ELEMENTS_PER_RELOAD / code.num_merge_edges;
        draft.occupied &= self.affordable_regs();
        let mut ranked = [(0, 0); Reg::COUNT];
        let mut count = 0;
        for reg in draft.occupied.iter() {
            let value = draft.holders[reg.index()];
            if values.info[value].block != merge {
                ranked[count] = (self.distance(value, true), reg.0);
                count += 1;
            }
        }
        if count > affordable {
            ranked[..count].select_nth_unstable(affordable);
            for &(_, reg) in &ranked[affordable..count] {
                draft.occupied -= Reg(reg).set();
            }
        }
    }
}
