//! A function's answers, asked for once and kept in arrays.
//!
//! The code that asks is compiled for the caller's own type. The allocator and the proof are compiled
//! for [`Flat`], so they make a dynamic call only for an edge with arguments, and the caller's hash maps
//! are searched once for both.
//!
//! `scripts/peer` puts this file into a copy of the published crate too.

use crate::{Block, Function, Inst, InstRange, Operand, PRegSet, RegClass, VReg};
use alloc::vec::Vec;
use core::num::NonZeroUsize;

struct FlatInst<'a> {
    operands: &'a [Operand],
    /// One more than an index into `Flat::clobbers`.
    clobbers: Option<NonZeroUsize>,
}

struct FlatBlock<'a> {
    insts: InstRange,
    succs: &'a [Block],
    preds: &'a [Block],
    params: &'a [VReg],
    is_cold: bool,
}

/// The buffers of a [`Flat`], between two functions.
#[derive(Default)]
pub struct Spare(Tables<'static>);

#[derive(Default)]
struct Tables<'a> {
    insts: Vec<FlatInst<'a>>,
    clobbers: Vec<PRegSet>,
    blocks: Vec<FlatBlock<'a>>,
}

/// Answers as the function that it was made from.
pub struct Flat<'a> {
    function: &'a dyn Function,
    tables: Tables<'a>,
}

/// An empty vector with the memory of `old`, if the two types have one layout.
fn recycled<T, U>(old: Vec<T>) -> Vec<U> {
    old.into_iter().take(0).filter_map(|_| None).collect()
}

impl<'a> Flat<'a> {
    /// Asks `function` about each of its instructions and blocks.
    pub fn new<F: Function>(function: &'a F, Spare(mut tables): Spare) -> Self {
        tables.insts.reserve_exact(function.num_insts());
        tables.blocks.reserve_exact(function.num_blocks());
        let mut tables: Tables<'a> = tables;
        let clobbers = &mut tables.clobbers;
        let insts = (0..function.num_insts()).map(Inst::new).map(|inst| {
            let (set, mut index) = (function.inst_clobbers(inst), None);
            if set != PRegSet::empty() {
                clobbers.push(set);
                index = NonZeroUsize::new(clobbers.len());
            }
            FlatInst {
                operands: function.inst_operands(inst),
                clobbers: index,
            }
        });
        tables.insts.extend(insts);
        let blocks = (0..function.num_blocks())
            .map(Block::new)
            .map(|block| FlatBlock {
                insts: function.block_insns(block),
                succs: function.block_succs(block),
                preds: function.block_preds(block),
                params: function.block_params(block),
                is_cold: function.is_block_cold(block),
            });
        tables.blocks.extend(blocks);
        Self { function, tables }
    }

    /// Gives up its buffers.
    pub fn into_spare(self) -> Spare {
        let mut old = self.tables;
        old.clobbers.clear();
        Spare(Tables {
            insts: recycled(old.insts),
            clobbers: old.clobbers,
            blocks: recycled(old.blocks),
        })
    }
}

impl Function for Flat<'_> {
    #[inline]
    fn num_insts(&self) -> usize {
        self.tables.insts.len()
    }
    #[inline]
    fn num_blocks(&self) -> usize {
        self.tables.blocks.len()
    }
    #[inline]
    fn entry_block(&self) -> Block {
        self.function.entry_block()
    }
    #[inline]
    fn block_insns(&self, block: Block) -> InstRange {
        self.tables.blocks[block.0 as usize].insts
    }
    #[inline]
    fn block_succs(&self, block: Block) -> &[Block] {
        self.tables.blocks[block.0 as usize].succs
    }
    #[inline]
    fn block_preds(&self, block: Block) -> &[Block] {
        self.tables.blocks[block.0 as usize].preds
    }
    #[inline]
    fn block_params(&self, block: Block) -> &[VReg] {
        self.tables.blocks[block.0 as usize].params
    }
    #[inline]
    fn is_block_cold(&self, block: Block) -> bool {
        self.tables.blocks[block.0 as usize].is_cold
    }
    #[inline]
    fn branch_blockparams(&self, block: Block, insn: Inst, succ_idx: usize) -> &[VReg] {
        self.function.branch_blockparams(block, insn, succ_idx)
    }
    #[inline]
    fn inst_operands(&self, insn: Inst) -> &[Operand] {
        self.tables.insts[insn.0 as usize].operands
    }
    #[inline(always)]
    fn inst_clobbers(&self, insn: Inst) -> PRegSet {
        match self.tables.insts[insn.0 as usize].clobbers {
            None => PRegSet::empty(),
            Some(index) => self.tables.clobbers[index.get() - 1],
        }
    }
    fn is_ret(&self, insn: Inst) -> bool {
        self.function.is_ret(insn)
    }
    fn is_branch(&self, insn: Inst) -> bool {
        self.function.is_branch(insn)
    }
    #[inline]
    fn num_vregs(&self) -> usize {
        self.function.num_vregs()
    }
    #[inline]
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        self.function.debug_value_labels()
    }
    #[inline]
    fn spillslot_size(&self, regclass: RegClass) -> usize {
        self.function.spillslot_size(regclass)
    }
    #[inline]
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.function.multi_spillslot_named_by_last_slot()
    }
    #[inline]
    fn allow_multiple_vreg_defs(&self) -> bool {
        self.function.allow_multiple_vreg_defs()
    }
}
