//! Numbers uses and defs, and reads runs of plain instructions.
//!
//! This is the hottest loop of the reader, so it works on slices that have room already.

use super::names::Scoped;
use super::{Code, Mention, Site, ValueInfo};
use crate::lir::op::{Constraint, Op, Shape, Tally, Value};
use crate::table::Buffer;
use regalloc2::{Block, Function, Inst, Operand, PRegSet};

/// How much of the arrays of a [`Code`] that is being read is filled.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fill {
    pub ops: u32,
    pub values: u32,
    pub mentions: u32,
}

/// Appends to a [`Code`], in one block. There must be room: see [`Code::make_room`].
pub(super) struct Writer<'a> {
    ops: &'a mut [Op],
    values: &'a mut [ValueInfo],
    mentions: &'a mut [Mention],
    fill: &'a mut Fill,
    block: Block,
    next_call: u32,
}

/// An instruction that is not plain, of which the uses before `position` have been read.
pub(super) struct Unfinished<'a> {
    pub inst: u32,
    pub first_op: u32,
    pub position: usize,
    pub operands: &'a [Operand],
    pub clobbers: PRegSet,
}

impl Code {
    /// Makes room for so many operands, each of which may be a use or a def, and one more.
    #[inline]
    pub(super) fn make_room(&mut self, count: usize) {
        let Fill {
            ops,
            values,
            mentions,
        } = self.fill;
        self.ops.cover(ops as usize + count + 1, Op::default());
        (self.values).cover(values as usize + count + 1, ValueInfo::UNUSED);
        (self.mentions).cover(mentions as usize + count + 1, Mention::UNUSED);
    }

    #[inline]
    pub(super) fn writer(&mut self, block: Block) -> Writer<'_> {
        Writer {
            ops: &mut self.ops,
            values: &mut self.values,
            mentions: &mut self.mentions,
            fill: &mut self.fill,
            block,
            next_call: self.calls.len() as u32,
        }
    }

    /// Reads the instructions from `inst` up to `end`, or up to the first that is not plain.
    #[inline(always)]
    pub(super) fn read_plain<'a, F: Function + ?Sized>(
        &mut self,
        function: &'a F,
        mut names: Scoped<'_>,
        (block, mut inst, end): (Block, u32, u32),
        start: Tally,
    ) -> Option<Unfinished<'a>> {
        let mut fill = self.fill;
        let mut writer = Writer {
            ops: &mut self.ops,
            values: &mut self.values,
            mentions: &mut self.mentions,
            fill: &mut fill,
            block,
            next_call: self.calls.len() as u32,
        };
        let range = inst as usize..end as usize;
        let mut unfinished = None;
        for (count, shape) in self.offsets[range.clone()]
            .iter_mut()
            .zip(&mut self.shapes[range])
        {
            let clobbers = function.inst_clobbers(Inst(inst));
            let operands = function.inst_operands(Inst(inst));
            let first_op = writer.fill.ops;
            *count = operands.len() as u32;
            let is_short = (operands.len() <= Shape::MAX_OPS) & (clobbers == PRegSet::empty());
            let read = if is_short {
                writer.plain(operands, &mut names, start)
            } else {
                Err(0)
            };
            match read {
                Ok(plain) => *shape = plain,
                Err(position) => {
                    unfinished = Some(Unfinished {
                        inst,
                        first_op,
                        position,
                        operands,
                        clobbers,
                    });
                    break;
                }
            }
            inst += 1;
        }
        self.fill = fill;
        unfinished
    }
}

impl Writer<'_> {
    /// Appends the uses and then the def. If that does not work out, tells how far it got.
    #[inline(always)]
    fn plain(
        &mut self,
        operands: &[Operand],
        names: &mut Scoped<'_>,
        mut tally: Tally,
    ) -> Result<Shape, usize> {
        let (first, mut def) = (self.fill.ops, Op::default());
        for (position, &operand) in operands.iter().enumerate() {
            let op = Op::new(operand, position);
            tally = tally.add(op.tally());
            if !op.is_use() {
                def = op;
            } else if !self.add_use(op, names.guess(op.value.0 as usize, op.class())) {
                return Err(position);
            }
        }
        let shape = tally.shape().ok_or(operands.len())?;
        if shape.0 >= Shape::DEF {
            let is_linked = shape.0 < Shape::REUSE || self.link_reuse(&mut def, first);
            let (vreg, value) = (def.value.0 as usize, Value(self.fill.values));
            if !is_linked || !names.define(vreg, def.class(), value) {
                return Err(operands.len());
            }
            def.value = self.add_value(vreg, def.class(), self.fill.ops);
            self.add_op(def);
        }
        Ok(shape)
    }

    /// Ties the only def to the use that it reuses, if that is suitable. The uses start at `first`.
    #[inline(always)]
    fn link_reuse(&mut self, def: &mut Op, first: u32) -> bool {
        let index = def.reused_input() - usize::from(def.position() < def.reused_input());
        let at = first as usize + index;
        let Some(input) = self.ops.get_mut(at).filter(|_| at < self.fill.ops as usize) else {
            return false;
        };
        if (input.position() != def.reused_input()) | (input.class() != def.class()) {
            return false;
        }
        input.set_reused_by(*def);
        def.set_constraint(Constraint::Reuse(index));
        true
    }

    #[inline(always)]
    pub fn add_op(&mut self, op: Op) {
        self.ops[self.fill.ops as usize] = op;
        self.fill.ops += 1;
    }

    /// Adds a value that the operand with index `op` defines.
    #[inline(always)]
    pub fn add_value(&mut self, vreg: usize, class: usize, op: u32) -> Value {
        let (value, def) = (
            Value(self.fill.values),
            Site {
                block: self.block,
                op,
            },
        );
        self.values[value.0 as usize] = ValueInfo {
            def,
            last: def,
            vreg: (vreg as u32) << 2 | class as u32,
            next_call: self.next_call,
            later_blocks: 0,
        };
        self.fill.values += 1;
        value
    }

    /// Appends the use `op` of `value`, unless there is no such value .
    #[inline(always)]
    pub fn add_use(&mut self, mut op: Op, value: usize) -> bool {
        let Some(info) = self.values.get_mut(value) else {
            return false;
        };
        op.value = Value(value as u32);

        let here = Site {
            block: self.block,
            op: self.fill.ops,
        };
        let site = core::mem::replace(&mut info.last, here);
        self.mentions[self.fill.mentions as usize] = Mention {
            value: op.value,
            site,
        };
        // Whether the value was last seen in this block is too hard to predict for a branch.
        let is_new_block = u32::from(site.block != self.block);
        self.fill.mentions += is_new_block;
        info.later_blocks += is_new_block;
        self.add_op(op);
        true
    }
}
