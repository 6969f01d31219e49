//! Reads an instruction that is not plain, and tells the values that live across it what it overwrites.

use super::{Other, Pass};
use crate::analysis::code::names_register;
use crate::direct::sketch::{Bit, Constrained, Def, Input, Outcome, Overwritten};
use crate::lir::op::{Constraint, Op};
use crate::machine::{MaybeReg, RegSet};
use crate::table::Span;
use regalloc2::{PReg, PRegSet};

/// An instruction with more operands takes the general path.
const MOST_OPERANDS: usize = 64;

impl Pass<'_> {
    #[inline(never)]
    pub(super) fn constrained(&mut self, other: &Other<'_>) -> Option<()> {
        (other.operands.len() <= MOST_OPERANDS).then_some(())?;
        let (sketch, machine) = (&mut *self.sketch, self.machine);
        let firsts = (sketch.inputs.len(), sketch.results.len());
        let (mut fixed, mut written, mut is_simple) = (RegSet::EMPTY, RegSet::EMPTY, true);
        let has_clobbers = other.clobbers != PRegSet::empty();
        if has_clobbers {
            written = self.calls.translate(&other.clobbers, machine);
        }
        let clobbers = written;
        let (mut used, mut repeated, mut in_fixed) = (0, 0, 0);
        let (mut at, mut scope) = (self.at, self.scope.reborrow());
        for (position, &operand) in other.operands.iter().enumerate() {
            let op = Op::new(operand, position);
            let Some(bit) = scope.mention(&mut at, (op.value.0 as usize, op.class())) else {
                names_register(op).then_some(())?;
                (sketch.presets).push((other.inst, position, PReg::from_index(op.fixed_index())));
                continue;
            };
            let mut reg = MaybeReg::default();
            if op.is_fixed() {
                reg = machine.number_of(op.fixed_index());
                let taken = if op.is_use() { fixed } else { written };
                (op.is_simply_fixed() & ((reg.set() & machine.allocatable) - taken).any())
                    .then_some(())?;
            } else {
                is_simple = false;
            }
            if !op.is_use() {
                written |= reg.set();
                let def = Def {
                    bit,
                    ..Def::default()
                };
                sketch.results.push(Outcome { op, def, reg });
                continue;
            }
            if op.is_fixed() {
                (scope.preferences[bit].hint, in_fixed) = (reg, in_fixed | bit.mask());
            }
            (fixed, repeated, used) = (
                fixed | reg.set(),
                repeated | used & bit.mask(),
                used | bit.mask(),
            );
            let dies = at.live & bit.mask() == 0;
            sketch.inputs.push(Input { op, bit, dies, reg });
        }
        for Outcome { op, def, .. } in &mut sketch.results[firsts.1..] {
            *def = scope.define(&mut at, (op.value.0 as usize, op.class()), def.bit);
            at.awaited -= def.preference.hint.set();
            at.faults |= used & def.bit.mask();
        }
        let own = Constrained {
            inst: other.inst,
            has_clobbers,
            inputs: Span::new(firsts.0, sketch.inputs.len()),
            results: Span::new(firsts.1, sketch.results.len()),
            fixed,
            written,
            repeated,
        };
        sketch.constrained.push(own);

        let through = at.live;
        Bit::all_in(in_fixed & !through).for_each(|bit| scope.preferences[bit].shunned |= fixed);
        (at.live, at.awaited) = (through | used, at.awaited | fixed);
        self.at = at;
        if !is_simple {
            self.link(&own)?;
        }
        self.cross(&own, written - clobbers, (through, in_fixed))
    }

    /// Checks the operands that are not fixed, and ties each reused use to its def.
    #[inline]
    fn link(&mut self, own: &Constrained) -> Option<()> {
        let (inputs, preferences) = (
            &mut self.sketch.inputs[own.inputs.range()],
            &mut *self.scope.preferences,
        );
        for input in inputs.iter().filter(|input| !input.op.is_fixed()) {
            matches!(input.op.constraint(), Constraint::Any | Constraint::Reg).then_some(())?;
            preferences[input.bit].lost |= own.fixed | own.written.when(input.op.is_late());
        }
        for result in &mut self.sketch.results[own.results.range()] {
            match result.op.constraint() {
                Constraint::Any | Constraint::Reg | Constraint::Fixed(_) => {}
                Constraint::Reuse(position) => {
                    let index = inputs
                        .iter()
                        .position(|input| input.op.position() == position)?;
                    let Input { op, bit, dies, .. } = &mut inputs[index];
                    let is_free = (op.constraint() == Constraint::Reg) & !op.is_reused();
                    (is_free & !op.is_late() & (op.class() == result.op.class())).then_some(())?;
                    op.set_reused_by(result.op);
                    result.op.set_constraint(Constraint::Reuse(index));
                    if *dies {
                        preferences[*bit].inherit(&result.def.preference);
                    }
                }
                Constraint::Stack | Constraint::Limit(_) => return None,
            }
        }
        Some(())
    }

    /// The values `through` live across the instruction, and those `in_fixed` are its fixed uses.
    #[inline]
    fn cross(
        &mut self,
        own: &Constrained,
        results: RegSet,
        (through, in_fixed): (u64, u64),
    ) -> Option<()> {
        let is_cold = self.blocks[self.block].is_cold;
        let overwritten = |fixed: RegSet| Overwritten {
            often: (own.written | fixed).when(!is_cold),
            rarely: own.written.when(is_cold) | fixed | results,
        };
        // A terminator's results cannot make way.
        let immovable = results.when(own.inst == self.blocks[self.block].insts.last());
        let mut count = 0;
        for bit in Bit::all_in(through) {
            let preference = &mut self.scope.preferences[bit];
            preference.cross(overwritten(
                own.fixed - preference.hint.set().when(in_fixed & bit.mask() != 0),
            ));
            preference.unfit |= immovable;
            count += 1;
        }
        self.note_in_loops(overwritten(own.fixed));
        // Giving up at once wastes the least.
        let safe = self.machine.class(0) - own.written;
        let slots = self.tolerance.slots(&self.sketch.nodes[self.block]);
        (count <= slots || is_cold || count <= slots + safe.count()).then_some(())
    }
}
