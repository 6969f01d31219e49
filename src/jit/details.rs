//! What can be said of an instruction once it is added.

use super::convention::Convention;
use super::draft::{Draft, DraftInst};
use super::variable::{Locals, Role, Variable};
use alloc::format;
use core::ops::Range;
use regalloc2::{Block, PReg};

/// Says more about the instruction that was just added.
pub struct Details<'a, I> {
    pub(super) draft: &'a mut Draft<I>,
    pub(super) edges: Range<usize>,
    /// For a call.
    pub(super) convention: Option<&'a Convention>,
}

impl<I> Details<'_, I> {
    /// It overwrites `regs` too, at any time. No input is in one of them, unless it is fixed there.
    pub fn clobbers(mut self, regs: impl IntoIterator<Item = PReg>) -> Self {
        self.inst().clobbers.union_from(regs.into_iter().collect());
        self
    }

    /// A collector may run during it, before its results are written, as it may during any call.
    /// [`Instruction::references`](super::Instruction::references) will say where the roots are.
    pub fn safepoint(mut self) -> Self {
        self.inst().is_safepoint = true;
        self
    }

    /// No collector runs during this call, so it needs no roots.
    pub fn no_safepoint(mut self) -> Self {
        self.inst().is_safepoint = false;
        self
    }

    /// It may deoptimise, and then needs `variables` as they were before it. They are left wherever
    /// they are, and [`Instruction::state`](super::Instruction::state) will say where that is.
    pub fn state(mut self, variables: impl IntoIterator<Item = Variable>) -> Self {
        let mut position = self.inst().state;
        for variable in variables {
            self.draft.check_state(variable);
            self.draft
                .operands
                .push(variable.held(Role::State(position)));
            position += 1;
        }
        let end = self.draft.operands.len();
        let inst = self.inst();
        (inst.operands.end, inst.state) = (end, position);
        self
    }

    /// As [`state`](Self::state), but only for those of `locals` that the function reads here or
    /// later. [`Instruction::locals`](super::Instruction::locals) says which they are. An
    /// instruction that leaves the function keeps them all.
    ///
    /// If the interpreter may take a way that the function lacks, name what it reads there with
    /// `state`. Those variables come first in the numbering.
    pub fn live_state(mut self, locals: Locals) -> Self {
        if locals.0 >= self.draft.locals.len() {
            self.fail("the locals were not made by this builder");
        } else if self.inst().locals.replace(locals.0 as u32).is_some() {
            self.fail("an instruction has two live states; make one list of both");
        }
        self
    }

    /// How often each target of this branch was taken. A branch without weights is estimated.
    pub fn weights(mut self, weights: &[f64]) -> Self {
        let slots = &mut self.draft.weights[self.edges.clone()];
        let (given, wanted) = (weights.len(), slots.len());
        if let Some(weight) = weights.iter().find(|it| !(0.0..=f64::MAX).contains(*it)) {
            self.fail(&format!(
                "the weight {weight} is not a finite number of 0 or more"
            ));
        } else if given != wanted {
            self.fail(&format!(
                "{given} weights are given to an instruction with {wanted} targets"
            ));
        } else {
            slots.copy_from_slice(weights);
        }
        self
    }

    /// This call may throw. It then writes no result, and goes on at `handler` with `payload` set
    /// from the result registers. What you add next follows the normal return.
    ///
    /// Whatever unwinds must restore the callee-saved registers and the stack pointer as a return
    /// would, and jump to [`Instruction::handler`](super::Instruction::handler).
    pub fn catch(mut self, handler: Block, payload: &[Variable]) {
        match self.convention {
            Some(convention) => self.draft.catch(convention, handler, payload),
            None => self.fail("only a call can have a handler; use `branch`"),
        }
    }

    fn fail(&mut self, why: &str) {
        let block = self.draft.current.0;
        self.draft
            .error
            .get_or_insert(format!("block{block}: {why}"));
    }

    fn inst(&mut self) -> &mut DraftInst<I> {
        self.draft
            .insts
            .last_mut()
            .expect("an instruction was just added")
    }
}
