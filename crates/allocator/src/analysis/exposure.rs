//! How much it costs to keep a value in a caller-saved register at each merge.
//!
//! The first edge to reach a merge is usually free of calls, so it arrives with the register file
//! full. Every other edge that has passed a call would have to reload all of that. A merge's
//! *exposure* is the cost of one reload on each of those edges.

use super::Facts;
use crate::table::{Buffer, Table};
use regalloc2::Block;

/// How many blocks with calls lie on the paths from the entry to some point.
#[derive(Clone, Copy, Debug, Default)]
struct Passed {
    /// On an average path. This decides how often a reload runs.
    usually: f32,
    /// On the path with the most. This decides whether there is one.
    at_most: f32,
}

impl Passed {
    /// The cost of a reload in `block`, which ends at this point, of a value last loaded at `since`.
    #[inline]
    fn reload(self, since: Passed, facts: &Facts, block: Block) -> f32 {
        let frequency = facts.frequencies.of[block];
        (self.usually - since.usually).clamp(0.0, 1.0) * frequency
            + (self.at_most - since.at_most).clamp(0.0, 1.0) * (facts.cost(block) - frequency)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Level {
    /// At the end of the block.
    passed: Passed,
    exposure: f32,
}

#[derive(Debug, Default)]
pub(crate) struct Exposure {
    /// Empty if no merge is exposed.
    levels: Table<Block, Level>,
}

impl Exposure {
    #[inline]
    pub fn of(&self, merge: Block) -> f32 {
        (self.levels.get(merge.index())).map_or(0.0, |level| level.exposure)
    }

    pub fn clear(&mut self) {
        self.levels.clear();
    }

    pub fn compute(&mut self, facts: &Facts, scanned: impl Fn(Block) -> bool) {
        let Facts {
            blocks, cfg, code, ..
        } = facts;
        if code.calls.is_empty() || blocks.num_merges == 0 {
            return self.clear();
        }
        self.levels.refill(blocks.len(), Level::default());
        for &block in cfg.order.iter() {
            let before = self.levels[cfg.nodes[block].idom].passed;
            let (mut passed, mut exposure) = (before, 0.0);
            if blocks[block].is_merge && scanned(block) {
                let mut weighted = 0.0;
                // Blocks of higher rank are still at zero, so back edges add nothing.
                for &pred in cfg.preds(blocks, block) {
                    let theirs = self.levels[pred].passed;
                    if theirs.at_most > before.at_most {
                        exposure += theirs.reload(before, facts, pred);
                        weighted +=
                            (theirs.usually - before.usually).min(1.0) * facts.frequencies.of[pred];
                        passed.at_most = before.at_most + 1.0;
                    }
                }
                passed.usually += (weighted / facts.frequencies.of[block]).min(1.0);
            }
            let own = f32::from(!code.bodies[block].calls.is_empty());
            (passed.usually, passed.at_most) = (passed.usually + own, passed.at_most + own);
            self.levels[block] = Level { passed, exposure };
        }
    }

    /// For parameter `index` of the exposed `merge`: what the edges pay in reloads if it is in a
    /// caller-saved register, and in stores if it is in its slot. An argument that is defined after
    /// the last call on its path is in a register anyway.
    pub fn of_param(&self, facts: &Facts, merge: Block, index: usize) -> (f32, f32) {
        let Facts {
            blocks, cfg, code, ..
        } = facts;
        let idom = cfg.nodes[merge].idom;
        let (mut reloads, mut stores) = (0.0, 0.0);
        for &pred in cfg.preds(blocks, merge) {
            let info = &code.values[code.args(pred)[index].value];
            let is_older = cfg.rank(info.def.block) <= cfg.rank(idom);
            let mut since = self.levels[if is_older { idom } else { info.def.block }].passed;
            if !is_older && info.next_call < code.bodies[info.def.block].calls.end {
                (since.usually, since.at_most) = (since.usually - 1.0, since.at_most - 1.0);
            }
            let reload = self.levels[pred].passed.reload(since, facts, pred);
            reloads += reload;
            stores += (facts.cost(pred) - reload) * f32::from(!is_older);
        }
        (reloads, stores)
    }
}
