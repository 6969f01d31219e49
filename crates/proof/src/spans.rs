//! Lets a claim about a slot skip the blocks that cannot write it.
//!
//! The hint gives blocks *ranks*. Say that every edge into the ranks `low + 1..=high` comes from
//! `low..=high`. Then the last part of any path to the head of one of them starts at the end of `low`
//! and stays among them. If none of them writes a unit, it holds there what it held at the end of `low`.
//! That is so for any ranks at all.
//!
//! A block with one successor may count its writes at that one's rank, as no path passes it without
//! passing the successor too. So what an edge stores for a parameter is in nobody else's way.

use crate::graph::{Graph, NONE};
use crate::state::State;
use alloc::vec::Vec;
use regalloc2::Block;

/// The rank of the function's start, and of the blocks that the hint leaves out.
const OUTSIDE: u32 = 0;

/// For references, a safepoint is a write to this unit.
const SAFEPOINTS: u32 = NONE;

/// Bounds on ranks.
#[derive(Clone, Copy, Debug)]
struct Span {
    low: u32,
    high: u32,
}

impl Span {
    const EMPTY: Span = Span {
        low: u32::MAX,
        high: 0,
    };

    #[inline]
    fn with(self, other: Span) -> Span {
        Span {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Spans {
    /// By block, and the reverse. Both are empty without a hint.
    ranks: Vec<u32>,
    blocks: Vec<Block>,
    /// Each unit, in the upper half, with each rank that writes it. Sorted.
    writes: Vec<u64>,
    /// A tree in which node `n` spans nodes `2n` and `2n + 1`. The leaf of rank `r` says that all edges
    /// into `r..=high` come from `low..=high`.
    tree: Vec<Span>,
}

#[inline]
fn key(unit: u32, rank: u32) -> u64 {
    u64::from(unit) << 32 | u64::from(rank)
}

impl Spans {
    pub fn find(&mut self, graph: &Graph, state: &State, hint: &[Block]) {
        self.ranks.clear();
        if hint.is_empty() || hint.len() > graph.blocks.len() {
            return;
        }
        self.blocks.clear();
        self.blocks.push(Block::invalid());
        self.blocks.extend_from_slice(hint);
        self.ranks.resize(graph.blocks.len(), OUTSIDE);
        for (rank, block) in (1..).zip(hint) {
            if let Some(own) = self.ranks.get_mut(block.0 as usize) {
                *own = rank;
            }
        }
        let (ranks, count) = (&self.ranks[..], self.blocks.len());
        self.tree.clear();
        self.tree.resize(2 * count, Span::EMPTY);
        self.writes.clear();
        for ((block, data), exit) in (0..).zip(&graph.blocks).zip(&state.exits) {
            let own = ranks[block as usize];
            let low = if block == graph.entry { OUTSIDE } else { own };
            let sources = graph.edges_to(block).map(|edge| ranks[edge.from as usize]);
            self.tree[count + own as usize] =
                sources.fold(Span { low, high: own }, |span, rank| {
                    span.with(Span {
                        low: rank,
                        high: rank,
                    })
                });
            // A block that its successor follows directly may dominate that one, so its rank is of use.
            let rank = match data.num_succs {
                0 => continue,
                1 if ranks[data.succ as usize] != own + 1 => ranks[data.succ as usize],
                _ => own,
            };
            (self.writes).extend(
                state
                    .writes_of(exit)
                    .iter()
                    .map(|write| key(write.unit, rank)),
            );
            self.writes
                .extend((exit.safepoint != NONE).then(|| key(SAFEPOINTS, rank)));
        }
        self.writes.sort_unstable();

        // Each span takes in those that start inside it. They have taken in theirs, so those are skipped.
        let leaves = &mut self.tree[count..];
        for rank in (1..count).rev() {
            let mut next = rank + 1;
            while next <= leaves[rank].high as usize {
                leaves[rank] = leaves[rank].with(leaves[next]);
                next = next.max(leaves[next].high as usize) + 1;
            }
        }
        for node in (1..count).rev() {
            self.tree[node] = self.tree[2 * node].with(self.tree[2 * node + 1]);
        }
    }

    /// The last rank below `rank` that writes `unit`, and the next one.
    #[inline]
    fn writers_around(&self, unit: u32, rank: u32) -> Span {
        let (below, rest) = (self.writes).split_at(
            self.writes
                .partition_point(|&write| write < key(unit, rank)),
        );
        let rank_of = |write: Option<&u64>| {
            Some(*write.filter(|&&write| write >> 32 == u64::from(unit))? as u32)
        };
        Span {
            low: rank_of(below.last()).unwrap_or(OUTSIDE),
            high: rank_of(rest.first()).unwrap_or(u32::MAX),
        }
    }

    /// A block at whose end `unit` holds what it holds at the head of `block`. It does not rank below
    /// `floor`. For a reference there is no safepoint between them either.
    #[inline]
    pub fn skip(
        &self,
        block: u32,
        unit: u32,
        floor: Option<u32>,
        is_reference: bool,
    ) -> Option<u32> {
        let rank = *self.ranks.get(block as usize)?;
        let Span {
            mut low,
            high: mut next,
        } = self.writers_around(unit, rank);
        if is_reference {
            let safepoints = self.writers_around(SAFEPOINTS, rank);
            (low, next) = (low.max(safepoints.low), next.min(safepoints.high));
        }
        low = low.max(floor.map_or(OUTSIDE, |floor| self.ranks[floor as usize]));
        if low == OUTSIDE || low >= rank {
            return None;
        }
        let count = self.blocks.len();
        let (mut span, mut left, mut right) =
            (Span::EMPTY, count + low as usize + 1, count + rank as usize);
        while left <= right {
            // An even `left` is within its parent, which is met next, and taking it twice does no harm.
            span = span.with(self.tree[left]).with(self.tree[right]);
            (left, right) = (left.div_ceil(2), (right - 1) / 2);
        }
        (span.low >= low && span.high < next).then(|| self.blocks[low as usize].0)
    }
}
