//! The order in which blocks are emitted.
//!
//! Traces stay in one piece, except where they pass between hot and cold blocks. The entry's piece
//! comes first, then the hot pieces from the hottest down, then the cold ones. A piece that the
//! last one can fall into goes ahead of its turn. Blocks that only jump are skipped.

use crate::lir::Problem;
use crate::trace::Traces;
use alloc::{vec, vec::Vec};
use regalloc2::{Block, Function};

/// A block that runs in fewer than this share of the calls is cold.
const RARE: f32 = 1e-3;

/// A part of a trace.
pub(super) struct Piece<'a> {
    blocks: &'a [Block],
    is_cold: bool,
    frequency: f32,
}

/// The pieces, in their turns.
pub(super) fn pieces<'a>(problem: &Problem, traces: Traces<'a>) -> Vec<Piece<'a>> {
    let graph = traces.graph();
    let mut is_cold = vec![false; problem.num_blocks()];
    for &block in &graph.reverse_postorder()[1..] {
        let mut preds = graph.predecessors(block).iter();
        is_cold[block.index()] = problem.is_block_cold(block)
            || graph.frequency(block) < RARE
            || preds.all(|&pred| is_cold[pred.index()] || graph.is_back_edge(pred, block));
    }
    let alike = |a: &Block, b: &Block| is_cold[a.index()] == is_cold[b.index()];
    let cut = traces
        .iter()
        .flat_map(|trace| trace.blocks().chunk_by(alike));
    let piece = |blocks: &'a [Block]| Piece {
        blocks,
        is_cold: is_cold[blocks[0].index()],
        frequency: (blocks.iter().map(|&block| graph.frequency(block))).fold(0.0, f32::max),
    };
    let mut pieces: Vec<Piece> = cut.map(piece).collect();
    let group = |piece: &Piece| (piece.blocks[0] != graph.entry(), piece.is_cold);
    pieces.sort_by(|a, b| (group(a).cmp(&group(b))).then(b.frequency.total_cmp(&a.frequency)));
    pieces
}

pub(super) struct Layout {
    /// The blocks to emit.
    pub order: Vec<Block>,
    /// By block: the emitted block at which a branch to it goes on.
    pub landings: Vec<Block>,
}

impl Layout {
    /// `only_jumps` says, by block, that there is nothing to emit but its jump.
    pub fn new(problem: &Problem, pieces: &[Piece], only_jumps: Vec<bool>) -> Self {
        let landings = landings(problem, only_jumps);
        let emitted = |index: usize| {
            let blocks = pieces[index].blocks.iter().copied();
            blocks.filter(|&block| landings[block.index()] == block)
        };
        // By block: the piece that starts with it, until that is placed.
        let mut waiting = vec![None; landings.len()];
        let heads = (0..pieces.len()).filter_map(|index| Some((emitted(index).next()?, index)));
        heads
            .clone()
            .for_each(|(head, index)| waiting[head.index()] = Some(index));
        let mut order = Vec::new();
        for (mut head, _) in heads {
            while let Some(index) = waiting[head.index()].take() {
                order.extend(emitted(index));
                let succs = problem.block_succs(order[order.len() - 1]).iter();
                let next = succs.filter_map(|succ| waiting[landings[succ.index()].index()]);
                let next = next.filter(|&next| pieces[next].is_cold == pieces[index].is_cold);
                head = next
                    .min()
                    .and_then(|next| emitted(next).next())
                    .unwrap_or(head);
            }
        }
        Self { order, landings }
    }
}

fn landings(problem: &Problem, mut only_jumps: Vec<bool>) -> Vec<Block> {
    let mut landings: Vec<Block> = (0..problem.num_blocks()).map(Block::new).collect();
    let mut path = Vec::new();
    for mut block in (0..problem.num_blocks()).map(Block::new) {
        // A loop of nothing but jumps ends this walk at the block that closes it, which is kept.
        while core::mem::take(&mut only_jumps[block.index()]) {
            path.push(block);
            block = problem.block_succs(block)[0];
        }
        let landing = landings[block.index()];
        path.drain(..).for_each(|on| landings[on.index()] = landing);
    }
    landings
}
