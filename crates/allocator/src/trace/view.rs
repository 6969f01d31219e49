//! The result of trace building, and its statistics.

use super::graph::Graph;
use super::schedule::Schedule;
use alloc::vec::Vec;
use core::fmt;
use regalloc2::Block;

/// A function's traces, in the order in which they are allocated.
#[derive(Clone, Copy, Debug)]
pub struct Traces<'a> {
    pub(crate) graph: Graph<'a>,
    pub(crate) list: &'a Schedule,
}

/// One path through the block graph.
#[derive(Clone, Copy, Debug)]
pub struct Trace<'a> {
    traces: Traces<'a>,
    index: usize,
}

/// Figures about all the traces of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// The number of traces.
    pub traces: usize,
    /// How many of them are trivial.
    pub trivial: usize,
    /// How many of them have side entries.
    pub with_side_entries: usize,
    /// The number of blocks in them.
    pub blocks: usize,
    /// The number of blocks in the longest.
    pub longest: usize,
    /// The summed frequency of their blocks.
    pub total_frequency: f32,
}

impl<'a> Traces<'a> {
    /// The graph that the traces cover.
    pub fn graph(&self) -> Graph<'a> {
        self.graph
    }

    /// The number of traces.
    pub fn len(&self) -> usize {
        self.list.spans.len()
    }

    /// Whether there is no trace, as before the first function and after an error.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The trace with this number.
    pub fn get(&self, index: usize) -> Option<Trace<'a>> {
        (index < self.len()).then_some(Trace {
            traces: *self,
            index,
        })
    }

    /// The traces in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Trace<'a>> + use<'a> {
        let traces = *self;
        (0..self.len()).map(move |index| Trace { traces, index })
    }

    /// The number of the trace that holds `block`. An unreachable block is in none.
    pub fn trace_of(&self, block: Block) -> Option<usize> {
        self.list.number_of(block)
    }

    /// Counts the traces and their blocks.
    pub fn statistics(&self) -> Statistics {
        let mut sum = Statistics::default();
        for trace in self.iter() {
            sum.traces += 1;
            sum.trivial += usize::from(trace.is_trivial());
            sum.with_side_entries += usize::from(trace.has_side_entries());
            sum.blocks += trace.blocks().len();
            sum.longest = sum.longest.max(trace.blocks().len());
            sum.total_frequency += trace.total_frequency();
        }
        sum
    }
}

impl<'a> Trace<'a> {
    /// Its position in the order of allocation.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its blocks, of which there is at least one.
    #[inline]
    pub fn blocks(&self) -> &'a [Block] {
        let list = self.traces.list;
        &list.blocks[list.spans[self.index].range()]
    }

    /// Whether it is one block without parameters that does nothing but jump.
    #[inline]
    pub fn is_trivial(&self) -> bool {
        matches!(*self.blocks(), [block] if self.traces.graph.is_trivial(block))
    }

    /// Whether a block other than its first can be reached from anywhere but the block before it.
    pub fn has_side_entries(&self) -> bool {
        let graph = self.traces.graph;
        self.blocks().windows(2).any(|pair| {
            let mut preds = graph.predecessors(pair[1]).iter();
            preds.any(|&pred| pred != pair[0] && graph.is_reachable(pred))
        })
    }

    /// The numbers of the other traces that its blocks branch to, in rising order.
    pub fn successors(&self) -> Vec<usize> {
        let targets = self
            .blocks()
            .iter()
            .flat_map(|&block| self.traces.graph.successors(block));
        let mut traces: Vec<_> = targets
            .filter_map(|&block| self.traces.trace_of(block))
            .collect();
        traces.retain(|&trace| trace != self.index);
        traces.sort_unstable();
        traces.dedup();
        traces
    }

    fn frequencies(&self) -> impl Iterator<Item = f32> {
        self.blocks()
            .iter()
            .map(|&block| self.traces.graph.frequency(block))
    }

    /// The summed frequency of its blocks.
    pub fn total_frequency(&self) -> f32 {
        self.frequencies().sum()
    }

    /// The frequency of its coldest block.
    pub fn min_frequency(&self) -> f32 {
        self.frequencies().fold(f32::INFINITY, f32::min)
    }

    /// The frequency of its hottest block.
    pub fn max_frequency(&self) -> f32 {
        self.frequencies().fold(0.0, f32::max)
    }
}

impl fmt::Display for Trace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trace {}:", self.index)?;
        for block in self.blocks() {
            write!(f, " block{}", block.0)?;
        }
        f.write_str(if self.is_trivial() { " (trivial)" } else { "" })
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} traces ({} trivial, {} with side entries), {} blocks, longest {}, total frequency {:.2}",
            self.traces,
            self.trivial,
            self.with_side_entries,
            self.blocks,
            self.longest,
            self.total_frequency
        )
    }
}
