//! In a [frugal](crate::assign::frugal) walk, keeps a merge to what its edges can afford to reload.

use super::draft::Draft;
use crate::assign::choose::View;
use crate::assign::frugal::affordable_regs;
use crate::machine::{Reg, RegSet};
use regalloc2::Block;

/// So many elements pay for one reload on an edge.
const ELEMENTS_PER_RELOAD: usize = 2;

/// Leaves in `draft` the parameters, which their arguments pay for, and the most needed others.
#[cold]
pub(super) fn thin_out(view: View<'_>, draft: &mut Draft, merge: Block) {
    let facts = view.cx.facts;
    let affordable = facts.code.size() / ELEMENTS_PER_RELOAD / facts.blocks.num_merge_edges();
    draft.remove(RegSet::ALL - affordable_regs(facts));
    let mut ranked = [(0, 0); Reg::COUNT];
    let mut count = 0;
    for reg in draft.occupied().iter() {
        let value = draft.holder(&view.state.regs, reg);
        if facts.code.values[value].def.block != merge {
            ranked[count] = (view.distance(value, true), reg.0);
            count += 1;
        }
    }
    if count > affordable {
        ranked[..count].select_nth_unstable(affordable);
        for &(_, reg) in &ranked[affordable..count] {
            draft.remove(Reg(reg).set());
        }
    }
}
