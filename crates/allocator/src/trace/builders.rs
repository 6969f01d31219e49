//! The trace builders. Among equally frequent blocks each takes the first in the graph's order.

use super::{Graph, TraceBuilder, TraceList};
use crate::table::Buffer;
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Ordering;
use regalloc2::Block;

/// A block with its frequency, packed so that the one to take first is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Candidate {
    key: u64,
    block: Block,
}

impl Ord for Candidate {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for Candidate {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Candidate {
    #[inline]
    fn new(graph: &Graph<'_>, block: Block) -> Self {
        // Floats that are not negative order as their bits do.
        let key = u64::from(graph.frequency(block).to_bits()) << 32
            | u64::from(!graph.facts.code.bodies[block].place);
        Self { key, block }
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
        let data = &graph.facts.blocks[block];
        let [first, last] = data.outer_succs;
        block = match data.num_succs {
            0 | 1 if traces.contains(first) => break,
            0 | 1 => first,
            2 if !traces.contains(first) & !traces.contains(last) => {
                let (a, b) = (Candidate::new(graph, first), Candidate::new(graph, last));
                let (better, worse) =
                    core::hint::select_unpredictable(a.key > b.key, (a, b), (b, a));
                passed(worse);
                better.block
            }
            _ => {
                let unplaced = graph
                    .successors(block)
                    .iter()
                    .filter(|&&succ| !traces.contains(succ));
                let best =
                    unplaced
                        .map(|&succ| Candidate::new(graph, succ))
                        .reduce(|best, other| {
                            passed(other.min(best));
                            other.max(best)
                        });
                let Some(best) = best else { break };
                best.block
            }
        };
    }
    traces.end_trace();
}

/// Starts at the entry and keeps appending the most frequent unplaced successor. The next trace
/// starts at the most frequent block all of whose predecessors are placed.
#[derive(Debug, Default)]
pub struct UniDirectional {
    ready: BinaryHeap<Candidate>,
    passed: Vec<Candidate>,
}

impl TraceBuilder for UniDirectional {
    fn build(&mut self, graph: &Graph<'_>, traces: &mut TraceList) {
        // No edge is critical, so a block that a branch passes over has no other predecessor.
        self.ready.clear();
        let mut head = Some(graph.entry());
        while let Some(block) = head {
            self.passed.clear();
            grow_forwards(graph, traces, block, |passed| self.passed.add(passed));
            if self.ready.capacity() - self.ready.len() < self.passed.len() {
                (self.ready).reserve_exact(self.passed.len() + self.ready.len() / 8);
            }
            // The trace of an edge block whose merge is placed would only move up in the schedule.
            let is_left_out = |traces: &TraceList, block: Block| {
                traces.may_leave_out & traces.contains(graph.facts.blocks.target(block))
            };
            for &passed in &self.passed {
                if !is_left_out(traces, passed.block) {
                    self.ready.push(passed);
                }
            }
            let mut ready = core::iter::from_fn(|| Some(self.ready.pop()?.block));
            head = ready.find(|&block| !is_left_out(traces, block));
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
        self.seeds
            .extend((graph.reverse_postorder().iter()).map(|&block| Candidate::new(graph, block)));
        self.seeds.sort_unstable();
        for seed in self.seeds.iter().rev().map(|seed| seed.block) {
            if traces.contains(seed) {
                continue;
            }
            let mut head = seed;
            while let Some(best) = (graph.facts.cfg.preds(head))
                .filter(|&pred| graph.facts.cfg.is_forward(pred, head) && !traces.contains(pred))
                .map(|pred| Candidate::new(graph, pred))
                .max()
            {
                head = best.block;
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

/// Makes one trace of each block, in the order of their ranks.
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
