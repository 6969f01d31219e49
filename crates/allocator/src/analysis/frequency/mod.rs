//! How often each block runs per call of the function, from the caller's profile or else estimated,
//! and what an inserted instruction costs there.
//!
//! Every reachable block gets a frequency between [`LEAST`] and [`GREATEST`], the others zero.

mod estimate;
mod profile;

use super::graph::Graph;
use crate::error::Error;
use crate::table::{Buffer, Table};
use crate::{Profile, tuning};
use regalloc2::Block;

/// The bounds keep sums and products of frequencies finite and away from slow denormal numbers.
const LEAST: f32 = 1e-12;
const GREATEST: f32 = 1e18;

#[derive(Debug, Default)]
pub(crate) struct Frequencies {
    pub of: Table<Block, f32>,
    /// The frequency plus the charges for space and for filling an edge block: see [`tuning`].
    pub cost: Table<Block, f32>,
    estimator: estimate::Estimator,
    solver: profile::Solver,
}

impl Frequencies {
    fn reset(&mut self, num_blocks: usize) {
        self.of.refill(num_blocks, 0.0);
        self.cost.refill(num_blocks, 0.0);
    }

    pub fn release_scratch(&mut self) {
        (self.estimator, self.solver) = Default::default();
    }

    /// Has every block run once.
    pub fn make_even(&mut self, num_blocks: usize) {
        self.of.refill(num_blocks, 1.0);
        self.cost.refill(num_blocks, 1.0);
    }

    fn estimate(&mut self, graph: Graph<'_>) {
        self.reset(graph.blocks.len());
        self.estimator.run(graph, &mut self.of, &mut self.cost);
    }

    #[inline]
    pub fn compute(&mut self, graph: Graph<'_>, profile: Option<&Profile>) -> Result<(), Error> {
        let Some(profile) = profile else {
            self.estimate(graph);
            return Ok(());
        };
        if profile::has_gaps(graph.blocks, profile) {
            self.estimate(graph);
        } else {
            self.reset(graph.blocks.len());
        }
        (self.solver).follow(
            (graph.blocks, graph.cfg, &graph.code.order),
            profile,
            &mut self.of,
        )?;
        for &block in &graph.code.order {
            let source = self.of[graph.cfg.nodes[block].source];
            let filled = tuning::FILLED_EDGE * source * f32::from(graph.blocks[block].is_edge);
            self.cost[block] = self.of[block] + tuning::PROFILED_SPACE + filled;
        }
        Ok(())
    }
}
