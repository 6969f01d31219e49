//! The traces of a function that took the [fast path](crate::direct). That needs none, so they are
//! made only if somebody asks.

use crate::analysis::Facts;
use crate::direct::Direct;
use crate::lir::blocks::Blocks;
use crate::options::Options;
use crate::policy::{self, Strategy};
use crate::trace::{Graph, TraceBuilder, TraceList, Traces, UniDirectional};
use alloc::vec::Vec;

#[derive(Debug, Default)]
pub(crate) struct Outline {
    facts: Facts,
    list: TraceList,
    pub strategies: Vec<Strategy>,
}

impl Outline {
    #[cold]
    pub fn new(blocks: &Blocks, direct: &Direct, options: &Options) -> Self {
        let mut outline = Self::default();
        let Self {
            facts,
            list,
            strategies,
        } = &mut outline;
        facts.blocks = blocks.clone();
        facts.cfg.analyse(blocks);
        direct.outline(blocks, &mut facts.code);
        let (cfg, code) = (&facts.cfg, &facts.code);
        facts
            .frequencies
            .estimate(crate::analysis::Graph { blocks, cfg, code });
        let graph = Graph { facts };
        list.reset(blocks.len(), options.schedule_trivial_traces_early);
        UniDirectional::default().build(&graph, list);
        list.schedule(&graph);
        policy::choose(Traces { graph, list }, options, None, strategies);
        outline
    }

    pub fn traces(&self) -> Traces<'_> {
        Traces {
            graph: Graph { facts: &self.facts },
            list: &self.list,
        }
    }
}
