//! The caller's blocks and edges, copied once. Blocks and instructions keep their numbers.
//!
//! Nothing that the caller says is trusted. After [`Blocks::read`] every index is in range, each
//! block ends in its only terminator, predecessors mirror successors, and no edge is critical.

use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_OPERANDS, admit, within};
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use core::ops::Index;
use regalloc2::{Block, Function, Inst};

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockData {
    pub insts: Span,
    /// The first and the last successor, which nearly always are all. Without any, the block itself.
    pub outer_succs: [Block; 2],
    /// As long as the list of successors. With more than two, their place in `switch_succs`.
    pub(super) succs: Span,
    /// As long as the list of predecessors. For a merge, their place in `merge_preds`.
    pub preds: Span,
    /// The predecessor, if there is exactly one.
    pub pred: Block,
    pub num_params: u32,
    /// Whether it has several predecessors. The function's start counts as one for the entry.
    pub is_merge: bool,
    pub is_cold: bool,
    pub(super) jumps_to_merge: bool,
}

impl BlockData {
    #[inline]
    pub fn num_succs(&self) -> usize {
        self.succs.len()
    }

    /// Whether it has no parameters, one instruction and one successor.
    #[inline]
    pub fn only_jumps(&self) -> bool {
        (self.insts.len() == 1) & (self.num_succs() == 1) & (self.num_params == 0)
    }

    /// The merge that the block jumps to, if it does. Only such edges can need moves.
    #[inline]
    pub fn merge_after(&self) -> Option<Block> {
        self.jumps_to_merge.then_some(self.outer_succs[0])
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Blocks {
    pub entry: Block,
    pub num_insts: usize,
    pub num_edges: usize,
    pub num_merges: usize,
    /// Whether some instruction is in no block.
    pub has_gaps: bool,
    /// Whether each block may be taken to end in its only terminator. Allocation does not depend on
    /// that, and finding out costs two calls per instruction.
    pub trusts_terminators: bool,
    pub(super) data: Table<Block, BlockData>,
    pub(super) merge_preds: Vec<Block>,
    switch_succs: Vec<Block>,
    /// Scratch: per block, the last one seen to branch to it, if that is a valid one.
    pub(super) sources: Table<Block, Block>,
    /// Scratch: the blocks in the order of their instructions.
    layout: Vec<Block>,
}

impl Default for Blocks {
    fn default() -> Self {
        Self {
            entry: Block::invalid(),
            num_insts: 0,
            num_edges: 0,
            num_merges: 0,
            has_gaps: false,
            trusts_terminators: false,
            data: Table::default(),
            merge_preds: Vec::new(),
            switch_succs: Vec::new(),
            sources: Table::default(),
            layout: Vec::new(),
        }
    }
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

    pub fn clear(&mut self) {
        self.data.clear();
    }

    #[inline]
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        self.data.keys()
    }

    /// The number of edges that lead to merges.
    #[inline]
    pub fn num_merge_edges(&self) -> usize {
        self.merge_preds.len()
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Block] {
        let data = &self[block];
        (data.outer_succs.get(..data.succs.len()))
            .unwrap_or_else(|| &self.switch_succs[data.succs.range()])
    }

    /// In the caller's order, on which no result may depend. Unreachable ones are included.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Block] {
        let data = &self[block];
        if data.is_merge {
            &self.merge_preds[data.preds.range()]
        } else {
            &core::slice::from_ref(&data.pred)[..data.preds.len()]
        }
    }

    /// Fills `layout` with the blocks in the order of their instructions.
    pub fn lay_out(&self, layout: &mut Vec<Block>) {
        layout.restart(self.len());
        layout.extend(self.all());
        layout.sort_unstable_by_key(|&block| (self[block].insts.start, block));
    }

    pub fn read<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        let num_blocks = function.num_blocks();
        self.num_insts = function.num_insts();
        admit(function)?;
        self.entry = function.entry_block();
        if self.entry.0 as usize >= num_blocks {
            return Err(ErrorKind::OutOfRange("entry block", self.entry.0 as usize).into());
        }
        self.data.restart(num_blocks);
        self.sources.refill(num_blocks, Block::invalid());
        self.merge_preds.clear();
        self.switch_succs.clear();
        self.num_edges = 0;
        let (mut end, mut is_in_order) = (0, true);
        for block in (0..num_blocks as u32).map(Block) {
            let insts = self.read_block(function, block)?;
            is_in_order &= insts.start == end;
            end = insts.end;
        }
        self.has_gaps = !(is_in_order && end as usize == self.num_insts) && self.find_gaps()?;
        if !self.trusts_terminators {
            self.all()
                .try_for_each(|block| check_terminator(function, block, &self[block]))?;
        }
        let entry = &self[self.entry];
        if entry.num_params != 0 {
            Err(ErrorKind::EntryParameters.at(self.entry, entry.insts.start))
        } else if self.link_merges() {
            Ok(())
        } else {
            Err(self.edge_fault())
        }
    }

    /// Adds `block`, and returns its instructions.
    #[inline(always)]
    fn read_block<F: Function + ?Sized>(
        &mut self,
        function: &F,
        block: Block,
    ) -> Result<Span, Error> {
        let range = function.block_insns(block);
        let (Some(first), Some(last)) = (range.iter().next(), range.iter().next_back()) else {
            return Err(ErrorKind::EmptyBlock.in_block(block));
        };
        if last.0 as usize >= self.num_insts {
            return Err(ErrorKind::OutOfRange("instruction", last.0 as usize).in_block(block));
        }
        let at_branch = |kind: ErrorKind| kind.at(block, last.0);

        let targets = function.block_succs(block);
        self.num_edges += targets.len();
        let mut succs = Span::new(0, targets.len());
        let outer_succs =
            [targets.first(), targets.last()].map(|succ| succ.copied().unwrap_or(block));
        let mut note_source = |target: Block| {
            let index = target.0 as usize;
            let unknown = || at_branch(ErrorKind::OutOfRange("successor block", index));
            self.sources
                .get_mut(index)
                .map(|source| *source = block)
                .ok_or_else(unknown)
        };
        if targets.len() > 2 {
            targets.iter().copied().try_for_each(note_source)?;
            succs = append(&mut self.switch_succs, targets).map_err(at_branch)?;
        } else if !targets.is_empty() {
            note_source(outer_succs[0])?;
            note_source(outer_succs[1])?;
        }

        let sources = function.block_preds(block);
        let is_merge = sources.len() + usize::from(block == self.entry) > 1;
        let preds = if is_merge {
            append(&mut self.merge_preds, sources).map_err(at_branch)?
        } else {
            Span::new(0, sources.len())
        };
        let num_params = function.block_params(block).len();
        within("parameters", num_params, MAX_OPERANDS).map_err(at_branch)?;
        let (insts, is_cold) = (
            Span {
                start: first.0,
                end: last.0 + 1,
            },
            function.is_block_cold(block),
        );
        self.data.push(BlockData {
            insts,
            outer_succs,
            succs,
            preds,
            pred: sources.first().copied().unwrap_or(block),
            num_params: num_params as u32,
            is_merge,
            is_cold,
            jumps_to_merge: false,
        });
        Ok(insts)
    }

    /// Refuses blocks that overlap, and tells whether they leave instructions out.
    #[cold]
    fn find_gaps(&mut self) -> Result<bool, Error> {
        let mut layout = core::mem::take(&mut self.layout);
        self.lay_out(&mut layout);
        self.layout = layout;
        for pair in self.layout.windows(2) {
            let start = self[pair[1]].insts.start;
            if start < self[pair[0]].insts.end {
                return Err(ErrorKind::OverlappingBlocks(pair[0]).at(pair[1], start));
            }
        }
        let owned: usize = self.data.iter().map(|data| data.insts.len()).sum();
        Ok(owned < self.num_insts)
    }
}

#[inline]
fn append(all: &mut Vec<Block>, items: &[Block]) -> Result<Span, ErrorKind> {
    let start = all.len();
    within("edges", start + items.len(), MAX_OPERANDS)?;
    match *items {
        // The usual case is not worth a call.
        [first, second] => all.extend_from_slice(&[first, second]),
        _ => all.extend_from_slice(items),
    }
    Ok(Span::new(start, all.len()))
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
    } else if data.succs.is_empty() {
        Ok(())
    } else {
        Err(ErrorKind::ReturnWithSuccessors.at(block, last.0))
    }
}
