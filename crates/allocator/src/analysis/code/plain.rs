//! Reads a plain instruction. This is the hottest code of the reader, so each pattern has its own copy.

use super::writer::{Tie, Writer};
use crate::lir::op::{Op, PLAIN, Pattern, Shape, Value};
use crate::table::Buffer;
use regalloc2::Operand;

impl Writer<'_> {
    /// Gives nothing if the operands are not plain or have a fault. Uses may then have been noted.
    #[inline(always)]
    pub(super) fn read_plain(&mut self, operands: &[Operand]) -> Option<Shape> {
        macro_rules! first_fit {
            ($($shape:literal)*) => {
                $(if fits::<$shape>(operands) { self.plain::<$shape>(operands) } else)* { None }
            };
        }
        match operands.len() {
            0 => Some(Shape::EMPTY),
            1 => first_fit!(0 1),
            2 => first_fit!(2 3 4 5),
            3 => first_fit!(6 7 8 9),
            4 => first_fit!(10 11),
            _ => None,
        }
    }

    #[inline(always)]
    fn plain<const SHAPE: usize>(&mut self, operands: &[Operand]) -> Option<Shape> {
        let (pattern, positions) = const { (PLAIN[SHAPE], PLAIN[SHAPE].positions()) };
        let (first, uses) = (self.fill.ops, pattern.uses());
        let given = |index: usize| Op::new(operands[positions[index]], 0);
        if pattern.reused.is_some() && given(uses).class() != given(uses - 1).class() {
            return None;
        }
        let mut values = [Value::NOTHING; Pattern::MOST_USES + 1];
        for (index, value) in values[..uses].iter_mut().enumerate() {
            let op = given(index);
            *value = self.use_value(op.value.0 as usize, op.class(), first + index as u32)?;
        }
        if pattern.def.is_some() {
            let (op, value) = (given(uses), Value(self.fill.values));
            (self.names.define(op.value.0 as usize, op.class(), value)).then_some(())?;
            values[uses] = self.add_value(op.class(), first + uses as u32);
        }
        let ops = &mut self.ops[first as usize..first as usize + pattern.len];
        for (index, op) in ops.iter_mut().enumerate() {
            *op = Op::plain(
                pattern,
                positions[index],
                values[index],
                given(index).class(),
            );
        }
        if pattern.reused.is_some() {
            self.lists.ties.add(Tie {
                block: self.block,
                op: first + uses as u32 - 1,
                def: values[uses],
            });
        }
        self.fill.ops += pattern.len as u32;
        Some(Shape(SHAPE as u8))
    }
}

#[inline(always)]
fn fits<const SHAPE: usize>(operands: &[Operand]) -> bool {
    let pattern = const { PLAIN[SHAPE] };
    (0..pattern.len).all(|position| Op::new(operands[position], 0).kind() == pattern.kind(position))
}
