//! Jumps to merges. The first edge to arrive decides the state in which a merge starts, from what
//! the facts say of the others. Each later edge notes how it differs from that.

mod draft;
mod edge;
mod header;
mod join;
mod recount;
mod thin;

use draft::Draft;
pub(super) use edge::pass_through;
pub(super) use recount::recount;

use super::inst::Step;
use super::state::State;
use crate::analysis::Facts;
use crate::machine::RegSet;
use regalloc2::Block;

#[derive(Debug, Default)]
pub(super) struct Merges {
    draft: Draft,
    join: join::Join,
}

impl Merges {
    /// Records the edge from the current block to `merge`. If it is the first, the state is the
    /// merge's afterwards.
    #[inline]
    pub fn jump(&mut self, step: &mut Step<'_>, merge: Block) {
        if let Some(entry) = step.state.record.entry_of(merge) {
            return edge::adapt(step.cx, step.state, merge, entry);
        }
        let (cx, draft) = (step.cx, &mut self.draft);
        let surviving = surviving(cx, step.state, merge);
        draft.start(cx.code.num_values(), barred(cx, merge));
        if let Some(summary) = cx.planned_loop(merge) {
            header::plan(step, draft, merge, summary, surviving);
        } else {
            draft.keep(surviving - draft.barred());
            self.join.plan(step, draft, merge);
        }
        if cx.is_frugal {
            thin::thin_out(step.view(), draft, merge);
        }
        edge::decide(step, draft, merge, surviving);
    }
}

/// The registers whose value is live into `merge`. Of the values at a jump only the arguments can
/// be dead there, or those of which liveness knows only the interval.
#[inline]
fn surviving(facts: &Facts, state: &State, merge: Block) -> RegSet {
    if !facts.liveness.is_exact() {
        return state.entering(facts, state.regs.occupied(), merge);
    }
    let args = facts.code.bodies[state.block].args().range();
    let args = facts.code.ops[args.clone()]
        .iter()
        .zip(&facts.liveness.kills[args]);
    args.fold(state.regs.occupied(), |regs, (arg, &dies)| {
        regs - state.regs.regs_of(arg.value).when(dies)
    })
}

/// The registers that no value can arrive in, as a jump to `merge` clobbers them.
#[inline]
fn barred(facts: &Facts, merge: Block) -> RegSet {
    if !facts.code.has_clobbering_jump {
        return RegSet::EMPTY;
    }
    let clobbers = |&pred: &Block| {
        let latest = facts.code.bodies[pred].calls.range().next_back()?;
        (facts.code.calls[latest].inst == facts.blocks[pred].insts.last())
            .then(|| facts.calls.clobbers[latest])
    };
    let preds = facts.cfg.preds(&facts.blocks, merge).iter();
    preds
        .filter_map(clobbers)
        .fold(RegSet::EMPTY, |barred, more| barred | more)
}
