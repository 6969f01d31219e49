//! Finds the last write to a variable or a place before a point of the function.
//!
//! Writes are numbered by *time*, with the blocks in rank order. A search jumps to a dominator over
//! all the blocks that cannot hold a write, so its cost does not grow with the distance.

use super::graph::Graph;
use alloc::vec::Vec;
use core::ops::Range;

/// A point in the block of this rank, with `time` writes before it.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub rank: u32,
    pub time: u32,
}

pub(super) enum Found {
    /// This write is the last on every path.
    Write(Point),
    /// Nothing is written after the head of the block of this rank, so its predecessors decide.
    Head(u32),
}

#[derive(Default)]
struct Key {
    /// In rising order.
    writes: Vec<Point>,
    /// Where they were split last. The next search is usually close by.
    finger: usize,
}

impl Key {
    /// The writes before `time`, and the others.
    fn split(&mut self, time: u32) -> (&[Point], &[Point]) {
        let is_before = |write: &Point| write.time < time;
        let (before, after) = self.writes.split_at(self.finger);
        self.finger = match (before, after) {
            (_, [_, next, ..]) if is_before(next) => self.finger + after.partition_point(is_before),
            (_, [next, ..]) if is_before(next) => self.finger + 1,
            ([.., last, _], _) if !is_before(last) => before.partition_point(is_before),
            ([.., last], _) if !is_before(last) => self.finger - 1,
            _ => self.finger,
        };
        self.writes.split_at(self.finger)
    }
}

pub(super) struct History<'a> {
    graph: &'a Graph,
    keys: Vec<Key>,
    /// By rank: the time at the block's end.
    ends: Vec<u32>,
    time: u32,
}

impl<'a> History<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            keys: Vec::new(),
            ends: Vec::new(),
            time: 0,
        }
    }

    /// The point that the recording has reached.
    pub fn now(&self) -> Point {
        Point {
            rank: self.ends.len() as u32,
            time: self.time,
        }
    }

    pub fn write(&mut self, key: usize) {
        if self.keys.len() <= key {
            self.keys.resize_with(key + 1, Key::default);
        }
        let now = self.now();
        self.keys[key].writes.push(now);
        self.time += 1;
    }

    pub fn end_block(&mut self) {
        self.ends.push(self.time);
    }

    pub fn end_of(&self, rank: u32) -> Point {
        let time = self.ends[rank as usize];
        Point { rank, time }
    }

    pub fn writes(&self, key: usize) -> &[Point] {
        self.keys.get(key).map_or(&[], |key| &key.writes)
    }

    /// The writes to `key` in the blocks of these `ranks`.
    pub fn writes_in(&self, key: usize, ranks: &Range<u32>) -> &[Point] {
        let all = self.writes(key);
        let rest = &all[all.partition_point(|write| write.rank < ranks.start)..];
        &rest[..rest.partition_point(|write| write.rank < ranks.end)]
    }

    /// Looks back from `at` for a write to any of `keys`. It does not pass the head of the block of
    /// rank `floor`, which dominates `at`.
    pub fn search(&mut self, keys: &[usize], mut at: Point, floor: u32) -> Found {
        loop {
            let (mut last, mut next_rank) = (None::<Point>, u32::MAX);
            for &key in keys {
                let Some(key) = self.keys.get_mut(key) else {
                    continue;
                };
                let (before, after) = key.split(at.time);
                if let Some(&write) = before.last()
                    && last.is_none_or(|last| last.time < write.time)
                {
                    last = Some(write);
                }
                next_rank = after.first().map_or(next_rank, |w| w.rank.min(next_rank));
            }
            let low = match last {
                Some(write) if write.rank == at.rank => return Found::Write(write),
                _ => last.map_or(0, |write| write.rank).max(floor).min(at.rank),
            };
            match self.graph.skip(at.rank, low, next_rank) {
                same if same == at.rank => return Found::Head(same),
                dominator => at = self.end_of(dominator),
            }
        }
    }
}
