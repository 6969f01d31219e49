//! The traces as a builder writes them, and their verification.

use super::graph::Graph;
use crate::error::{Error, ErrorKind};
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// Where a [`TraceBuilder`](super::TraceBuilder) puts its traces.
#[derive(Debug, Default)]
pub struct TraceList {
    /// The blocks of all traces, and each trace's part of them.
    blocks: Vec<Block>,
    pub(crate) spans: Vec<Span>,
    is_placed: Table<Block, bool>,
    /// Whether trivial traces are to be scheduled early, and whether those of edge blocks may be left out.
    pub(super) is_trivial_early: bool,
    pub(super) may_leave_out: bool,
    /// The first rule that the builder broke.
    fault: Option<(&'static str, Option<Block>)>,
}

impl TraceList {
    /// Adds a trace made of `blocks`, in that order.
    pub fn push(&mut self, blocks: impl IntoIterator<Item = Block>) {
        for block in blocks {
            let fault = match self.is_placed.get(block.0 as usize) {
                Some(false) => {
                    self.extend(block);
                    continue;
                }
                Some(true) => "the block is in more than one trace, or twice in one",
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
        self.is_placed.get(block.0 as usize) == Some(&true)
    }

    /// Appends an unplaced block to the trace being built.
    #[inline]
    pub(super) fn extend(&mut self, block: Block) {
        self.is_placed[block] = true;
        self.blocks.push(block);
    }

    #[inline]
    pub(super) fn end_trace(&mut self) {
        let start = self.spans.last().map_or(0, |last| last.end as usize);
        self.spans.add(Span::new(start, self.blocks.len()));
    }

    /// The traces in the order of building, which is that of allocation.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &[Block]> {
        self.spans.iter().map(|span| &self.blocks[span.range()])
    }

    /// The number of traces, with those that are left out, in a function with `num_reachable` blocks.
    #[cfg(feature = "cranelift")]
    pub(crate) fn count(&self, num_reachable: usize) -> usize {
        self.spans.len() + num_reachable - self.blocks.len()
    }

    pub(crate) fn reset(&mut self, num_blocks: usize, is_trivial_early: bool, is_verified: bool) {
        (self.is_trivial_early, self.may_leave_out) =
            (is_trivial_early, is_trivial_early & !is_verified);
        self.blocks.restart(num_blocks);
        self.spans.clear();
        self.is_placed.refill(num_blocks, false);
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
        for pair in self.iter().flat_map(|trace| trace.windows(2)) {
            if !graph.successors(pair[0]).contains(&pair[1]) {
                return broken(
                    "no edge leads to the block from the one before it in its trace",
                    Some(pair[1]),
                );
            }
        }
        Ok(())
    }
}
