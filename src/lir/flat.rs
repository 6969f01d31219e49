//! The caller's function, copied once into flat arrays. Blocks and instructions keep their numbers.

use super::op::{Op, Shape, Value};

use crate::table::{NO_BLOCK, NONE, Span, Table};
use alloc::vec::Vec;
use regalloc2::{Block, PRegSet, VReg};

/// Where a block's parts are in the arrays of [`Flat`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BlockData {
    pub insts: Span,
    pub ops: Span,
    pub calls: Span,
    pub succs: Span,
    pub preds: Span,
    pub params: Span,
    /// The arguments for all successors, one after the other.
    pub args: Span,
    /// Whether it has several predecessors. The function's start counts as one for the entry.
    pub is_merge: bool,
    pub is_cold: bool,
    /// Whether it does nothing but jump, and so needs no allocator.
    pub(super) is_trivial: bool,
    /// One more than the number of the merge that it jumps to, or zero.
    pub(super) merge_after: u32,
}

impl BlockData {
    pub fn is_trivial(&self) -> bool {
        self.is_trivial
    }

    /// The merge that the block jumps to, if it does. Only such edges can need moves.
    #[inline]
    pub fn merge_after(&self) -> Option<Block> {
        self.merge_after.checked_sub(1).map(Block)
    }
}

/// An instruction that clobbers registers. Nearly always that is a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub inst: u32,
    pub clobbers: PRegSet,
}

/// A function whose structure has been validated: see [`Flat::read`].
#[derive(Debug)]
pub(crate) struct Flat {
    pub entry: Block,
    pub blocks: Table<Block, BlockData>,
    /// These two have stale entries after those of the last block.
    pub succs: Vec<Block>,
    pub preds: Vec<Block>,
    pub params: Vec<VReg>,
    /// Virtual registers as raw bits until the values are numbered.
    pub args: Vec<Value>,
    /// The operands, then one spare that stands for "at a block boundary", then stale entries.
    pub ops: Vec<Op>,
    /// Where each instruction's operands start, and lastly where they all end.
    pub offsets: Vec<u32>,
    pub shapes: Vec<Shape>,
    /// In instruction order.
    pub calls: Vec<Call>,
    /// The blocks in the order of their instructions.
    pub layout: Vec<Block>,
    pub num_vregs: usize,
    pub allow_multiple_defs: bool,
    /// Per class, the hardware encodings that fixed operands name.
    pub fixed: [u64; 3],
    /// How many merges there are, and how many edges lead to them.
    pub num_merges: usize,
    pub num_merge_edges: usize,
    /// Whether some jump to a merge clobbers registers.
    pub has_clobbering_jump: bool,
    /// Scratch: per block, the last one seen to branch to it.
    pub(super) sources: Table<Block, Block>,
    /// Whether each block may be taken to end in its only terminator. Allocation does not depend on
    /// that, and finding out costs two calls per instruction.
    pub trusts_terminators: bool,
}

impl Default for Flat {
    fn default() -> Self {
        assert!(
            Op::layout_is_known(),
            "this version of regalloc2 is not supported"
        );
        Self {
            entry: NO_BLOCK,
            blocks: Table::default(),
            succs: Vec::new(),
            preds: Vec::new(),
            params: Vec::new(),
            args: Vec::new(),
            ops: Vec::new(),
            offsets: Vec::new(),
            shapes: Vec::new(),
            calls: Vec::new(),
            layout: Vec::new(),
            num_vregs: 0,
            allow_multiple_defs: false,
            fixed: [0; 3],
            num_merges: 0,
            num_merge_edges: 0,
            has_clobbering_jump: false,
            sources: Table::default(),
            trusts_terminators: false,
        }
    }
}

impl Flat {
    #[inline]
    pub fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn num_insts(&self) -> usize {
        self.shapes.len()
    }

    /// The number of operands, which is also the index of the spare one.
    #[inline]
    pub fn num_ops(&self) -> usize {
        self.offsets[self.num_insts()] as usize
    }

    /// The instructions, operands and branch arguments. Budgets are in proportion to this.
    #[inline]
    pub fn size(&self) -> usize {
        self.num_insts() + self.num_ops() + self.args.len()
    }

    pub fn num_edges(&self) -> usize {
        self.blocks
            .last()
            .map_or(0, |block| block.succs.end as usize)
    }

    pub fn all_blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.num_blocks() as u32).map(Block)
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Block] {
        &self.succs[self.blocks[block].succs.range()]
    }

    #[inline]
    pub fn preds(&self, block: Block) -> &[Block] {
        &self.preds[self.blocks[block].preds.range()]
    }

    #[inline]
    pub fn args(&self, block: Block) -> &[Value] {
        &self.args[self.blocks[block].args.range()]
    }

    #[inline]
    pub fn inst_ops(&self, inst: u32) -> Span {
        Span {
            start: self.offsets[inst as usize],
            end: self.offsets[inst as usize + 1],
        }
    }

    /// The instruction of `block` that operand `op` belongs to; the terminator for the spare one.
    pub fn inst_of(&self, block: Block, op: u32) -> u32 {
        let insts = self.blocks[block].insts;
        let before = self.offsets[insts.range()].partition_point(|&start| start <= op);
        insts.start + before as u32 - 1
    }

    /// The position in `layout` of the first block that ends after `inst`.
    pub fn layout_position(&self, inst: u32) -> usize {
        self.layout
            .partition_point(|&block| self.blocks[block].insts.end <= inst)
    }

    /// Hides the operands, parameters and arguments of every class that is not `wanted`.
    /// Must come before the values are numbered.
    pub fn keep_classes(&mut self, wanted: [bool; 3]) {
        for inst in 0..self.num_insts() {
            let ops = self.inst_ops(inst as u32).range();
            let is_hidden = |op: &&mut Op| op.value.0 as usize != VReg::MAX && !wanted[op.class()];
            for op in self.ops[ops].iter_mut().filter(is_hidden) {
                op.make_inert();
                // No virtual register has this number, which takes it off the fast path.
                op.value = Value(NONE);
                self.shapes[inst] = Shape::CONSTRAINED;
            }
        }
        for block in self.blocks.iter_mut() {
            compact(&mut self.params, &mut block.params, |param| {
                wanted[param.bits() & 3]
            });
            compact(&mut self.args, &mut block.args, |arg| {
                wanted[arg.0 as usize & 3]
            });
        }
    }
}

/// Shortens `span` to those of its items that are to be kept.
fn compact<T: Copy>(items: &mut [T], span: &mut Span, keep: impl Fn(T) -> bool) {
    let all = span.range();
    span.end = span.start;
    for i in all {
        if keep(items[i]) {
            items[span.end as usize] = items[i];
            span.end += 1;
        }
    }
}
