//! Records which register each labelled value is in, for the debug locations.

use super::Walker;
use super::assignment::Residence;
use super::regs::Reg;
use super::state::Track;
use crate::lir::op::Value;
use crate::table::Buffer;
use crate::table::Span;

/// So many residences are recorded before any are joined.
const JOIN_AT_LEAST: usize = 1024;

impl Walker<'_> {
    pub(super) fn mark_labelled(&mut self) {
        self.scratch.join_residences_at = JOIN_AT_LEAST;
        for label in self.facts.labels {
            if let Some((value, _)) = self.facts.values.find(label.0.vreg()) {
                self.track_mut(value).mark(Track::LABELLED);
            }
        }
    }

    /// Called after each instruction. Its moves all precede it, so a value that it did not define
    /// was already in its present register when it started.
    #[cold]
    pub(super) fn note_residences(&mut self) {
        let (code, values) = (self.facts.code, self.facts.values);
        let ops = code.inst_ops(self.inst);
        for reg in self.state.occupied.iter() {
            let value = self.holder(reg);
            let is_always_stored = self.is_frugal && !self.facts.live.is_local(value);
            if !is_always_stored && !ops.range().contains(&(values.info[value].def_op as usize)) {
                self.reside(value, reg);
            }
        }
        for op in code.ops[ops.range()]
            .iter()
            .filter(|op| op.is_use() && op.is_kill())
        {
            let preg = self.allocs[ops.start as usize + op.position()].as_reg();
            self.reside(
                op.value,
                preg.map_or(Reg::NONE, |preg| self.facts.machine.reg(preg.index())),
            );
        }
    }

    fn reside(&mut self, value: Value, reg: Reg) {
        if !self.track(value).is(Track::LABELLED) {
            return;
        }
        let latest = &mut self.residences[reg.index()];
        match self.out.residences.get_mut(*latest as usize) {
            Some(last) if (last.value, last.reg, last.insts.end) == (value, reg, self.inst) => {
                last.insts.end += 1
            }
            _ => {
                // A trace leaves gaps that later ones fill, so joining now and then saves much memory.
                let len = self.out.residences.len();
                if len >= self.scratch.join_residences_at {
                    self.out.join_residences();
                    self.scratch.join_residences_at =
                        self.out.residences.len() + len / 4 + JOIN_AT_LEAST;
                }
                *latest = self.out.residences.len() as u32;
                self.out.residences.add(Residence {
                    value,
                    reg,
                    insts: Span {
                        start: self.inst,
                        end: self.inst + 1,
                    },
                });
            }
        }
    }
}
