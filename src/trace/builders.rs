//! The trace builders. Among equally frequent blocks each takes the lowest numbered.

use super::{Graph, TraceBuilder, TraceList};
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use regalloc2::Block;

/// A block with its frequency, packed so that the one to take first is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(u64);

impl Candidate {
    #[inline]
    fn new(graph: &Graph<'_>, block: Block) -> Self {
        // Floats that are not negative order as their bits do.
        Self(u64::from(graph.frequency(block).to_bits()) << 32 | u64::from(!block.0))
    }

    #[inline]
    fn block(self) -> Block {
        Block(!self.0 as u32)
    }
}

/// Ends the open trace with `block` and its most frequent unplaced successors. The unplaced
/// successors that it leaves aside go to `passed`.
#[inline]
fn grow_forwards(
    graph: &Graph<'_>,
    traces: &mut TraceList,
    mut block: Block,
    mut passed: impl FnMut(Candidate),
) {
    loop {
        traces.extend(block);
        let mut unplaced = graph
            .successors(block)
            .iter()
            .filter(|&&succ| !traces.contains(succ));
        let Some(&first) = unplaced.next() else { break };
        let mut best = Candidate::new(graph, first);
        for &succ in unplaced {
            let other = Candidate::new(graph, succ);
            passed(other.min(best));
            best = other.max(best);
        }
        block = best.block();
    }
    traces.end_trace();
}

/// Starts at the entry and keeps appending the most frequent unplaced successor. The next trace
/// starts at the most frequent block all of whose predecessors are placed.
#[derive(Debug, Default)]
pub struct UniDirectional {
    ready: BinaryHeap<Candidate>,
}

impl TraceBuilder for UniDirectional {
    fn build(&mut self, graph: &Graph<'_>, traces: &mut TraceList) {
        // No edge is critical, so a block that a branch passes over has no other predecessor.
        self.ready.clear();
        self.ready.push(Candidate::new(graph, graph.entry()));
        while let Some(head) = self.ready.pop() {
            grow_forwards(graph, traces, head.block(), |passed| {
                self.ready.push(passed)
            });
        }
    }

    fn name(&self) -> &str {
        "UniDirectional"
    }
}

/// Takes the most frequent unplaced block, grows its trace backwards through the most frequent
/// unplaced predecessor but never across a back edge, and then grows it forwards.
#[derive(Debug, Default)]
pub struct BiDirectional {
    seeds: Vec<Candidate>,
    prefix: Vec<Block>,
}

impl TraceBuilder for BiDirectional {
    fn build(&mut self, graph: &Graph<'_>, traces: &mut TraceList) {
        self.seeds.clear();
        self.seeds.extend(
            graph
                .reverse_postorder()
                .iter()
                .map(|&block| Candidate::new(graph, block)),
        );
        self.seeds.sort_unstable();
        for seed in self.seeds.iter().rev().map(|seed| seed.block()) {
            if traces.contains(seed) {
                continue;
            }
            let mut head = seed;
            while let Some(best) = (graph.predecessors(head).iter())
                .filter(|&&pred| graph.cfg.is_forward(pred, head) && !traces.contains(pred))
                .map(|&pred| Candidate::new(graph, pred))
                .max()
            {
                head = best.block();
                self.prefix.push(head);
            }
            while let Some(block) = self.prefix.pop() {
                traces.extend(block);
            }
            grow_forwards(graph, traces, seed, drop);
        }
    }

    fn name(&self) -> &str {
        "BiDirectional"
    }
}

/// Makes one trace of each block, in reverse postorder.
#[derive(Debug, Default)]
pub struct SingleBlock;

impl TraceBuilder for SingleBlock {
    fn build(&mut self, graph: &Graph<'_>, traces: &mut TraceList) {
        for &block in graph.reverse_postorder() {
            traces.push([block]);
        }
    }

    fn name(&self) -> &str {
        "SingleBlock"
    }
}
