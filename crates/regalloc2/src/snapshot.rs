//! An owned copy of a function. Its fields are named and ordered as regalloc2 0.15 stores them.

use crate::arguments::arguments_of;
use crate::{Block, Function, Inst, InstRange, MachineEnv, Operand, PRegSet, RegClass, VReg};
use alloc::vec::Vec;
use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum InstOpcode {
    Op,
    Ret,
    Branch,
}

#[derive(Clone)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct InstData {
    op: InstOpcode,
    pub operands: Vec<Operand>,
    pub clobbers: PRegSet,
}

#[derive(Clone)]
#[cfg_attr(
    feature = "enable-serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename = "SerializableFunction")
)]
pub(crate) struct Snapshot {
    pub machine_env: MachineEnv,
    entry_block: Block,
    pub insts: Vec<InstData>,
    blocks: Vec<InstRange>,
    block_preds: Vec<Vec<Block>>,
    block_succs: Vec<Vec<Block>>,
    block_params_in: Vec<Vec<VReg>>,
    block_params_out: Vec<Vec<Vec<VReg>>>,
    num_vregs: usize,
    debug_value_labels: Vec<(VReg, Inst, Inst, u32)>,
    spillslot_size: Vec<usize>,
    multi_spillslot_named_by_last_slot: bool,
    allow_multiple_vreg_defs: bool,
    #[cfg_attr(feature = "enable-serde", serde(default))]
    pub cold_blocks: Vec<bool>,
}

impl Snapshot {
    pub fn new(func: &impl Function, machine_env: MachineEnv) -> Self {
        let blocks = || (0..func.num_blocks()).map(Block::new);
        let inst = |inst| InstData {
            op: match (func.is_ret(inst), func.is_branch(inst)) {
                (true, _) => InstOpcode::Ret,
                (_, true) => InstOpcode::Branch,
                _ => InstOpcode::Op,
            },
            operands: func.inst_operands(inst).into(),
            clobbers: func.inst_clobbers(inst),
        };
        let arguments = |block| arguments_of(func, block).map(Vec::from).collect();
        let classes = [RegClass::Int, RegClass::Float, RegClass::Vector];
        Self {
            machine_env,
            entry_block: func.entry_block(),
            insts: (0..func.num_insts()).map(Inst::new).map(inst).collect(),
            blocks: blocks().map(|b| func.block_insns(b)).collect(),
            block_preds: blocks().map(|b| func.block_preds(b).into()).collect(),
            block_succs: blocks().map(|b| func.block_succs(b).into()).collect(),
            block_params_in: blocks().map(|b| func.block_params(b).into()).collect(),
            block_params_out: blocks().map(arguments).collect(),
            num_vregs: func.num_vregs(),
            debug_value_labels: func.debug_value_labels().into(),
            spillslot_size: classes.map(|class| func.spillslot_size(class)).into(),
            multi_spillslot_named_by_last_slot: func.multi_spillslot_named_by_last_slot(),
            allow_multiple_vreg_defs: func.allow_multiple_vreg_defs(),
            cold_blocks: blocks().map(|b| func.is_block_cold(b)).collect(),
        }
    }
}

impl Function for Snapshot {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }
    fn entry_block(&self) -> Block {
        self.entry_block
    }
    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()]
    }
    fn block_succs(&self, block: Block) -> &[Block] {
        &self.block_succs[block.index()]
    }
    fn block_preds(&self, block: Block) -> &[Block] {
        &self.block_preds[block.index()]
    }
    fn block_params(&self, block: Block) -> &[VReg] {
        &self.block_params_in[block.index()]
    }
    fn is_ret(&self, insn: Inst) -> bool {
        self.insts[insn.index()].op == InstOpcode::Ret
    }
    fn is_branch(&self, insn: Inst) -> bool {
        self.insts[insn.index()].op == InstOpcode::Branch
    }
    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[VReg] {
        &self.block_params_out[block.index()][succ]
    }
    fn inst_operands(&self, insn: Inst) -> &[Operand] {
        &self.insts[insn.index()].operands
    }
    fn inst_clobbers(&self, insn: Inst) -> PRegSet {
        self.insts[insn.index()].clobbers
    }
    fn num_vregs(&self) -> usize {
        self.num_vregs
    }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.debug_value_labels
    }
    fn spillslot_size(&self, regclass: RegClass) -> usize {
        self.spillslot_size[regclass as usize]
    }
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.multi_spillslot_named_by_last_slot
    }
    fn allow_multiple_vreg_defs(&self) -> bool {
        self.allow_multiple_vreg_defs
    }
    fn is_block_cold(&self, block: Block) -> bool {
        self.cold_blocks.get(block.index()) == Some(&true)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:?}", self.machine_env)?;
        for block in (0..self.num_blocks()).map(Block::new) {
            let (number, params) = (block.index(), self.block_params(block));
            let cold = if self.is_block_cold(block) {
                " cold"
            } else {
                ""
            };
            writeln!(f, "block{number} {params:?}{cold}")?;
            for inst in self.block_insns(block).iter().map(Inst::index) {
                let InstData {
                    op,
                    operands,
                    clobbers,
                } = &self.insts[inst];
                writeln!(f, "  inst{inst}: {op:?} {operands:?} clobbers {clobbers}")?;
            }
            for (succ, arguments) in self
                .block_succs(block)
                .iter()
                .zip(arguments_of(self, block))
            {
                writeln!(f, "  to block{} {arguments:?}", succ.index())?;
            }
        }
        Ok(())
    }
}

/// Makes a type with a field `snapshot` that function.
macro_rules! function_of_snapshot {
    ($name:ident) => {
        impl $crate::Function for $name {
            $crate::forward::forward!(snapshot);
            $crate::forward::forward! { snapshot:
                block_params(block: $crate::Block) -> &[$crate::VReg];
                branch_blockparams(block: $crate::Block, insn: $crate::Inst, succ: usize) -> &[$crate::VReg];
                inst_operands(insn: $crate::Inst) -> &[$crate::Operand];
                num_vregs() -> usize;
                debug_value_labels() -> &[($crate::VReg, $crate::Inst, $crate::Inst, u32)];
                is_block_cold(block: $crate::Block) -> bool;
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
                self.snapshot.fmt(f)
            }
        }
    };
}
pub(crate) use function_of_snapshot;
