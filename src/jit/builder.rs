//! The methods with which an author describes a function.

use super::convention::Convention;
use super::details::Details;
use super::draft::{Action, Draft};
use super::error::Error;
use super::function::Function;
use super::variable::{Locals, Operand, Type, Variable};
use crate::target::Target;
use alloc::format;
use core::ops::Range;
use regalloc2::{Block, PReg};

/// The most that [`Builder::stack_space`] grants, which keeps every offset within 31 bits.
const MAX_STACK_SPACE: u32 = 1 << 28;

/// Builds a function out of instructions of your own type `I`, which tracera never looks into.
///
/// It starts in the entry block, which is block 0. Other blocks may be made and filled in any
/// order, one at a time, and those that cannot be reached are dropped. No method fails: the first
/// misuse is reported by [`Builder::finish`].
pub struct Builder<I> {
    draft: Draft<I>,
    own: Convention,
    c: Convention,
}

impl<I> Builder<I> {
    /// A builder for a function that follows the C convention of `target`.
    pub fn new(target: Target) -> Self {
        Self::with_convention(Convention::c(target))
    }

    /// A builder for a function that is called by `convention`.
    pub fn with_convention(convention: Convention) -> Self {
        Self {
            draft: Draft::new(&convention),
            c: Convention::c(convention.target),
            own: convention,
        }
    }

    /// Keeps `reg` from the allocator, as a temporary of your emitter. If it is callee-saved, the
    /// frame saves it.
    pub fn reserve(&mut self, reg: PReg) {
        self.draft.reserved.add(reg);
        self.draft.scratch.add(reg);
    }

    /// Makes a variable that is `reg`, such as a context or the frame pointer. It starts with what
    /// the caller left there. If the function writes it and it is callee-saved, the frame saves it;
    /// [`Convention::sharing`] lets the caller see the write.
    pub fn pinned(&mut self, ty: Type, reg: PReg) -> Variable {
        let variable = self.draft.variable(ty, Some(reg));
        if ty.moves() || ty == Type::V128 {
            self.draft.fail(format!(
                "{variable} cannot be pinned: only integers and floats can"
            ));
        } else if let Some(why) = self.draft.fault(&variable.read().fixed(reg), &[]) {
            self.draft.fail(why);
        }
        self.draft.reserved.add(reg);
        self.draft.pinned.add(reg);
        variable
    }

    /// Asks for `bytes` of the frame for your own use, at [`Frame::space`](super::Frame::space).
    pub fn stack_space(&mut self, bytes: u32) {
        if bytes > MAX_STACK_SPACE {
            self.draft.fail(format!(
                "at most {MAX_STACK_SPACE} bytes of stack can be asked for"
            ));
        }
        self.draft.space = self.draft.space.max(bytes);
    }

    /// Makes a variable, which must be written on every path before it is read.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.draft.variable(ty, None)
    }

    /// Makes a list of variables, such as all of an interpreter's frame, that any number of guards
    /// can give to [`Details::live_state`].
    pub fn locals(&mut self, variables: &[Variable]) -> Locals {
        variables.iter().for_each(|&it| self.draft.check_state(it));
        self.draft.locals.push(variables.into());
        Locals(self.draft.locals.len() - 1)
    }

    /// Makes a block.
    pub fn block(&mut self) -> Block {
        self.draft.block()
    }

    /// Says that `block` rarely runs. It is emitted last, with all that only it leads to.
    pub fn cold(&mut self, block: Block) {
        if self.draft.knows(block) {
            self.draft.blocks[block.index()].is_cold = true;
        }
    }

    /// Sends the following instructions to `block`. The block before must have ended.
    pub fn start(&mut self, block: Block) {
        self.draft.start(block);
    }

    /// As [`Builder::start`], but the block before falls into `block` if it has not ended, as code
    /// does at a label.
    pub fn enter(&mut self, block: Block) {
        if self.draft.open.is_some() {
            self.jump(block);
        }
        self.start(block);
    }

    /// Writes the function's arguments to `variables`. This comes before all other instructions.
    pub fn arguments(&mut self, variables: &[Variable]) {
        self.draft.arguments(&self.own, variables);
    }

    /// Sets `to` to a constant of up to 64 bits. It is made wherever it is needed, by a move from
    /// [`Place::Constant`](super::Place::Constant), and never reloaded. A reference can only be
    /// null, which is 0.
    pub fn constant(&mut self, to: Variable, bits: u64) {
        if to.ty.moves() && bits != 0 {
            self.draft.fail(format!(
                "{to} cannot be the constant {bits:#x}, as a collector may move its object: load \
                 it from a root, or use `unmoving_constant` if it never moves"
            ));
        }
        self.unmoving_constant(to, bits);
    }

    /// As [`Builder::constant`], for a reference that no collector changes or needs to be told of,
    /// such as a tagged integer or the address of an immortal object.
    pub fn unmoving_constant(&mut self, to: Variable, bits: u64) {
        if to.ty == Type::V128 {
            self.draft
                .fail(format!("{to} cannot be a constant, which has 64 bits"));
        }
        self.draft.constant(to, bits);
    }

    /// Sets `to` to the value of `from`, which has the same type. This emits nothing by itself,
    /// unless one of them is pinned.
    pub fn copy(&mut self, to: Variable, from: Variable) {
        if to.ty != from.ty {
            return self.draft.fail(format!(
                "{from} cannot be copied to {to}, whose type differs"
            ));
        }
        self.draft.copy(to, from);
    }

    /// Adds an instruction. Its reads see the variables as they were before its writes.
    pub fn inst(&mut self, op: I, operands: &[Operand]) -> Details<'_, I> {
        self.draft.push(Action::Own(op), operands, []);
        self.details(0..0)
    }

    /// Adds a call by the target's C convention, which is a safepoint. When `op` is emitted the
    /// `arguments` are in place, and what the callee may overwrite is free. `operands` are your own,
    /// such as its address.
    pub fn call(
        &mut self,
        op: I,
        operands: &[Operand],
        arguments: &[Variable],
        results: &[Variable],
    ) -> Details<'_, I> {
        self.draft.call(&self.c, op, operands, [arguments, results]);
        Details {
            draft: &mut self.draft,
            edges: 0..0,
            convention: Some(&self.c),
        }
    }

    /// As [`Builder::call`], by any convention.
    pub fn call_by<'a>(
        &'a mut self,
        convention: &'a Convention,
        op: I,
        operands: &[Operand],
        arguments: &[Variable],
        results: &[Variable],
    ) -> Details<'a, I> {
        self.draft
            .call(convention, op, operands, [arguments, results]);
        Details {
            convention: Some(convention),
            ..self.details(0..0)
        }
    }

    /// Ends the block with a call that returns to this function's caller. When `op` is emitted the
    /// `arguments` are in place, and it must undo the [`Frame`](super::Frame) and jump.
    pub fn tail_call(
        &mut self,
        convention: &Convention,
        op: I,
        operands: &[Operand],
        arguments: &[Variable],
    ) {
        self.draft
            .tail_call([&self.own, convention], op, operands, arguments);
    }

    /// Ends the block by going on at `to`.
    pub fn jump(&mut self, to: Block) {
        self.draft.jump(to);
    }

    /// Ends the block with an instruction that goes on at one of `targets`. With no target it
    /// leaves the function in a way of your own, as a trap does, and no operand is in a register
    /// that [`Frame::restores`](super::Frame::restores) writes.
    pub fn branch(&mut self, op: I, operands: &[Operand], targets: &[Block]) -> Details<'_, I> {
        self.draft.push(Action::Own(op), operands, []);
        let edges = self.draft.close(targets);
        self.details(edges)
    }

    /// Ends the block by returning. When `op` is emitted the `results` are in place, and it must
    /// undo the [`Frame`](super::Frame).
    pub fn ret(&mut self, op: I, results: &[Variable]) {
        self.draft.ret(&self.own, op, results);
    }

    /// Puts the function into SSA form, ready to be compiled.
    pub fn finish(self) -> Result<Function<I>, Error> {
        let mut draft = self.draft;
        draft.expect_closed();
        let mut targets = draft.targets.iter();
        if let Some(block) = targets.find(|to| draft.blocks[to.index()].insts.is_empty()) {
            draft.fail(format!(
                "block{} is branched to, but never started",
                block.0
            ));
        }
        let function = draft.error.take().map_or_else(|| Function::new(draft), Err);
        function.map_err(Error::Misuse)
    }

    fn details(&mut self, edges: Range<usize>) -> Details<'_, I> {
        Details {
            draft: &mut self.draft,
            edges,
            convention: None,
        }
    }
}
