//! Jumps to merges: compares the current state with the one in which the merge starts.

use super::Walker;
use super::assignment::{Entry, Transfer};
use super::regs::{Place, Reg, agreeing};
use super::state::Track;
use crate::lir::op::Value;
use crate::table::Buffer;

use crate::table::NONE;
use regalloc2::Block;

impl Walker<'_> {
    /// Records the edge from the current block to `merge`, and goes on there if `continues`. The
    /// first edge decides the merge's state.
    #[inline]
    pub(super) fn jump_to(&mut self, merge: Block, continues: bool) {
        if !self.has_entry(merge) && self.adopt_entry(merge) {
            let entry = self.out.visits[merge].entry;
            self.out.add_edge(
                self.block,
                entry,
                self.state.origin,
                self.state.occupied,
                self.out.transfers.len(),
            );
            self.pass_entry(entry);
            return;
        }
        if !self.has_entry(merge) {
            self.decide_entry(merge);
        }
        self.compare_with_entry(merge);
        if continues {
            self.load_entry(merge);
        }
    }

    /// Records the edge of a trivial block without taking up its predecessor's state, provided that
    /// the edge needs no move and no store. Most do not.
    #[inline]
    pub(super) fn pass_through(&mut self, block: Block) -> bool {
        let code = self.facts.code;
        let data = &code.blocks[block];
        let Some(merge) = data
            .merge_after()
            .filter(|_| !data.is_merge & data.args.is_empty())
        else {
            return false;
        };
        let entry = self.out.visits[merge].entry;
        let exit = code
            .preds(block)
            .first()
            .map_or(NONE, |&pred| self.out.visits[pred].exit);
        let (Some(wanted), Some(&exit)) = (
            self.out.entries.get(entry as usize),
            self.out.exits.get(exit as usize),
        ) else {
            return false;
        };
        let right = wanted.contents.occupied;
        let (wanted, held) = (
            self.out.holders(wanted.contents),
            self.out.holders(exit.contents),
        );
        let is_dead = |reg: Reg| !self.facts.live.enters(held[reg.index()], merge);
        let agrees = (right - (agreeing(wanted, held) & exit.contents.occupied)).is_empty()
            && (exit.contents.occupied - right - exit.clean)
                .iter()
                .all(is_dead);
        if agrees {
            self.out
                .add_edge(block, entry, exit.origin, right, self.out.transfers.len());
        }
        agrees
    }

    #[inline(never)]
    fn compare_with_entry(&mut self, merge: Block) {
        let args = self.facts.code.args(self.block);
        let first_param = self.facts.values.first_param[merge];
        let entry = self.out.visits[merge].entry;
        let Entry {
            contents: wanted,
            params,
            has_slot_params,
            ..
        } = self.out.entries[entry as usize];
        let start = self.out.transfers.len();
        // The registers that hold what is wanted there, and those whose value stays in a register.

        let same = (agreeing(self.out.holders(wanted), &self.state.holders)
            & wanted.occupied
            & self.state.occupied)
            - params;
        let (mut right, mut kept) = (same, same);
        for reg in (wanted.occupied - same).iter() {
            let holder = self.out.holders(wanted)[reg.index()];
            let arg = args.get(holder.0.wrapping_sub(first_param.0) as usize);
            let value = arg.map_or(holder, |&arg| arg);
            let current = self.regs_of(value);
            kept |= current.when(arg.is_none());
            if current == reg.set() {
                right |= current;
            } else {
                let from = self.place_of(value);
                self.out
                    .transfers
                    .add(Transfer::new(value, from, Place::reg(reg), false));
            }
        }
        let in_slots = if has_slot_params { args } else { &[] };
        for (param, &value) in (first_param.0..).map(Value).zip(in_slots) {
            if self.track(param).is(Track::BORN_IN_SLOT) {
                let from = self.place_of(value);
                let is_stored = self.reg_of(value).is_none_or(|reg| self.is_stored(reg));
                self.read(from.regs());
                self.out
                    .transfers
                    .add(Transfer::new(value, from, Place::home(param), is_stored));
            }
        }
        for reg in self
            .entering(self.state.occupied - kept - self.state.clean, merge)
            .iter()
        {
            self.store(reg);
        }
        self.out
            .add_edge(self.block, entry, self.state.origin, right, start);
    }
}
