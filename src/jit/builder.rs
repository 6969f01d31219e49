//! Records a function as its author describes it, and the first misuse.

use super::convention::{self, Room};
use super::{Error, Function, Operand, Type, Variable};
use crate::target::Target;
use alloc::string::String;
use alloc::{format, vec, vec::Vec};
use core::ops::Range;
use regalloc2::{Block, OperandConstraint, PReg, PRegSet, RegClass};

/// The most that [`Builder::stack_space`] grants, which keeps every offset within 31 bits.
const MAX_STACK_SPACE: u32 = 1 << 28;

/// What an instruction stands for.
pub(super) enum Action<I> {
    Own(I),
    Call(I),
    Jump,
    /// Defines the arguments that arrive in registers.
    Arguments,
    /// Reads an argument from the caller's frame.
    Load(Room),
    /// Writes an argument for the next call.
    Store(Room),
    Constant(u64),
    /// Gives its first operand the value of its second. SSA form needs no instruction for that.
    Copy,
    /// Stands for a block that cannot be reached.
    Unreachable,
}

pub(super) struct DraftInst<I> {
    pub action: Action<I>,
    /// First the caller's own, then those of the convention, then the state.
    pub operands: Range<usize>,
    pub own: usize,
    pub state: usize,
    pub clobbers: PRegSet,
    pub is_safepoint: bool,
}

#[derive(Default)]
pub(super) struct DraftBlock {
    /// Empty until the block has ended.
    pub insts: Range<usize>,
    /// In `targets` and `weights`.
    pub edges: Range<usize>,
    pub is_cold: bool,
}

/// A function with mutable variables and critical edges.
pub(super) struct Draft<I> {
    pub target: Target,
    /// All that may not be allocated.
    pub reserved: PRegSet,
    pub types: Vec<Type>,
    pub blocks: Vec<DraftBlock>,
    pub insts: Vec<DraftInst<I>>,
    pub operands: Vec<Operand>,
    pub targets: Vec<Block>,
    pub weights: Vec<Option<f64>>,
    /// The most bytes of stack arguments that a call passes.
    pub outgoing: u32,
    pub space: u32,
}

/// Builds a function out of instructions of your own type `I`, which tracera never looks into.
///
/// It starts in the entry block, which is block 0. Other blocks may be made and filled in any
/// order, one at a time, and those that cannot be reached are dropped. No method fails: the first
/// misuse is reported by [`Builder::finish`].
pub struct Builder<I> {
    draft: Draft<I>,
    /// The block that was started last.
    current: Block,
    /// Its first instruction, until it has ended.
    open: Option<usize>,
    error: Option<String>,
}

/// Says more about the instruction that was just added.
pub struct Details<'a, I> {
    builder: &'a mut Builder<I>,
    edges: Range<usize>,
}

impl<I> Builder<I> {
    /// A builder for a function that follows the C convention of `target`.
    pub fn new(target: Target) -> Self {
        Self {
            draft: Draft {
                target,
                reserved: PRegSet::from(&target.machine_env()).invert(),
                types: Vec::new(),
                blocks: vec![DraftBlock::default()],
                insts: Vec::new(),
                operands: Vec::new(),
                targets: Vec::new(),
                weights: Vec::new(),
                outgoing: convention::shadow_space(target),
                space: 0,
            },
            current: Block(0),
            open: Some(0),
            error: None,
        }
    }

    /// Keeps `reg` from the allocator, as a temporary of your emitter or to pin a value in it.
    pub fn reserve(&mut self, reg: PReg) {
        self.draft.reserved.add(reg);
    }

    /// Asks for `bytes` of the frame for your own use, at [`Frame::space`](super::Frame::space).
    pub fn stack_space(&mut self, bytes: u32) {
        if bytes > MAX_STACK_SPACE {
            self.fail(format!(
                "at most {MAX_STACK_SPACE} bytes of stack can be asked for"
            ));
        }
        self.draft.space = self.draft.space.max(bytes);
    }

    /// Makes a variable, which must be written on every path before it is read.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let index = self.draft.types.len();
        self.draft.types.push(ty);
        Variable { index, ty }
    }

    /// Makes a block.
    pub fn block(&mut self) -> Block {
        self.draft.blocks.push(DraftBlock::default());
        Block::new(self.draft.blocks.len() - 1)
    }

    /// Says that `block` rarely runs. It is emitted last, with all that only it leads to.
    pub fn cold(&mut self, block: Block) {
        if self.knows(block) {
            self.draft.blocks[block.index()].is_cold = true;
        }
    }

    /// Sends the following instructions to `block`. The block before must have ended.
    pub fn start(&mut self, block: Block) {
        self.expect_closed();
        if self.knows(block) {
            if !self.draft.blocks[block.index()].insts.is_empty() {
                self.fail(format!("block{} is started twice", block.0));
            }
            (self.current, self.open) = (block, Some(self.draft.insts.len()));
        }
    }

    /// As [`Builder::start`], but the block before falls into `block` if it has not ended, as code
    /// does at a label.
    pub fn enter(&mut self, block: Block) {
        if self.open.is_some() {
            self.jump(block);
        }
        self.start(block);
    }

    /// Writes the function's arguments to `variables`. This comes before all other instructions.
    pub fn arguments(&mut self, variables: &[Variable]) {
        if !self.draft.insts.is_empty() {
            self.fail("the arguments must be taken once, before any other instruction".into());
        }
        let arguments = self.or_fail(convention::arguments(self.draft.target, variables));
        let writes = arguments.in_registers.iter();
        self.push(
            Action::Arguments,
            &[],
            writes.map(|&(to, reg)| to.write().fixed(reg)),
        );
        for (to, room) in arguments.on_stack {
            self.push(Action::Load(room), &[to.write()], []);
        }
    }

    /// Sets `to` to a constant of up to 64 bits. It is made wherever it is needed, by a move from
    /// [`Place::Constant`](super::Place::Constant), and never reloaded. A constant reference, such
    /// as null, must be one that the collector leaves as it is.
    pub fn constant(&mut self, to: Variable, bits: u64) {
        if to.ty == Type::V128 {
            self.fail(format!("{to} cannot be a constant, which has 64 bits"));
        }
        self.push(Action::Constant(bits), &[to.write()], []);
    }

    /// Sets `to` to the value of `from`, which has the same type. This emits nothing by itself.
    pub fn copy(&mut self, to: Variable, from: Variable) {
        if to.ty != from.ty {
            self.fail(format!(
                "{from} cannot be copied to {to}, whose type differs"
            ));
        }
        self.push(Action::Copy, &[to.write(), from.read()], []);
    }

    /// Adds an instruction. Its reads see the variables as they were before its writes.
    pub fn inst(&mut self, op: I, operands: &[Operand]) -> Details<'_, I> {
        self.push(Action::Own(op), operands, []);
        self.details(0..0)
    }

    /// Adds a call by the target's convention. When `op` is emitted the `arguments` are in place,
    /// and what the callee may overwrite is free. `operands` are your own, such as its address.
    pub fn call(
        &mut self,
        op: I,
        operands: &[Operand],
        arguments: &[Variable],
        results: &[Variable],
    ) -> Details<'_, I> {
        let arguments = self.or_fail(convention::arguments(self.draft.target, arguments));
        let results = self.or_fail(convention::results(self.draft.target, results));
        self.draft.outgoing = self.draft.outgoing.max(arguments.bytes);
        for (from, room) in arguments.on_stack {
            self.push(Action::Store(room), &[from.read()], []);
        }
        let reads = (arguments.in_registers.iter()).map(|&(from, reg)| from.read().fixed(reg));
        let writes = results.iter().map(|&(to, reg)| to.write().fixed(reg));
        self.push(Action::Call(op), operands, reads.chain(writes));
        self.details(0..0)
    }

    /// Ends the block by going on at `to`.
    pub fn jump(&mut self, to: Block) {
        self.push(Action::Jump, &[], []);
        self.close(&[to]);
    }

    /// Ends the block with an instruction that goes on at one of `targets`. With no target it
    /// leaves the function in a way of your own, as a trap does.
    pub fn branch(&mut self, op: I, operands: &[Operand], targets: &[Block]) -> Details<'_, I> {
        self.push(Action::Own(op), operands, []);
        let edges = self.close(targets);
        self.details(edges)
    }

    /// Ends the block by returning. When `op` is emitted the `results` are in place, and it must
    /// undo the [`Frame`](super::Frame).
    pub fn ret(&mut self, op: I, results: &[Variable]) {
        let results = self.or_fail(convention::results(self.draft.target, results));
        let reads = results.iter().map(|&(from, reg)| from.read().fixed(reg));
        self.push(Action::Own(op), &[], reads);
        self.close(&[]);
    }

    /// Puts the function into SSA form, ready to be compiled.
    pub fn finish(mut self) -> Result<Function<I>, Error> {
        self.expect_closed();
        let draft = &self.draft;
        let mut targets = draft.targets.iter();
        if let Some(block) = targets.find(|to| draft.blocks[to.index()].insts.is_empty()) {
            self.fail(format!(
                "block{} is branched to, but never started",
                block.0
            ));
        }
        let function = self.error.map_or_else(|| Function::new(self.draft), Err);
        function.map_err(Error::Misuse)
    }

    fn push(
        &mut self,
        action: Action<I>,
        own: &[Operand],
        more: impl IntoIterator<Item = Operand>,
    ) {
        if self.open.is_none() {
            let ended = self.current.0;
            self.fail(format!(
                "an instruction follows the end of block{ended}; start another block first"
            ));
        }
        let first = self.draft.operands.len();
        self.draft.operands.extend(own.iter().copied().chain(more));
        self.check_operands(first, own);
        self.draft.insts.push(DraftInst {
            action,
            operands: first..self.draft.operands.len(),
            own: own.len(),
            state: 0,
            clobbers: PRegSet::empty(),
            is_safepoint: false,
        });
    }

    /// Checks the operands from `first` on, which may reuse one of `own`.
    fn check_operands(&mut self, first: usize, own: &[Operand]) {
        let mut added = self.draft.operands[first..].iter();
        if let Some(message) = added.find_map(|&operand| self.fault(operand, own)) {
            self.fail(message);
        }
    }

    fn fault(&self, operand: Operand, own: &[Operand]) -> Option<String> {
        /// regalloc2's operands have five bits for the index.
        const REUSABLE: usize = 32;
        let (variable, class) = (operand.variable, operand.variable.ty.class());
        if self.draft.types.get(variable.index) != Some(&variable.ty) {
            return Some(format!("{variable} was not made by this builder"));
        }
        match operand.constraint {
            OperandConstraint::FixedReg(reg) => match self.draft.target.reg_name(reg) {
                None => Some(format!(
                    "{variable} is fixed to {reg}, which the target lacks"
                )),
                Some(name) if reg.class() != class => {
                    let kind = if class == RegClass::Int {
                        "a float"
                    } else {
                        "an integer"
                    };
                    Some(format!(
                        "{variable} cannot be in {name}, which is {kind} register"
                    ))
                }
                Some(_) => None,
            },
            OperandConstraint::Reuse(index) => {
                let input = own.get(index).filter(|input| !input.is_write());
                let fits = input.is_some_and(|input| input.variable.ty.class() == class);
                (!fits || !operand.is_write() || index >= REUSABLE).then(|| {
                    format!(
                        "{variable} cannot reuse operand {index}: only a write can reuse, and only \
                         a read of its register class among the first {REUSABLE} operands"
                    )
                })
            }
            _ => None,
        }
    }

    fn close(&mut self, targets: &[Block]) -> Range<usize> {
        let first = self.draft.targets.len();
        for &to in targets {
            if to == Block(0) {
                self.fail("nothing may branch to the entry block".into());
            } else if self.knows(to) {
                self.draft.targets.push(to);
                self.draft.weights.push(None);
            }
        }
        let edges = first..self.draft.targets.len();
        if let Some(first) = self.open.take() {
            let block = &mut self.draft.blocks[self.current.index()];
            (block.insts, block.edges) = (first..self.draft.insts.len(), edges.clone());
        }
        edges
    }

    fn details(&mut self, edges: Range<usize>) -> Details<'_, I> {
        Details {
            builder: self,
            edges,
        }
    }

    fn expect_closed(&mut self) {
        if self.open.is_some() {
            self.fail("the block is left open: end it with `jump`, `branch` or `ret`".into());
        }
    }

    fn knows(&mut self, block: Block) -> bool {
        let known = (block.0 as usize) < self.draft.blocks.len();
        if !known {
            self.fail(format!("block{} was not made by this builder", block.0));
        }
        known
    }

    fn or_fail<T: Default>(&mut self, result: Result<T, String>) -> T {
        result.map_err(|why| self.fail(why)).unwrap_or_default()
    }

    fn fail(&mut self, why: String) {
        self.error.get_or_insert_with(|| match self.open {
            Some(_) => format!("block{}: {why}", self.current.0),
            None => why,
        });
    }
}

impl<I> Details<'_, I> {
    /// It overwrites `regs` too, after it has read its inputs.
    pub fn clobbers(mut self, regs: impl IntoIterator<Item = PReg>) -> Self {
        self.inst().clobbers.union_from(regs.into_iter().collect());
        self
    }

    /// A collector may run during it, after its inputs are read and before its results are written.
    /// [`Instruction::references`](super::Instruction::references) will say where the roots are.
    pub fn safepoint(mut self) -> Self {
        self.inst().is_safepoint = true;
        self
    }

    /// It may deoptimise, and then needs `variables` as they were before it. They are left wherever
    /// they are, and [`Instruction::state`](super::Instruction::state) will say where that is.
    pub fn state(mut self, variables: impl IntoIterator<Item = Variable>) -> Self {
        let operands = &mut self.builder.draft.operands;
        let first = operands.len();
        operands.extend(
            variables
                .into_iter()
                .map(|v| v.read().anywhere().throughout()),
        );
        let end = operands.len();
        self.builder.check_operands(first, &[]);
        let inst = self.inst();
        (inst.operands.end, inst.state) = (end, inst.state + end - first);
        self
    }

    /// How often each target of this branch was taken. Once any branch has weights, nothing is
    /// estimated: the targets of the others count as equally likely, but for cold ones.
    pub fn weights(self, weights: &[f64]) -> Self {
        let slots = &mut self.builder.draft.weights[self.edges.clone()];
        let (given, wanted) = (weights.len(), slots.len());
        for (slot, &weight) in slots.iter_mut().zip(weights) {
            *slot = Some(weight);
        }
        let bad = weights
            .iter()
            .find(|weight| !(0.0..=f64::MAX).contains(*weight));
        let why = match bad {
            Some(weight) => format!("the weight {weight} is not a finite number of 0 or more"),
            None if given != wanted => {
                format!("{given} weights are given to an instruction with {wanted} targets")
            }
            None => return self,
        };
        let block = self.builder.current.0;
        self.builder
            .error
            .get_or_insert(format!("block{block}: {why}"));
        self
    }

    fn inst(&mut self) -> &mut DraftInst<I> {
        let insts = &mut self.builder.draft.insts;
        insts.last_mut().expect("an instruction was just added")
    }
}
