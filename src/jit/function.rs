//! Takes a draft through its passes, and compiles the result.

use super::code::Code;
use super::draft::{Action, Draft, Home};
use super::error::Error;
use super::graph::Graph;
use super::lowered::Lowered;
use super::marked::{Marked, check_derived};
use super::placement::{Placement, fits};
use super::ssa::Ssa;
use super::{constraints, liveness, writer};
use crate::allocator::proof::{CheckError, Fault, Prover};
use crate::lir::Problem;
use crate::{Allocator, ErrorKind};
use alloc::format;
use alloc::string::{String, ToString};
use core::fmt::{self, Debug};
use regalloc2::{Block, Output};

/// A finished function, in SSA form.
pub struct Function<I>(Lowered<I>);

impl<I> Function<I> {
    /// Allocates registers and lays out the frame and the blocks. Afterwards
    /// [`Allocator::traces`] has the traces. The proof covers the safepoints, state and constants too.
    pub fn compile(&self, allocator: &mut Allocator) -> Result<Code<'_, I>, Error> {
        let (problem, env) = (&self.0.problem, self.0.problem.env());
        let placement = allocator.run_and((problem, env, problem.profile()), |output, proof| {
            Ok(self.place(output, proof).map_err(ErrorKind::Check)?)
        });
        let placement = placement.map_err(|error| self.explain(error))?;
        Ok(Code::new(&self.0, &placement, allocator.traces()))
    }

    /// Only the placement is proved, as the allocation that it was made from is never emitted.
    fn place(
        &self,
        output: &Output,
        proof: Option<(&mut Prover, &[Block])>,
    ) -> Result<Placement, CheckError> {
        let Lowered {
            problem,
            kinds,
            is_derived,
            ..
        } = &self.0;
        let has_work = Placement::has_work(problem);
        if has_work && !fits(problem, output) {
            return Err(Fault::Layout.anywhere());
        }
        let placement = Placement::of(problem, output.clone(), kinds, is_derived);
        check_derived(&self.0, &placement)?;
        let (env, output) = (problem.env(), &placement.output);
        match proof {
            Some((prover, hint)) if has_work => {
                let mut marks = Marked::new(problem, &placement, kinds)?;
                prover.prove(problem, env, output, &mut marks, hint)?;
            }
            Some((prover, hint)) => prover.prove(problem, env, output, &mut (), hint)?,
            None => {}
        }
        Ok(placement)
    }

    /// The allocation problem, which prints as `.lir` text for `tracera alloc` or a bug report.
    pub fn to_lir(&self) -> Problem
    where
        I: Debug,
    {
        let home = |verb, home| match home {
            Home::Incoming(slot) | Home::Outgoing(slot) => {
                format!("{verb}_argument.{}", slot.offset)
            }
            Home::Pinned(reg) => format!("{verb}_pinned.{}", self.0.problem.show_reg(reg)),
        };
        self.0
            .problem
            .renamed(|inst| match &self.0.attached[inst.index()].action {
                Action::Own(op) | Action::Call(op, _) => Some(format!("{op:?}").replace('"', "")),
                Action::Jump | Action::Copy => None,
                Action::Arrive => Some("arguments".into()),
                Action::Load(from) => Some(home("load", *from)),
                Action::Store(to) => Some(home("store", *to)),
                Action::Constant(_) => Some("constant".into()),
                Action::Unreachable => Some("unreachable".into()),
            })
    }

    pub(super) fn new(mut draft: Draft<I>) -> Result<Self, String> {
        constraints::settle(&mut draft)?;
        let succs = |block: Block| &draft.targets[draft.blocks[block.index()].edges.clone()];
        let graph = Graph::of_edges(draft.blocks.len(), Block(0), &succs);
        liveness::add_operands(&mut draft, &graph);
        let ssa = Ssa::new(&draft, &graph)?;
        writer::write(draft, &graph, &ssa).map(Self)
    }

    /// Puts a refusal of the author's operands in the target's terms.
    fn explain(&self, error: crate::Error) -> Error {
        match *error.kind() {
            ErrorKind::FixedConflict(reg) | ErrorKind::FixedClobbered(reg) => {
                let name = self.0.problem.show_reg(reg).to_string();
                Error::Misuse(error.to_string().replace(&reg.to_string(), &name))
            }
            ErrorKind::TooFewRegisters(_) => Error::Misuse(format!(
                "{error}; an input avoids the clobbered ones unless it is `fixed` to one"
            )),
            _ => Error::Allocation(error),
        }
    }
}

/// Writes the `.lir` text.
impl<I: Debug> Debug for Function<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_lir().fmt(f)
    }
}
