//! Propagates the live sets over the graph.

use super::Sets;
use crate::cfg::Cfg;
use crate::lir::flat::Flat;
use crate::table::Buffer;
use alloc::vec::Vec;

/// An irreducible graph that needs more passes than this gets no columns.
const MOST_PASSES: usize = 16;

/// Completes `sets`, of which each block has `WORDS`, from their definitions and uses. Fails if that
/// takes too many passes.
#[inline(never)]
pub(super) fn flow<const WORDS: usize>(
    code: &Flat,
    cfg: &Cfg,
    sets: &mut [Sets],
    original: &mut Vec<Sets>,
) -> bool {
    if cfg.is_reducible {
        flow_backwards::<WORDS>(code, cfg, sets.as_chunks_mut().0);
        spread_over_loops::<WORDS>(cfg, sets.as_chunks_mut().0);
        return true;
    }
    original.restart(sets.len());
    original.extend_from_slice(sets);
    (0..MOST_PASSES).any(|_| {
        sets.iter_mut()
            .zip(&*original)
            .for_each(|(sets, original)| sets.live_out = original.live_out);
        !flow_backwards::<WORDS>(code, cfg, sets.as_chunks_mut().0)
    })
}

/// One pass from the last rank to the first. Tells whether anything became live.
fn flow_backwards<const WORDS: usize>(code: &Flat, cfg: &Cfg, sets: &mut [[Sets; WORDS]]) -> bool {
    let mut new = 0;
    for &block in cfg.order.iter().rev() {
        let live_out = match *code.succs(block) {
            [] => [0; WORDS],
            // Taking both ends first spares a branch on whether there are one or two.
            ref all @ [first, ..] => {
                let mut live: [u64; WORDS] = sets[first.index()].map(|word| word.live_in);
                let mut add = |succ: usize| {
                    (0..WORDS).for_each(|word| live[word] |= sets[succ][word].live_in)
                };
                add(all[all.len() - 1].index());
                if all.len() > 2 {
                    all.iter().for_each(|succ| add(succ.index()));
                }
                live
            }
        };
        for (word, live_out) in sets[block.index()].iter_mut().zip(live_out) {
            let defined = core::mem::replace(&mut word.live_out, live_out);
            new |= live_out & !defined & !word.live_in;
            word.live_in |= live_out & !defined;
        }
    }
    new != 0
}

/// In SSA form, what is live into a loop's header is live throughout the loop. With that, one
/// backward pass is enough for a reducible graph.
fn spread_over_loops<const WORDS: usize>(cfg: &Cfg, sets: &mut [[Sets; WORDS]]) {
    if cfg.loops.is_empty() {
        return;
    }
    let mut carry = |header: usize, block: usize| {
        let carried = sets[header];
        for (word, carried) in sets[block].iter_mut().zip(carried) {
            word.live_in |= carried.live_in;
            word.live_out |= carried.live_in;
        }
    };
    for current in cfg.loops.iter().rev() {
        if let Some(parent) = cfg.loops.get(current.parent as usize) {
            carry(parent.header.index(), current.header.index());
        }
    }
    for (block, node) in cfg.nodes.iter().enumerate() {
        if let Some(around) = cfg.loops.get(node.in_loop as usize) {
            carry(around.header.index(), block);
        }
    }
}
