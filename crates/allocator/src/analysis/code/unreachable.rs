//! Reads unreachable code. Each instruction gets private copies of its values: it never runs, so
//! its places need only meet its own constraints.

use super::Body;
use super::params::class_of;
use super::presets::names_register;
use super::writer::Writer;
use crate::analysis::cfg::Cfg;
use crate::error::{Error, ErrorKind};
use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Value};
use crate::table::Span;
use regalloc2::{Block, Function, Inst};

impl Writer<'_> {
    #[cold]
    pub(super) fn read_unreachable<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        cfg: &Cfg,
        bodies: &mut [Body],
    ) -> Result<(), Error> {
        self.names.ignore_dominance();
        self.is_reachable = false;
        let num_ties = self.lists.ties.len();
        for block in cfg.unreachable() {
            self.declare(function, blocks, block)?;
        }
        for block in cfg.unreachable() {
            self.start_block(block);
            let (insts, start, first_call) =
                (blocks[block].insts, self.fill, self.lists.calls.len());
            self.end_params();
            for inst in insts.start..insts.end {
                (self.read_apart(function, inst)).map_err(|kind| kind.at(block, inst))?;
            }
            self.refuse_operands_on_jump(function, blocks, block)?;
            for (index, &succ) in blocks.succs(block).iter().enumerate() {
                self.pass_args(function, blocks, (block, index, succ))?;
            }
            bodies[block.index()] = Body {
                ops: Span::new(start.ops as usize, self.fill.ops as usize),
                calls: Span::new(first_call, self.lists.calls.len()),
                ..Body::default()
            };
        }
        self.lists.ties.truncate(num_ties);
        Ok(())
    }

    /// Names what `block` defines, as any unreachable block may use it.
    fn declare<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        block: Block,
    ) -> Result<(), Error> {
        let insts = blocks[block].insts;
        self.block = block;
        for &param in function.block_params(block) {
            self.add_placeholder(param.vreg(), class_of(param))
                .map_err(|kind| kind.at(block, insts.start))?;
        }
        for inst in insts.start..insts.end {
            let first_value = Value(self.fill.values);
            for &operand in function.inst_operands(Inst(inst)) {
                let op = Op::new(operand, 0);
                let vreg = op.value.0 as usize;
                let repeats = self.names.find(vreg) >= Some(first_value);
                if !op.is_use() && !names_register(op) && !repeats {
                    (self.add_placeholder(vreg, op.class()))
                        .map_err(|kind| kind.at(block, inst))?;
                }
            }
        }
        Ok(())
    }

    fn add_placeholder(&mut self, vreg: usize, class: usize) -> Result<(), ErrorKind> {
        if !self.scope.hides(class) {
            self.name(vreg, class, Value(self.fill.values))?;
            self.add_value(class, 0);
        }
        Ok(())
    }

    fn read_apart<F: Function + ?Sized>(
        &mut self,
        function: &F,
        inst: u32,
    ) -> Result<(), ErrorKind> {
        let (operands, first_copy) = (
            function.inst_operands(Inst(inst)),
            self.fill.values as usize,
        );
        for op in operands.iter().map(|&operand| Op::new(operand, 0)) {
            let vreg = op.value.0 as usize;
            if op.is_use() && self.names.guess(vreg, op.class()) < first_copy {
                self.names.shadow(vreg);
                self.add_placeholder(vreg, op.class())?;
            }
        }
        self.read_constrained(inst, operands, &function.inst_clobbers(Inst(inst)))?;
        self.names.restore();
        Ok(())
    }
}
