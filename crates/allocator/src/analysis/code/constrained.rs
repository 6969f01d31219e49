//! Reads the instructions that are not plain.

use super::plain::Unfinished;
use super::{Call, Code, Reader};
use crate::error::ErrorKind;
use crate::lir::op::{Constraint, Op, REUSABLE, Shape, Value};
use crate::table::Buffer;
use regalloc2::{Block, PRegSet};

impl Reader {
    #[inline(never)]
    pub(super) fn read_constrained(
        &mut self,
        other: &Unfinished<'_>,
        block: Block,
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        self.make_room(other.operands, other.first_op, code)?;
        let (mut writer, names) = (code.writer(block), self.names.scoped());
        let mut position = other.position;
        while let Some(&operand) = other.operands.get(position) {
            let op = Op::new(operand, position);
            if op.is_use() && !writer.add_use(op, names.guess(op.value.0 as usize, op.class())) {
                return self.read_past_nameless(other, position, block, code);
            }
            position += 1;
        }
        code.shapes[other.inst as usize] = self.read_defs(other, block, code)?;
        Ok(())
    }

    /// Reads on from a use at `position` that names no value.
    #[cold]
    fn read_past_nameless(
        &mut self,
        other: &Unfinished<'_>,
        position: usize,
        block: Block,
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        for (position, &operand) in other.operands.iter().enumerate().skip(position) {
            let op = Op::new(operand, position);
            let value = self.names.scoped().guess(op.value.0 as usize, op.class());
            if op.is_use() && !code.writer(block).add_use(op, value) {
                self.read_nameless_use(op, (block, other.inst), code)?;
            }
        }
        code.shapes[other.inst as usize] = self.read_defs(other, block, code)?;
        Ok(())
    }

    /// Completes an instruction whose uses have been read.
    #[inline]
    pub(super) fn read_defs(
        &mut self,
        other: &Unfinished<'_>,
        block: Block,
        code: &mut Code,
    ) -> Result<Shape, ErrorKind> {
        let &Unfinished {
            inst,
            operands,
            clobbers,
            ..
        } = other;
        let (first, first_def) = (other.first_op as usize, code.fill.ops as usize);
        let end = first + operands.len();
        if clobbers != PRegSet::empty() {
            code.calls.add(Call {
                block,
                inst,
                op: first_def as u32,
                num_defs: (end - first_def) as u32,
                clobbers,
            });
        }
        let mut is_simple = note_fixed(&mut code.ops[first..first_def], &mut code.fixed);
        if first_def == end && is_simple {
            return Ok(Shape::FIXED);
        }
        // The defs of a call come last, so there is seldom a need to look at its uses again.
        let last_use = code.ops[first..first_def]
            .last()
            .map(|op| op.position() + 1);
        let skipped = last_use
            .filter(|&count| count == first_def - first)
            .unwrap_or(0);
        for (position, &operand) in operands.iter().enumerate().skip(skipped) {
            let mut op = Op::new(operand, position);
            if !op.is_use() {
                self.set_aside(&mut op, inst, code);
                code.writer(block).add_op(op);
            }
        }
        is_simple &= note_fixed(&mut code.ops[first_def..end], &mut code.fixed);
        if !is_simple {
            link_reuses(&mut code.ops[first..end])?;
        }
        let first_value = Value(code.fill.values);
        for index in first_def..end {
            let def = code.ops[index];
            let vreg = def.value.0 as usize;
            if def.is_inert() {
                continue;
            }
            match self.names.find(vreg) {
                Some(value) if value >= first_value => {
                    let earlier = code.values[value].def.op as usize;
                    if !self.repeat_def(inst, [first, earlier, index], code) {
                        return Err(ErrorKind::DefinedTwice(vreg));
                    }
                    is_simple = false;
                    continue;
                }
                Some(_) if self.names.ignores_dominance() => self.names.forget(vreg),
                _ => {}
            }
            let value = code
                .writer(block)
                .add_value(vreg, def.class(), index as u32);
            code.ops[index].value = value;
            self.names.define(vreg, def.class(), value)?;
        }
        Ok(if is_simple {
            Shape::FIXED
        } else {
            Shape::CONSTRAINED
        })
    }
}

/// Adds the registers that `ops` name to `fixed`. Tells whether each is simply fixed to a register
/// of its own.
#[inline]
fn note_fixed(ops: &mut [Op], fixed: &mut [u64; 3]) -> bool {
    let (mut taken, mut is_simple) = ([0u64; 4], true);
    for op in ops {
        let reg = u64::from(op.is_fixed()) << (op.fixed_index() % 64);
        is_simple &= op.is_simply_fixed() & (taken[op.class()] & reg == 0);
        taken[op.class()] |= reg;
        op.set_hints(op.is_fixed() & op.is_use());
    }
    (0..3).for_each(|class| fixed[class] |= taken[class]);
    is_simple
}

/// Ties each `Reuse` to its input's new position. The defs are not yet numbered.
fn link_reuses(ops: &mut [Op]) -> Result<(), ErrorKind> {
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
