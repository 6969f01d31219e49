//! Copies a caller's blocks and edges into a [`Flat`], whose instructions have been read.

use super::flat::{BlockData, Call, Flat};
use super::op::Value;
use super::read::within;
use crate::error::{Error, ErrorKind};
use crate::limits::MAX_OPERANDS;
use crate::table::{Buffer, NO_BLOCK, Span};
use alloc::vec::Vec;
use regalloc2::{Block, Function, Inst};

impl Flat {
    /// Validates each block on its own.
    pub(super) fn read_blocks<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        let num_blocks = function.num_blocks();
        self.entry = function.entry_block();
        if self.entry.0 as usize >= num_blocks {
            return Err(ErrorKind::OutOfRange("entry block", self.entry.0 as usize).into());
        }
        self.blocks.restart(num_blocks);
        self.sources.refill(num_blocks, NO_BLOCK);
        self.params.clear();
        self.args.clear();
        let offsets = &self.offsets[..=self.shapes.len()];
        let (mut last, mut in_order, mut claimed) = (BlockData::default(), true, 0);
        for block in (0..num_blocks as u32).map(Block) {
            let insts =
                inst_span(function, block).ok_or_else(|| ErrorKind::EmptyBlock.in_block(block))?;
            let Some(&[first_op, .., end_op]) =
                offsets.get(insts.start as usize..=insts.end as usize)
            else {
                return Err(
                    ErrorKind::OutOfRange("instruction", insts.last() as usize).in_block(block)
                );
            };
            let at_branch = |kind: ErrorKind| kind.at(block, insts.last());
            let first_call = if insts.start == last.insts.end {
                last.calls.end as usize
            } else if claimed > self.shapes.len() {
                // Some blocks overlap, and reading on could take blocks times instructions.
                in_order = false;
                break;
            } else {
                in_order &= insts.start > last.insts.end;
                self.calls.partition_point(|call| call.inst < insts.start)
            };
            claimed += insts.len();
            let is_ours = |call: &&Call| call.inst < insts.end;
            let calls = Span::new(
                first_call,
                first_call + self.calls[first_call..].iter().take_while(is_ours).count(),
            );

            let targets = function.block_succs(block);
            if !self.trusts_terminators {
                check_terminator(function, block, insts, targets.is_empty())?;
            }
            let succs = append(&mut self.succs, last.succs.end, targets).map_err(at_branch)?;
            let mut args = Span {
                start: last.args.end,
                end: last.args.end,
            };
            for (index, target) in targets.iter().enumerate() {
                let Some(source) = self.sources.get_mut(target.0 as usize) else {
                    return Err(at_branch(ErrorKind::OutOfRange(
                        "successor block",
                        target.0 as usize,
                    )));
                };
                *source = block;
                let passed = function.branch_blockparams(block, Inst(insts.last()), index);
                if !passed.is_empty() {
                    within(
                        "branch arguments",
                        self.args.len() + passed.len(),
                        MAX_OPERANDS,
                    )
                    .map_err(at_branch)?;
                    self.args
                        .extend(passed.iter().map(|arg| Value(arg.bits() as u32)));
                    args.end = self.args.len() as u32;
                }
            }
            let preds = append(&mut self.preds, last.preds.end, function.block_preds(block))
                .map_err(at_branch)?;
            let taken = function.block_params(block);
            if !taken.is_empty() {
                within("parameters", self.params.len() + taken.len(), MAX_OPERANDS)
                    .map_err(at_branch)?;
                self.params.extend_from_slice(taken);
            }
            last = BlockData {
                insts,
                ops: Span {
                    start: first_op,
                    end: end_op,
                },
                calls,
                succs,
                preds,
                params: Span {
                    start: last.params.end,
                    end: self.params.len() as u32,
                },
                args,
                is_merge: preds.len() + usize::from(block == self.entry) > 1,
                is_cold: function.is_block_cold(block),
                is_trivial: (insts.len() == 1)
                    & (succs.len() == 1)
                    & (first_op == end_op)
                    & taken.is_empty()
                    & calls.is_empty(),
                merge_after: 0,
            };
            self.blocks.push(last);
        }
        self.layout.restart(num_blocks);
        self.layout.extend(self.all_blocks());
        if !in_order {
            self.sort_layout()?;
        }
        let entry = &self.blocks[self.entry];
        if !entry.params.is_empty() {
            return Err(ErrorKind::EntryParameters.at(self.entry, entry.insts.start));
        }
        Ok(())
    }

    #[cold]
    fn sort_layout(&mut self) -> Result<(), Error> {
        let blocks = &self.blocks;
        self.layout
            .sort_unstable_by_key(|&block| (blocks[block].insts.start, block));
        for pair in self.layout.windows(2) {
            let start = blocks[pair[1]].insts.start;
            if start < blocks[pair[0]].insts.end {
                return Err(ErrorKind::OverlappingBlocks(pair[0]).at(pair[1], start));
            }
        }
        Ok(())
    }

    /// Tells each block which merge it jumps to, and whether all edges are plainly right: each that
    /// a block lists as incoming is a different real one, they are as many as the real ones, and
    /// only merges take arguments. If not, [`Flat::check_edges`] has the last word.
    pub(super) fn link_merges(&mut self) -> bool {
        let blocks = self.blocks.as_mut_slice();
        let (mut is_right, mut unclaimed_args) = (true, self.args.len());
        (
            self.num_merges,
            self.num_merge_edges,
            self.has_clobbering_jump,
        ) = (0, 0, false);
        for (block, &source) in (0..).map(Block).zip(self.sources.iter()) {
            let BlockData {
                preds,
                params,
                is_merge,
                ..
            } = blocks[block.index()];
            if !is_merge {
                let listed = if preds.is_empty() {
                    NO_BLOCK
                } else {
                    self.preds[preds.start as usize]
                };
                is_right &= (listed == source)
                    & (preds.is_empty() | (source != NO_BLOCK))
                    & params.is_empty();
                continue;
            }
            self.num_merges += 1;
            self.num_merge_edges += preds.len();
            for pred in &self.preds[preds.range()] {
                let Some(pred) = blocks.get_mut(pred.0 as usize) else {
                    return false;
                };
                is_right &= (pred.succs.len() == 1)
                    & (self.succs[pred.succs.start as usize] == block)
                    & (core::mem::replace(&mut pred.merge_after, block.0 + 1) == 0)
                    & (self.offsets[pred.insts.last() as usize] == pred.ops.end)
                    & (pred.args.len() == params.len());
                unclaimed_args = unclaimed_args.wrapping_sub(params.len());
                if !pred.calls.is_empty() {
                    self.has_clobbering_jump |=
                        self.calls[pred.calls.last() as usize].inst == pred.insts.last();
                }
            }
        }
        is_right
            && unclaimed_args == 0
            && blocks
                .last()
                .is_some_and(|last| last.preds.end == last.succs.end)
    }

    /// Finds the fault in the edges, if there is one.
    #[cold]
    pub(super) fn check_edges<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        let blocks = &self.blocks;
        let inconsistent = |block: Block| {
            Err(ErrorKind::InconsistentPredecessors.at(block, blocks[block].insts.start))
        };
        self.sources.fill(NO_BLOCK);
        for block in self.all_blocks() {
            let data = &self.blocks[block];
            for (index, &succ) in self.succs[data.succs.range()].iter().enumerate() {
                let target = &self.blocks[succ];
                let passed = function
                    .branch_blockparams(block, Inst(data.insts.last()), index)
                    .len();
                let fault = if target.is_merge && data.succs.len() > 1 {
                    ErrorKind::CriticalEdge(succ)
                } else if target.is_merge && !self.inst_ops(data.insts.last()).is_empty() {
                    ErrorKind::OperandsOnJump(succ)
                } else if passed != target.params.len() {
                    ErrorKind::ArgumentCount(succ, passed, target.params.len())
                } else if target.is_merge
                    || (self.preds(succ) == [block] && self.sources[succ] == NO_BLOCK)
                {
                    self.sources[succ] = block;
                    continue;
                } else {
                    return inconsistent(succ);
                };
                return Err(fault.at(block, data.insts.last()));
            }
        }
        for block in self.all_blocks() {
            let is_wrong =
                |pred: &Block| pred.0 as usize >= self.num_blocks() || self.succs(*pred) != [block];
            let preds = self.preds(block);
            if preds.is_empty() != (self.sources[block] == NO_BLOCK)
                || (self.blocks[block].is_merge && preds.iter().any(is_wrong))
            {
                return inconsistent(block);
            }
        }
        // Every listed edge is real, so a merge is wrong if it lacks one or lists one twice.
        self.sources.fill(NO_BLOCK);
        for block in self
            .all_blocks()
            .filter(|&block| self.blocks[block].is_merge)
        {
            for pred in self.blocks[block].preds.range() {
                if core::mem::replace(&mut self.sources[self.preds[pred]], block) != NO_BLOCK {
                    return inconsistent(block);
                }
            }
        }
        for block in self.all_blocks() {
            if let [succ] = *self.succs(block)
                && self.blocks[succ].is_merge
                && self.sources[block] != succ
            {
                return inconsistent(succ);
            }
        }
        Ok(())
    }
}

/// Writes `items` to `all` at `start`, and leaves at least one entry after them.
#[inline(always)]
fn append(all: &mut Vec<Block>, start: u32, items: &[Block]) -> Result<Span, ErrorKind> {
    let (start, end) = (start as usize, start as usize + items.len());
    all.cover(start + 3, NO_BLOCK);
    match *items {
        [] => {}
        // Which of the two it is would be hard to predict, and need not be known.
        [first, ..] if items.len() <= 2 => {
            all[start..start + 2].copy_from_slice(&[first, items[items.len() - 1]])
        }
        _ => append_many(all, start, items)?,
    }
    Ok(Span::new(start, end))
}

#[inline(never)]
fn append_many(all: &mut Vec<Block>, start: usize, items: &[Block]) -> Result<(), ErrorKind> {
    let end = start + items.len();
    within("edges", end, MAX_OPERANDS)?;
    all.cover(end + 1, NO_BLOCK);
    all[start..end].copy_from_slice(items);
    Ok(())
}

/// The instructions of `block`, if it has any.
#[inline]
pub(super) fn inst_span<F: Function + ?Sized>(function: &F, block: Block) -> Option<Span> {
    let insts = function.block_insns(block);
    let (first, last) = (insts.iter().next()?, insts.iter().next_back()?);
    Some(Span {
        start: first.0,
        end: last.0 + 1,
    })
}

#[inline]
fn check_terminator<F: Function + ?Sized>(
    function: &F,
    block: Block,
    insts: Span,
    is_exit: bool,
) -> Result<(), Error> {
    if let Some(inst) = (insts.start..insts.last())
        .find(|&inst| function.is_branch(Inst(inst)) || function.is_ret(Inst(inst)))
    {
        return Err(ErrorKind::MisplacedTerminator.at(block, inst));
    }
    let last = Inst(insts.last());
    if function.is_branch(last) {
        Ok(())
    } else if !function.is_ret(last) {
        Err(ErrorKind::MissingTerminator.at(block, last.0))
    } else if is_exit {
        Ok(())
    } else {
        Err(ErrorKind::ReturnWithSuccessors.at(block, last.0))
    }
}
