//! The one decision at a merge: which values start it in a register, and in which. The trace that holds
//! the merge makes it, from the state of one predecessor and from what the facts say of the others.
//!
//! A loop's header is [planned](header) from what the whole loop uses. Any other merge [keeps](join) what
//! arrives, less what the other edges would pay too much for. Many edges [vote] on that.

mod draft;
mod header;
mod join;
mod vote;

pub(super) use draft::Draft;

use super::assignment::{Entry, Origin};
use super::frugal;
use super::journal::{Cause, Note};
use super::walk::Walk;
use crate::analysis::Facts;
use crate::machine::{Reg, RegSet};
use crate::table::Span;
use regalloc2::Block;

impl Walk<'_> {
    /// Decides the state of the current block, a merge, and takes it up. The walk has that of `from`.
    #[inline(never)]
    pub(super) fn enter_merge(&mut self, draft: &mut Draft, from: Block) {
        let (facts, merge) = (self.facts, self.block);
        self.inst = facts.blocks[from].insts.last();
        (draft.from, draft.barred) = (from, barred(facts, merge));
        draft.surviving = self.entering(facts.cfg.nodes[from].source, merge);
        (draft.kept, draft.placed, draft.outvoted) = Default::default();
        let own = facts.cfg.headed_by(merge);
        self.ahead.is_swept &= own.is_none();
        let cause = match own
            .and_then(|own| facts.loops.summary(own))
            .filter(|_| self.looks_ahead)
        {
            Some(summary) => {
                header::plan(self, draft, summary);
                Cause::Loop
            }
            None => {
                join::plan(self, draft);
                Cause::Exposed
            }
        };
        if self.is_frugal {
            self.thin_out(draft);
        }
        self.adopt(draft, cause);
    }

    #[inline(always)]
    fn adopt(&mut self, draft: &Draft, cause: Cause) {
        let (facts, merge) = (self.facts, self.block);
        let (passed, first_param) = (
            facts.code.passed_by(draft.from, merge),
            facts.code.bodies[merge].first_value,
        );
        let (mut params, mut is_exact) = (
            RegSet::EMPTY,
            (draft.surviving - draft.kept - self.regs.clean()).is_empty(),
        );
        for reg in draft.placed.iter() {
            let value = draft.values[reg.index()];
            params |= reg.set().when(value >= first_param);
            is_exact &= self.regs.regs_of(passed(value)) == reg.set();
        }
        if self.record.journal.is_on {
            self.explain_losses(draft, cause);
        }
        self.report_reads();
        self.regs.keep_only(draft.kept);
        draft
            .placed
            .iter()
            .for_each(|reg| self.regs.take(reg, draft.values[reg.index()], false));
        let mut has_slot_params = false;
        for param in facts.code.params(&facts.blocks, merge) {
            let (reg, web) = (self.regs.reg_of(param), self.preference(param).web);
            let web = &mut self.webs[web.0 as usize];
            web.is_in_slot = reg.is_none() && facts.code.values[param].is_used();
            if web.is_in_slot {
                has_slot_params = true;
                self.record.define_in_slot(param);
            } else if let Some(reg) = reg.filter(|_| web.due_in != self.trace) {
                (web.reg, web.is_decided) = (reg.into(), true);
            }
        }
        let untouched = self.regs.occupied();
        let contents = self.record.rows.save(self.regs.holders(), untouched);
        let entry = self.record.add_entry(Entry {
            block: merge,
            contents,
            params,
            has_slot_params,
            read: RegSet::EMPTY,
            first: draft.from,
            is_first_exact: is_exact & !has_slot_params,
            is_planned: matches!(cause, Cause::Loop),
            edges: Span::default(),
        });
        // Other edges may arrive with a value not yet stored, so no register is clean.
        self.regs.resume(Origin { entry, untouched }, RegSet::EMPTY);
    }

    #[cold]
    fn explain_losses(&mut self, draft: &Draft, cause: Cause) {
        let is_placed = |value| {
            draft
                .placed
                .iter()
                .any(|reg| draft.values[reg.index()] == value)
        };
        let mut lost =
            (draft.surviving - draft.kept).filter(|reg| !is_placed(self.regs.holder(reg)));
        if matches!(cause, Cause::Loop) {
            return self.note_losses(lost, cause);
        } else if self.is_frugal {
            return self.note_losses(lost, Cause::Budget);
        }
        self.note_losses(lost & (draft.barred | draft.outvoted), Cause::OnStack);
        lost -= draft.barred | draft.outvoted;
        self.note_losses(lost - draft.placed, cause);
        for reg in (lost & draft.placed).iter() {
            let by = draft.values[reg.index()];
            self.note(Note::Loss(self.regs.holder(reg), Cause::Evicted(by)));
        }
    }

    /// In a [frugal] walk, leaves the parameters, which their arguments pay for, and of the others as many
    /// as the edges can afford to reload.
    #[cold]
    fn thin_out(&mut self, draft: &mut Draft) {
        draft.remove(RegSet::ALL - frugal::affordable_regs(self.facts));
        let (mut ranked, mut count) = ([(0, 0); Reg::COUNT], 0);
        for reg in draft.occupied().iter() {
            let value = draft.holder(self, reg);
            if self.facts.code.values[value].block != self.block {
                ranked[count] = (self.distance(value, true), reg.0);
                count += 1;
            }
        }
        let affordable = frugal::affordable_reloads(self.facts);
        if count > affordable {
            ranked[..count].select_nth_unstable(affordable);
            (ranked[affordable..count].iter()).for_each(|&(_, reg)| draft.remove(Reg(reg).set()));
        }
    }
}

/// The registers that a jump to `merge` clobbers.
#[inline]
fn barred(facts: &Facts, merge: Block) -> RegSet {
    if !facts.code.has_clobbering_jump {
        return RegSet::EMPTY;
    }
    let calls =
        (facts.cfg.preds(merge)).filter_map(|pred| facts.code.final_call(&facts.blocks, pred));
    calls.fold(RegSet::EMPTY, |barred, call| {
        barred | facts.calls.clobbers[call]
    })
}
