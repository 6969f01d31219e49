//! Takes a draft through its passes, and compiles the result.

use super::code::Code;
use super::draft::{Action, Draft, Home};
use super::error::Error;
use super::graph::Graph;
use super::lowered::Lowered;
use super::marked::{Marked, check_derived};
use super::placement::Placement;
use super::ssa::Ssa;
use super::{constraints, liveness, writer};
use crate::lir::Problem;
use crate::{Allocator, ErrorKind};
use alloc::format;
use alloc::string::{String, ToString};
use core::fmt::{self, Debug};
use regalloc2::Block;

/// A finished function, in SSA form.
pub struct Function<I>(Lowered<I>);

impl<I> Function<I> {
    /// Allocates registers and lays out the frame and the blocks. Afterwards
    /// [`Allocator::traces`] has the traces. The proof covers the safepoints, state and constants too.
    pub fn compile(&self, allocator: &mut Allocator) -> Result<Code<'_, I>, Error> {
        let (problem, env) = (&self.0.problem, self.0.problem.env());
        let kinds = &self.0.kinds;
        let placement = allocator.run_and((problem, env, problem.profile()), |output, proof| {
            let placement = Placement::of(problem, output.clone(), kinds, &self.0.is_derived);
            check_derived(&self.0, &placement).map_err(ErrorKind::Check)?;
            if let Some((prover, hint)) = proof.filter(|_| Placement::has_work(problem)) {
                let mut marks =
                    Marked::new(problem, &placement, kinds).map_err(ErrorKind::Check)?;
                let verdict = prover.prove(problem, env, &placement.output, &mut marks, hint);
                verdict.map_err(ErrorKind::Check)?;
            }
            Ok(placement)
        });
        let placement = placement.map_err(|error| self.explain(error))?;
        Ok(Code::new(&self.0, &placement, allocator.traces()))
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
