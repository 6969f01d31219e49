//! The order of work: traces, segments, blocks, instructions.
//!
//! A trace is cut into *segments* before each block whose starting state does not simply follow from
//! the block before it: a planned loop's header, or a merge that another trace reached first.

use super::assignment::Assignment;
use super::choose::Chooser;
use super::inst::{Constrained, Step, plain_run};
use super::lookahead::Lookahead;
use super::merge::{Merges, pass_through, recount};
use super::state::State;
use super::{Context, frugal};
use crate::analysis::{Advice, Facts};
use crate::error::{Error, ErrorKind};
use crate::lir::op::Shape;
use crate::machine::RegSet;
use crate::policy::Strategy;
use crate::stress::Stress;
use crate::table::Span;
use crate::trace::TraceList;
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

/// Why a walk ends early.
enum Stop {
    Overspent,
    Refused(Error),
}

#[derive(Debug, Default)]
pub(crate) struct Assigner {
    state: State,
    ahead: Lookahead,
    chooser: Chooser,
    constrained: Constrained,
    merges: Merges,
    /// The blocks that could not be allocated in their turn.
    postponed: Vec<Block>,
    /// Whether every instruction takes the constrained path, which alone can do with very few
    /// registers and be frugal.
    is_careful: bool,
}

impl Assigner {
    pub fn assignment(&self) -> &Assignment {
        &self.state.record
    }

    /// For [`crate::faults`].
    pub fn assignment_mut(&mut self) -> &mut Assignment {
        &mut self.state.record
    }

    pub fn keep_journal(&mut self, is_on: bool) {
        self.state.record.journal.is_on = is_on;
    }

    /// Fills `allocs`, except for inert operands and those in slots, and [`Assigner::assignment`].
    pub fn run(
        &mut self,
        (facts, advice): (&Facts, &Advice),
        (traces, strategies): (&TraceList, &[Strategy]),
        mut stress: Stress,
        allocs: &mut Vec<Allocation>,
    ) -> Result<(), Error> {
        debug_assert_eq!(traces.blocks.len(), facts.cfg.order.len());
        debug_assert_eq!(traces.spans.len(), strategies.len());
        debug_assert_eq!(allocs.len(), facts.code.num_places() + Shape::MAX_OPS);
        core::mem::swap(allocs, &mut self.state.allocs);
        let mut cx = Context {
            facts,
            advice,
            is_frugal: false,
            budget: stress.lower(frugal::budget(facts), frugal::STRESSED_BUDGET),
        };
        let result = loop {
            match self.walk(&cx, traces, strategies, stress) {
                Ok(()) => break Ok(()),
                Err(Stop::Refused(error)) => break Err(error),
                Err(Stop::Overspent) => (cx.is_frugal, cx.budget) = (true, usize::MAX),
            }
        };
        core::mem::swap(allocs, &mut self.state.allocs);
        result
    }

    fn walk(
        &mut self,
        cx: &Context<'_>,
        traces: &TraceList,
        strategies: &[Strategy],
        stress: Stress,
    ) -> Result<(), Stop> {
        self.state.reset(cx);
        self.ahead.reset(cx);
        self.chooser = Chooser::new(cx, stress);
        self.constrained.parallel.reset();
        self.postponed.clear();
        self.is_careful = cx.is_frugal
            | (0..3).any(|class| cx.code.classes[class] & cx.machine.is_cramped[class]);
        for (span, &strategy) in traces.spans.iter().zip(strategies) {
            let blocks = &traces.blocks[span.range()];
            let is_trivial = (strategy == Strategy::Trivial) & !cx.is_frugal;
            if !is_trivial || pass_through(cx, &mut self.state.record, blocks[0]).is_none() {
                self.trace(cx, blocks, strategy)?;
            }
        }
        // By rank, each postponed block comes after one of its predecessors.
        self.postponed
            .sort_unstable_by_key(|&block| cx.cfg.rank(block));
        for index in 0..self.postponed.len() {
            let block = self.postponed[index];
            let strategy = traces
                .number_of(block)
                .map_or(Strategy::BottomUp, |number| strategies[number]);
            self.trace(cx, &[block], strategy)?;
        }
        self.state.report_reads();
        if !cx.is_frugal {
            recount(cx, &mut self.state.record);
        }
        if cx.cfg.has_unreachable() {
            let mut blocks = cx.cfg.unreachable();
            blocks
                .try_for_each(|block| self.unreachable(cx, block))
                .map_err(Stop::Refused)?;
        }
        self.state.record.paid_for = self.chooser.paid_for(&self.state);
        self.state.record.spares = self.constrained.parallel.spares;
        Ok(())
    }

    fn trace(
        &mut self,
        cx: &Context<'_>,
        mut blocks: &[Block],
        strategy: Strategy,
    ) -> Result<(), Stop> {
        while let [head, rest @ ..] = blocks {
            let (data, record) = (&cx.blocks[*head], &self.state.record);
            if let Some(entry) = record.entry_of(*head) {
                self.state.load_entry(entry);
            } else if let Some(&exit) = record.exit_of(data.pred).filter(|_| !data.is_merge) {
                self.state.load_exit(exit);
                self.drop_dead(cx, data.pred, *head);
            } else {
                // No predecessor has been allocated. A user's trace builder need not see to that.
                self.postponed.push(*head);
                blocks = rest;
                continue;
            }
            let follows = |&&block: &&Block| {
                !cx.blocks[block].is_merge
                    || (self.state.record.entry_of(block).is_none()
                        && cx.planned_loop(block).is_none())
            };
            let segment;
            (segment, blocks) = blocks.split_at(1 + rest.iter().take_while(follows).count());
            if strategy == Strategy::LinearScan {
                self.ahead.sweep(cx, &self.state.record, segment);
            } else {
                self.ahead.skip();
            }
            self.segment(cx, segment)?;
        }
        Ok(())
    }

    fn segment(&mut self, cx: &Context<'_>, mut blocks: &[Block]) -> Result<(), Stop> {
        while let &[block, ref rest @ ..] = blocks {
            blocks = rest;
            let (data, body) = (&cx.blocks[block], &cx.code.bodies[block]);
            (self.state.block, self.state.inst) = (block, data.insts.start);
            self.ahead.enter(body);
            if !body.is_trivial | self.is_careful | self.holds_unallocatable(cx) {
                let refused = |kind: ErrorKind, inst| Stop::Refused(kind.at(block, inst));
                self.body(cx, block)
                    .map_err(|kind| refused(kind, self.state.inst))?;
            }
            self.ahead.leave(body);
            if let Some(merge) = data.merge_after() {
                let (mut step, _, merges) = self.parts(cx);
                merges.jump(&mut step, merge);
                if !rest.is_empty() {
                    (self.ahead).pass(&cx.code.ops[body.args().range()], body.ops.end as usize);
                }
            } else {
                if data.num_succs() > usize::from(!rest.is_empty()) {
                    self.save_exit(cx);
                }
                if let Some(&next) = rest.first() {
                    self.drop_dead(cx, block, next);
                }
                continue;
            }
            if cx.is_overspent(&self.state.record) {
                return Err(Stop::Overspent);
            }
        }
        if cx.is_overspent(&self.state.record) {
            Err(Stop::Overspent)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn parts<'a>(
        &'a mut self,
        cx: &'a Context<'a>,
    ) -> (Step<'a>, &'a mut Constrained, &'a mut Merges) {
        let step = Step {
            cx,
            state: &mut self.state,
            ahead: &mut self.ahead,
            chooser: &mut self.chooser,
        };
        (step, &mut self.constrained, &mut self.merges)
    }

    #[inline]
    fn save_exit(&mut self, cx: &Context<'_>) {
        let mut occupied = self.state.regs.occupied();
        if cx.is_frugal {
            occupied -= self.state.regs.clean() - frugal::affordable_regs(cx);
        }
        self.state.save_exit(occupied);
    }

    #[inline]
    fn drop_dead(&mut self, cx: &Context<'_>, from: Block, to: Block) {
        if cx.liveness.may_die_between(from, to) {
            let entering = self.state.entering(cx, self.state.regs.occupied(), to);
            self.state.regs.keep_only(entering);
        }
    }

    #[inline]
    fn holds_unallocatable(&self, cx: &Context<'_>) -> bool {
        (self.state.regs.occupied() - cx.machine.allocatable).any()
    }

    /// Allocates the instructions of `block`, except a jump to a merge, and stops at its last.
    #[inline]
    fn body(&mut self, cx: &Context<'_>, block: Block) -> Result<(), ErrorKind> {
        let (data, body) = (&cx.blocks[block], &cx.code.bodies[block]);
        let end = data.insts.end - u32::from(data.merge_after().is_some());
        let shift = cx.code.alloc_shift(&cx.blocks, block);
        let (mut op, mut calls) = (body.ops.start as usize, body.calls);
        if self.holds_unallocatable(cx) | cx.is_frugal {
            self.tidy(cx)?;
        }
        loop {
            if !self.is_careful {
                op = plain_run(
                    (cx, &mut self.chooser),
                    &mut self.state,
                    &mut self.ahead,
                    (end, op, shift),
                );
            }
            if self.state.inst == end {
                self.state.inst = data.insts.last();
                return Ok(());
            }
            op = self.constrained(cx, op, &mut calls)?;
        }
    }

    /// Allocates the current instruction, whose operands start at `op`, and goes on to the next.
    /// `calls` are those left in the block. Returns where the operands end.
    #[inline(never)]
    fn constrained(
        &mut self,
        cx: &Context<'_>,
        op: usize,
        calls: &mut Span,
    ) -> Result<usize, ErrorKind> {
        let inst = self.state.inst;
        let (ops, clobbers) = (
            cx.code.inst_ops_from(op, inst),
            take_clobbers(cx, calls, inst),
        );
        self.ahead.move_to(op);
        let (mut step, constrained, _) = self.parts(cx);
        let results = if cx.code.shapes[inst as usize] == Shape::FIXED {
            constrained.fixed(&mut step, ops, clobbers)?
        } else {
            constrained.any(&mut step, ops, clobbers)?
        };
        step.state.inst += 1;
        // Past a terminator there is no instruction to put moves before.
        if inst < cx.blocks[step.state.block].insts.last() {
            if step.ahead.is_swept & calls.is_empty() & results.any() & !cx.is_frugal {
                step.move_results_to_callee_saved(results & cx.machine.allocatable);
            }
            if self.holds_unallocatable(cx) | cx.is_frugal {
                self.tidy(cx)?;
            }
        }
        Ok(ops.end as usize)
    }

    /// Deals with the results of the previous instruction.
    #[cold]
    fn tidy(&mut self, cx: &Context<'_>) -> Result<(), ErrorKind> {
        self.parts(cx).0.evacuate()?;
        if cx.is_frugal {
            frugal::store_globals(cx, &mut self.state);
        }
        Ok(())
    }

    /// Gives each operand a place that meets its constraint. The code never runs, so it gets no moves.
    #[cold]
    fn unreachable(&mut self, cx: &Context<'_>, block: Block) -> Result<(), Error> {
        let (insts, mut calls) = (cx.blocks[block].insts, cx.code.bodies[block].calls);
        let num_moves = self.state.record.moves.len();
        self.state.block = block;
        self.ahead.skip();
        for inst in insts.start..insts.end {
            self.state.inst = inst;
            self.state.regs.keep_only(RegSet::EMPTY);
            let num_in_slots = self.state.record.slot_operands.len();
            let (ops, clobbers) = (
                cx.code.inst_ops(&cx.blocks, block, inst),
                take_clobbers(cx, &mut calls, inst),
            );
            let (mut step, constrained, _) = self.parts(cx);
            constrained
                .any(&mut step, ops, clobbers)
                .map_err(|kind| kind.at(block, inst))?;
            for index in num_in_slots..self.state.record.slot_operands.len() {
                self.state
                    .define_in_slot(self.state.record.slot_operands[index].1);
            }
            self.state.record.moves.truncate(num_moves);
        }
        Ok(())
    }
}

/// What `inst` clobbers. If it is the first of `calls`, it is taken from them.
#[inline]
fn take_clobbers(facts: &Facts, calls: &mut Span, inst: u32) -> RegSet {
    let index = calls.start as usize;
    if calls.is_empty() || facts.code.calls[index].inst != inst {
        return RegSet::EMPTY;
    }
    calls.start += 1;
    facts.calls.clobbers[index]
}
