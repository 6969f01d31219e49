//! How much it costs to keep a value in a caller-saved register at each merge.
//!
//! The first edge to reach a merge is usually free of calls, so it arrives with the register file
//! full. Every other edge that has passed a call would have to reload all of that. A merge's
//! *exposure* is the cost of those reloads, in units of one reload after the merge.

use super::Facts;

use crate::table::{Buffer, Table};
use regalloc2::Block;

/// The frequency charged for the space that a reload takes.
const RELOAD_SIZE: f32 = 0.03;

#[derive(Clone, Copy, Debug, Default)]
struct Level {
    /// How many blocks with calls a path from the entry to the end of this block is expected to pass.
    calls: f32,
    exposure: f32,
}

#[derive(Debug, Default)]
pub(super) struct Exposure {
    /// Empty if no merge is exposed.
    levels: Table<Block, Level>,
}

impl Exposure {
    #[inline]
    pub fn of(&self, merge: Block) -> f32 {
        self.levels
            .get(merge.index())
            .map_or(0.0, |level| level.exposure)
    }

    pub fn compute(&mut self, facts: &Facts<'_>) {
        let Facts {
            code,
            cfg,
            frequencies,
            ..
        } = *facts;
        if code.calls.is_empty() || !facts.is_thorough {
            return self.levels.clear();
        }
        self.levels.refill(code.num_blocks(), Level::default());
        for &block in &cfg.order {
            let data = &code.blocks[block];
            let mut level = Level {
                calls: self.levels[cfg.nodes[block].idom].calls,
                exposure: 0.0,
            };
            if data.is_merge {
                let (mut weighted, mut edges) = (0.0, 0.0);
                // Blocks of higher rank are still at zero, so back edges add nothing.
                for &pred in code.preds(block) {
                    let passed = (self.levels[pred].calls - level.calls).clamp(0.0, 1.0);
                    weighted += passed * frequencies[pred];
                    edges += passed;
                }
                let frequency = frequencies[block];
                level.calls += (weighted / frequency).min(1.0);
                level.exposure = (weighted + RELOAD_SIZE * edges) / (frequency + RELOAD_SIZE);
            }
            level.calls += f32::from(!data.calls.is_empty());
            self.levels[block] = level;
        }
    }

    /// The exposure of parameter `index` of `merge`. An argument that is defined after the last
    /// call on its path is in a register anyway.
    pub fn of_param(&self, facts: &Facts<'_>, merge: Block, index: usize) -> f32 {
        let Facts {
            code,
            cfg,
            frequencies,
            values,
            ..
        } = *facts;
        let before = self.levels[cfg.nodes[merge].idom].calls;
        let costs = code
            .preds(merge)
            .iter()
            .filter(|&&pred| cfg.is_reachable(pred))
            .map(|&pred| {
                let defined = self.levels[values.info[code.args(pred)[index]].block].calls;
                (self.levels[pred].calls - defined.max(before)).clamp(0.0, 1.0)
                    * (frequencies[pred] + RELOAD_SIZE)
            });
        costs.sum::<f32>() / (frequencies[merge] + RELOAD_SIZE)
    }
}
