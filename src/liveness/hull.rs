//! Where each global value's hull ends.
//!
//! A *region* runs from the target of retreating edges to the highest rank among their sources,
//! stretched until regions nest. A value used in a region that starts after its definition may be
//! live to the end of that region. This needs only ranks, so it holds for irreducible graphs too.

use crate::cfg::Cfg;
use crate::lir::op::Value;
use crate::lir::values::Values;
use crate::table::{Buffer, NONE, Table};
use alloc::vec::Vec;

/// The rank of a hull's last block, then one bit: whether the value may be live out of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct End(u32);

impl End {
    pub fn rank(self) -> u32 {
        self.0 >> 1
    }

    /// Whether the value may be live out of the block of this rank.
    pub fn outlives(self, rank: u32) -> bool {
        self.0 > rank << 1
    }
}

#[derive(Clone, Copy, Debug)]
struct Region {
    start: u32,
    end: u32,
    /// A region around this one, or `NONE`.
    outer: u32,
}

#[derive(Debug, Default)]
pub(super) struct Hulls {
    /// Valid for global values only.
    ends: Table<Value, End>,
    /// By falling start.
    regions: Vec<Region>,
    /// Per rank, the innermost region.
    innermost: Vec<u32>,
    /// Scratch: the regions that have no outer one yet.
    open: Vec<u32>,
}

impl Hulls {
    pub fn end(&self, value: Value) -> End {
        self.ends[value]
    }

    pub fn compute(&mut self, cfg: &Cfg, values: &Values) {
        self.ends.cover(values.len(), End(0));
        self.find_regions(cfg);
        // By falling rank of the definition, a region that was once crossed always is again, so
        // the walk outwards can take shortcuts.
        for &value in values.globals.iter().rev() {
            let info = &values.info[value];
            let (def, last) = (cfg.rank(info.block), cfg.rank(info.last_block));
            let carries = |regions: &[Region], index: u32| {
                regions
                    .get(index as usize)
                    .is_some_and(|region| region.start > def)
            };
            let mut index = self.innermost.get(last as usize).copied().unwrap_or(NONE);
            self.ends[value] = End(last << 1);
            if carries(&self.regions, index) {
                let first = index;
                while carries(&self.regions, self.regions[index as usize].outer) {
                    index = self.regions[index as usize].outer;
                }
                let mut passed = first;
                while passed != index {
                    passed = core::mem::replace(&mut self.regions[passed as usize].outer, index);
                }
                self.ends[value] = End(self.regions[index as usize].end << 1 | 1);
            }
        }
    }

    fn find_regions(&mut self, cfg: &Cfg) {
        self.regions.clear();
        self.open.clear();
        self.innermost.refill(
            if cfg.retreating.is_empty() {
                0
            } else {
                cfg.order.len()
            },
            NONE,
        );
        for edges in cfg.retreating.chunk_by(|a, b| a.1 == b.1).rev() {
            let index = self.regions.len() as u32;
            let start = cfg.rank(edges[0].1);
            let mut end = edges
                .iter()
                .fold(start, |end, edge| end.max(cfg.rank(edge.0)));
            let mut unclaimed = start;
            while let Some(inner) = self
                .open
                .pop_if(|inner| self.regions[*inner as usize].start <= end)
            {
                let inner = &mut self.regions[inner as usize];
                self.innermost[unclaimed as usize..inner.start as usize].fill(index);
                inner.outer = index;
                unclaimed = inner.end + 1;
                end = end.max(inner.end);
            }
            self.innermost[unclaimed as usize..end as usize + 1].fill(index);
            self.regions.add(Region {
                start,
                end,
                outer: NONE,
            });
            self.open.push(index);
        }
    }
}
