//! Operands for which there is nothing to choose: registers that are not allocated, and the repeated
//! defs that `allow_multiple_vreg_defs` permits. They become inert, and get their places last.

use super::{KIND_BITS, Values};
use crate::lir::flat::Flat;
use crate::lir::op::{Constraint, Op, Shape, Value};
use regalloc2::{Block, PReg, VReg};

/// Where an inert operand gets its place from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Echo {
    /// It names a register that is not allocated.
    Register(PReg),
    /// It repeats the def at this index of `Output::allocs`.
    Def(u32),
}

impl Values {
    /// Whether operand `i` is inert. One that names a register that is not allocated becomes so.
    pub(super) fn is_inert(&mut self, code: &mut Flat, block: Block, i: u32) -> bool {
        let op = &mut code.ops[i as usize];
        if op.is_inert() {
            op.value = Value::NOTHING;
        } else if op.is_fixed() && op.value.0 as usize == VReg::MAX && op.class() != 3 {
            let preg = PReg::from_index(op.fixed_index());
            self.echo(code, block, i, Echo::Register(preg));
        }
        code.ops[i as usize].is_inert()
    }

    /// Makes the def `i` inert if it may repeat another def of its instruction, which then has to
    /// meet the constraints of both.
    #[cold]
    pub(super) fn echo_def(&mut self, code: &mut Flat, block: Block, i: u32) -> bool {
        let op = code.ops[i as usize];
        let start = code.inst_ops(code.inst_of(block, i)).start;
        let Some(info) = self
            .entry(op.value.0 as usize)
            .map(|value| self.info[value])
        else {
            return false;
        };
        if !code.allow_multiple_defs
            || info.vreg % (1 << KIND_BITS) != op.class() as u32
            || !(start..i).contains(&info.def_op)
        {
            return false;
        }
        let uses = &code.ops[start as usize..];
        let mut first = code.ops[info.def_op as usize];
        let Some((constraint, input)) = meet_both(first, op, uses, self.stack_regs[op.class()])
        else {
            return false;
        };
        first.set_constraint(constraint);
        if !op.is_late() {
            first.set_early();
        }
        code.ops[info.def_op as usize] = first;
        if let (Constraint::Reuse(index), Some(input)) = (constraint, input) {
            code.ops[start as usize + index].set_constraint(input);
        }
        self.echo(code, block, i, Echo::Def(start + first.position() as u32));
        true
    }

    fn echo(&mut self, code: &mut Flat, block: Block, i: u32, echo: Echo) {
        let inst = code.inst_of(block, i);
        let position = code.inst_ops(inst).start + code.ops[i as usize].position() as u32;
        self.echoes.push((position, echo));
        code.ops[i as usize].make_inert();
        code.shapes[inst as usize] = Shape::CONSTRAINED;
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
