//! Where each global value's live interval ends. The interval covers every rank at which the value
//! may be live.
//!
//! A *region* runs from the target of retreating edges to the highest rank among their sources,
//! stretched until regions nest. A value used in a region that starts after its definition may be
//! live to the end of that region. This needs only ranks, so it holds for irreducible graphs too.

use crate::analysis::Graph;
use crate::analysis::cfg::{Cfg, Rank};
use crate::lir::op::Value;
use crate::table::{Buffer, Table, index_type};
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;

/// The rank of an interval's last block, then one bit: whether the value may be live out of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct End(u32);

impl End {
    pub fn rank(self) -> Rank {
        Rank(self.0 >> 1)
    }

    /// Whether the value may be live out of the block of this rank.
    pub fn outlives(self, rank: Rank) -> bool {
        self.0 > rank.0 << 1
    }
}

index_type! {
    /// A region. They come by falling start.
    Region
}

#[derive(Clone, Copy, Debug)]
struct RegionData {
    start: Rank,
    end: Rank,
    /// A region around this one.
    outer: PackedOption<Region>,
}

#[derive(Debug, Default)]
pub(super) struct Intervals {
    /// Valid for global values only.
    ends: Table<Value, End>,
    regions: Table<Region, RegionData>,
    /// Empty if there is no region.
    innermost: Vec<PackedOption<Region>>,
    /// Scratch: the regions that have no outer one yet.
    open: Vec<Region>,
}

impl Intervals {
    #[inline]
    pub fn end(&self, value: Value) -> End {
        self.ends[value]
    }

    pub fn compute(&mut self, Graph { cfg, code, .. }: Graph<'_>) {
        self.ends.cover(code.num_values(), End(0));
        self.find_regions(cfg);
        // By falling rank of the definition, a region that was once crossed always is again, so
        // the walk outwards can take shortcuts.
        for &value in code.globals().iter().rev() {
            let info = &code.values[value];
            let last = cfg.rank(info.last.block);
            self.ends[value] = End(last.0 << 1);
            let Some(first) = self
                .innermost
                .get(last.0 as usize)
                .and_then(|region| region.expand())
            else {
                continue;
            };
            let carries = |region: &Region| self.regions[*region].start > cfg.rank(info.def.block);
            let outwards =
                core::iter::successors(Some(first), |&region| self.regions[region].outer.expand());
            let Some(outermost) = outwards.take_while(carries).last() else {
                continue;
            };
            let mut passed = Some(first);
            while let Some(region) = passed.filter(|&region| region != outermost) {
                passed =
                    core::mem::replace(&mut self.regions[region].outer, outermost.into()).expand();
            }
            self.ends[value] = End(self.regions[outermost].end.0 << 1 | 1);
        }
    }

    fn find_regions(&mut self, cfg: &Cfg) {
        self.innermost.clear();
        if cfg.retreating.is_empty() {
            return;
        }
        self.regions.clear();
        self.open.clear();
        self.innermost.refill(cfg.order.len(), None.into());
        for edges in cfg.retreating.chunk_by(|a, b| a.1 == b.1).rev() {
            let region = self.regions.next_key();
            let start = cfg.rank(edges[0].1);
            let mut end = cfg.rank(edges[edges.len() - 1].0);
            let mut unclaimed = start.0 as usize;
            while let Some(inner) = self.open.pop_if(|inner| self.regions[*inner].start <= end) {
                let inner = &mut self.regions[inner];
                self.innermost[unclaimed..inner.start.0 as usize].fill(region.into());
                inner.outer = region.into();
                unclaimed = inner.end.0 as usize + 1;
                end = end.max(inner.end);
            }
            self.innermost[unclaimed..end.0 as usize + 1].fill(region.into());
            self.regions.add(RegionData {
                start,
                end,
                outer: None.into(),
            });
            self.open.push(region);
        }
    }
}
