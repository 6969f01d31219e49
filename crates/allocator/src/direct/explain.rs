//! Gives each move its reason, from the notes that placing took. The code is final by then.

use super::Finished;
use super::place::{Note, Purpose};
use crate::Reason;
use crate::lir::op::Op;
use crate::machine::Reg;
use crate::moves::Move;
use alloc::vec::Vec;
use regalloc2::{Block, Function, Inst, Operand, PRegSet};

impl<F: Function + ?Sized> Finished<'_, F> {
    /// The reasons of the moves, in the order of their making.
    pub fn reasons(&self) -> Vec<Reason> {
        let mut reasons = Vec::new();
        for note in &self.placer.notes {
            let moves = &self.placer.moves[reasons.len()..note.end];
            reasons.extend(moves.iter().map(|step| self.reason(note, step)));
        }
        reasons
    }

    fn reason(&self, note: &Note, step: &Move) -> Reason {
        let at = Inst(step.inst);
        match (note.purpose, step.from.as_home()) {
            (Purpose::Edge(block), _) => Reason::Merge {
                block,
                decided_by: self.placer.starts[block].first_from,
            },
            (Purpose::FixedDef { from_calls: true }, _) => Reason::CallsAhead,
            (Purpose::FixedDef { .. }, _) => Reason::Fixed(at.prev()),
            (Purpose::Spill(_), _) => self.displacing(at, step.from.regs().first()),
            (Purpose::Operands, Some(home)) => self.latest_spill(note.block, at, Reg(home.0 as u8)),
            (Purpose::Operands, None) => match self.claimant(at, step.to.regs().first()) {
                Some(def) if Op::new(def, 0).is_reuse() => Reason::Reused { by: def.vreg(), at },
                Some(_) => Reason::Fixed(at),
                None => Reason::Transit,
            },
        }
    }

    /// The operand of `inst` that is in `reg`; a def, if there is one.
    fn claimant(&self, inst: Inst, reg: Reg) -> Option<Operand> {
        let operands = self
            .function
            .inst_operands(inst)
            .iter()
            .zip(self.output.inst_allocs(inst));
        let there = operands.filter(|&(_, &place)| place == self.machine.allocations[reg.index()]);
        there
            .map(|(&operand, _)| operand)
            .min_by_key(|&operand| Op::new(operand, 0).is_use())
    }

    fn displacing(&self, at: Inst, home: Reg) -> Reason {
        match self.claimant(at, home) {
            _ if self.function.inst_clobbers(at) != PRegSet::empty() => Reason::Call(at),
            Some(operand) => Reason::Evicted {
                by: operand.vreg(),
                at,
            },
            None => Reason::Fixed(at),
        }
    }

    /// Why `home` is absent before `inst`: goes back along the edges that arrived first.
    fn latest_spill(&self, mut block: Block, inst: Inst, home: Reg) -> Reason {
        let mut end = inst.0;
        loop {
            let notes = self.notes_of(block).iter().rev();
            let mut spills = notes.filter_map(|note| match note.purpose {
                Purpose::Spill((at, homes)) if at < end && homes.has(home) => Some(at),
                _ => None,
            });
            if let Some(at) = spills.next() {
                return self.displacing(Inst(at), home);
            }
            debug_assert_ne!(block, self.blocks.entry);
            if block == self.blocks.entry {
                return Reason::Fixed(inst);
            }
            (block, end) = (self.placer.starts[block].first_from, u32::MAX);
        }
    }
}
