//! A function's traces and frequencies, copied out of the allocator that built them.

use anyhow::Result;
use regalloc2::{Block, Function, Inst, Output};
use serde::Serialize;
use tracera::Allocator;
use tracera::cost::Counts;
use tracera::lir::Problem;
use tracera::trace::Statistics;

/// One trace. The field names are those of the JSON output.
#[derive(Serialize)]
pub(super) struct TraceRow {
    pub index: usize,
    pub blocks: Vec<u32>,
    pub trivial: bool,
    pub side_entries: bool,
    pub successors: Vec<usize>,
    pub total_frequency: f32,
    pub min_frequency: f32,
    pub max_frequency: f32,
    /// Under tracera and under Ion, once [priced](Outline::price), unless that allocator fails.
    pub cost: Option<f64>,
    pub ion_cost: Option<f64>,
    /// tracera's, once priced.
    pub strategy: Option<String>,
}

/// How a function is cut into traces.
pub struct Outline<'a> {
    pub(super) problem: &'a Problem,
    pub(super) traces: Vec<TraceRow>,
    pub(super) statistics: Statistics,
    /// By block.
    pub(super) frequencies: Vec<f32>,
    /// The reachable blocks in reverse postorder.
    pub(super) order: Vec<Block>,
}

impl<'a> Outline<'a> {
    /// Builds the traces of `problem`, which also validates it.
    pub fn new(allocator: &mut Allocator, problem: &'a Problem) -> Result<Self> {
        let traces = allocator.build_traces(problem, problem.profile())?;
        let rows = traces.iter().map(|trace| TraceRow {
            index: trace.index(),
            blocks: trace.blocks().iter().map(|block| block.0).collect(),
            trivial: trace.is_trivial(),
            side_entries: trace.has_side_entries(),
            successors: trace.successors(),
            total_frequency: trace.total_frequency(),
            min_frequency: trace.min_frequency(),
            max_frequency: trace.max_frequency(),
            cost: None,
            ion_cost: None,
            strategy: None,
        });
        let blocks = (0..problem.num_blocks()).map(Block::new);
        Ok(Self {
            problem,
            traces: rows.collect(),
            statistics: traces.statistics(),
            frequencies: blocks
                .map(|block| traces.graph().frequency(block))
                .collect(),
            order: traces.graph().reverse_postorder().into(),
        })
    }

    /// Gives each trace its share of the scores of tracera's and Ion's allocations, and its own of
    /// tracera's `strategies`.
    pub fn price(&mut self, own: Option<&Output>, strategies: &[String], ion: Option<&Output>) {
        let (problem, frequencies) = (self.problem, &self.frequencies);
        for trace in &mut self.traces {
            let cost = |output| {
                trace.blocks().fold(0.0, |sum, block| {
                    let counts = Counts::of_block(problem, problem.env(), output, block);
                    sum + counts.score() * f64::from(frequencies[block.index()])
                })
            };
            (trace.cost, trace.ion_cost) = (own.map(cost), ion.map(cost));
            trace.strategy = own.and(strategies.get(trace.index)).cloned();
        }
    }

    /// The instructions of the reachable blocks, each with its block.
    pub(super) fn insts(&self) -> impl Iterator<Item = (Block, Inst)> {
        self.order.iter().flat_map(|&block| {
            let insts = self.problem.block_insns(block).iter();
            insts.map(move |inst| (block, inst))
        })
    }

    /// Critical edges are split, so one end of each edge runs exactly as often as the edge.
    pub(super) fn edge_frequency(&self, from: Block, to: Block) -> f32 {
        let end = if self.problem.block_succs(from).len() == 1 {
            from
        } else {
            to
        };
        self.frequencies[end.index()]
    }
}

impl TraceRow {
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.blocks.iter().copied().map(Block)
    }
}
