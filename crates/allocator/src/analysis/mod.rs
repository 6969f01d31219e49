//! The facts about a function. Each is made once, from earlier ones, and then only read.

pub(crate) mod calls;
pub(crate) mod cfg;
pub(crate) mod code;
pub(crate) mod exposure;
pub(crate) mod frequency;
pub(crate) mod liveness;
pub(crate) mod loop_uses;
pub(crate) mod webs;
pub(crate) mod weights;

use crate::lir::blocks::Blocks;
use crate::lir::op::Value;
use crate::machine::Machine;
use crate::tuning;
use regalloc2::Block;

/// What has been read.
#[derive(Clone, Copy)]
pub(crate) struct Graph<'a> {
    pub blocks: &'a Blocks,
    pub cfg: &'a cfg::Cfg,
    pub code: &'a code::Code,
}

/// What every allocation needs to know, in the order in which it is found.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub machine: Machine,
    pub blocks: Blocks,
    pub cfg: cfg::Cfg,
    pub code: code::Code,
    pub frequencies: frequency::Frequencies,
    pub liveness: liveness::Liveness,
    pub calls: calls::Calls,
}

impl Facts {
    #[inline]
    pub fn graph(&self) -> Graph<'_> {
        Graph {
            blocks: &self.blocks,
            cfg: &self.cfg,
            code: &self.code,
        }
    }

    #[inline]
    pub fn live(&self) -> liveness::Live<'_> {
        self.liveness.view(self.graph())
    }

    /// The first operand of the instruction that defines `value`; for a parameter, of its block.
    pub fn birth(&self, value: Value) -> u32 {
        let (code, info) = (&self.code, &self.code.values[value]);
        if info.is_param() {
            return code.bodies[info.def.block].ops.start;
        }
        let inst = code.inst_of(&self.blocks, info.def);
        code.inst_ops(&self.blocks, info.def.block, inst).start
    }

    /// What the first instruction inserted in `block` costs. An edge that only jumps vanishes without one.
    #[inline]
    pub fn cost_in(&self, block: Block) -> f32 {
        let data = &self.blocks[block];
        let is_edge = self.code.bodies[block].is_trivial & !data.is_merge;
        self.cost(block) + tuning::FILLED_EDGE * f32::from(is_edge) * self.cost(data.pred)
    }

    /// Roughly what `value` costs in memory: a store, and a load in each block that uses it.
    #[inline]
    pub fn usage(&self, value: Value) -> f32 {
        let info = &self.code.values[value];
        self.cost(info.def.block) + self.cost(info.last.block) * info.later_blocks as f32
    }

    /// What an instruction inserted in `block` costs.
    #[inline]
    pub fn cost(&self, block: Block) -> f32 {
        self.frequencies.cost[block]
    }
}

/// The further facts that only the linear scan looks at. None of them bears on correctness.
#[derive(Debug, Default)]
pub(crate) struct Advice {
    pub webs: webs::Webs,
    pub weights: weights::Weights,
    pub exposure: exposure::Exposure,
    pub loops: loop_uses::LoopUses,
}

impl Advice {
    /// Looks only at the merges, calls and loop headers in blocks that are `scanned`. The others are
    /// meant to cost no time, so they have no say in the choice of registers.
    pub fn compute(&mut self, facts: &Facts, scanned: impl Fn(Block) -> bool + Copy) {
        self.webs.compute(facts, scanned);
        self.weights.compute(facts, &self.webs, scanned);
        self.exposure.compute(facts, scanned);
        self.loops.compute(facts, &self.webs, scanned);
    }

    /// Leaves no advice on anything.
    pub fn clear(&mut self) {
        self.weights.clear();
        self.exposure.clear();
        self.webs.clear();
        self.loops.clear();
    }
}
