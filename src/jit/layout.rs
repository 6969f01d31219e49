//! The order in which blocks are emitted.
//!
//! Traces stay in one piece, except where they pass between hot and cold blocks. The entry's piece
//! comes first, then the hot pieces from the hottest down, then the cold ones. A piece that the
//! last one can fall into goes ahead of its turn. Blocks that only jump are skipped, and a
//! loop that would end in a jump is rotated to end in a branch.

use crate::lir::Problem;
use crate::trace::Traces;
use alloc::{vec, vec::Vec};
use regalloc2::{Block, Function};

/// A block that runs in fewer than this share of the calls is cold.
const RARE: f32 = 1e-3;

/// How a block's code ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Exit,
    Branch,
    /// In a call whose first successor is its handler.
    Call,
    Jump,
    /// In a jump, with nothing before it.
    OnlyJump,
}

/// A part of a trace.
struct Piece<'a> {
    blocks: &'a [Block],
    is_cold: bool,
    frequency: f32,
}

/// By block.
fn cold_blocks(problem: &Problem, traces: Traces) -> Vec<bool> {
    let graph = traces.graph();
    let mut is_cold = vec![false; problem.num_blocks()];
    for &block in &graph.reverse_postorder()[1..] {
        let mut preds = graph.predecessors(block).iter();
        is_cold[block.index()] = problem.is_block_cold(block)
            || graph.frequency(block) < RARE
            || preds.all(|&pred| is_cold[pred.index()] || graph.is_back_edge(pred, block));
    }
    is_cold
}

/// The pieces, in their turns.
fn pieces<'a>(traces: Traces<'a>, is_cold: &[bool]) -> Vec<Piece<'a>> {
    let graph = traces.graph();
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

#[derive(Default)]
pub(super) struct Layout {
    /// The blocks to emit.
    pub order: Vec<Block>,
    /// By block: the emitted block at which a branch to it goes on.
    pub landings: Vec<Block>,
    /// By block: whether the code of a loop starts with it.
    pub is_header: Vec<bool>,
    pub is_cold: Vec<bool>,
}

impl Layout {
    /// `endings` is by block.
    pub fn new(problem: &Problem, traces: Traces, endings: &[Ending]) -> Self {
        let is_cold = cold_blocks(problem, traces);
        let pieces = pieces(traces, &is_cold);
        let landings = landings(
            problem,
            endings.iter().map(|&it| it == Ending::OnlyJump).collect(),
        );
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
        let (graph, mut is_header) = (traces.graph(), vec![false; landings.len()]);
        for &block in graph.reverse_postorder() {
            if graph
                .predecessors(block)
                .iter()
                .any(|&pred| graph.is_back_edge(pred, block))
            {
                is_header[landings[block.index()].index()] = true;
            }
        }
        let mut layout = Self {
            order,
            landings,
            is_header,
            is_cold,
        };
        layout.rotate_loops(problem, endings);
        layout
    }

    /// Finds each run of blocks that starts at a header, falls from one to the next, and jumps back.
    /// One of its branches becomes its end, which saves that jump in every iteration.
    fn rotate_loops(&mut self, problem: &Problem, endings: &[Ending]) {
        let Self {
            order,
            landings,
            is_header,
            is_cold,
        } = self;
        let leads = |from: Block, to: Block| {
            problem
                .block_succs(from)
                .iter()
                .any(|succ| landings[succ.index()] == to)
        };
        let mut start = None;
        for at in 0..order.len() {
            let (block, next) = (order[at], order.get(at + 1).copied());
            if is_header[block.index()] && !is_cold[block.index()] {
                start = Some(at);
            }
            let Some(first) = start else { continue };
            let is_latch = leads(block, order[first]);
            if is_latch || next.is_none_or(|next| !leads(block, next) || is_cold[next.index()]) {
                start = None;
            }
            if is_latch && endings[block.index()] == Ending::Jump {
                let is_test = |it: Block| {
                    endings[it.index()] == Ending::Branch && problem.block_succs(it).len() == 2
                };
                let tests = (first..at).filter(|&it| is_test(order[it]));
                // The best one falls out of the loop.
                if let Some(last) =
                    tests.max_by_key(|&it| next.is_some_and(|next| leads(order[it], next)))
                {
                    is_header[order[first].index()] = false;
                    order[first..=at].rotate_left(last + 1 - first);
                    is_header[order[first].index()] = true;
                }
            }
        }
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
