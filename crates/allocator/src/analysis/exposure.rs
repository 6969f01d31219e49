//! Where the calls lie.
//!
//! The *clock* at a point is the number of calls that an average path has passed by then. So the
//! difference between a definition and a use is about the chance that the use needs a reload.
//!
//! The first edge to reach a merge is usually free of calls, so it arrives with the register file
//! full. Every other edge that has passed a call would have to reload all of that. A merge's
//! *exposure* is the cost of one reload on each of those edges.

use super::graph::Graph;
use crate::table::{Buffer, Table};
use regalloc2::Block;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Level {
    /// The clock at the head and at the end of the block.
    pub start: f32,
    pub end: f32,
    pub exposure: f32,
}

#[derive(Debug, Default)]
pub(crate) struct Exposure {
    /// Empty if the clock stands still. An edge block has that of its predecessor.
    levels: Table<Block, Level>,
    /// The summed cost of all calls.
    pub total: f32,
}

/// The chance that a call lies between two readings of the clock.
#[inline]
pub(crate) fn chance_of_call(since: f32, now: f32) -> f32 {
    // `clamp` and `max` would also heed values that are no numbers.
    let passed = now - since;
    let passed = if passed > 0.0 { passed } else { 0.0 };
    if passed < 1.0 { passed } else { 1.0 }
}

impl Exposure {
    #[inline]
    pub fn of(&self, block: Block) -> Level {
        self.levels.get(block.index()).copied().unwrap_or_default()
    }

    pub fn compute(&mut self, graph: Graph<'_>, costs: &[f32], is_wanted: bool) {
        let Graph { blocks, cfg, code } = graph;
        self.total = 0.0;
        if code.calls.is_empty() || !is_wanted {
            return self.levels.clear();
        }
        self.levels.refill(blocks.len(), Level::default());
        let levels = self.levels.as_mut_slice();
        for &block in cfg.order.iter() {
            let (mut start, mut exposure) = (levels[cfg.nodes[block].idom.index()].end, 0.0);
            if blocks[block].is_merge {
                let mut all = f32::MIN_POSITIVE;
                for pred in cfg.preds(block) {
                    let node = &cfg.nodes[pred];
                    let cost = costs[pred.index()] * f32::from(node.rank < cfg.rank(block));
                    exposure += cost * chance_of_call(start, levels[node.source.index()].end);
                    all += cost;
                }
                start += exposure / all;
            }
            let calls = code.bodies[block].calls.len() as i32 as f32;
            self.total += calls * costs[block.index()];
            levels[block.index()] = Level {
                start,
                end: start + calls,
                exposure,
            };
        }
    }
}
