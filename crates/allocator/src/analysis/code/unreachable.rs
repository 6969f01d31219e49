//! Reads unreachable code. Each instruction gets private copies of its values: it never runs, so
//! its places need only meet its own constraints.

use super::params::class_of;
use super::plain::Unfinished;
use super::presets::names_register;
use super::{BLOCK_HEAD, Body, Code, Reader};
use crate::analysis::cfg::Cfg;
use crate::error::{Error, ErrorKind};
use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Shape, Value};
use crate::table::Span;
use regalloc2::{Block, Function, Inst};

impl Reader {
    #[cold]
    pub(super) fn read_unreachable<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        cfg: &Cfg,
        code: &mut Code,
    ) -> Result<(), Error> {
        self.names.ignore_dominance();
        for block in cfg.unreachable() {
            self.declare(function, blocks, block, code)?;
        }
        for block in cfg.unreachable() {
            let (insts, first_value) = (blocks[block].insts, Value(code.fill.values));
            let (first_op, first_call) = (code.fill.ops as usize, code.calls.len());
            for inst in insts.start..insts.end {
                self.read_apart(function, block, inst, code)
                    .map_err(|kind| kind.at(block, inst))?;
            }
            self.pass_args(function, blocks, block, code)
                .map_err(|kind| kind.at(block, insts.last()))?;
            code.bodies[block] = Body {
                ops: Span::new(first_op, code.fill.ops as usize),
                args_end: code.fill.ops,
                calls: Span::new(first_call, code.calls.len()),
                first_value,
                is_trivial: (
                    insts.len(),
                    blocks[block].num_succs(),
                    blocks[block].num_params,
                ) == (1, 1, 0)
                    && (first_op, first_call) == (code.fill.ops as usize, code.calls.len()),
            };
        }
        Ok(())
    }

    /// Names what `block` defines, as any unreachable block may use it.
    fn declare<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        block: Block,
        code: &mut Code,
    ) -> Result<(), Error> {
        let insts = blocks[block].insts;
        for &param in function.block_params(block) {
            self.add_placeholder(param.vreg(), class_of(param), block, code)
                .map_err(|kind| kind.at(block, insts.start))?;
        }
        for inst in insts.start..insts.end {
            let first_value = Value(code.fill.values);
            for &operand in function.inst_operands(Inst(inst)) {
                let op = Op::new(operand, 0);
                let vreg = op.value.0 as usize;
                let repeats = self
                    .names
                    .find(vreg)
                    .is_some_and(|value| value >= first_value);
                if !op.is_use() && !names_register(op) && !repeats {
                    self.add_placeholder(vreg, op.class(), block, code)
                        .map_err(|kind| kind.at(block, inst))?;
                }
            }
        }
        Ok(())
    }

    fn add_placeholder(
        &mut self,
        vreg: usize,
        class: usize,
        block: Block,
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        if !self.scope.hides(class) {
            self.names.define(vreg, class, Value(code.fill.values))?;
            code.make_room(1);
            code.writer(block).add_value(vreg, class, BLOCK_HEAD);
        }
        Ok(())
    }

    fn read_apart<F: Function + ?Sized>(
        &mut self,
        function: &F,
        block: Block,
        inst: u32,
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        let operands = function.inst_operands(Inst(inst));
        self.make_room(operands, code.fill.ops, code)?;
        code.offsets[inst as usize] = operands.len() as u32;
        let (first, first_copy) = (code.fill.ops as usize, code.fill.values as usize);
        for (position, &operand) in operands.iter().enumerate() {
            let op = Op::new(operand, position);
            if !op.is_use() {
                continue;
            }
            let vreg = op.value.0 as usize;
            let mut value = self.names.scoped().guess(vreg, op.class());
            if value < first_copy {
                value = code.fill.values as usize;
                self.names.forget(vreg);
                self.add_placeholder(vreg, op.class(), block, code)?;
            }
            if !code.writer(block).add_use(op, value) {
                self.read_nameless_use(op, (block, inst), code)?;
            }
        }
        let clobbers = function.inst_clobbers(Inst(inst));
        let other = Unfinished {
            inst,
            first_op: first as u32,
            position: operands.len(),
            operands,
            clobbers,
        };
        self.read_defs(&other, block, code)?;
        code.shapes[inst as usize] = Shape::CONSTRAINED;
        Ok(())
    }
}
