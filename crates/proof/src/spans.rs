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

/// What is known of one rank, `r`.
#[derive(Clone, Copy, Debug)]
struct Level {
    block: u32,
    /// All edges into `r..=high` come from `low..=high`.
    low: u32,
    high: u32,
    /// No rank in `r + 1..=ruled` has a `low` below `r`.
    ruled: u32,
    /// The greatest `high` up to `r`.
    highest: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Spans {
    /// By block. Empty without a hint.
    ranks: Vec<u32>,
    levels: Vec<Level>,
    /// The ranks that write each unit, in rising order, and where each unit's start. For references,
    /// a safepoint is a write to the unit after the frame's last.
    writers: Vec<u32>,
    starts: Vec<u32>,
    /// A tree of the ranks' `high`, in which node `n` is the greater of nodes `2n` and `2n + 1`.
    tree: Vec<u32>,
    /// Scratch: each write's unit and rank.
    writes: Vec<(u32, u32)>,
}

impl Spans {
    pub fn find(&mut self, graph: &Graph, state: &State, hint: &[Block]) {
        self.ranks.clear();
        if hint.is_empty() || hint.len() > graph.blocks.len() {
            return;
        }
        let level = |(rank, block)| Level {
            block,
            low: rank,
            high: rank,
            ruled: rank,
            highest: rank,
        };
        self.levels.clear();
        self.levels.push(level((OUTSIDE, NONE)));
        (self.levels).extend((1..).zip(hint.iter().map(|block| block.0)).map(level));
        self.ranks.resize(graph.blocks.len(), OUTSIDE);
        for (rank, block) in (1..).zip(hint) {
            if let Some(own) = self.ranks.get_mut(block.0 as usize) {
                *own = rank;
            }
        }
        self.find_levels(graph);
        self.list_writers(graph, state);
    }

    fn find_levels(&mut self, graph: &Graph) {
        let (ranks, levels) = (&self.ranks[..], &mut self.levels[..]);
        levels[ranks[graph.entry as usize] as usize].low = OUTSIDE;
        for edge in &graph.edges {
            let (from, level) = (
                ranks[edge.from as usize],
                &mut levels[ranks[edge.to as usize] as usize],
            );
            (level.low, level.high) = (level.low.min(from), level.high.max(from));
        }
        for rank in (1..levels.len()).rev() {
            // Each span takes in those that start inside it. They have taken in theirs, so those are skipped.
            let (mut own, mut next) = (levels[rank], rank + 1);
            while next <= own.high as usize {
                (own.low, own.high) = (
                    own.low.min(levels[next].low),
                    own.high.max(levels[next].high),
                );
                next = levels[next].high as usize + 1;
            }
            while let Some(after) = levels
                .get(own.ruled as usize + 1)
                .filter(|after| after.low as usize >= rank)
            {
                own.ruled = after.ruled;
            }
            levels[rank] = own;
        }
        let (count, mut highest) = (levels.len(), OUTSIDE);
        self.tree.clear();
        self.tree.resize(count, OUTSIDE);
        self.tree.extend(levels.iter().map(|level| level.high));
        for level in &mut levels[1..] {
            highest = highest.max(level.high);
            level.highest = highest;
        }
        for node in (1..count).rev() {
            self.tree[node] = self.tree[2 * node].max(self.tree[2 * node + 1]);
        }
    }

    fn list_writers(&mut self, graph: &Graph, state: &State) {
        let (ranks, safepoints) = (&self.ranks[..], state.num_units() as u32);
        self.writes.clear();
        for ((data, exit), &own) in graph.blocks.iter().zip(&state.exits).zip(ranks) {
            let writes = state.writes_of(exit);
            if writes.is_empty() && exit.safepoint == NONE {
                continue;
            }
            // A block that its successor follows directly may dominate that one, so its rank is of use.
            let rank = match data.num_succs {
                0 => continue,
                1 if ranks[data.succ as usize] != own + 1 => ranks[data.succ as usize],
                _ => own,
            };
            self.writes
                .extend(writes.iter().map(|write| (write.unit, rank)));
            self.writes
                .extend((exit.safepoint != NONE).then_some((safepoints, rank)));
        }
        self.starts.clear();
        self.starts.resize(safepoints as usize + 2, 0);
        self.writes
            .iter()
            .for_each(|&(unit, _)| self.starts[unit as usize] += 1);
        let mut total = 0;
        for end in &mut self.starts {
            total += *end;
            *end = total;
        }
        self.writers.resize(self.writes.len(), OUTSIDE);
        for &(unit, rank) in self.writes.iter().rev() {
            self.starts[unit as usize] -= 1;
            self.writers[self.starts[unit as usize] as usize] = rank;
        }
        for &[start, end] in self.starts.array_windows() {
            self.writers[start as usize..end as usize].sort_unstable();
        }
    }

    /// The last rank below `rank` that writes `unit`, and the next one.
    #[inline(always)]
    fn writers_around(&self, unit: usize, rank: u32) -> (u32, u32) {
        let writers = &self.writers[self.starts[unit] as usize..self.starts[unit + 1] as usize];
        let (below, rest) = writers.split_at(writers.partition_point(|&writer| writer < rank));
        (
            below.last().copied().unwrap_or(OUTSIDE),
            rest.first().copied().unwrap_or(u32::MAX),
        )
    }

    /// The greatest `high` of the ranks `low + 1..=rank`.
    fn highest(&self, low: u32, rank: u32) -> u32 {
        let count = self.levels.len();
        let (mut high, mut left, mut right) =
            (OUTSIDE, count + low as usize + 1, count + rank as usize);
        while left <= right {
            // An even `left` is within its parent, which is met next, and taking it twice does no harm.
            high = high.max(self.tree[left]).max(self.tree[right]);
            (left, right) = (left.div_ceil(2), (right - 1) / 2);
        }
        high
    }

    /// A block at whose end `unit` holds what it holds at the head of `block`. It does not rank below
    /// `floor`. For a reference there is no safepoint between them either.
    #[inline(always)]
    pub fn skip(
        &self,
        block: u32,
        unit: u32,
        floor: Option<u32>,
        is_reference: bool,
    ) -> Option<u32> {
        let rank = *self.ranks.get(block as usize)?;
        let (mut low, mut next) = self.writers_around(unit as usize, rank);
        if is_reference {
            let safepoints = self.writers_around(self.starts.len() - 2, rank);
            (low, next) = (low.max(safepoints.0), next.min(safepoints.1));
        }
        low = low.max(floor.map_or(OUTSIDE, |floor| self.ranks[floor as usize]));
        let level = &self.levels[low as usize];
        let is_closed = (low < rank && rank <= level.ruled)
            && (self.levels[rank as usize].highest < next || self.highest(low, rank) < next);
        is_closed.then_some(level.block)
    }
}
