//! How far loops stretch a value's live interval.
//!
//! A *region* runs from the target of retreating edges to the last of their sources, stretched until
//! regions nest. A value used in a region that starts after its definition may be live to the end of
//! that region. This needs only ranks, so it holds for irreducible graphs too.

use crate::analysis::graph::Graph;
use crate::table::{Buffer, Span};
use alloc::vec::Vec;

#[derive(Debug, Default)]
pub(super) struct Regions {
    /// In operands. The ones that the sweep has not reached, the next last.
    ahead: Vec<Span>,
    /// The ones around the sweep's point, the outermost first.
    open: Vec<Span>,
}

impl Regions {
    #[inline]
    pub fn find(&mut self, Graph { cfg, code, .. }: Graph<'_>) {
        self.ahead.clear();
        self.open.clear();
        for edges in cfg.retreating.chunk_by(|a, b| a.1 == b.1) {
            let ends = edges
                .iter()
                .map(|edge| code.bodies[cfg.nodes[edge.0].source].end);
            let (start, end) = (code.bodies[edges[0].1].head(), ends.fold(0, u32::max));
            self.ahead.add(Span { start, end });
        }
        if self.ahead.len() > 1 {
            self.nest();
        }
    }

    fn nest(&mut self) {
        self.ahead.sort_unstable_by_key(|region| region.start);
        for region in self.ahead.iter_mut().rev() {
            while let Some(inner) = self.open.pop_if(|inner| inner.start < region.end) {
                region.end = region.end.max(inner.end);
            }
            self.open.add(*region);
        }
        self.open.clear();
        (self.ahead).sort_unstable_by_key(|region| (region.end, !region.start));
    }

    /// Goes back to the block with this head.
    #[inline]
    pub fn enter(&mut self, head: u32) {
        while self.open.pop_if(|region| region.start > head).is_some() {}
        while let Some(region) = self.ahead.pop_if(|region| region.end > head) {
            self.open.add(region);
        }
    }

    /// Where the interval ends of a value that is used here, if a region has started since `def`.
    #[inline]
    pub fn stretch(&self, def: u32) -> Option<u32> {
        self.open.last().filter(|innermost| innermost.start > def)?;
        Some(self.open[self.open.partition_point(|region| region.start <= def)].end)
    }
}
