//! A hand-written `Function` with open fields, which can say anything, right or wrong.

use std::ops::Range;
use tracera::Profile;
use tracera::lir::Problem;
use tracera::regalloc2::{
    Block, Function, Inst, InstRange, MachineEnv, Operand, PRegSet, RegClass, VReg,
};

pub const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

#[derive(Clone, Default)]
pub struct RawBlock {
    pub insts: Range<u32>,
    pub params: Vec<VReg>,
    pub succs: Vec<Block>,
    /// By successor.
    pub args: Vec<Vec<VReg>>,
    pub preds: Vec<Block>,
    pub cold: bool,
    /// The block's count, or the weight of the edges into it.
    pub weight: f64,
}

#[derive(Clone, Default)]
pub struct RawInst {
    pub operands: Vec<Operand>,
    pub clobbers: PRegSet,
    pub is_branch: bool,
    pub is_ret: bool,
}

/// What the blocks' weights mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    Unused,
    Counts,
    Edges,
}

#[derive(Clone)]
pub struct Raw {
    pub env: MachineEnv,
    pub entry: Block,
    pub blocks: Vec<RawBlock>,
    pub insts: Vec<RawInst>,
    pub num_vregs: usize,
    pub labels: Vec<(VReg, Inst, Inst, u32)>,
    pub slot_sizes: [usize; 3],
    pub slots_named_by_last: bool,
    pub multiple_defs: bool,
    pub weights: Weights,
}

impl Raw {
    /// A function with no blocks.
    pub fn new(env: MachineEnv) -> Self {
        Self {
            env,
            entry: Block(0),
            blocks: Vec::new(),
            insts: Vec::new(),
            num_vregs: 0,
            labels: Vec::new(),
            slot_sizes: [1; 3],
            slots_named_by_last: false,
            multiple_defs: false,
            weights: Weights::Unused,
        }
    }

    /// A copy of a well-formed problem, without its profile.
    pub fn of(f: &Problem) -> Self {
        let block = |block| {
            let (insts, succs) = (f.block_insns(block), f.block_succs(block));
            let args = |index| f.branch_blockparams(block, insts.last(), index).to_vec();
            RawBlock {
                insts: insts.first().0..insts.last().0 + 1,
                params: f.block_params(block).to_vec(),
                succs: succs.to_vec(),
                args: (0..succs.len()).map(args).collect(),
                preds: f.block_preds(block).to_vec(),
                cold: f.is_block_cold(block),
                weight: 1.0,
            }
        };
        let inst = |inst| RawInst {
            operands: f.inst_operands(inst).to_vec(),
            clobbers: f.inst_clobbers(inst),
            is_branch: f.is_branch(inst),
            is_ret: f.is_ret(inst),
        };
        Self {
            entry: f.entry_block(),
            blocks: (0..f.num_blocks()).map(Block::new).map(block).collect(),
            insts: (0..f.num_insts()).map(Inst::new).map(inst).collect(),
            num_vregs: f.num_vregs(),
            labels: f.debug_value_labels().to_vec(),
            slot_sizes: CLASSES.map(|class| f.spillslot_size(class)),
            slots_named_by_last: f.multi_spillslot_named_by_last_slot(),
            multiple_defs: f.allow_multiple_vreg_defs(),
            ..Self::new(f.env().clone())
        }
    }

    /// As [`Self::of`], but it undoes [`Self::problem`], profile and all.
    pub fn with_profile(f: &Problem) -> Self {
        let mut raw = Self::of(f);
        let (blocks, weights): (Vec<_>, _) = match f.profile() {
            Some(Profile::BlockCounts(counts)) => {
                raw.weights = Weights::Counts;
                ((0..f.num_blocks()).map(Block::new).collect(), counts)
            }
            Some(Profile::EdgeProbabilities(weights)) => {
                raw.weights = Weights::Edges;
                (
                    raw.blocks.iter().flat_map(|b| b.succs.clone()).collect(),
                    weights,
                )
            }
            _ => return raw,
        };
        for (block, &weight) in blocks.iter().zip(weights) {
            raw.blocks[block.index()].weight = weight;
        }
        raw
    }

    pub fn profile(&self) -> Option<Profile> {
        let blocks = self.blocks.iter();
        match self.weights {
            Weights::Unused => None,
            Weights::Counts => Some(Profile::BlockCounts(blocks.map(|b| b.weight).collect())),
            Weights::Edges => {
                let weight = |to: &Block| self.blocks.get(to.0 as usize).map_or(1.0, |b| b.weight);
                let weights = blocks.flat_map(|block| &block.succs).map(weight);
                Some(Profile::EdgeProbabilities(weights.collect()))
            }
        }
    }

    pub fn problem(&self) -> Problem {
        let mut problem = Problem::capture(self, &self.env);
        problem.set_profile(self.profile());
        problem
    }

    pub fn derive_preds(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.preds.clear());
        for from in 0..self.blocks.len() {
            for to in self.blocks[from].succs.clone() {
                self.blocks[to.index()].preds.push(Block::new(from));
            }
        }
    }

    /// The reachable blocks in reverse postorder.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        let (mut order, mut stack) = (Vec::new(), vec![(self.entry.index(), false)]);
        while let Some((block, finished)) = stack.pop() {
            if finished {
                order.push(block);
            } else if !std::mem::replace(&mut seen[block], true) {
                stack.push((block, true));
                stack.extend(
                    self.blocks[block]
                        .succs
                        .iter()
                        .map(|to| (to.index(), false)),
                );
            }
        }
        order.reverse();
        order
    }

    /// Keeps the blocks of `order`, numbered so, and drops the debug labels. `layout` has the same
    /// blocks in the order of their instructions. No kept block may branch to a dropped one.
    pub fn rearranged(&self, order: &[usize], layout: &[usize]) -> Self {
        let mut numbers = vec![Block::invalid(); self.blocks.len()];
        for (new, &old) in order.iter().enumerate() {
            numbers[old] = Block::new(new);
        }
        let mut copy = Self {
            entry: numbers[self.entry.index()],
            blocks: order.iter().map(|&old| self.blocks[old].clone()).collect(),
            insts: Vec::new(),
            labels: Vec::new(),
            env: self.env.clone(),
            ..*self
        };
        for &old in layout {
            let block = &mut copy.blocks[numbers[old].index()];
            let start = copy.insts.len() as u32;
            let insts = block.insts.clone().map(|i| self.insts[i as usize].clone());
            copy.insts.extend(insts);
            block.insts = start..copy.insts.len() as u32;
            for succ in &mut block.succs {
                *succ = numbers[succ.index()];
            }
        }
        copy.derive_preds();
        copy
    }
}

impl Function for Raw {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }
    fn entry_block(&self) -> Block {
        self.entry
    }
    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.blocks[block.index()].insts;
        InstRange::new(Inst(insts.start), Inst(insts.end))
    }
    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].succs
    }
    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].preds
    }
    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }
    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_ret
    }
    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_branch
    }
    fn branch_blockparams(&self, block: Block, branch: Inst, succ: usize) -> &[VReg] {
        let block = &self.blocks[block.index()];
        match branch.0 + 1 == block.insts.end {
            true => &block.args[succ],
            false => &[],
        }
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].operands
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }
    fn num_vregs(&self) -> usize {
        self.num_vregs
    }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        self.slot_sizes[class as usize]
    }
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.slots_named_by_last
    }
    fn allow_multiple_vreg_defs(&self) -> bool {
        self.multiple_defs
    }
    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}
