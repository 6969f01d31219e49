//! Walks all traces, and again frugally if that takes too many moves.

use super::assignment::{Assignment, Entry};
use super::lookahead::Lookahead;
use super::registers::Registers;
use super::traces::{Stop, Walker};
use super::walk::{Choices, Walk, WebPlace};
use super::{edges, frugal};
use crate::analysis::Facts;
use crate::analysis::preference::Web;
use crate::error::Error;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::stress::Stress;
use crate::table::{Buffer, Span};
use crate::trace::TraceList;
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

#[derive(Debug, Default)]
pub(crate) struct Assigner {
    pub assignment: Assignment,
    walker: Walker,
    ahead: Lookahead,
    places: Vec<Reg>,
    webs: Vec<WebPlace>,
}

impl Assigner {
    /// Fills `allocs`, except for inert operands and those in slots, and `self.assignment`.
    /// `looks_ahead` tells whether the trace of a block gets the linear scan.
    pub fn run(
        &mut self,
        facts: &Facts,
        traces: (&TraceList, &dyn Fn(Block) -> bool),
        mut stress: Stress,
        allocs: &mut [Allocation],
    ) -> Result<(), Error> {
        let mut budget = Some(stress.lower(frugal::budget(facts), frugal::STRESSED_BUDGET));
        loop {
            match self.walk(facts, traces, (stress, budget), allocs) {
                Ok(()) => return Ok(()),
                Err(Stop::Refused(error)) => return Err(error),
                Err(Stop::Overspent) => budget = None,
            }
        }
    }

    pub fn release_scratch(&mut self) {
        (self.walker, self.ahead, self.places, self.webs) = Default::default();
    }

    fn reset(&mut self, facts: &Facts) {
        self.assignment.reset(facts);
        self.ahead.reset(facts);
        self.places.cover(facts.code.num_values, Reg::default());
        let hinted = |reg| WebPlace {
            reg,
            ..WebPlace::default()
        };
        if self.webs.is_empty() {
            self.webs.push(WebPlace::default());
            self.webs
                .extend((0..Reg::COUNT as u8).map(|reg| hinted(Reg(reg).into())));
        }
        let first = Web::FIRST_VARIABLE.0 as usize;
        self.webs.truncate(first);
        self.webs.extend(
            facts.hints.of_webs.as_slice()[first..]
                .iter()
                .copied()
                .map(hinted),
        );
        self.walker.constrained.parallel.reset();
        self.walker.postponed.clear();
    }

    /// Without a budget the walk is frugal.
    fn walk(
        &mut self,
        facts: &Facts,
        (traces, looks_ahead): (&TraceList, &dyn Fn(Block) -> bool),
        (stress, budget): (Stress, Option<usize>),
        allocs: &mut [Allocation],
    ) -> Result<(), Stop> {
        self.reset(facts);
        let (walker, entry) = (&mut self.walker, facts.blocks.entry());
        let mut walk = Walk {
            facts,
            ops: &facts.code.ops,
            preferences: &facts.preferences,
            regs: Registers::new(&mut self.places),
            choices: Choices::new(facts, stress),
            webs: &mut self.webs,
            due_values: [Value::NOTHING; Reg::COUNT],
            ahead: &mut self.ahead,
            record: &mut self.assignment,
            allocs,
            is_frugal: budget.is_none(),
            budget: budget.unwrap_or(usize::MAX),
            trace: 0,
            looks_ahead: false,
            rest: &[],
            block: entry,
            inst: 0,
            next_op: 0,
            calls: Span::default(),
        };
        let contents = walk.record.rows.save(walk.regs.holders(), RegSet::EMPTY);
        walk.record.add_entry(Entry {
            block: entry,
            contents,
            params: RegSet::EMPTY,
            has_slot_params: false,
            read: RegSet::EMPTY,
            first: entry,
            is_first_exact: false,
            is_planned: false,
            edges: Span::default(),
        });
        walker.is_careful = walk.is_frugal
            | (0..3).any(|class| facts.code.classes[class] & facts.machine.is_cramped[class]);
        for trace in traces.iter() {
            walk.looks_ahead = looks_ahead(trace[0]);
            walker.trace(&mut walk, trace)?;
        }
        // By rank, each postponed block comes after one of its predecessors.
        walker
            .postponed
            .sort_unstable_by_key(|&block| facts.cfg.rank(block));
        for index in 0..walker.postponed.len() {
            let rank = facts.cfg.rank(walker.postponed[index]).0 as usize;
            if !facts.blocks[walker.postponed[index]].is_edge {
                let alone = &facts.cfg.order.as_slice()[rank..=rank];
                walk.looks_ahead = looks_ahead(alone[0]);
                walker.trace(&mut walk, alone)?;
            }
        }
        walk.report_reads();
        edges::compare_all(facts, walk.record, walk.regs.abandon(), walk.budget)
            .ok_or(Stop::Overspent)?;
        if facts.cfg.has_unreachable() {
            let mut blocks = facts.cfg.unreachable();
            (blocks.try_for_each(|block| walker.unreachable(&mut walk, block)))
                .map_err(Stop::Refused)?;
        }
        (walk.record.paid_for, walk.record.is_frugal) = (walk.paid_for(), walk.is_frugal);
        walk.record.spares = walker.constrained.parallel.spares;
        Ok(())
    }
}
