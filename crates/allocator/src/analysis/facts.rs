//! All that is known of a function before registers are assigned.

use super::calls::Calls;
use super::cfg::Cfg;
use super::code::Code;
use super::exposure::Exposure;
use super::frequency::Frequencies;
use super::graph::Graph;
use super::hints::Hints;
use super::liveness::{Live, Liveness, Weigher};
use super::loop_uses::LoopUses;
use super::preference::Preference;
use super::webs::Webs;
use crate::lir::blocks::Blocks;
use crate::lir::op::Value;
use crate::machine::Machine;
use crate::stress::Stress;
use crate::table::{Buffer, Table};
use regalloc2::Block;

/// In the order in which they are found.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub machine: Machine,
    pub blocks: Blocks,
    pub cfg: Cfg,
    pub code: Code,
    pub frequencies: Frequencies,
    pub calls: Calls,
    pub exposure: Exposure,
    pub liveness: Liveness,
    /// From here on all is advice, which bears on no result's correctness.
    pub preferences: Table<Value, Preference>,
    pub webs: Webs,
    pub loops: LoopUses,
    pub hints: Hints,
}

impl Facts {
    /// Finds what is live where, and what each value would lose by calls if `is_thorough`.
    pub fn find_liveness(&mut self, is_thorough: bool, stress: &mut Stress) {
        self.calls.compute(&self.code, &self.machine);
        let (blocks, cfg, code) = (&self.blocks, &self.cfg, &self.code);
        let costs = &self.frequencies.cost;
        (self.exposure).compute(Graph { blocks, cfg, code }, costs, is_thorough);
        self.preferences
            .refill(code.num_values, Preference::default());
        let weigher = Weigher {
            costs,
            exposure: &self.exposure,
            preferences: &mut self.preferences,
        };
        (self.liveness).compute((blocks, cfg), &mut self.code, weigher, stress);
    }

    /// Finds the webs, and if `is_thorough` what each loop uses and where values are wanted.
    pub fn find_advice(&mut self, is_thorough: bool) {
        let (blocks, cfg, code) = (&self.blocks, &self.cfg, &self.code);
        let (graph, preferences) = (Graph { blocks, cfg, code }, self.preferences.as_mut_slice());
        self.webs.compute(self.liveness.view(graph), preferences);
        self.loops.clear();
        if is_thorough && !cfg.loops.is_empty() {
            let known = (&*self.liveness, &self.frequencies, self.webs.len());
            self.loops.compute(graph, known, preferences);
        }
        (self.hints).compute(graph, &self.machine, self.webs.len(), preferences);
    }

    #[inline]
    pub fn graph(&self) -> Graph<'_> {
        Graph {
            blocks: &self.blocks,
            cfg: &self.cfg,
            code: &self.code,
        }
    }

    #[inline]
    pub fn live(&self) -> Live<'_> {
        self.liveness.view(self.graph())
    }

    /// The first operand of the instruction that defines `value`; for a parameter, its block's head.
    pub fn birth(&self, value: Value) -> u32 {
        let (code, info) = (&self.code, &self.code.values[value]);
        if info.is_param() {
            return info.def;
        }
        (code.inst_ops(&self.blocks, info.block, code.def_inst(&self.blocks, info))).start
    }

    /// What an instruction inserted in `block` costs.
    #[inline]
    pub fn cost(&self, block: Block) -> f32 {
        self.frequencies.cost[block]
    }
}
