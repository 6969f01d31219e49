//! The traces as a builder writes them, their verification, and their schedule.

use super::Graph;
use crate::error::{Error, ErrorKind};
use crate::table::{Buffer, Span, Table, index_type};
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;
use regalloc2::Block;

index_type! {
    /// A trace, in the order of building.
    Built
}

#[derive(Clone, Copy, Debug)]
struct TraceData {
    /// Its part of the list of blocks.
    span: Span,
    /// Its position in the schedule.
    number: u32,
    /// The first trivial trace that is to follow it. For one of those, the next.
    follower: PackedOption<Built>,
    is_follower: bool,
}

/// Where a [`TraceBuilder`](super::TraceBuilder) puts its traces.
#[derive(Debug, Default)]
pub struct TraceList {
    /// The blocks of all traces.
    pub(crate) blocks: Vec<Block>,
    /// Each trace's part of `blocks`, in the order of the schedule.
    pub(crate) spans: Vec<Span>,
    built: Table<Built, TraceData>,
    trace_of: Table<Block, PackedOption<Built>>,
    /// Whether trivial traces are to be scheduled early.
    pub(super) is_trivial_early: bool,
    /// The first rule that the builder broke.
    fault: Option<(&'static str, Option<Block>)>,
}

impl TraceList {
    /// Adds a trace made of `blocks`, in that order.
    pub fn push(&mut self, blocks: impl IntoIterator<Item = Block>) {
        for block in blocks {
            let fault = match self.trace_of.get(block.0 as usize) {
                Some(trace) if trace.is_none() => {
                    self.extend(block);
                    continue;
                }
                Some(_) => "the block is in more than one trace, or twice in one",
                None => "the function has no such block",
            };
            self.fault.get_or_insert((fault, Some(block)));
            break;
        }
        self.end_trace();
    }

    /// Whether `block` is in a trace already.
    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.trace_of
            .get(block.0 as usize)
            .is_some_and(|trace| trace.is_some())
    }

    /// Appends an unplaced block to the trace being built.
    #[inline]
    pub(super) fn extend(&mut self, block: Block) {
        self.trace_of[block] = self.built.next_key().into();
        self.blocks.push(block);
    }

    #[inline]
    pub(super) fn end_trace(&mut self) {
        let start = self.built.last().map_or(0, |last| last.span.end as usize);
        self.built.add(TraceData {
            span: Span::new(start, self.blocks.len()),
            number: 0,
            follower: None.into(),
            is_follower: false,
        });
    }

    /// The position in the schedule of the trace that holds `block`.
    #[inline]
    pub(crate) fn number_of(&self, block: Block) -> Option<usize> {
        let trace = self.trace_of.get(block.0 as usize)?.expand()?;
        Some(self.built[trace].number as usize)
    }

    pub(crate) fn reset(&mut self, num_blocks: usize, is_trivial_early: bool) {
        self.is_trivial_early = is_trivial_early;
        self.blocks.restart(num_blocks);
        self.spans.clear();
        self.built.clear();
        self.trace_of.refill(num_blocks, None.into());
        self.fault = None;
    }

    pub(crate) fn verify(&self, graph: &Graph<'_>) -> Result<(), Error> {
        let broken = |rule, block| Err(ErrorKind::InvalidTraces(rule).placed(block, None));
        if let Some((rule, block)) = self.fault {
            return broken(rule, block);
        } else if self.built.iter().any(|trace| trace.span.is_empty()) {
            return broken("a trace is empty", None);
        } else if self.blocks.first() != Some(&graph.entry()) {
            return broken(
                "the first trace does not start at the entry block",
                Some(graph.entry()),
            );
        }
        for block in graph.facts.blocks.all() {
            match (graph.is_reachable(block), self.contains(block)) {
                (true, false) => {
                    return broken("the block is reachable but in no trace", Some(block));
                }
                (false, true) => {
                    return broken("the block is unreachable but in a trace", Some(block));
                }
                _ => {}
            }
        }
        for pair in self
            .built
            .iter()
            .flat_map(|trace| self.blocks[trace.span.range()].windows(2))
        {
            if !graph.successors(pair[0]).contains(&pair[1]) {
                return broken(
                    "no edge leads to the block from the one before it in its trace",
                    Some(pair[1]),
                );
            }
        }
        Ok(())
    }

    /// Numbers the traces as they were built. If that is asked for, each trivial one moves up to just
    /// after the first trace that leads to it.
    pub(crate) fn schedule(&mut self, graph: &Graph<'_>) {
        if self.is_trivial_early {
            self.find_followers(graph);
        }
        self.spans.restart(self.built.len());
        for leader in self.built.keys() {
            let mut next = (!self.built[leader].is_follower).then_some(leader);
            while let Some(trace) = next {
                let trace = &mut self.built[trace];
                trace.number = self.spans.len() as u32;
                self.spans.push(trace.span);
                next = trace.follower.expand();
            }
        }
    }

    fn find_followers(&mut self, graph: &Graph<'_>) {
        for trace in self.built.keys().rev() {
            let TraceData { span, follower, .. } = self.built[trace];
            let block = self.blocks[span.start as usize];
            if (span.len() > 1) | follower.is_some() | !graph.facts.code.bodies[block].is_trivial {
                continue;
            }
            let preds = graph.predecessors(block).iter();
            let leader = preds.filter_map(|&pred| self.trace_of[pred].expand()).min();
            if let Some(leader) = leader.filter(|&leader| leader < trace) {
                let follower = core::mem::replace(&mut self.built[leader].follower, trace.into());
                (self.built[trace].follower, self.built[trace].is_follower) = (follower, true);
            }
        }
    }
}
