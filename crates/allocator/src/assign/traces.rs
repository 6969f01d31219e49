//! Walks a trace: its blocks, and their instructions.

use super::frugal;
use super::inst::Constrained;
use super::merge::Draft;
use super::walk::Walk;
use crate::error::{Error, ErrorKind};
use crate::lir::op::Shape;
use crate::machine::RegSet;
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::Block;

/// Why a walk ends early.
pub(super) enum Stop {
    Overspent,
    Refused(Error),
}

#[derive(Debug, Default)]
pub(super) struct Walker {
    pub constrained: Constrained,
    draft: Draft,
    /// The blocks that could not be allocated in their turn.
    pub postponed: Vec<Block>,
    /// Whether every instruction takes the constrained path, which alone can do with very few
    /// registers and be frugal.
    pub is_careful: bool,
}

impl Walker {
    pub fn trace<'a>(&mut self, walk: &mut Walk<'a>, mut trace: &'a [Block]) -> Result<(), Stop> {
        let blocks = &walk.facts.blocks;
        let mut from = loop {
            match *trace {
                [] => return Ok(()),
                [only] if blocks[only].is_edge => return Ok(()),
                [head, ref rest @ ..] => match resume(walk, head) {
                    Some(from) => break from,
                    // No predecessor has been allocated. A user's trace builder need not see to that.
                    None => {
                        self.postponed.add(head);
                        trace = rest;
                    }
                },
            }
        };
        let last = trace[trace.len() - 1];
        (walk.trace, walk.ahead.is_swept) = (walk.trace + 1, false);
        walk.aim(last);
        while let &[block, ref rest @ ..] = trace {
            let (data, body) = (&blocks[block], &walk.facts.code.bodies[block]);
            if !data.is_edge {
                (walk.rest, walk.block, walk.next_op, walk.calls) =
                    (trace, block, body.ops.start, body.calls);
                walk.choices.awaited =
                    walk.choices.due | walk.facts.hints.contested | walk.facts.hints.awaited[block];
                if block == blocks.entry() {
                } else if data.is_merge {
                    walk.enter_merge(&mut self.draft, from);
                    if block == blocks[last].outer_succs[0] {
                        walk.aim(last);
                        walk.choices.awaited |= walk.choices.due;
                    }
                } else {
                    walk.regs.keep_only(walk.entering(from, block));
                    // A move that is hoisted above the branch may overwrite any free register.
                    walk.regs.lose_copies(RegSet::ALL);
                }
                (self.body(walk)).map_err(|kind| Stop::Refused(kind.at(block, walk.inst)))?;
                let goes_on = (data.num_succs == 1)
                    & !data.jumps_to_merge
                    & !blocks[data.outer_succs[0]].is_edge;
                if (data.num_succs != 0) & !(goes_on & !rest.is_empty()) {
                    save_exit(walk)?;
                }
            }
            (from, trace) = (block, rest);
        }
        if walk.is_overspent() {
            Err(Stop::Overspent)
        } else {
            Ok(())
        }
    }

    /// Allocates the instructions of the current block.
    #[inline(always)]
    fn body(&mut self, walk: &mut Walk<'_>) -> Result<(), ErrorKind> {
        let (facts, block) = (walk.facts, walk.block);
        let mut shapes = &facts.code.shapes[facts.code.bodies[block].first_shape as usize..];
        let shift = facts.code.alloc_shift(&facts.blocks, block);
        walk.inst = facts.blocks[block].insts.start;
        tidy(walk)?;
        loop {
            if !self.is_careful {
                shapes = walk.plain_run(shapes, shift);
            }
            let results = match shapes.split_off_first() {
                None | Some(&Shape::END) => return Ok(()),
                Some(&Shape::FIXED) => self.constrained.fixed(walk)?,
                Some(_) => self.constrained.any(walk)?,
            };
            // Past a terminator there is no instruction to put moves before.
            if walk.inst == facts.blocks[block].insts.last() {
                return Ok(());
            }
            walk.inst += 1;
            if walk.looks_ahead & walk.calls.is_empty() & results.any() & !walk.is_frugal {
                walk.move_results_to_callee_saved(results & facts.machine.allocatable);
            }
            tidy(walk)?;
        }
    }

    /// Gives each operand a place that meets its constraint. The code never runs, so it gets no moves.
    #[cold]
    pub fn unreachable(&mut self, walk: &mut Walk<'_>, block: Block) -> Result<(), Error> {
        let (insts, body) = (
            walk.facts.blocks[block].insts,
            &walk.facts.code.bodies[block],
        );
        let (num_moves, notes) = (walk.record.moves.len(), walk.record.journal.notes.len());
        (walk.block, walk.next_op, walk.calls) = (block, body.ops.start, body.calls);
        (walk.looks_ahead, walk.rest) = (false, &[]);
        for inst in insts.start..insts.end {
            walk.inst = inst;
            walk.regs.keep_only(RegSet::EMPTY);
            let num_in_slots = walk.record.slot_operands.len();
            (self.constrained.any(walk)).map_err(|kind| kind.at(block, inst))?;
            for index in num_in_slots..walk.record.slot_operands.len() {
                walk.record
                    .define_in_slot(walk.record.slot_operands[index].1);
            }
            walk.record.moves.truncate(num_moves);
        }
        walk.record.journal.keep_only_operands(notes, num_moves);
        Ok(())
    }
}

/// Takes up the state of the most frequent predecessor of `head` that has one, and tells which that is.
#[inline]
fn resume(walk: &mut Walk<'_>, head: Block) -> Option<Block> {
    let facts = walk.facts;
    if head == facts.blocks.entry() {
        return Some(head);
    }
    let exit_of = |pred: Block| walk.record.exit_of(facts.cfg.nodes[pred].source);
    let mut from = facts.cfg.nodes[head].idom;
    if facts.blocks[head].is_merge {
        let preds = facts
            .cfg
            .preds(head)
            .filter(|&pred| exit_of(pred).is_some());
        from = preds.max_by_key(|&pred| facts.frequencies.of[pred].to_bits())?;
    }
    walk.load_exit(*exit_of(from)?);
    Some(from)
}

#[inline]
fn save_exit(walk: &mut Walk<'_>) -> Result<(), Stop> {
    let mut occupied = walk.regs.occupied();
    if occupied.0 >> crate::machine::ROW != 0 {
        if walk.is_frugal {
            occupied -= walk.regs.clean() - frugal::affordable_regs(walk.facts);
        } else if walk.is_overspent() {
            return Err(Stop::Overspent);
        }
    }
    walk.save_exit(occupied);
    Ok(())
}

/// Deals with the results of the previous instruction.
#[inline(always)]
fn tidy(walk: &mut Walk<'_>) -> Result<(), ErrorKind> {
    if (walk.regs.occupied() - walk.facts.machine.allocatable).any() | walk.is_frugal {
        walk.evacuate()?;
        if walk.is_frugal {
            frugal::store_globals(walk);
        }
    }
    Ok(())
}
