//! Operands for which there is nothing to choose: registers that are not allocated, and the repeated
//! defs that `allow_multiple_vreg_defs` permits. They become inert, and get their places last.

use super::Code;
use super::writer::{Preset, Writer};
use crate::error::{Error, ErrorKind};
use crate::lir::op::{Constraint, Op};
use crate::machine::Machine;
use crate::table::Buffer;
use regalloc2::{PReg, VReg};

/// Whether `op`, which is not yet numbered, names a register in place of a value.
#[inline]
pub(super) fn names_register(op: Op) -> bool {
    op.value.0 as usize == VReg::MAX && op.is_fixed() && op.class() != 3
}

impl Code {
    /// The indices in `Output::allocs` of each repeated def, and of the def that it repeats.
    pub fn repeats(&self) -> impl Iterator<Item = [usize; 2]> {
        self.lists.presets.iter().filter_map(|preset| {
            let first = self.offsets[preset.inst as usize];
            Some([preset.position, preset.source.err()?].map(|at| (first + at) as usize))
        })
    }

    /// Refuses a def that names an allocatable register in place of a value, as it would destroy one.
    #[inline]
    pub fn refuse_stray_writes(&self, machine: &Machine) -> Result<(), Error> {
        let is_stray = |preset: &&Preset| {
            preset.is_def && preset.source.is_ok_and(|reg| machine.allocates(reg))
        };
        self.lists
            .presets
            .iter()
            .find(is_stray)
            .map_or(Ok(()), |preset| {
                let why =
                    "has no value, but writes an allocatable register: list that as a clobber";
                Err(ErrorKind::InvalidOperand(preset.position as usize, why)
                    .at(preset.block, preset.inst))
            })
    }
}

impl Writer<'_> {
    fn preset(&mut self, inst: u32, op: &mut Op, source: Result<PReg, u32>) {
        self.lists.presets.add(Preset {
            block: self.block,
            inst,
            position: op.position() as u32,
            is_def: !op.is_use(),
            source,
        });
        op.make_inert();
    }

    /// Makes `op`, which is not yet numbered, inert if it has no value to allocate.
    #[inline]
    pub(super) fn set_aside(&mut self, op: &mut Op, inst: u32) -> bool {
        if names_register(*op) {
            self.preset(inst, op, Ok(PReg::from_index(op.fixed_index())));
        } else if self.scope.hides(op.class()) {
            op.make_inert();
        }
        op.is_inert()
    }

    /// Makes the def at `index` inert if it may repeat the `earlier` one, which then has to meet the
    /// constraints of both. The instruction's operands start at `first`.
    #[cold]
    pub(super) fn repeat_def(&mut self, inst: u32, [first, earlier, index]: [usize; 3]) -> bool {
        let (mut kept, mut op) = (self.ops[earlier], self.ops[index]);
        let met = (self.allows_multiple_defs && kept.class() == op.class()).then(|| {
            meet_both(
                kept,
                op,
                &self.ops[first..],
                self.scope.stack_regs[op.class()],
            )
        });
        let Some((constraint, input)) = met.flatten() else {
            return false;
        };
        kept.set_constraint(constraint);
        if !op.is_late() {
            kept.set_early();
        }
        if let (Constraint::Reuse(index), Some(input)) = (constraint, input) {
            self.ops[first + index].set_constraint(input);
        }
        self.preset(inst, &mut op, Err(kept.position() as u32));
        (self.ops[earlier], self.ops[index]) = (kept, op);
        true
    }
}

/// The constraint that meets those of two defs. If it is `Reuse`, also the new one of its input.
fn meet_both(
    a: Op,
    b: Op,
    uses: &[Op],
    stack_regs: u64,
) -> Option<(Constraint, Option<Constraint>)> {
    // An early def cannot be in the register of an input that it does not itself reuse.
    if a.is_reuse() != b.is_reuse() && [a, b].iter().any(|op| !op.is_reuse() && !op.is_late()) {
        return None;
    }
    match (a.constraint(), b.constraint()) {
        (a, b) if a == b => Some((a, None)),
        (Constraint::Reuse(input), other) | (other, Constraint::Reuse(input)) => {
            let narrowed = meet(uses[input].constraint(), other, stack_regs)
                .filter(|&met| met != Constraint::Stack)?;
            Some((Constraint::Reuse(input), Some(narrowed)))
        }
        (a, b) => Some((meet(a, b, stack_regs)?, None)),
    }
}

fn meet(a: Constraint, b: Constraint, stack_regs: u64) -> Option<Constraint> {
    use Constraint::{Any, Fixed, Limit, Reg, Reuse, Stack};
    match (a, b) {
        (Reuse(_), _) | (_, Reuse(_)) => None,
        (Any, other) | (other, Any) => Some(other),
        (Fixed(slot), other) | (other, Fixed(slot)) if stack_regs >> slot & 1 != 0 => {
            (other == Stack || a == b).then_some(Fixed(slot))
        }
        (Stack, other) | (other, Stack) => (other == Stack).then_some(Stack),
        (Reg, other) | (other, Reg) => Some(other),
        (Limit(a), Limit(b)) => Some(Limit(a.min(b))),
        (Limit(log), Fixed(encoding)) | (Fixed(encoding), Limit(log)) => {
            (encoding >> log == 0).then_some(Fixed(encoding))
        }
        (Fixed(a), Fixed(b)) => (a == b).then_some(Fixed(a)),
    }
}
