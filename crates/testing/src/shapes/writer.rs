//! The pieces that large functions are written from.

use tracera::Profile;
use tracera::lir::{Builder, Problem};
use tracera::regalloc2::{Block, Function, Inst, Operand, PRegSet, RegClass, VReg};
use tracera::target::Target;

/// A builder with a block open, in which `condition` is available.
pub struct Writer {
    pub builder: Builder,
    pub target: Target,
    pub condition: VReg,
    values: Vec<VReg>,
    pub labelled: bool,
    /// The weight of each branch's first edge against its others, if there is to be a profile.
    pub first_edge: Option<f64>,
}

impl Writer {
    pub fn new(target: Target) -> Self {
        let mut builder = Builder::for_target(target);
        let (entry, condition) = (builder.block(), builder.value(RegClass::Int));
        builder.start(entry);
        builder.inst("op", &[Operand::reg_def(condition)]);
        Self {
            builder,
            target,
            condition,
            values: Vec::new(),
            labelled: false,
            first_edge: None,
        }
    }

    pub fn finish(mut self) -> Problem {
        let end = self.builder.ret(&[]);
        for (label, &value) in (0..).zip(&self.values).filter(|_| self.labelled) {
            self.builder.debug_label(value, Inst(0), end, label);
        }
        let mut problem = self.builder.finish().unwrap();
        let blocks = (0..problem.num_blocks()).map(Block::new);
        let edges = blocks.flat_map(|block| 0..problem.block_succs(block).len());
        let weights = |first| edges.map(move |edge| if edge == 0 { first } else { 1.0 });
        let weights = self.first_edge.map(|first| weights(first).collect());
        problem.set_profile(weights.map(Profile::EdgeProbabilities));
        problem
    }

    pub fn op_in(&mut self, class: RegClass, inputs: &[VReg]) -> VReg {
        let value = self.builder.value(class);
        let mut operands = vec![Operand::reg_def(value)];
        operands.extend(inputs.iter().copied().map(Operand::reg_use));
        self.builder.inst("op", &operands);
        self.values.push(value);
        value
    }

    pub fn op(&mut self, inputs: &[VReg]) -> VReg {
        self.op_in(RegClass::Int, inputs)
    }

    pub fn define(&mut self, count: usize) -> Vec<VReg> {
        (0..count).map(|_| self.op(&[])).collect()
    }

    /// One value for each register of the target.
    pub fn fill_registers(&mut self) -> Vec<VReg> {
        let regs = PRegSet::from(&self.target.machine_env()).into_iter();
        regs.map(|reg| self.op_in(reg.class(), &[])).collect()
    }

    pub fn read(&mut self, values: &[VReg]) {
        for &value in values {
            self.builder.inst("op", &[Operand::reg_use(value)]);
        }
    }

    pub fn call(&mut self, operands: &[Operand]) {
        let call = self.builder.inst("call", operands);
        self.builder.clobber(call, self.target.call_clobbers());
    }

    pub fn clobber(&mut self, regs: PRegSet) {
        let call = self.builder.inst("call", &[]);
        self.builder.clobber(call, regs);
    }

    pub fn block(&mut self, params: usize) -> (Block, Vec<VReg>) {
        let block = self.builder.block();
        let param = |_| self.builder.param(block, RegClass::Int);
        (block, (0..params).map(param).collect())
    }

    /// Jumps to `block` and goes on there.
    pub fn enter(&mut self, block: Block, args: &[VReg]) {
        self.builder.jump(block, args);
        self.builder.start(block);
    }

    /// Ends the block with a branch to `count` new ones.
    pub fn fan(&mut self, count: usize) -> Vec<Block> {
        let blocks: Vec<Block> = (0..count).map(|_| self.builder.block()).collect();
        let succs: Vec<_> = blocks.iter().map(|&block| (block, &[][..])).collect();
        self.builder
            .branch("branch", &[Operand::reg_use(self.condition)], &succs);
        blocks
    }

    /// Goes on in one arm of a branch, and returns the other.
    pub fn fork(&mut self) -> Block {
        let arms = self.fan(2);
        self.builder.start(arms[0]);
        arms[1]
    }

    /// Jumps to `block` or goes on.
    pub fn maybe_jump(&mut self, block: Block, args: &[VReg]) {
        let otherwise = self.fork();
        self.builder.jump(block, args);
        self.builder.start(otherwise);
    }

    pub fn diamond(&mut self, arm: impl FnOnce(&mut Self)) {
        let merge = self.builder.block();
        self.maybe_jump(merge, &[]);
        arm(self);
        self.enter(merge, &[]);
    }
}
