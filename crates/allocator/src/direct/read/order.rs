//! The order of the blocks, which depends on the graph alone.

use crate::direct::sketch::{Node, Sketch};
use crate::lir::blocks::Blocks;
use crate::table::Buffer;
use alloc::vec::Vec;
use core::hint::select_unpredictable;
use regalloc2::Block;

/// Fills `postorder`, provided that all blocks are reachable. In reverse, an empty arm comes before its
/// sibling, so that it decides their merge and stays empty, and a cold arm comes after.
///
/// An entry of the `stack` is a block to visit, or with `true` one to leave.
#[inline]
pub(super) fn search(
    blocks: &Blocks,
    sketch: &mut Sketch,
    stack: &mut Vec<(Block, bool)>,
) -> Option<()> {
    let Sketch {
        nodes, postorder, ..
    } = sketch;
    nodes.blank(blocks.len(), Node::default());
    postorder.restart(blocks.len());
    stack.clear();
    let (mut block, mut num_traces) = (blocks.entry, 1);
    'search: loop {
        if !core::mem::replace(&mut nodes[block].is_seen, true) {
            let data = &blocks[block];
            let [mut later, mut next] = data.outer_succs;
            stack.push((block, true));
            if data.num_succs() == 2 {
                let turn = |succ: Block| {
                    2 * u8::from(blocks[succ].is_cold) + u8::from(blocks[succ].insts.len() > 1)
                };
                (later, next) =
                    select_unpredictable(turn(next) < turn(later), (next, later), (later, next));
                stack.push((later, false));
            } else if data.num_succs() > 2 {
                let others = &blocks.succs(block)[..data.num_succs() - 1];
                stack.extend(others.iter().map(|&succ| (succ, false)));
            }
            num_traces += data.num_succs().saturating_sub(1);
            block = next;
            continue;
        }
        block = loop {
            match stack.pop() {
                None => break 'search,
                Some((left, true)) => postorder.push(left),
                Some((next, false)) => break next,
            }
        };
    }
    sketch.num_traces = num_traces;
    (sketch.postorder.len() == blocks.len()).then_some(())
}
