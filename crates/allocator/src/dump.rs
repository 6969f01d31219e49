//! What the `log` crate is told: the traces at the `debug` level, and each phase's result at `trace`.
//! Callers ask [`is_wanted`] first, which keeps all this code out of their way.

use crate::analysis::Facts;
use crate::assign::Assignment;
use crate::lir::op::Value;
use crate::policy::Strategy;
use crate::trace::{Graph, Traces};
use alloc::vec::Vec;
use log::{Level, debug, log_enabled, trace};
use regalloc2::{Edit, Output};

/// Not the name of this crate, which has another inside the stand-in.
const TARGET: &str = "tracera::dump";

#[inline]
pub(crate) fn is_wanted() -> bool {
    Level::Debug <= log::max_level()
}

#[cold]
pub(crate) fn graph(graph: &Graph<'_>) {
    if log_enabled!(target: TARGET, Level::Trace) {
        trace!(target: TARGET, "after frequencies:");
        for &block in graph.reverse_postorder() {
            let succs: Vec<_> = graph.successors(block).iter().map(|succ| succ.0).collect();
            let (frequency, depth) = (graph.frequency(block), graph.loop_depth(block));
            trace!(target: TARGET,
                "  block{}: frequency {frequency}, loop depth {depth}, successors {succs:?}",
                block.0
            );
        }
    }
}

#[cold]
pub(crate) fn traces(builder: &str, traces: &Traces<'_>) {
    if log_enabled!(target: TARGET, Level::Debug) {
        debug!(target: TARGET, "trace builder: {builder}");
        trace!(target: TARGET, "after trace building:");
        traces
            .iter()
            .for_each(|one| debug!(target: TARGET, "{one}"));
        debug!(target: TARGET, "trace statistics: {}", traces.statistics());
    }
}

#[cold]
pub(crate) fn liveness(facts: &Facts) {
    if log_enabled!(target: TARGET, Level::Trace) {
        trace!(target: TARGET, "after liveness:");
        let vregs = facts.code.vregs();
        for &block in facts.cfg.order.iter() {
            let live = vregs
                .keys()
                .filter(|&value| facts.live().at_entry(value, block));
            let live: Vec<_> = live.map(|value| vregs[value].vreg()).collect();
            trace!(target: TARGET, "  block{}: values live on entry {live:?}", block.0);
        }
    }
}

#[cold]
pub(crate) fn assignment(facts: &Facts, strategies: &[Strategy], assignment: &Assignment) {
    if log_enabled!(target: TARGET, Level::Trace) {
        let vregs = facts.code.vregs();
        let vreg = |value: Value| vregs[value].vreg();
        trace!(target: TARGET, "after allocation:");
        for (index, strategy) in strategies.iter().enumerate() {
            trace!(target: TARGET, "  strategy of trace {index}: {strategy}");
        }
        for &block in facts.cfg.order.iter() {
            if let Some(entry) = assignment
                .entry_of(block)
                .map(|entry| &assignment.entries[entry])
            {
                for reg in entry.contents.occupied.iter() {
                    let value = assignment.rows.holders(entry.contents)[reg.index()];
                    trace!(target: TARGET,
                        "  block{} starts with v{} in {}",
                        block.0,
                        vreg(value),
                        facts.machine.preg(reg)
                    );
                }
            }
        }
        for eviction in &assignment.evictions {
            trace!(target: TARGET,
                "  v{} is evicted at inst{}",
                vreg(eviction.value),
                eviction.inst
            );
        }
    }
}

#[cold]
pub(crate) fn output(output: &Output) {
    if log_enabled!(target: TARGET, Level::Trace) {
        trace!(target: TARGET,
            "after resolution: {} units of spill area",
            output.num_spillslots
        );
        for (point, Edit::Move { from, to }) in &output.edits {
            trace!(target: TARGET, "  before inst{}: {from} -> {to}", point.inst().0);
        }
    }
}
