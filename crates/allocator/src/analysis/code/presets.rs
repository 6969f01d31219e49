//! Operands for which there is nothing to choose: registers that are not allocated, and the repeated
//! defs that `allow_multiple_vreg_defs` permits. They become inert, and get their places last.

use super::{Code, Reader};
use crate::error::ErrorKind;
use crate::lir::op::{Constraint, Op};
use crate::table::Buffer;
use regalloc2::{Allocation, Block, PReg, VReg};

/// An operand, by its instruction and the caller's position, whose place is given.
#[derive(Clone, Copy, Debug)]
pub(super) struct Preset {
    inst: u32,
    position: u32,
    source: Source,
}

#[derive(Clone, Copy, Debug)]
enum Source {
    /// It names a register that is not allocated.
    Register(PReg),
    /// It repeats the def at this position.
    Def(u32),
}

impl Code {
    /// Completes `allocs`, in which all other operands have their places.
    #[inline]
    pub fn place_presets(&self, allocs: &mut [Allocation]) {
        for preset in &self.presets {
            let allocs = &mut allocs[self.offsets[preset.inst as usize] as usize..];
            allocs[preset.position as usize] = match preset.source {
                Source::Register(preg) => Allocation::reg(preg),
                Source::Def(position) => allocs[position as usize],
            };
        }
    }

    fn preset(&mut self, inst: u32, op: &mut Op, source: Source) {
        self.presets.add(Preset {
            inst,
            position: op.position() as u32,
            source,
        });
        op.make_inert();
    }
}

/// Whether `op`, which is not yet numbered, names a register in place of a value.
#[inline]
pub(crate) fn names_register(op: Op) -> bool {
    op.value.0 as usize == VReg::MAX && op.is_fixed() && op.class() != 3
}

impl Reader {
    /// Makes `op`, which is not yet numbered, inert if it has no value to allocate.
    #[inline]
    pub(super) fn set_aside(&self, op: &mut Op, inst: u32, code: &mut Code) -> bool {
        if names_register(*op) {
            code.preset(
                inst,
                op,
                Source::Register(PReg::from_index(op.fixed_index())),
            );
        } else if self.scope.hides(op.class()) {
            op.make_inert();
        }
        op.is_inert()
    }

    #[cold]
    pub(super) fn read_nameless_use(
        &self,
        mut op: Op,
        (block, inst): (Block, u32),
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        if !self.set_aside(&mut op, inst, code) {
            return Err(self.names.fault(op.value.0 as usize));
        }
        code.writer(block).add_op(op);
        Ok(())
    }

    /// Makes the def at `index` inert if it may repeat the `earlier` one, which then has to meet the
    /// constraints of both. The instruction's operands start at `first`.
    #[cold]
    pub(super) fn repeat_def(
        &self,
        inst: u32,
        [first, earlier, index]: [usize; 3],
        code: &mut Code,
    ) -> bool {
        let (mut kept, mut op) = (code.ops[earlier], code.ops[index]);
        let met = (self.allows_multiple_defs && kept.class() == op.class()).then(|| {
            meet_both(
                kept,
                op,
                &code.ops[first..],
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
            code.ops[first + index].set_constraint(input);
        }
        code.preset(inst, &mut op, Source::Def(kept.position() as u32));
        (code.ops[earlier], code.ops[index]) = (kept, op);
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
