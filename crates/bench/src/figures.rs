//! What real block counts say about an estimate of them, and about an allocation.

use crate::counters::Counted;
use regalloc2::{Block, Edit, Function, OperandKind, Output, PRegSet};
use tracera::cost::{Counts, MoveKind};

/// How well estimated frequencies fit the counts, summed over functions.
#[derive(Default)]
pub struct Fit {
    /// Executed two-way branches.
    pub branches: f64,
    /// Those that went to the successor estimated to be rarer. A tie counts half.
    pub misses: f64,
    /// Those that went to the successor that really is rarer: no fixed guess misses fewer.
    pub unavoidable_misses: f64,
    /// Executed blocks.
    pub blocks: f64,
    /// How many of them the estimate accounts for, once scaled to each function's total.
    pub overlap: f64,
}

impl Fit {
    /// Adds `function`, whose blocks have the frequencies in `estimate`.
    pub fn add(&mut self, function: &Counted, estimate: &[f32]) {
        let count = |block: Block| function.counts[block.index()] as f64;
        let total = function.counts.iter().sum::<u64>() as f64;
        let scale = total / estimate.iter().copied().map(f64::from).sum::<f64>();
        self.blocks += total;
        for block in (0..estimate.len()).map(Block::new) {
            self.overlap += count(block).min(scale * f64::from(estimate[block.index()]));
            let [first, second] = *function.problem.block_succs(block) else {
                continue;
            };
            self.branches += count(first) + count(second);
            self.unavoidable_misses += count(first).min(count(second));
            self.misses += match estimate[first.index()].total_cmp(&estimate[second.index()]) {
                std::cmp::Ordering::Less => count(first),
                std::cmp::Ordering::Equal => (count(first) + count(second)) / 2.0,
                std::cmp::Ordering::Greater => count(second),
            };
        }
    }
}

/// What one allocator's code executes, summed over functions. An operand on the stack is a load or
/// a store, and a callee-saved register in use is one of each per call.
#[derive(Default)]
pub struct Executed {
    /// The program's own instructions, which are the same for every allocator.
    pub insts: u64,
    /// Moves between registers.
    pub moves: u64,
    /// Loads from the frame.
    pub loads: u64,
    /// Stores to the frame.
    pub stores: u64,
    /// Saves of callee-saved registers, which are among the loads and the stores too.
    pub saves: u64,
}

impl Executed {
    /// Adds `function`, allocated as in `output`.
    pub fn add(&mut self, function: &Counted, output: &Output, caller_saved: PRegSet) {
        let Counted { problem, counts } = function;
        for (block, &count) in counts.iter().enumerate() {
            let block = Block::new(block);
            let each = Counts::of_block(problem, problem.env(), output, block);
            self.insts += count * problem.block_insns(block).len() as u64;
            self.moves += count * each.moves;
            self.loads += count * (each.reloads + each.stack_uses);
            self.stores += count * (each.spills + each.stack_defs);
        }
        let mut saved = written(problem, output);
        saved.intersect_from(caller_saved.invert());
        let saves = counts[problem.entry_block().index()] * saved.into_iter().count() as u64;
        self.loads += saves;
        self.stores += saves;
        self.saves += saves;
    }

    /// The spill cost: the sum of the three, weighted by [`MoveKind::weight`].
    pub fn score(&self) -> f64 {
        self.moves as f64 * MoveKind::Move.weight()
            + self.loads as f64 * MoveKind::Reload.weight()
            + self.stores as f64 * MoveKind::Spill.weight()
    }
}

/// The registers that a def or an inserted move writes.
fn written(function: &impl Function, output: &Output) -> PRegSet {
    let insts = (0..function.num_insts()).map(regalloc2::Inst::new);
    let defs = insts
        .flat_map(|inst| (function.inst_operands(inst).iter()).zip(output.inst_allocs(inst)))
        .filter(|(operand, _)| operand.kind() == OperandKind::Def)
        .map(|(_, place)| place);
    let moved = output.edits.iter().map(|(_, Edit::Move { to, .. })| to);
    let registers = defs.chain(moved).filter_map(|place| place.as_reg());
    registers.fold(PRegSet::empty(), PRegSet::with)
}
