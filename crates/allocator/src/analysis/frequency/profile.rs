//! Turns the caller's profile into block frequencies.

use super::{GREATEST, LEAST};
use crate::Profile;
use crate::analysis::cfg::{Cfg, Loop};
use crate::error::{Error, ErrorKind};
use crate::lir::blocks::Blocks;
use crate::table::{Buffer, Table};
use alloc::format;
use alloc::vec::Vec;
use regalloc2::Block;

/// A loop that the profile never leaves is taken to run this many times.
const MOST_TRIPS: f64 = 1e9;

/// A loop seen from the loops around it.
#[derive(Clone, Copy, Debug)]
struct Scale {
    /// Iterations per entry.
    trips: f64,
    /// A loop further out, or itself, and how often this loop's header runs per run of that one's.
    outer: Loop,
    factor: f64,
}

#[derive(Debug, Default)]
pub(super) struct Solver {
    /// The chance that a block's only predecessor goes to it.
    chance: Table<Block, f64>,
    /// A block's frequency per run of the header of its innermost loop.
    local: Table<Block, f64>,
    scales: Table<Loop, Scale>,
    /// Each block with the loop around it and its place in the order.
    by_loop: Vec<(Loop, u32, Block)>,
}

fn bounded(frequency: f64) -> f32 {
    (frequency as f32).clamp(LEAST, GREATEST)
}

/// Whether some branch has nothing but zeros, and so needs an estimate.
pub(super) fn has_gaps(blocks: &Blocks, profile: &Profile) -> bool {
    let Profile::EdgeProbabilities(chances) = profile else {
        return false;
    };
    let mut rest = &chances[..];
    blocks.all().any(|block| {
        let own = rest.split_off(..blocks.succs(block).len());
        own.is_some_and(|own| own.len() > 1 && own.iter().all(|&chance| chance == 0.0))
    })
}

impl Solver {
    /// Sets the `frequencies` of the reachable blocks. They must hold estimates if the profile
    /// [`has_gaps`].
    #[inline(never)]
    pub fn follow(
        &mut self,
        (blocks, cfg, order): (&Blocks, &Cfg, &[Block]),
        profile: &Profile,
        frequencies: &mut Table<Block, f32>,
    ) -> Result<(), Error> {
        match profile {
            Profile::BlockCounts(counts) => {
                validate(counts, blocks.len(), "block", Block::new)?;
                let calls = counts[blocks.entry().index()];
                let calls = if calls > 0.0 { calls } else { 1.0 };
                for &block in order {
                    frequencies[block] = bounded(counts[block.index()] / calls);
                }
            }
            Profile::EdgeProbabilities(chances) => {
                let source = |edge| {
                    let sources = blocks.all();
                    let mut edges =
                        sources.flat_map(|from| blocks.succs(from).iter().map(move |_| from));
                    edges.nth(edge).unwrap_or(blocks.entry())
                };
                validate(chances, blocks.num_edges, "edge", source)?;
                self.read_chances(blocks, chances, frequencies);
                self.count_trips(blocks, cfg, order);
                self.propagate((blocks, cfg, order), frequencies);
            }
        }
        Ok(())
    }

    fn read_chances(&mut self, blocks: &Blocks, mut rest: &[f64], estimates: &Table<Block, f32>) {
        self.chance.refill(blocks.len(), 1.0);
        for block in blocks.all() {
            let chances;
            (chances, rest) = rest.split_at(blocks.succs(block).len());
            // Dividing by the greatest first keeps the sum finite.
            let greatest = chances.iter().copied().fold(0.0, f64::max);
            let share = |(&succ, &chance): (&Block, &f64)| {
                if greatest > 0.0 {
                    chance / greatest
                } else {
                    f64::from(estimates[succ].max(LEAST))
                }
            };
            let edges = blocks.succs(block).iter().zip(chances);
            let total: f64 = edges.clone().map(share).sum();
            for edge in edges {
                self.chance[*edge.0] = share(edge) / total;
            }
        }
    }

    /// Finds each loop's iterations per entry from the chance of coming back to its header.
    fn count_trips(&mut self, blocks: &Blocks, cfg: &Cfg, order: &[Block]) {
        self.local.refill(blocks.len(), 0.0);
        self.scales.clear();
        self.scales.extend(cfg.loops.keys().map(|outer| Scale {
            trips: 1.0,
            outer,
            factor: 1.0,
        }));
        // A header is listed under the loop around it, as that is where its entries come from.
        let listed = |(place, block)| Some((cfg.loop_around(block)?, place, block));
        self.by_loop.restart(blocks.len());
        (self.by_loop).extend((0..).zip(order.iter().copied()).filter_map(listed));
        self.by_loop.sort_unstable();
        let mut next = 0;
        for current in cfg.loops.keys() {
            let header = cfg.loops[current].header;
            self.local[header] = 1.0;
            while let Some(&(.., block)) = self.by_loop.get(next).filter(|entry| entry.0 == current)
            {
                next += 1;
                let inflow = self.inflow(cfg, block, |pred| cfg.is_forward(pred, block));
                if let Some(inner) = cfg.headed_by(block) {
                    let scale = &mut self.scales[inner];
                    (scale.outer, scale.factor) = (current, inflow * scale.trips);
                } else {
                    self.local[block] = inflow;
                }
            }
            let again = self.inflow(cfg, header, |pred| cfg.dominates(header, pred));
            self.scales[current].trips = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
        }
    }

    /// What flows into `block` from the `chosen` predecessors, per run of the header of the
    /// outermost loop linked so far.
    fn inflow(&mut self, cfg: &Cfg, block: Block, chosen: impl Fn(Block) -> bool) -> f64 {
        let mut sum = 0.0;
        for pred in cfg.preds(block).filter(|&pred| chosen(pred)) {
            let mut flow = self.local[pred];
            let mut around = cfg.loop_of(pred);
            while let Some(inner) = around.filter(|&inner| self.scales[inner].outer != inner) {
                // Halving the path keeps later walks short.
                let scale = self.scales[inner];
                let above = self.scales[scale.outer];
                let factor = (scale.factor * above.factor).min(f64::from(GREATEST));
                self.scales[inner] = Scale {
                    outer: above.outer,
                    factor,
                    ..scale
                };
                flow = (flow * factor).min(f64::from(GREATEST));
                around = Some(above.outer);
            }
            sum += flow;
        }
        sum * self.chance[block]
    }

    fn propagate(
        &self,
        (blocks, cfg, order): (&Blocks, &Cfg, &[Block]),
        frequencies: &mut Table<Block, f32>,
    ) {
        for &block in order {
            let forward = cfg.preds(block).filter(|&pred| cfg.is_forward(pred, block));
            let inflow: f64 = forward.map(|pred| f64::from(frequencies[pred])).sum();
            let entries = if block == blocks.entry() {
                1.0
            } else {
                inflow * self.chance[block]
            };
            let trips = cfg
                .headed_by(block)
                .map_or(1.0, |own| self.scales[own].trips);
            frequencies[block] = bounded(entries * trips);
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
