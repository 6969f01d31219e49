//! The `Function` trait of 0.15.

use crate::{Block, Inst, InstRange, Operand, PRegSet, RegClass, VReg};

/// A function in SSA form, as a register allocator sees it.
pub trait Function {
    /// The number of instructions.
    fn num_insts(&self) -> usize;
    /// The number of blocks.
    fn num_blocks(&self) -> usize;
    /// The block where execution starts.
    fn entry_block(&self) -> Block;
    /// The instructions of `block`.
    fn block_insns(&self, block: Block) -> InstRange;
    /// The blocks that `block` branches to.
    fn block_succs(&self, block: Block) -> &[Block];
    /// The blocks that branch to `block`.
    fn block_preds(&self, block: Block) -> &[Block];
    /// The parameters of `block`.
    fn block_params(&self, block: Block) -> &[VReg];
    /// Whether `insn` leaves the function.
    fn is_ret(&self, insn: Inst) -> bool;
    /// Whether `insn` ends a block that has successors.
    fn is_branch(&self, insn: Inst) -> bool;
    /// The arguments that the branch `insn`, which ends `block`, passes to one successor.
    fn branch_blockparams(&self, block: Block, insn: Inst, succ_idx: usize) -> &[VReg];
    /// The operands of `insn`.
    fn inst_operands(&self, insn: Inst) -> &[Operand];
    /// The registers that `insn` overwrites besides its defs.
    fn inst_clobbers(&self, insn: Inst) -> PRegSet;
    /// One more than the greatest virtual register number.
    fn num_vregs(&self) -> usize;
    /// Each entry gives a value a debug label from one instruction up to, not including, another.
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &[]
    }
    /// How many units of the spill area a value of `regclass` takes.
    fn spillslot_size(&self, regclass: RegClass) -> usize;
    /// Whether a slot of several units goes by the number of its last unit, not its first.
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        false
    }
    /// Whether one instruction may define a value more than once.
    fn allow_multiple_vreg_defs(&self) -> bool {
        false
    }
    /// Whether `block` rarely runs. Ion and Fastalloc 0.14 ignore it.
    fn is_block_cold(&self, _block: Block) -> bool {
        false
    }
}
