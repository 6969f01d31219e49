//! Breaks a phase on purpose, to test that the proof and the second try catch it.

use crate::analysis::Facts;
use crate::assign::Assigner;
use crate::lir::op::Op;
use crate::trace::TraceList;
use regalloc2::Output;

/// A phase of the first try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Phase {
    Blocks,
    Graph,
    Values,
    Traces,
    Liveness,
    Advice,
    Assignment,
    Resolution,
}

impl Phase {
    /// In their order.
    pub const ALL: [Self; 8] = {
        use Phase::*;
        [
            Blocks, Graph, Values, Traces, Liveness, Advice, Assignment, Resolution,
        ]
    };

    /// What `Allocator::run_observed` calls it.
    pub fn name(self) -> &'static str {
        let names = [
            "blocks",
            "graph",
            "values",
            "traces",
            "liveness",
            "advice",
            "assignment",
            "resolution",
        ];
        names[self as usize]
    }
}

/// Damages what `phase` has just made, as a bug in it might. Some functions come to no harm by that.
#[cold]
pub(crate) fn damage(
    phase: Phase,
    (facts, traces, assigner, output): (&mut Facts, &mut TraceList, &mut Assigner, &mut Output),
) {
    match phase {
        // Wrong blocks would only be refused as malformed, and wrong advice only makes slow code.
        Phase::Blocks | Phase::Advice => {
            panic!("the phase `{}` is broken on purpose", phase.name())
        }
        Phase::Resolution => _ = output.edits.pop(),
        Phase::Graph => {
            facts.cfg.loops.clear();
            (facts.cfg.nodes.iter_mut()).for_each(|node| node.in_loop = None.into());
        }
        Phase::Values => {
            let count = facts.code.num_ops;
            let is_int_use = |op: &Op| op.is_use() && !op.is_inert() && op.class() == 0;
            let mut pairs = facts.code.ops[..count].as_chunks_mut().0.iter_mut();
            if let Some([a, b]) = pairs.find(|pair| pair.iter().all(is_int_use)) {
                core::mem::swap(&mut a.value, &mut b.value);
            }
        }
        Phase::Traces => _ = traces.spans.pop(),
        Phase::Liveness => (facts.code.ops.iter_mut().step_by(7)).for_each(|op| op.set_dies(true)),
        Phase::Assignment => _ = assigner.assignment.moves.pop(),
    }
}
