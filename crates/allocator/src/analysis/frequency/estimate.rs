//! Guesses block frequencies from the shape of the graph, in one pass by rank.
//!
//! A branch shares its frequency out by the *odds* of its successors, each the product of the rules
//! below. A loop multiplies what enters it by a fixed number, and its exits share what entered, so
//! that no system of equations needs solving.
//!
//! Assumes that no edge is critical.

use super::{GREATEST, LEAST};
use crate::analysis::Graph;
use crate::analysis::cfg::{Loop, LoopData};
use crate::table::{Buffer, Table};
use crate::tuning;
use core::hint::select_unpredictable;
use regalloc2::Block;

#[derive(Debug, Default)]
pub(super) struct Estimator {
    /// The summed odds of the edges that leave a loop from its own blocks.
    exits: Table<Loop, f32>,
}

fn trips(of: &LoopData) -> f32 {
    if of.depth == 1 {
        tuning::TRIPS
    } else {
        tuning::INNER_TRIPS
    }
}

/// `odds` for a rule that applies, else 1. The processor cannot foresee which.
#[inline]
fn rule(applies: bool, odds: f32) -> f32 {
    f32::from_bits(select_unpredictable(
        applies,
        odds.to_bits(),
        1f32.to_bits(),
    ))
}

/// The odds of a case of a switch, or of an exit from a loop.
#[inline]
fn odds(graph: Graph<'_>, block: Block) -> f32 {
    let data = &graph.blocks[block];
    let is_short = graph.cfg.nodes[block].dominated <= tuning::SHORT_ARM;
    let calls = is_short & !graph.code.bodies[block].calls.is_empty();
    let is_bare_call = calls & (data.insts.len() as u32 <= tuning::BARE_CALL_INSTS);
    rule(data.is_cold, tuning::COLD_ODDS)
        * rule(calls, tuning::CALL_ODDS)
        * rule(is_bare_call, tuning::BARE_CALL_ODDS)
}

/// The odds of one of two successors.
#[inline]
fn arm_odds(graph: Graph<'_>, block: Block) -> f32 {
    let further = graph.cfg.nodes[block].dominated - 1;
    let after = &graph.blocks[graph.blocks[block].outer_succs[0]];
    let is_shared = after.preds.len() as u32 >= tuning::SHARED_EXIT_EDGES;
    odds(graph, block)
        * (1.0 + tuning::ODDS_PER_BLOCK * further as i32 as f32)
        * rule(graph.code.bodies[block].is_trivial, tuning::EMPTY_EDGE_ODDS)
        * rule(is_shared, tuning::SHARED_EXIT_ODDS)
}

/// Whether `block` ends in a call. Its last successor is then the normal return.
#[inline]
fn may_throw(graph: Graph<'_>, block: Block) -> bool {
    let latest = graph.code.bodies[block].calls.end.wrapping_sub(1);
    let call = graph.code.calls.get(latest as usize);
    call.is_some_and(|call| call.inst == graph.blocks[block].insts.last())
}

impl Estimator {
    /// `frequencies` must be all zero.
    pub fn run(
        &mut self,
        graph: Graph<'_>,
        frequencies: &mut Table<Block, f32>,
        costs: &mut Table<Block, f32>,
    ) {
        let Graph { blocks, cfg, .. } = graph;
        self.sum_exits(graph);
        frequencies[blocks.entry] = 1.0;
        for &block in cfg.order.iter() {
            let (data, in_loop) = (&blocks[block], cfg.nodes[block].in_loop);
            let mut frequency = frequencies[block];
            let mut space = tuning::SPACE;
            if data.is_cold & data.is_merge {
                frequency *= tuning::COLD_ODDS;
            }
            if let Some(own) = in_loop.expand().map(|own| &cfg.loops[own]) {
                frequency = (frequency * rule(own.header == block, trips(own))).min(GREATEST);
                frequencies[block] = frequency;
                space += tuning::SPACE_IN_LOOP * frequencies[own.header]
                    / (1.0 + own.num_blocks as f32 / tuning::LARGE_LOOP);
            }
            frequency = frequency.clamp(LEAST, GREATEST);
            frequencies[block] = frequency;
            costs[block] = frequency + space * rule(data.is_cold, tuning::COLD_SPACE);
            let [first, last] = data.outer_succs;
            let stays = |succ: Block| cfg.nodes[succ].in_loop == in_loop;
            if data.num_succs() < 2 {
                let passed =
                    select_unpredictable(cfg.is_forward(block, first), frequency.to_bits(), 0);
                frequencies[first] += f32::from_bits(passed);
            } else if (data.num_succs() == 2) & stays(first) & stays(last)
                && !may_throw(graph, block)
            {
                let (a, b) = (arm_odds(graph, first), arm_odds(graph, last));
                let unit = frequency / (a + b);
                (frequencies[first], frequencies[last]) = (a * unit, b * unit);
            } else {
                self.share_out(graph, block, frequencies);
            }
        }
    }

    fn sum_exits(&mut self, graph: Graph<'_>) {
        let cfg = graph.cfg;
        self.exits.refill(cfg.loops.len(), 0.0);
        if cfg.loops.is_empty() {
            return;
        }
        for &block in cfg.order.iter() {
            let node = &cfg.nodes[block];
            let from = cfg.nodes[node.idom].in_loop;
            if (from != node.in_loop) & !graph.blocks[block].is_merge
                && let Some(left) = from.expand()
            {
                self.exits[left] += odds(graph, block);
            }
        }
    }

    /// Shares out the frequency of a switch, of a call that may throw, or of a branch that may
    /// leave its loop.
    #[inline(never)]
    fn share_out(&self, graph: Graph<'_>, block: Block, frequencies: &mut Table<Block, f32>) {
        let Graph { blocks, cfg, .. } = graph;
        let own = cfg.loop_of(block);
        let normal = may_throw(graph, block).then_some(blocks[block].outer_succs[1]);
        let header_frequency = |frequencies: &Table<Block, f32>, of: Option<Loop>| {
            of.map_or(1.0, |of| frequencies[cfg.loops[of].header])
        };
        let mut left = frequencies[block];
        let mut total = 0.0;
        for &succ in blocks.succs(block) {
            let landing = cfg.loop_of(succ);
            if let Some(exited) = own.filter(|_| landing != own) {
                let entries = header_frequency(frequencies, own) / trips(&cfg.loops[exited]);
                let share = entries * odds(graph, succ) / self.exits[exited];
                // An exit from several loops at once is as rare as the loop where it lands.
                let most = header_frequency(frequencies, landing).min(left * tuning::MOST_EXITING);
                frequencies[succ] = share.min(most);
                left -= frequencies[succ];
            } else {
                frequencies[succ] = match normal {
                    None => odds(graph, succ),
                    Some(normal) => rule(succ != normal, tuning::THROW_ODDS),
                };
                total += frequencies[succ];
            }
        }
        for &succ in blocks.succs(block) {
            if cfg.loop_of(succ) == own {
                frequencies[succ] *= left / total;
            }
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
