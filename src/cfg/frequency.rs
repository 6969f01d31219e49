//! How often each block runs per call of the function: from the caller's profile, else estimated.
//!
//! Every reachable block gets a frequency between [`LEAST`] and [`GREATEST`], the others zero.

use super::Cfg;
use super::estimate::Estimate;
use crate::Profile;
use crate::error::{Error, ErrorKind};
use crate::lir::flat::Flat;
use crate::table::{Buffer, NONE, Table};
use alloc::format;
use alloc::vec::Vec;
use core::ops::Index;
use regalloc2::Block;

/// The bounds keep sums and products of frequencies finite and away from slow denormal numbers.
pub(super) const LEAST: f32 = 1e-12;
pub(super) const GREATEST: f32 = 1e18;

/// However rare a call is guessed to be, spilling around it takes space and the guess may be wrong.
/// This is the frequency charged for both.
const CALL_SURCHARGE: f32 = 0.08;

/// A loop that the profile never leaves is taken to run this many times.
const MOST_TRIPS: f64 = 1e9;

/// A loop seen from the loops around it.
#[derive(Clone, Copy, Debug)]
struct Scale {
    /// Iterations per entry.
    trips: f64,
    /// A loop further out, or itself, and how often this loop's header runs per run of that one's.
    outer: u32,
    factor: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Frequencies {
    pub of: Table<Block, f32>,
    is_estimated: bool,
    estimate: Estimate,
    /// Scratch: the chance that a block's only predecessor goes to it.
    chance: Table<Block, f64>,
    /// Scratch: a block's frequency per run of the header of its innermost loop.
    local: Table<Block, f64>,
    scales: Vec<Scale>,
    by_loop: Vec<(u32, u32)>,
}

impl Index<Block> for Frequencies {
    type Output = f32;
    #[inline]
    fn index(&self, block: Block) -> &f32 {
        &self.of[block]
    }
}

impl Frequencies {
    pub fn compute(
        &mut self,
        code: &Flat,
        cfg: &Cfg,
        profile: Option<&Profile>,
    ) -> Result<(), Error> {
        self.of.refill(code.num_blocks(), 0.0);
        self.is_estimated = profile.is_none();
        let Some(profile) = profile else {
            self.estimate.run(code, cfg, &mut self.of);
            return Ok(());
        };
        self.follow(code, cfg, profile)
    }

    /// What it costs to spill around a call in `block`. The caller's word that it is rare is final.
    #[inline]
    pub fn of_call(&self, code: &Flat, block: Block) -> f32 {
        self.of[block]
            + if self.is_estimated && !code.blocks[block].is_cold {
                CALL_SURCHARGE
            } else {
                0.0
            }
    }

    #[inline(never)]
    fn follow(&mut self, code: &Flat, cfg: &Cfg, profile: &Profile) -> Result<(), Error> {
        match profile {
            Profile::BlockCounts(counts) => {
                validate(counts, code.num_blocks(), "block", |index| {
                    Block(index as u32)
                })?;
                self.scale_counts(code, cfg, counts);
            }
            Profile::EdgeProbabilities(chances) => {
                let source = |edge| {
                    Block(
                        code.blocks
                            .partition_point(|block| block.succs.end as usize <= edge)
                            as u32,
                    )
                };
                validate(chances, code.num_edges(), "edge", source)?;
                self.read_chances(code, chances);
                self.count_trips(code, cfg);
                self.propagate(code, cfg);
            }
        }
        Ok(())
    }

    fn set(&mut self, block: Block, frequency: f64) {
        self.of[block] = (frequency as f32).clamp(LEAST, GREATEST);
    }

    fn scale_counts(&mut self, code: &Flat, cfg: &Cfg, counts: &[f64]) {
        let calls = counts[code.entry.index()];
        for &block in &cfg.order {
            self.set(
                block,
                counts[block.index()] / if calls > 0.0 { calls } else { 1.0 },
            );
        }
    }

    fn read_chances(&mut self, code: &Flat, chances: &[f64]) {
        self.chance.refill(code.num_blocks(), 1.0);
        for block in code.all_blocks() {
            let chances = &chances[code.blocks[block].succs.range()];
            // Dividing by the greatest first keeps the sum finite.
            let greatest = chances.iter().copied().fold(0.0, f64::max);
            let share = |chance: f64| {
                if greatest > 0.0 {
                    chance / greatest
                } else {
                    1.0
                }
            };
            let total: f64 = chances.iter().copied().map(share).sum();
            for (&succ, &chance) in code.succs(block).iter().zip(chances) {
                self.chance[succ] = share(chance) / total;
            }
        }
    }

    /// Finds each loop's iterations per entry from the chance of coming back to its header.
    fn count_trips(&mut self, code: &Flat, cfg: &Cfg) {
        self.local.refill(code.num_blocks(), 0.0);
        self.scales.clear();
        self.scales
            .extend((0..cfg.loops.len() as u32).map(|outer| Scale {
                trips: 1.0,
                outer,
                factor: 1.0,
            }));
        // A header is listed under the loop around it, as that is where its entries come from.
        self.by_loop.clear();
        for &block in &cfg.order {
            let around = cfg
                .headed_by(block)
                .map_or(cfg.nodes[block].in_loop, |own| cfg.loops[own].parent);
            if around != NONE {
                self.by_loop.push((around, cfg.rank(block)));
            }
        }
        self.by_loop.sort_unstable();
        let mut next = 0;
        for (index, current) in cfg.loops.iter().enumerate() {
            self.local[current.header] = 1.0;
            while let Some(&(_, rank)) = self
                .by_loop
                .get(next)
                .filter(|entry| entry.0 as usize == index)
            {
                next += 1;
                let block = cfg.order[rank as usize];
                let inflow = self.inflow(code, cfg, block, |pred| cfg.is_forward(pred, block));
                if let Some(inner) = cfg.headed_by(block) {
                    let scale = &mut self.scales[inner];
                    (scale.outer, scale.factor) = (index as u32, inflow * scale.trips);
                } else {
                    self.local[block] = inflow;
                }
            }
            let header = current.header;
            let again = self.inflow(code, cfg, header, |pred| {
                cfg.is_reachable(pred) && cfg.dominates(header, pred)
            });
            self.scales[index].trips = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
        }
    }

    /// What flows into `block` from the `chosen` predecessors, per run of the header of the
    /// outermost loop linked so far.
    fn inflow(
        &mut self,
        code: &Flat,
        cfg: &Cfg,
        block: Block,
        chosen: impl Fn(Block) -> bool,
    ) -> f64 {
        let mut sum = 0.0;
        for &pred in code.preds(block).iter().filter(|&&pred| chosen(pred)) {
            let mut flow = self.local[pred];
            let mut index = cfg.nodes[pred].in_loop as usize;
            while let Some(&scale) = self
                .scales
                .get(index)
                .filter(|scale| scale.outer as usize != index)
            {
                // Halving the path keeps later walks short.
                let above = self.scales[scale.outer as usize];
                let factor = (scale.factor * above.factor).min(f64::from(GREATEST));
                self.scales[index] = Scale {
                    outer: above.outer,
                    factor,
                    ..scale
                };
                flow = (flow * factor).min(f64::from(GREATEST));
                index = above.outer as usize;
            }
            sum += flow;
        }
        sum * self.chance[block]
    }

    fn propagate(&mut self, code: &Flat, cfg: &Cfg) {
        for &block in &cfg.order {
            let forward = code
                .preds(block)
                .iter()
                .filter(|&&pred| cfg.is_forward(pred, block));
            let inflow: f64 = forward.map(|&pred| f64::from(self.of[pred])).sum();
            let entries = if block == code.entry {
                1.0
            } else {
                inflow * self.chance[block]
            };
            self.set(
                block,
                entries
                    * cfg
                        .headed_by(block)
                        .map_or(1.0, |own| self.scales[own].trips),
            );
        }
    }
}

fn validate(
    numbers: &[f64],
    wanted: usize,
    what: &str,
    block_of: impl Fn(usize) -> Block,
) -> Result<(), Error> {
    if numbers.len() != wanted {
        let text = format!(
            "it has {} numbers, but the function has {wanted} {what}s",
            numbers.len()
        );
        return Err(ErrorKind::InvalidProfile(text).into());
    }
    let Some(bad) = numbers
        .iter()
        .position(|number| !(0.0..f64::INFINITY).contains(number))
    else {
        return Ok(());
    };
    let text = format!(
        "{what} {bad} has {}, but a frequency must be finite and not negative",
        numbers[bad]
    );
    Err(ErrorKind::InvalidProfile(text).in_block(block_of(bad)))
}
