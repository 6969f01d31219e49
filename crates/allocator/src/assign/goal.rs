//! A trace that ends at a merge which has its state tries to arrive in that state, so that its last edge needs
//! no moves. The registers that the merge wants filled are *due*.

use super::journal::Cause;
use super::walk::Walk;
use crate::lir::op::Value;
use crate::machine::{ROW, Reg, RegSet, holding};
use regalloc2::Block;

impl Walk<'_> {
    /// Takes up the goal of the trace that ends with `last`, if it has one.
    #[inline]
    pub(super) fn aim(&mut self, last: Block) {
        let facts = self.facts;
        let goal = (facts.blocks[last].merge_after()).and_then(|merge| self.record.entry_of(merge));
        self.choices.due = RegSet::EMPTY;
        let Some(entry) = goal.map(|goal| &self.record.entries[goal]) else {
            return;
        };
        self.choices.due = entry.contents.occupied;
        let rows = self
            .record
            .rows
            .holders(entry.contents)
            .as_chunks::<ROW>()
            .0;
        (self.due_values.as_chunks_mut().0.iter_mut().zip(rows)).for_each(|(to, row)| *to = *row);
        let passed = facts.code.passed_by(last, entry.block);
        for reg in entry.params.iter() {
            let value = passed(self.due_values[reg.index()]);
            self.due_values[reg.index()] = value;
            let web = self.preferences[value.0 as usize].web;
            if web.is_variable() {
                let web = &mut self.webs[web.0 as usize];
                (web.reg, web.is_decided, web.due_in) = (reg.into(), true, self.trace);
            }
        }
    }

    #[inline]
    fn due_regs(&self, value: Value) -> RegSet {
        let due = self.choices.due;
        holding(&self.due_values[..due.end().next_multiple_of(ROW)], value) & due
    }

    /// The registers in which `value` is due, or else that of its web.
    #[inline]
    pub(super) fn due_place(&self, value: Value) -> RegSet {
        let own = self.web(value).reg.set();
        self.due_regs(value).prefer(own).or(own)
    }

    /// Of `regs`, which are all due, the one that `value` is likeliest to have left when its own value comes.
    /// One that comes soon after is best, as that keeps the others for longer lives.
    #[inline(never)]
    pub(super) fn borrow_due(&self, value: Value, regs: RegSet) -> Reg {
        let values = &self.facts.code.values;
        let slack = |reg: Reg| {
            let def = values[self.due_values[reg.index()]].def;
            let comes = if def < self.next_op {
                u32::MAX / 2
            } else {
                def
            };
            comes.checked_sub(values[value].last).unwrap_or(!comes)
        };
        regs.iter()
            .min_by_key(|&reg| slack(reg))
            .unwrap_or(regs.first())
    }

    /// Frees the register in which `def` is due, by moving its value aside or to where that is due. The edge
    /// would have to make one move or two instead, and might be empty without. The instruction reads `inputs`.
    #[inline]
    pub(super) fn vacate_due(&mut self, def: Value, inputs: RegSet) -> Option<Reg> {
        let (due, occupied) = (self.choices.due, self.regs.occupied());
        let reg = (self.web(def).reg.set() & due & occupied).iter().next()?;
        let other = self.regs.holder(reg);
        if self.due_values[reg.index()] != def {
            return None;
        }
        let crosses = self.preference(other).benefit > 0.0 && self.choices.callee_saved.has(reg);
        let aside = self.class(self.facts.machine.class_of(reg)) & self.paid_for();
        let aside = (aside - due) & (self.choices.callee_saved | RegSet::ALL.when(!crosses));
        let to = (self.due_regs(other).or(aside) - occupied - inputs)
            .iter()
            .next()?;
        self.relocate(reg, to, Cause::Evicted(def));
        Some(reg)
    }
}
