//! Guesses block frequencies from the shape of the graph, in one pass by rank.
//!
//! A branch shares its frequency out by the *odds* of its successors, each the product of the rules
//! below. A loop multiplies what enters it by a fixed number, and its exits share what entered, so
//! that no system of equations needs solving.
//!
//! Assumes that no edge is critical.

use super::{GREATEST, LEAST};
use crate::analysis::cfg::{Loop, LoopData};
use crate::analysis::graph::Graph;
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
    rule(data.is_cold, tuning::COLD_ODDS) * rule(calls, tuning::CALL_ODDS)
}

/// The odds of one of two successors.
#[inline]
fn arm_odds(graph: Graph<'_>, block: Block) -> f32 {
    let (data, further) = (
        &graph.blocks[block],
        graph.cfg.nodes[block].dominated.max(1) - 1,
    );
    odds(graph, block)
        * (1.0 + tuning::ODDS_PER_BLOCK * further as i32 as f32)
        * rule(data.is_trivial, tuning::EMPTY_EDGE_ODDS)
}

/// Whether `block` ends in a call. Its last successor is then the normal return.
#[inline]
fn may_throw(graph: Graph<'_>, block: Block) -> bool {
    graph.code.final_call(graph.blocks, block).is_some()
}

/// The results, and what the current block hands on.
struct Flow<'a> {
    graph: Graph<'a>,
    frequencies: &'a mut [f32],
    costs: &'a mut [f32],
    block: Block,
    /// What an instruction in one of its edge blocks costs besides the frequency.
    on_edge: f32,
}

impl Flow<'_> {
    /// Adds `frequency` to `to`, and to the merge beyond it if it is an edge block.
    #[inline(always)]
    fn pass(&mut self, to: Block, frequency: f32) {
        let (cfg, target) = (self.graph.cfg, self.graph.blocks.target(to));
        let frequency = frequency.max(LEAST);
        let is_forward = cfg.rank(self.block) < cfg.rank(target);
        self.frequencies[target.index()] +=
            f32::from_bits(select_unpredictable(is_forward, frequency.to_bits(), 0));
        let own = &mut self.frequencies[to.index()];
        *own = f32::from_bits(select_unpredictable(
            to == target,
            own.to_bits(),
            frequency.to_bits(),
        ));
        let cost = &mut self.costs[to.index()];
        let on_edge = (frequency + self.on_edge).to_bits();
        *cost = f32::from_bits(select_unpredictable(to == target, cost.to_bits(), on_edge));
    }
}

impl Estimator {
    /// `frequencies` must be all zero.
    pub fn run(&mut self, graph: Graph<'_>, frequencies: &mut [f32], costs: &mut [f32]) {
        let Graph { blocks, cfg, .. } = graph;
        self.sum_exits(graph);
        frequencies[blocks.entry().index()] = 1.0;
        let mut flow = Flow {
            graph,
            frequencies,
            costs,
            block: blocks.entry(),
            on_edge: 0.0,
        };
        for &block in cfg.order.iter() {
            let (data, in_loop) = (&blocks[block], cfg.nodes[block].in_loop);
            let (mut frequency, mut space) = (flow.frequencies[block.index()], tuning::SPACE);
            if data.is_cold & data.is_merge {
                frequency = (frequency * tuning::COLD_ODDS).max(LEAST);
            }
            if let Some(own) = in_loop.expand().map(|own| &cfg.loops[own]) {
                frequency = (frequency * rule(own.header == block, trips(own))).min(GREATEST);
                flow.frequencies[block.index()] = frequency;
                space += tuning::SPACE_IN_LOOP * flow.frequencies[own.header.index()]
                    / (1.0 + own.num_blocks as f32 / tuning::LARGE_LOOP);
            }
            space *= rule(data.is_cold, tuning::COLD_SPACE);
            flow.frequencies[block.index()] = frequency;
            flow.costs[block.index()] = frequency + space;
            (flow.block, flow.on_edge) = (block, space + tuning::FILLED_EDGE * (frequency + space));
            let [first, last] = data.outer_succs;
            let stays = |succ: Block| cfg.nodes[succ].in_loop == in_loop;
            if data.num_succs < 2 {
                flow.pass(first, frequency);
            } else if (data.num_succs == 2) & stays(first) & stays(last) && !may_throw(graph, block)
            {
                let (a, b) = (arm_odds(graph, first), arm_odds(graph, last));
                let unit = frequency / (a + b);
                flow.pass(first, a * unit);
                flow.pass(last, b * unit);
            } else {
                self.share_out(&mut flow);
            }
        }
    }

    fn sum_exits(&mut self, graph: Graph<'_>) {
        let Graph { blocks, cfg, .. } = graph;
        self.exits.restart(cfg.loops.len());
        for own in cfg.loops.keys() {
            let members = cfg.members(&cfg.loops[own]).iter();
            let branches = members.filter(|&&block| {
                (blocks[block].num_succs > 1) & (cfg.loop_of(block) == Some(own))
            });
            let succs = branches.flat_map(|&block| blocks.succs(block));
            let exits = succs.filter(|&&succ| cfg.loop_of(succ) != Some(own));
            self.exits.push(exits.map(|&exit| odds(graph, exit)).sum());
        }
    }

    /// Shares out the frequency of a switch, of a call that may throw, or of a branch that may
    /// leave its loop.
    #[inline(never)]
    fn share_out(&self, flow: &mut Flow<'_>) {
        let (graph @ Graph { blocks, cfg, .. }, block) = (flow.graph, flow.block);
        let own = cfg.loop_of(block);
        let normal = may_throw(graph, block).then_some(blocks[block].outer_succs[1]);
        let staying_odds = |succ: Block| match normal {
            None => odds(graph, succ),
            Some(normal) => rule(succ != normal, tuning::THROW_ODDS),
        };
        let (mut left, mut total) = (flow.frequencies[block.index()], 0.0);
        for &succ in blocks.succs(block) {
            let header_frequency = |of: Option<Loop>| {
                of.map_or(1.0, |of| flow.frequencies[cfg.loops[of].header.index()])
            };
            let landing = cfg.loop_of(succ);
            if let Some(exited) = own.filter(|_| landing != own) {
                let entries = header_frequency(own) / trips(&cfg.loops[exited]);
                let share = entries * odds(graph, succ) / self.exits[exited];
                // An exit from several loops at once is as rare as the loop where it lands.
                let share = share.min(header_frequency(landing).min(left * tuning::MOST_EXITING));
                left -= share;
                flow.pass(succ, share);
            } else {
                total += staying_odds(succ);
            }
        }
        for &succ in blocks
            .succs(block)
            .iter()
            .filter(|&&succ| cfg.loop_of(succ) == own)
        {
            flow.pass(succ, staying_odds(succ) * left / total);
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
    fn an_arm_is_rarer_with_a_call() {
        let (plain, calling) = (chance_of("op"), chance_of("call"));
        assert!(0.25 < plain && plain < 0.5, "{plain}");
        assert!(calling < plain / 2.0, "{calling}");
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
