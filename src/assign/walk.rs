//! The order of work: traces, segments, blocks, instructions.
//!
//! A trace is cut into *segments* before each block whose starting state does not simply follow from
//! the block before it: a loop header, or a merge that another trace reached first.

use super::Walker;
use super::policy::Strategy;
use super::regs::RegSet;
use crate::error::{Error, ErrorKind};
use crate::lir::flat::BlockData;
use crate::lir::op::Shape;
use crate::table::NONE;
use crate::trace::TraceList;
use core::ops::Range;
use regalloc2::Block;

/// Why a walk ends early.
pub(super) enum Stop {
    Overspent,
    Refused(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl Walker<'_> {
    pub(super) fn walk(&mut self, traces: &TraceList, strategies: &[Strategy]) -> Result<(), Stop> {
        let (code, cfg) = (self.facts.code, self.facts.cfg);
        let empty = self.out.save(&self.state.holders, RegSet::EMPTY);
        self.out.add_entry(code.entry, empty, RegSet::EMPTY, false);
        for (span, &strategy) in traces.spans.iter().zip(strategies) {
            let blocks = &traces.blocks[span.range()];
            if strategy != Strategy::Trivial || self.is_special || !self.pass_through(blocks[0]) {
                self.trace(blocks, strategy)?;
            }
        }
        // By rank, each postponed block comes after one of its predecessors.
        self.scratch
            .postponed
            .sort_unstable_by_key(|&block| cfg.rank(block));
        for index in 0..self.scratch.postponed.len() {
            let block = self.scratch.postponed[index];
            self.segment(&[block], strategies[traces.trace_of[block] as usize])?;
        }
        self.report_reads();
        if cfg.order.len() < code.num_blocks() {
            cfg.unreachable()
                .try_for_each(|block| self.unreachable(block))?;
        }
        Ok(())
    }

    fn trace(&mut self, mut blocks: &[Block], strategy: Strategy) -> Result<(), Stop> {
        let code = self.facts.code;
        while let [head, rest @ ..] = blocks {
            if !self.can_start(*head) {
                self.scratch.postponed.push(*head);
                blocks = rest;
                continue;
            }
            let follows = |&&block: &&Block| {
                !code.blocks[block].is_merge
                    || (!self.has_entry(block) && self.planned_loop(block).is_none())
            };
            let segment;
            (segment, blocks) = blocks.split_at(1 + rest.iter().take_while(follows).count());
            self.segment(segment, strategy)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn has_entry(&self, block: Block) -> bool {
        self.out.visits[block].entry != NONE
    }

    /// Whether a predecessor has been allocated. A user's trace builder need not see to that.
    #[inline]
    fn can_start(&self, block: Block) -> bool {
        let code = self.facts.code;
        self.has_entry(block)
            || (!code.blocks[block].is_merge && self.out.visits[code.preds(block)[0]].exit != NONE)
    }

    fn segment(&mut self, blocks: &[Block], strategy: Strategy) -> Result<(), Stop> {
        let code = self.facts.code;
        let head = blocks[0];
        if self.has_entry(head) {
            self.load_entry(head);
        } else {
            let pred = code.preds(head)[0];
            self.load_exit(pred);
            self.drop_dead(pred, head);
        }
        self.sees_ahead = strategy == Strategy::LinearScan;
        self.look_ahead(blocks);
        for (index, &block) in blocks.iter().enumerate() {
            let next = blocks.get(index + 1).copied();
            let data = &code.blocks[block];
            let merge = data.merge_after();
            self.block = block;
            self.inst = data.insts.start;
            self.evacuate_if_needed()
                .map_err(|kind| kind.at(block, self.inst))?;
            if !data.is_trivial() || self.is_special {
                self.body(data).map_err(|kind| kind.at(block, self.inst))?;
            }
            if let Some(merge) = merge {
                self.jump_to(merge, next.is_some());
                if next.is_some() & self.sees_ahead & !data.args.is_empty() {
                    self.pass_edge();
                }
            } else {
                if data.succs.len() > usize::from(next.is_some()) {
                    self.save_exit();
                }
                if let Some(next) = next {
                    self.drop_dead(block, next);
                }
            }
            self.base += 1;
            self.now = self.base;
            if self.is_overspent() {
                return Err(Stop::Overspent);
            }
        }
        Ok(())
    }

    #[inline]
    fn drop_dead(&mut self, from: Block, to: Block) {
        if self.facts.live.may_die_between(from, to) {
            self.state.occupied = self.entering(self.state.occupied, to);
        }
    }

    /// Allocates the current block's instructions, except a jump to a merge.
    fn body(&mut self, data: &BlockData) -> Result<(), ErrorKind> {
        const DEF: u8 = Shape::DEF;
        const REUSE: u8 = Shape::REUSE;
        let code = self.facts.code;
        let ends_in_edge = data.merge_after().is_some();
        let insts = data.insts.start as usize..data.insts.end as usize - usize::from(ends_in_edge);
        let mut call = data.calls.start;
        self.base = self.base.wrapping_sub(data.ops.start);
        if self.is_special {
            self.special_body(insts, call)?;
        } else {
            let mut first = data.ops.start as usize;
            for (inst, shape) in (data.insts.start..).zip(&code.shapes[insts]) {
                self.inst = inst;
                first = match shape.0 {
                    0 => first,
                    1 => self.plain::<1, 0>(first),
                    2 => self.plain::<2, 0>(first),
                    3 => self.plain::<3, 0>(first),
                    4 => self.plain::<0, DEF>(first),
                    5 => self.plain::<1, DEF>(first),
                    6 => self.plain::<2, DEF>(first),
                    7 => self.plain::<3, DEF>(first),
                    9 => self.plain::<1, REUSE>(first),
                    10 => self.plain::<2, REUSE>(first),
                    11 => self.plain::<3, REUSE>(first),
                    _ => self.constrained_step(*shape, &mut call)?,
                };
            }
        }
        self.base = self.base.wrapping_add(data.ops.end);
        (self.inst, self.now) = (data.insts.last(), self.base);
        if self.is_special && ends_in_edge && !self.facts.labels.is_empty() {
            self.note_residences();
        }
        Ok(())
    }

    #[cold]
    fn special_body(&mut self, insts: Range<usize>, mut call: u32) -> Result<(), ErrorKind> {
        if self.is_frugal {
            self.store_globals();
        }
        for inst in insts {
            self.inst = inst as u32;
            self.constrained_step(Shape::CONSTRAINED, &mut call)?;
            // Past a terminator there is no instruction to store before.
            if self.is_frugal && self.inst != inst as u32 {
                self.store_globals();
            }
        }
        Ok(())
    }

    /// Allocates a constrained instruction and tidies up after it. `call` is the block's next.
    /// Returns where the instruction's operands end.
    #[inline(never)]
    fn constrained_step(&mut self, shape: Shape, call: &mut u32) -> Result<usize, ErrorKind> {
        let (clobbers, ops) = (self.clobbers(call), self.facts.code.inst_ops(self.inst));
        self.now = self.base.wrapping_add(ops.start);
        if shape == Shape::FIXED {
            self.fixed(ops, clobbers)?
        } else {
            self.constrained(ops, clobbers)?
        }
        if !self.facts.labels.is_empty() {
            self.note_residences();
        }
        let data = &self.facts.code.blocks[self.block];
        if self.inst < data.insts.last() {
            self.inst += 1;
            self.evacuate_if_needed()?;
        }
        Ok(ops.end as usize)
    }

    #[inline]
    fn clobbers(&self, call: &mut u32) -> RegSet {
        let index = *call as usize;
        if self
            .facts
            .code
            .calls
            .get(index)
            .is_none_or(|call| call.inst != self.inst)
        {
            return RegSet::EMPTY;
        }
        *call += 1;
        self.facts.clobbers[index]
    }

    #[inline]
    fn evacuate_if_needed(&mut self) -> Result<(), ErrorKind> {
        if (self.state.occupied - self.facts.machine.allocatable).any() {
            self.evacuate()
        } else {
            Ok(())
        }
    }

    /// Gives each operand a place that meets its constraint. The code never runs, so it gets no moves.
    #[cold]
    fn unreachable(&mut self, block: Block) -> Result<(), Error> {
        let data = self.facts.code.blocks[block];
        let mut call = data.calls.start;
        let num_moves = self.out.moves.len();
        (self.block, self.sees_ahead) = (block, false);
        for inst in data.insts.start..data.insts.end {
            self.inst = inst;
            self.free(RegSet::ALL);
            let (clobbers, num_in_slots) = (self.clobbers(&mut call), self.out.slot_operands.len());
            self.constrained(self.facts.code.inst_ops(inst), clobbers)
                .map_err(|kind| kind.at(block, inst))?;
            let in_slots = &self.out.slot_operands[num_in_slots..];
            self.out
                .born_in_slot
                .extend(in_slots.iter().map(|operand| operand.1));
            self.out.moves.truncate(num_moves);
        }
        Ok(())
    }
}
