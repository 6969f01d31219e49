//! The traces as a builder writes them, their verification, and their schedule.

use super::Graph;
use crate::error::{Error, ErrorKind};
use crate::table::{Buffer, NONE, Span, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// Where a [`TraceBuilder`](super::TraceBuilder) puts its traces.
#[derive(Debug, Default)]
pub struct TraceList {
    /// The blocks of all traces.
    pub(crate) blocks: Vec<Block>,
    /// Each trace's part of `blocks`.
    pub(crate) spans: Vec<Span>,
    /// Each block's trace, or `NONE`.
    pub(crate) trace_of: Table<Block, u32>,
    /// The first rule that the builder broke.
    fault: Option<(&'static str, Option<Block>)>,
    /// Scratch for scheduling.
    unscheduled: Vec<Span>,
}

impl TraceList {
    /// Adds a trace made of `blocks`, in that order.
    pub fn push(&mut self, blocks: impl IntoIterator<Item = Block>) {
        for block in blocks {
            let fault = match self.trace_of.get(block.0 as usize) {
                Some(&NONE) => {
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
            .is_some_and(|&trace| trace != NONE)
    }

    /// Appends an unplaced block to the trace being built.
    #[inline]
    pub(super) fn extend(&mut self, block: Block) {
        self.trace_of[block] = self.spans.len() as u32;
        self.blocks.push(block);
    }

    #[inline]
    pub(super) fn end_trace(&mut self) {
        let start = self.spans.last().map_or(0, |span| span.end as usize);
        self.spans.add(Span::new(start, self.blocks.len()));
    }

    pub(crate) fn reset(&mut self, num_blocks: usize) {
        self.blocks.restart(num_blocks);
        self.spans.clear();
        self.trace_of.refill(num_blocks, NONE);
        self.fault = None;
    }

    pub(crate) fn verify(&self, graph: &Graph<'_>) -> Result<(), Error> {
        let broken = |rule, block| Err(ErrorKind::InvalidTraces(rule).placed(block, None));
        if let Some((rule, block)) = self.fault {
            return broken(rule, block);
        } else if self.spans.iter().any(|span| span.is_empty()) {
            return broken("a trace is empty", None);
        } else if self.blocks.first() != Some(&graph.entry()) {
            return broken(
                "the first trace does not start at the entry block",
                Some(graph.entry()),
            );
        }
        for block in graph.code.all_blocks() {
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
            .spans
            .iter()
            .flat_map(|span| self.blocks[span.range()].windows(2))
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

    /// Moves each trivial trace to just after the first trace that leads to it, and renumbers.
    pub(crate) fn schedule_trivial_early(&mut self, graph: &Graph<'_>) {
        self.unscheduled.restart(self.spans.len());
        self.unscheduled.append(&mut self.spans);
        for next in 0..self.unscheduled.len() {
            // Taking a span leaves an empty one, which marks the trace as scheduled.
            let span = core::mem::take(&mut self.unscheduled[next]);
            if span.is_empty() {
                continue;
            }
            self.spans.add(span);
            for &block in &self.blocks[span.range()] {
                for &succ in graph.successors(block) {
                    let other = &mut self.unscheduled[self.trace_of[succ] as usize];
                    if other.len() == 1 && graph.is_trivial(succ) {
                        self.spans.add(core::mem::take(other));
                    }
                }
            }
        }
        for (index, span) in self.spans.iter().enumerate() {
            for &block in &self.blocks[span.range()] {
                self.trace_of[block] = index as u32;
            }
        }
    }
}
