//! Reads block parameters and branch arguments.

use super::writer::Writer;
use crate::error::{Error, ErrorKind};
use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Value};
use crate::table::Buffer;
use regalloc2::{Block, Function, Inst, VReg};

/// The accessor panics on a fourth class, which a caller can make from raw bits.
pub(super) fn class_of(vreg: VReg) -> usize {
    vreg.bits() & 3
}

impl Writer<'_> {
    #[inline]
    pub(super) fn define_params<F: Function + ?Sized>(
        &mut self,
        function: &F,
        block: Block,
        is_merge: bool,
    ) -> Result<(), ErrorKind> {
        if is_merge {
            self.lists.merges_with_params.add(block);
        }
        for (index, &param) in function.block_params(block).iter().enumerate() {
            let (vreg, class) = (param.vreg(), class_of(param));
            let value = if is_merge {
                self.add_value(class, self.fill.ops - 1)
            } else {
                self.lists.aliases.add((vreg, block));
                self.lists.passed[self.lists.first_passed[block] as usize + index]
            };
            if !self.scope.hides(class) {
                self.name(vreg, class, value)?;
            }
        }
        Ok(())
    }

    pub(super) fn refuse_operands_on_jump<F: Function + ?Sized>(
        &self,
        function: &F,
        blocks: &Blocks,
        block: Block,
    ) -> Result<(), Error> {
        let jump = blocks[block].insts.last();
        match blocks[block].merge_after() {
            Some(merge) if !function.inst_operands(Inst(jump)).is_empty() => {
                Err(ErrorKind::OperandsOnJump(merge).at(block, jump))
            }
            _ => Ok(()),
        }
    }

    /// Reads what `from` passes to `to`, its successor at `index`.
    #[inline(always)]
    pub(super) fn pass_args<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        (from, index, to): (Block, usize, Block),
    ) -> Result<(), Error> {
        let target = &blocks[to];
        if (target.num_params == 0) & blocks.is_trusted {
            return Ok(());
        }
        let branch = Inst(blocks[from].insts.last());
        let args = function.branch_blockparams(from, branch, index);
        let passed = if args.len() != target.num_params as usize {
            Err(ErrorKind::ArgumentCount(
                to,
                args.len(),
                target.num_params as usize,
            ))
        } else if args.is_empty() {
            return Ok(());
        } else if target.is_merge & self.is_reachable & self.scope.only_class.is_none() {
            self.pass_to_merge(args, function.block_params(to))
        } else {
            self.pass_otherwise(args, function.block_params(to), blocks, to)
        };
        passed.map_err(|kind| kind.at(from, branch.0))
    }

    #[inline]
    fn pass_to_merge(&mut self, args: &[VReg], params: &[VReg]) -> Result<(), ErrorKind> {
        for (&arg, &param) in args.iter().zip(params) {
            let (vreg, class) = (arg.vreg(), class_of(arg));
            let Some(value) = self.use_value(vreg, class, self.fill.ops) else {
                return Err(self.names.use_fault(vreg));
            };
            if class != class_of(param) {
                return Err(ErrorKind::ClassMismatch(vreg));
            }
            self.add_op(Op::argument(value, class));
        }
        Ok(())
    }

    /// An argument is no use of its value if it only gets another name, or is never reached.
    #[cold]
    fn pass_otherwise(
        &mut self,
        args: &[VReg],
        params: &[VReg],
        blocks: &Blocks,
        to: Block,
    ) -> Result<(), ErrorKind> {
        let is_used = blocks[to].is_merge && self.is_reachable;
        self.lists.first_passed.cover(blocks.len(), 0);
        self.lists.first_passed[to] = self.lists.passed.len() as u32;
        for (&arg, &param) in args.iter().zip(params) {
            let (vreg, class) = (arg.vreg(), class_of(arg));
            let is_hidden = self.scope.hides(class);
            let value = if is_hidden {
                0
            } else {
                self.names.guess(vreg, class)
            };
            if value >= self.fill.values as usize {
                return Err(self.names.use_fault(vreg));
            } else if class != class_of(param) {
                return Err(ErrorKind::ClassMismatch(vreg));
            } else if !is_used {
                self.lists.passed.add(Value(value as u32));
            } else if is_hidden {
                self.add_op(Op::argument(Value::NOTHING, class));
            } else {
                self.pass_to_merge(&[arg], &[param])?;
            }
        }
        Ok(())
    }
}
