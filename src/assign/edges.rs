//! Jumps to merges: compares the current state with the one in which the merge starts.

use super::Walker;
use super::assignment::{Edge, Transfer};
use super::regs::{Place, RegSet};
use super::state::Track;
use crate::lir::op::Value;
use crate::table::Span;
use regalloc2::Block;

impl Walker<'_> {
    /// Records the edge from the current block to `merge`. The first edge decides its state.
    pub(super) fn jump_to(&mut self, merge: Block) {
        if !self.has_entry(merge) {
            self.decide_entry(merge);
        }
        let args = self.facts.code.args(self.block);
        let first_param = self.facts.values.first_param[merge];
        let entry = self.out.visits[merge].entry;
        let wanted = self.out.entries[entry as usize].contents;
        let start = self.out.transfers.len();
        // The registers that hold what is wanted there, and those whose value stays in a register.
        let (mut right, mut kept) = (RegSet::EMPTY, RegSet::EMPTY);
        for reg in wanted.occupied.iter() {
            let holder = self.out.holders(wanted)[reg.index()];
            let arg = args.get(holder.0.wrapping_sub(first_param.0) as usize);
            let value = arg.map_or(holder, |&arg| arg);
            let current = self.regs_of(value);
            kept |= current.when(arg.is_none());
            if current == reg.set() {
                right |= current;
            } else {
                let from = self.place_of(value);
                self.out.transfers.push(Transfer {
                    value,
                    from,
                    to: Place::reg(reg),
                    is_stored: false,
                });
            }
        }
        for (param, &value) in (first_param.0..).map(Value).zip(args) {
            if self.track(param).is(Track::BORN_IN_SLOT) {
                let from = self.place_of(value);
                let is_stored = self.reg_of(value).is_none_or(|reg| self.is_stored(reg));
                self.read(from.regs());
                self.out.transfers.push(Transfer {
                    value,
                    from,
                    to: Place::home(param),
                    is_stored,
                });
            }
        }
        for reg in self
            .entering(self.state.occupied - kept - self.state.clean, merge)
            .iter()
        {
            self.store(reg);
        }
        let index = self.out.edges.len() as u32;
        let previous = core::mem::replace(&mut self.out.entries[entry as usize].last_edge, index);
        let transfers = Span::new(start, self.out.transfers.len());
        self.out.edges.push(Edge {
            from: self.block,
            entry,
            previous,
            origin: self.state.origin,
            right,
            transfers,
        });
    }
}
