//! Guesses block frequencies from the shape of the graph, in one pass by rank.

use super::Cfg;
use super::frequency::{GREATEST, LEAST};
use crate::lir::flat::Flat;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// Iterations per entry of a loop.
const TRIPS: f32 = 8.0;
/// The odds of a successor that the caller marked cold, against an ordinary one.
const COLD: f32 = 0.001;
/// The odds of a successor that ends the function without a result, as traps do.
const TRAP: f32 = 0.02;
/// The odds of a successor that calls.
const CALL: f32 = 0.4;

#[derive(Debug, Default)]
pub(super) struct Estimate {
    /// Per loop, the summed odds of the edges that leave it.
    exits: Vec<f32>,
}

fn odds(code: &Flat, block: Block) -> f32 {
    let data = &code.blocks[block];
    if data.is_cold {
        COLD
    } else if data.succs.is_empty() && code.inst_ops(data.insts.last()).is_empty() {
        TRAP
    } else if !data.calls.is_empty() {
        CALL
    } else {
        1.0
    }
}

impl Estimate {
    /// `frequencies` must be all zero.
    pub fn run(&mut self, code: &Flat, cfg: &Cfg, frequencies: &mut Table<Block, f32>) {
        self.sum_exits(code, cfg);
        frequencies[code.entry] = 1.0;
        for &block in &cfg.order {
            let mut frequency = frequencies[block];
            if cfg.headed_by(block).is_some() {
                frequency *= TRIPS;
            }
            if code.blocks[block].is_cold && code.blocks[block].is_merge {
                frequency *= COLD;
            }
            frequencies[block] = frequency.clamp(LEAST, GREATEST);
            match *code.succs(block) {
                [] => {}
                [succ] if cfg.is_forward(block, succ) => frequencies[succ] += frequencies[block],
                [_] => {}
                _ => self.branch(code, cfg, block, frequencies),
            }
        }
    }

    fn sum_exits(&mut self, code: &Flat, cfg: &Cfg) {
        self.exits.refill(cfg.loops.len(), 0.0);
        if cfg.loops.is_empty() {
            return;
        }
        for &block in &cfg.order {
            let from = cfg.nodes[cfg.nodes[block].idom].in_loop;
            if from != cfg.nodes[block].in_loop && !code.blocks[block].is_merge {
                self.exits[from as usize] += odds(code, block);
            }
        }
    }

    /// Shares out the frequency of `block`. The exits of a loop share what entered the loop.
    fn branch(&self, code: &Flat, cfg: &Cfg, block: Block, frequencies: &mut Table<Block, f32>) {
        let in_loop = cfg.nodes[block].in_loop;
        let stays = |succ: Block| cfg.nodes[succ].in_loop == in_loop;
        let header_frequency = |frequencies: &Table<Block, f32>, index: u32| {
            cfg.loops
                .get(index as usize)
                .map_or(1.0, |found| frequencies[found.header])
        };
        let mut left = frequencies[block];
        let mut total = 0.0;
        for &succ in code.succs(block) {
            if stays(succ) {
                total += odds(code, succ);
            } else {
                let entries = header_frequency(frequencies, in_loop) / TRIPS;
                let share = entries * odds(code, succ) / self.exits[in_loop as usize];
                let most = header_frequency(frequencies, cfg.nodes[succ].in_loop).min(left * 0.4);
                frequencies[succ] = share.min(most);
                left -= frequencies[succ];
            }
        }
        for &succ in code.succs(block).iter().filter(|&&succ| stays(succ)) {
            frequencies[succ] = left * odds(code, succ) / total;
        }
    }
}
