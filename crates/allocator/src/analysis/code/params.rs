//! Reads block parameters and branch arguments.

use super::{BLOCK_HEAD, Code, Reader};
use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_OPERANDS, within};
use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Value};
use crate::table::Buffer;
use regalloc2::{Block, Function, Inst, VReg};

/// The accessor panics on a fourth class, which a caller can make from raw bits.
pub(super) fn class_of(vreg: VReg) -> usize {
    vreg.bits() & 3
}

impl Reader {
    #[inline]
    pub(super) fn define_params<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        block: Block,
        code: &mut Code,
    ) -> Result<(), Error> {
        let data = &blocks[block];
        let params = function.block_params(block);
        code.make_room(params.len());
        if data.is_merge {
            code.merges_with_params.add(block);
        }
        for (index, &param) in params.iter().enumerate() {
            let (vreg, class) = (param.vreg(), class_of(param));
            let value = if data.is_merge {
                code.writer(block).add_value(vreg, class, BLOCK_HEAD)
            } else {
                self.aliases.add((vreg, block));
                self.passed[self.first_passed[block] as usize + index]
            };
            if !self.scope.hides(class) {
                let defined = self.names.define(vreg, class, value);
                defined.map_err(|kind| kind.at(block, data.insts.start))?;
            }
        }
        Ok(())
    }

    /// Reads what the terminator of `block`, the last instruction to be read, passes on.
    #[inline(always)]
    pub(super) fn pass_args<F: Function + ?Sized>(
        &mut self,
        function: &F,
        blocks: &Blocks,
        block: Block,
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        let (data, branch) = (&blocks[block], blocks[block].insts.last());
        if let Some(merge) = data.merge_after() {
            if code.offsets[branch as usize] != 0 {
                return Err(ErrorKind::OperandsOnJump(merge));
            }
            code.has_clobbering_jump |= code.calls.last().is_some_and(|call| call.inst == branch);
        }
        for (index, &succ) in blocks.succs(block).iter().enumerate() {
            let args = function.branch_blockparams(block, Inst(branch), index);
            let wanted = blocks[succ].num_params as usize;
            if args.len() != wanted {
                return Err(ErrorKind::ArgumentCount(succ, args.len(), wanted));
            } else if wanted != 0 {
                let pairs = (args, function.block_params(succ));
                self.pass(pairs, blocks, (block, succ), code)?;
            }
        }
        Ok(())
    }

    fn pass(
        &mut self,
        (args, params): (&[VReg], &[VReg]),
        blocks: &Blocks,
        (from, to): (Block, Block),
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        let total = self.num_args + self.passed.len() + args.len();
        within("branch arguments", total, MAX_OPERANDS)?;
        let is_used = blocks[to].is_merge && !self.names.ignores_dominance();
        if is_used {
            self.num_args += args.len();
        } else {
            self.first_passed.cover(blocks.len(), 0);
            self.first_passed[to] = self.passed.len() as u32;
        }
        code.make_room(args.len());
        let (num_values, mut writer) = (code.fill.values as usize, code.writer(from));
        for (&arg, &param) in args.iter().zip(params) {
            let (vreg, class) = (arg.vreg(), class_of(arg));
            let is_hidden = self.scope.hides(class);
            let value = if is_hidden {
                0
            } else {
                self.names.scoped().guess(vreg, class)
            };
            if value >= num_values {
                return Err(self.names.fault(vreg));
            } else if class != class_of(param) {
                return Err(ErrorKind::ClassMismatch(vreg));
            } else if !is_used {
                self.passed.add(Value(value as u32));
            } else if is_hidden {
                writer.add_op(Op::argument(Value::NOTHING, class));
            } else {
                writer.add_use(Op::argument(Value::NOTHING, class), value);
            }
        }
        Ok(())
    }
}
