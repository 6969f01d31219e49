//! Reads the instructions that are not plain.

use super::writer::{Call, Tie, Writer};
use crate::error::ErrorKind;
use crate::limits::{MAX_INST_OPERANDS, within};
use crate::lir::op::{Constraint, Op, REUSABLE, Shape, Value};
use crate::table::Buffer;
use regalloc2::{Operand, PRegSet};

/// The registers that the uses, or the defs, of one instruction name.
#[derive(Default)]
struct Named {
    by_class: [u64; 4],
    /// Whether some operand is not simply fixed to a register of its own.
    needs_plan: bool,
}

impl Named {
    #[inline(always)]
    fn add(&mut self, op: Op) {
        let reg = u64::from(op.is_fixed()) << (op.fixed_index() % 64);
        self.needs_plan |= !op.is_simply_fixed() | (self.by_class[op.class()] & reg != 0);
        self.by_class[op.class()] |= reg;
    }
}

impl Writer<'_> {
    /// Appends the uses, and then the defs.
    #[inline(never)]
    pub(super) fn read_constrained(
        &mut self,
        inst: u32,
        operands: &[Operand],
        clobbers: &PRegSet,
    ) -> Result<Shape, ErrorKind> {
        within(
            "operands on one instruction",
            operands.len(),
            MAX_INST_OPERANDS,
        )?;
        let (first, block) = (self.fill.ops as usize, self.block);
        let (mut uses, mut defs, mut first_def) =
            (Named::default(), Named::default(), operands.len());
        for (position, &operand) in operands.iter().enumerate() {
            let (mut op, at) = (Op::new(operand, position), self.fill.ops);
            if !op.is_use() {
                first_def = first_def.min(position);
                continue;
            } else if let Some(value) = self.use_value(op.value.0 as usize, op.class(), at) {
                op.value = value;
            } else if !self.set_aside(&mut op, inst) {
                return Err(self.names.use_fault(op.value.0 as usize));
            }
            uses.add(op);
            self.add_op(op);
            if op.is_fixed() {
                let def = Value::NOTHING;
                self.lists.ties.add(Tie { block, op: at, def });
            }
        }
        let range = self.fill.ops as usize..first + operands.len();
        if *clobbers != PRegSet::empty() {
            let clobbers = self.lists.index_of(clobbers);
            self.lists.calls.add(Call {
                inst,
                defs: [range.start as u32, range.end as u32],
                next_mention: self.fill.mentions,
                clobbers,
            });
            self.pass_call();
        } else if !range.is_empty() {
            (0..3).for_each(|class| self.lists.contested[class] |= uses.by_class[class]);
        }
        for (position, &operand) in (first_def..).zip(&operands[first_def..]) {
            let mut op = Op::new(operand, position);
            if !op.is_use() {
                self.set_aside(&mut op, inst);
                defs.add(op);
                self.add_op(op);
            }
        }
        let mut needs_plan = uses.needs_plan | defs.needs_plan;
        (0..3).for_each(|class| {
            self.lists.fixed[class] |= uses.by_class[class] | defs.by_class[class]
        });
        if needs_plan {
            link_reuses(&mut self.ops[first..range.end])?;
        }
        let first_value = Value(self.fill.values);
        for index in range {
            let op = self.ops[index];
            let vreg = op.value.0 as usize;
            match self.names.find(vreg) {
                _ if op.is_inert() => continue,
                Some(value) if value >= first_value => {
                    let earlier = self.values[value.0 as usize].def as usize;
                    if !self.repeat_def(inst, [first, earlier, index]) {
                        return Err(ErrorKind::DefinedTwice(vreg));
                    }
                    needs_plan = true;
                    continue;
                }
                Some(_) if !self.is_reachable => self.names.shadow(vreg),
                _ => {}
            }
            let def = self.add_value(op.class(), index as u32);
            self.ops[index].value = def;
            self.name(vreg, op.class(), def)?;
            if op.is_reuse() {
                let op = (first + op.reused_input()) as u32;
                self.lists.ties.add(Tie { block, op, def });
            }
        }
        Ok(if needs_plan {
            Shape::CONSTRAINED
        } else {
            Shape::FIXED
        })
    }
}

/// Ties each `Reuse` to its input's new position. The defs are not yet numbered.
fn link_reuses(ops: &mut [Op]) -> Result<(), ErrorKind> {
    if !ops.iter().any(|op| op.is_reuse()) {
        return Ok(());
    }
    // By input, the virtual register that reuses it. It may be defined more than once.
    let mut reusers = [Value::NOTHING; REUSABLE];
    for i in 0..ops.len() {
        let op = ops[i];
        let invalid = |why| Err(ErrorKind::InvalidOperand(op.position(), why));
        if !op.is_reuse() {
            continue;
        } else if op.is_use() {
            return invalid("is a use, and only a def can reuse an input");
        }
        let mut uses = ops.iter().take(op.reused_input() + 1);
        let Some(index) =
            uses.position(|input| input.is_use() && input.position() == op.reused_input())
        else {
            return invalid("reuses an operand that is not an input of the instruction");
        };
        let input = ops[index];
        if input.class() != op.class() {
            return invalid("reuses an input of another register class");
        } else if input.is_late() {
            return invalid("reuses an input that is still needed after the def is written");
        } else if input.constraint() == Constraint::Stack || input.is_inert() {
            return invalid("reuses an input that is not in an allocatable register");
        } else if input.is_reused() && reusers[index] != op.value {
            return invalid("reuses an input that another def reuses");
        }
        reusers[index] = op.value;
        ops[index].set_reused_by(op);
        ops[i].set_constraint(Constraint::Reuse(index));
    }
    Ok(())
}
