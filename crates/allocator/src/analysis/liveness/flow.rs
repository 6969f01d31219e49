//! Propagates one plane of the live sets over the graph.

use super::Sets;
use crate::analysis::Graph;
use crate::table::Buffer;
use alloc::vec::Vec;

/// An irreducible graph that needs more passes than this gets no columns.
const MOST_PASSES: usize = 16;

/// Completes `sets`, one per block, from their definitions and uses. Fails if that takes too many
/// passes.
pub(super) fn flow(graph: Graph<'_>, sets: &mut [Sets], defined: &mut Vec<u64>) -> bool {
    if graph.cfg.is_reducible {
        flow_backwards(graph, sets);
        spread_over_loops(graph, sets);
        return true;
    }
    defined.restart(sets.len());
    defined.extend(sets.iter().map(|sets| sets.live_out));
    (0..MOST_PASSES).any(|_| {
        for (sets, &defined) in sets.iter_mut().zip(&*defined) {
            sets.live_out = defined;
        }
        !flow_backwards(graph, sets)
    })
}

/// One pass from the last rank to the first. Tells whether anything became live.
#[inline(always)]
fn flow_backwards(Graph { blocks, cfg, .. }: Graph<'_>, sets: &mut [Sets]) -> bool {
    let mut new = 0;
    for &block in cfg.order.iter().rev() {
        let data = &blocks[block];
        let [first, last] = data.outer_succs.map(|succ| sets[succ.index()].live_in);
        let mut live_out = (first | last) & u64::from(data.num_succs() != 0).wrapping_neg();
        if data.num_succs() > 2 {
            (blocks.succs(block).iter()).for_each(|succ| live_out |= sets[succ.index()].live_in);
        }
        let own = &mut sets[block.index()];
        let passing = live_out & !core::mem::replace(&mut own.live_out, live_out);
        new |= passing & !own.live_in;
        own.live_in |= passing;
    }
    new != 0
}

/// In SSA form, what is live into a loop's header is live throughout the loop. With that, one
/// backward pass is enough for a reducible graph.
fn spread_over_loops(Graph { cfg, .. }: Graph<'_>, sets: &mut [Sets]) {
    if cfg.loops.is_empty() {
        return;
    }
    let mut carry = |header: usize, block: usize| {
        let carried = sets[header].live_in;
        sets[block].live_in |= carried;
        sets[block].live_out |= carried;
    };
    for current in cfg.loops.iter().rev() {
        if let Some(parent) = current.parent.expand() {
            carry(cfg.loops[parent].header.index(), current.header.index());
        }
    }
    for (block, node) in cfg.nodes.iter().enumerate() {
        if let Some(around) = node.in_loop.expand() {
            carry(cfg.loops[around].header.index(), block);
        }
    }
}
