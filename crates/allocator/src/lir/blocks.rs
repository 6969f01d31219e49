//! The caller's blocks and edges, copied once. Blocks and instructions keep their numbers.
//!
//! After [`Blocks::read`] every index is in range, no two blocks overlap, and no edge is critical.
//!
//! A third of all blocks only split an edge to a merge. The analyses look through such an *edge block*: its
//! arguments are read with its predecessor, and it matters again only if its edge needs a move.

use super::edges;
use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_OPERANDS, admit, within};
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use core::ops::Index;
use regalloc2::{Block, Function, Inst, OperandConstraint, OperandKind, PRegSet};

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockData {
    pub insts: Span,
    /// The first and the last successor, which nearly always are all. Without any, the block itself.
    pub outer_succs: [Block; 2],
    /// With more than two successors, where they start in `switch_succs`.
    first_succ: u32,
    pub num_succs: u32,
    pub num_params: u32,
    /// Whether it has several predecessors. The function's start counts as one for the entry.
    pub is_merge: bool,
    pub is_cold: bool,
    pub jumps_to_merge: bool,
    pub is_edge: bool,
    /// Whether it has no parameters and does nothing but jump.
    pub is_trivial: bool,
    /// Whether its terminator has no operand and no clobber.
    pub ends_bare: bool,
}

impl BlockData {
    /// The merge that the block jumps to, if it does. Only such edges can need moves.
    #[inline]
    pub fn merge_after(&self) -> Option<Block> {
        self.jumps_to_merge.then_some(self.outer_succs[0])
    }
}

#[derive(Debug, Default)]
pub(crate) struct Blocks {
    entry: u32,
    pub num_insts: usize,
    pub num_edges: usize,
    pub num_merge_edges: usize,
    pub num_params: usize,
    pub num_args: usize,
    /// Whether to leave out the tests that allocation does not depend on: of the terminators, of the
    /// merges' lists of predecessors, and for arguments to a block that has no parameters.
    pub is_trusted: bool,
    data: Table<Block, BlockData>,
    switch_succs: Vec<Block>,
    /// Scratch for lists of blocks.
    listed: Vec<Block>,
}

impl Index<Block> for Blocks {
    type Output = BlockData;
    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.data[block]
    }
}

impl Blocks {
    #[inline]
    pub fn len(&self) -> usize {
        self.data.len()
    }

    #[inline]
    pub fn entry(&self) -> Block {
        Block(self.entry)
    }

    pub fn clear(&mut self) {
        self.data.clear();
    }

    #[inline]
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        self.data.keys()
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Block] {
        let data = &self[block];
        let count = data.num_succs as usize;
        (data.outer_succs.get(..count))
            .unwrap_or_else(|| &self.switch_succs[data.first_succ as usize..][..count])
    }

    /// The merge after `block` if that is an edge block, else `block` itself.
    #[inline]
    pub fn target(&self, block: Block) -> Block {
        let data = &self[block];
        core::hint::select_unpredictable(data.is_edge, data.outer_succs[0], block)
    }

    /// Fills `layout` with the blocks in the order of their instructions.
    pub fn lay_out(&self, layout: &mut Vec<Block>) {
        layout.restart(self.len());
        layout.extend(self.all());
        layout.sort_unstable_by_key(|&block| (self[block].insts.start, block));
    }

    pub fn read<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        admit(function)?;
        let (num_blocks, entry) = (function.num_blocks(), function.entry_block());
        if entry.0 as usize >= num_blocks {
            return Err(ErrorKind::OutOfRange("entry block", entry.0 as usize).into());
        }
        (self.entry, self.num_insts) = (entry.0, function.num_insts());
        self.data.restart(num_blocks);
        self.switch_succs.clear();
        self.listed.clear();
        let (mut end, mut is_in_order, mut are_edges_right) = (0, true, true);
        let [mut preds, mut succs, mut jumps, mut params, mut args] = [0usize; 5];
        for block in (0..num_blocks as u32).map(Block) {
            let (data, num_preds) = self.read_block(function, block, &mut are_edges_right)?;
            is_in_order &= core::mem::replace(&mut end, data.insts.end) == data.insts.start;
            preds += num_preds;
            succs += data.num_succs as usize;
            jumps += usize::from(data.jumps_to_merge);
            params += data.num_params as usize;
            args = args.saturating_add(num_preds.saturating_mul(data.num_params as usize));
            self.data.push(data);
        }
        (self.num_edges, self.num_merge_edges) = (succs, jumps);
        (self.num_params, self.num_args) = (params, args);
        for index in 0..self.listed.len() {
            self.keep_successors(self.listed[index]);
        }
        if !is_in_order {
            self.refuse_overlaps()?;
        }
        if !self.is_trusted {
            (self.all()).try_for_each(|block| check_terminator(function, block, &self[block]))?;
        }
        if self[entry].num_params != 0 {
            return Err(ErrorKind::EntryParameters.at(entry, self[entry].insts.start));
        }
        if !are_edges_right
            || preds != succs
            || !self.is_trusted && edges::wrong_list(function, &mut self.listed).is_some()
        {
            return Err(edges::fault(function));
        }
        within("parameters", params, MAX_OPERANDS)?;
        Ok(within("branch arguments", args, MAX_OPERANDS)?)
    }

    /// Gives the block and the number of its predecessors.
    #[inline(always)]
    fn read_block<F: Function + ?Sized>(
        &mut self,
        function: &F,
        block: Block,
        are_edges_right: &mut bool,
    ) -> Result<(BlockData, usize), Error> {
        let range = function.block_insns(block);
        let (Some(first), Some(last)) = (range.iter().next(), range.iter().next_back()) else {
            return Err(ErrorKind::EmptyBlock.in_block(block));
        };
        if last.0 as usize >= self.num_insts {
            return Err(ErrorKind::OutOfRange("instruction", last.0 as usize).in_block(block));
        }
        let (succs, entry) = (function.block_succs(block), self.entry());
        let (first_succ, mut jumps_to_merge) = (self.switch_succs.len(), false);
        for &succ in succs {
            if succ.0 as usize >= function.num_blocks() {
                let unknown = ErrorKind::OutOfRange("successor block", succ.0 as usize);
                return Err(unknown.at(block, last.0));
            }
            let preds = function.block_preds(succ);
            jumps_to_merge = preds.len() + usize::from(succ == entry) > 1;
            let is_listed = preds.first() == Some(&block);
            *are_edges_right &=
                (jumps_to_merge & (succs.len() == 1)) | (is_listed & !jumps_to_merge);
        }
        if succs.len() > 2 {
            within("edges", first_succ + succs.len(), MAX_OPERANDS)
                .map_err(|kind| kind.at(block, last.0))?;
            self.switch_succs.extend_from_slice(succs);
        }
        let (operands, num_preds) = (
            function.inst_operands(last),
            function.block_preds(block).len(),
        );
        let is_fixed_def = |operand: &regalloc2::Operand| {
            operand.kind() == OperandKind::Def
                && matches!(operand.constraint(), OperandConstraint::FixedReg(_))
        };
        let ends_bare = operands.is_empty() && function.inst_clobbers(last) == PRegSet::empty();
        if !ends_bare && !succs.is_empty() && operands.iter().any(is_fixed_def) {
            self.listed.add(block);
        }
        let num_params = function.block_params(block).len().min(MAX_OPERANDS + 1) as u32;
        let is_merge = num_preds + usize::from(block == entry) > 1;
        let is_trivial = (first == last) & (succs.len() == 1) & (num_params == 0) & ends_bare;
        let data = BlockData {
            insts: Span::new(first.0 as usize, last.0 as usize + 1),
            outer_succs: [succs.first(), succs.last()].map(|succ| succ.copied().unwrap_or(block)),
            first_succ: first_succ as u32,
            num_succs: succs.len() as u32,
            num_params,
            is_merge,
            is_cold: function.is_block_cold(block),
            jumps_to_merge,
            is_edge: is_trivial & jumps_to_merge & !is_merge & (num_preds == 1),
            is_trivial,
            ends_bare,
        };
        Ok((data, num_preds))
    }

    /// A terminator's result may have to leave its fixed register, so each successor has work to do.
    fn keep_successors(&mut self, block: Block) {
        for index in 0..self[block].num_succs as usize {
            let succ = self.succs(block)[index];
            self.data[succ].is_edge = false;
        }
    }

    #[cold]
    fn refuse_overlaps(&mut self) -> Result<(), Error> {
        let mut layout = core::mem::take(&mut self.listed);
        self.lay_out(&mut layout);
        self.listed = layout;
        for pair in self.listed.windows(2) {
            let start = self[pair[1]].insts.start;
            if start < self[pair[0]].insts.end {
                return Err(ErrorKind::OverlappingBlocks(pair[0]).at(pair[1], start));
            }
        }
        Ok(())
    }
}

#[inline]
fn check_terminator<F: Function + ?Sized>(
    function: &F,
    block: Block,
    data: &BlockData,
) -> Result<(), Error> {
    let ends = |&inst: &u32| function.is_branch(Inst(inst)) || function.is_ret(Inst(inst));
    if let Some(inst) = (data.insts.start..data.insts.last()).find(ends) {
        return Err(ErrorKind::MisplacedTerminator.at(block, inst));
    }
    let last = Inst(data.insts.last());
    if function.is_branch(last) {
        Ok(())
    } else if !function.is_ret(last) {
        Err(ErrorKind::MissingTerminator.at(block, last.0))
    } else if data.num_succs == 0 {
        Ok(())
    } else {
        Err(ErrorKind::ReturnWithSuccessors.at(block, last.0))
    }
}
