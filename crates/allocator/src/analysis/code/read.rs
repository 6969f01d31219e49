//! The pass that makes [`Code`].

use super::writer::{Fill, Scope, ValueInfo, Writer};
use super::{Body, Code};
use crate::analysis::cfg::Cfg;
use crate::error::Error;
use crate::limits::{MAX_OPERANDS, within};
use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Shape, Value};
use crate::table::{Buffer, Span};
use regalloc2::{Block, Function, Inst, PRegSet};

impl Code {
    pub fn read<F: Function + ?Sized>(
        &mut self,
        function: &F,
        (blocks, cfg): (&Blocks, &Cfg),
        scope: Scope,
    ) -> Result<(), Error> {
        let operands = self.count_operands(function)?;
        // No more values are defined than named, but unreachable code makes copies.
        let copies = if cfg.has_unreachable() { operands } else { 0 };
        let values = (operands + blocks.num_params).min(function.num_vregs()) + copies;
        let hidden = scope.only_class.map_or(0, |_| blocks.num_params);
        self.values.cover(values + hidden + 2, ValueInfo::UNUSED);
        (self.ops).cover(operands + blocks.num_args + blocks.len() + 1, Op::default());
        self.mentions.cover(operands + blocks.num_args + 1, 0);
        (self.shapes).cover(blocks.num_insts + blocks.len(), Shape::END);
        self.bodies.cover(blocks.len(), Body::default());
        self.lists.clear(blocks.len());
        let mut writer = Writer {
            names: (self.names).start_function(function.num_vregs(), blocks.len()),
            ops: &mut self.ops,
            values: &mut self.values,
            mentions: &mut self.mentions,
            shapes: &mut self.shapes,
            fill: Fill::default(),
            lists: &mut self.lists,
            scope,
            allows_multiple_defs: function.allow_multiple_vreg_defs(),
            is_reachable: true,
            block: blocks.entry(),
            first_young: 0,
            bits: 0,
        };
        writer.add_value(3, 0);
        for &block in cfg.order.iter() {
            writer.names.enter(&cfg.nodes[block]);
            writer.read_block(function, blocks, block, &mut self.bodies)?;
        }
        if cfg.has_unreachable() {
            writer.read_unreachable(function, blocks, cfg, &mut self.bodies)?;
        }
        let fill = writer.fill;
        (self.num_ops, self.num_values) = (fill.ops as usize, fill.values as usize);
        self.num_mentions = fill.mentions as usize;
        self.mark_last_uses();
        if !self.lists.aliases.is_empty() {
            self.lists.aliases.sort_unstable();
        }
        Ok(())
    }

    /// Fills `offsets`. Instructions that are in no block have their part of `Output::allocs` too.
    fn count_operands<F: Function + ?Sized>(&mut self, function: &F) -> Result<usize, Error> {
        self.offsets.restart(function.num_insts() + 1);
        let mut total = 0usize;
        self.offsets
            .extend((0..function.num_insts() as u32).map(|inst| {
                let count = function.inst_operands(Inst(inst)).len();
                total = total.wrapping_add(count);
                total.wrapping_sub(count) as u32
            }));
        self.offsets.push(total as u32);
        within("operands", total, MAX_OPERANDS)?;
        Ok(total)
    }

    /// That is right for the values that have no mention. Liveness corrects it for the others.
    fn mark_last_uses(&mut self) {
        let (ops, mut classes) = (&mut self.ops[..], 0u32);
        for info in &self.values.as_slice()[..self.num_values] {
            ops[info.last as usize].set_dies(true);
            classes |= 1 << info.class();
        }
        self.classes = [0, 1, 2].map(|class| classes >> class & 1 != 0);
    }
}

impl Writer<'_> {
    #[inline(always)]
    fn read_block<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        block: Block,
        bodies: &mut [Body],
    ) -> Result<(), Error> {
        let (data, start, first_call) = (&blocks[block], self.fill, self.lists.calls.len());
        self.start_block(block);
        if data.num_params != 0 {
            self.define_params(function, block, data.is_merge)
                .map_err(|kind| kind.at(block, data.insts.start))?;
        }
        self.end_params();
        let is_whole = self.scope.only_class.is_none();
        for inst in (data.insts.start..data.insts.end - u32::from(data.ends_bare)).map(Inst) {
            let (operands, mentions) = (function.inst_operands(inst), self.fill.mentions);
            if function.inst_clobbers(inst) == PRegSet::empty()
                && is_whole
                && let Some(shape) = self.read_plain(operands)
            {
                self.add_shape(shape);
                continue;
            }
            self.fill.mentions = mentions;
            let shape = self.read_constrained(inst.0, operands, &function.inst_clobbers(inst));
            self.add_shape(shape.map_err(|kind| kind.at(block, inst.0))?);
        }
        if data.jumps_to_merge & !data.ends_bare {
            self.refuse_operands_on_jump(function, blocks, block)?;
            // Its edge's moves come before it, and they alone heed its clobbers.
            self.fill.shapes -= 1;
            self.lists.has_clobbering_jump = true;
        }
        self.add_shape(Shape::END);
        let mut body = Body {
            ops: Span {
                start: start.ops + 1,
                end: self.fill.ops,
            },
            args: Span::new(self.fill.ops as usize, self.fill.ops as usize),
            end: 0,
            calls: Span::new(first_call, self.lists.calls.len()),
            mentions: Span::new(start.mentions as usize, self.fill.mentions as usize),
            mentions_end: 0,
            first_shape: start.shapes,
            place: self.lists.order.len() as u32,
            first_value: Value(start.values),
        };
        self.lists.order.push(block);
        for (index, &succ) in blocks.succs(block).iter().enumerate() {
            self.pass_args(function, blocks, (block, index, succ))?;
            if blocks[succ].is_edge {
                let (first, at) = (self.fill.ops, body.ops.end as usize);
                self.pass_args(function, blocks, (succ, 0, blocks[succ].outer_succs[0]))?;
                bodies[succ.index()] = Body {
                    ops: Span::new(at, at),
                    args: Span::new(first as usize, self.fill.ops as usize),
                    end: self.fill.ops,
                    place: self.lists.order.len() as u32,
                    first_value: Value(self.fill.values),
                    ..Body::default()
                };
                self.lists.order.push(succ);
            }
        }
        if data.jumps_to_merge {
            body.args.end = self.fill.ops;
        }
        (body.end, body.mentions_end) = (self.fill.ops, self.fill.mentions);
        bodies[block.index()] = body;
        Ok(())
    }
}
