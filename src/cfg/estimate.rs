//! Guesses block frequencies from the shape of the graph, in one pass by rank.
//!
//! A branch shares its frequency out by the *odds* of its successors, each the product of the rules
//! below. A loop multiplies what enters it by a fixed number, and its exits share what entered, so
//! that no system of equations needs solving.
//!
//! Assumes that no edge is critical. The constants are chosen for the fewest executed loads, stores
//! and moves under real block counts (the `branching` benchmark), so some are more lopsided than
//! real branches are: a wrong guess costs more in one direction than in the other.

use super::frequency::{GREATEST, LEAST};
use super::{Cfg, Loop};
use crate::lir::flat::{BlockData, Flat};
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use core::hint::select_unpredictable;
use regalloc2::Block;

/// Iterations per entry of an outermost loop.
const TRIPS: f32 = 12.0;
/// Iterations per entry of a nested loop. Most are short searches and copies.
const INNER_TRIPS: f32 = 5.0;
/// The most that one exit takes of its branch, so that the loop keeps the greater part.
const MOST_EXITING: f32 = 0.4;

/// The odds of a successor that the caller marked cold.
const COLD: f32 = 0.001;
/// The odds of a successor that calls. Fast paths avoid calls, and where the guess is wrong the call
/// hides the cost of the spill code.
const CALL: f32 = 0.2;
/// The further odds of one that does little but call: an error report, or a runtime's slow path
/// such as an interruption check or the filling of a lazy table.
const BARE_CALL: f32 = 0.3;
/// The most instructions in such a block: the call, its arguments and the jump.
const BARE_CALL_INSTS: usize = 6;
/// The odds of one of two successors that only jumps. It is no likelier than the other, but if its
/// trace comes first it stays empty and vanishes, and the other takes the moves among its own code.
const EMPTY_EDGE: f32 = 2.0;

#[derive(Debug, Default)]
pub(super) struct Estimate {
    /// Per loop, the summed odds of the edges that leave it from its own blocks.
    exits: Vec<f32>,
}

fn trips(of: &Loop) -> f32 {
    if of.depth == 1 { TRIPS } else { INNER_TRIPS }
}

/// `odds` for a rule that applies, else 1. The processor cannot foresee which.
fn rule(applies: bool, odds: f32) -> f32 {
    select_unpredictable(applies, odds, 1.0)
}

fn odds(block: &BlockData) -> f32 {
    let calls = !block.calls.is_empty();
    let is_bare_call = calls & (block.insts.len() <= BARE_CALL_INSTS);
    rule(block.is_cold, COLD) * rule(calls, CALL) * rule(is_bare_call, BARE_CALL)
}

impl Estimate {
    /// `frequencies` must be all zero.
    pub fn run(&mut self, code: &Flat, cfg: &Cfg, frequencies: &mut Table<Block, f32>) {
        self.sum_exits(code, cfg);
        frequencies[code.entry] = 1.0;
        // The loops come by falling rank of their headers.
        let mut loops = cfg.loops.iter().rev().peekable();
        for &block in &cfg.order {
            let data = &code.blocks[block];
            let mut frequency = frequencies[block];
            if data.is_cold & data.is_merge {
                frequency *= COLD;
            }
            if let Some(own) = loops.next_if(|next| next.header == block) {
                frequency *= trips(own);
            }
            frequency = frequency.clamp(LEAST, GREATEST);
            frequencies[block] = frequency;
            let stays = |succ: Block| cfg.nodes[succ].in_loop == cfg.nodes[block].in_loop;
            match *code.succs(block) {
                [] => {}
                [succ] => frequencies[succ] += frequency * f32::from(cfg.is_forward(block, succ)),
                [first, second] if stays(first) & stays(second) => {
                    let [a, b] = [first, second].map(|succ| {
                        let data = &code.blocks[succ];
                        odds(data) * rule(data.is_trivial(), EMPTY_EDGE)
                    });
                    let unit = 1.0 / (a + b);
                    frequencies[first] = frequency * (a * unit);
                    frequencies[second] = frequency * (b * unit);
                }
                _ => self.share_out(code, cfg, block, frequencies),
            }
        }
    }

    fn sum_exits(&mut self, code: &Flat, cfg: &Cfg) {
        self.exits.refill(cfg.loops.len(), 0.0);
        if cfg.loops.is_empty() {
            return;
        }
        for &block in &cfg.order {
            let from = cfg.nodes[cfg.nodes[block].idom].in_loop;
            if from != cfg.nodes[block].in_loop && !code.blocks[block].is_merge {
                self.exits[from as usize] += odds(&code.blocks[block]);
            }
        }
    }

    /// Shares out the frequency of a switch, or of a branch that may leave its loop.
    fn share_out(&self, code: &Flat, cfg: &Cfg, block: Block, frequencies: &mut Table<Block, f32>) {
        let in_loop = cfg.nodes[block].in_loop;
        let stays = |succ: Block| cfg.nodes[succ].in_loop == in_loop;
        let header_frequency = |frequencies: &Table<Block, f32>, index: u32| {
            cfg.loops
                .get(index as usize)
                .map_or(1.0, |found| frequencies[found.header])
        };
        let mut left = frequencies[block];
        let mut total = 0.0;
        for &succ in code.succs(block) {
            if stays(succ) {
                total += odds(&code.blocks[succ]);
            } else {
                let own = in_loop as usize;
                let entries = header_frequency(frequencies, in_loop) / trips(&cfg.loops[own]);
                let share = entries * odds(&code.blocks[succ]) / self.exits[own];
                // An exit from several loops at once is as rare as the loop where it lands.
                let landing = header_frequency(frequencies, cfg.nodes[succ].in_loop);
                frequencies[succ] = share.min(landing).min(left * MOST_EXITING);
                left -= frequencies[succ];
            }
        }
        let unit = left / total;
        for &succ in code.succs(block).iter().filter(|&&succ| stays(succ)) {
            frequencies[succ] = unit * odds(&code.blocks[succ]);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Allocator;
    use crate::lir::Problem;
    use alloc::format;
    use alloc::vec::Vec;

    /// The frequencies of a function whose lines are separated by semicolons.
    fn estimate(blocks: &str) -> Vec<f32> {
        let text = format!("registers p0-p3\n{}", blocks.replace(';', "\n"));
        let problem: Problem = text.replace("call", "op clobbers(p0)").parse().unwrap();
        let mut allocator = Allocator::default();
        allocator.build_traces(&problem, None).unwrap();
        allocator.frequencies().to_vec()
    }

    /// The chance of the arm of an `if` without `else`.
    fn chance_of(arm: &str) -> f32 {
        estimate(&format!(
            "block0:; jump block1, block2; block1:; {arm}; jump block3; block2:; jump block3;
             block3:; ret"
        ))[1]
    }

    #[test]
    fn an_arm_is_rarer_with_a_call_and_rarest_with_nothing_else() {
        let (plain, bare) = (chance_of("op"), chance_of("call"));
        let calling = chance_of("op; op; op; op; op; op; call");
        assert!(0.25 < plain && plain < 0.5, "{plain}");
        assert!(
            calling < plain / 2.0 && bare < calling / 2.0,
            "{calling} {bare}"
        );
    }

    #[test]
    fn a_loop_repeats_and_passes_on_what_entered() {
        let found = estimate(
            "block0:; jump block1, block2; block1:; jump block8; block2:; op; jump block3;
             block3:; jump block4, block5; block4:; jump block8; block5:; jump block6, block7;
             block6:; jump block3; block7:; jump block8; block8:; ret",
        );
        assert!(found[6] > 8.0 * found[2], "{found:?}");
        assert_eq!(found[4], found[7]);
        assert!((found[8] - 1.0).abs() < 1e-5, "{found:?}");
    }
}
