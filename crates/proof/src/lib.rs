//! Proves that a register allocation keeps the meaning of its function.
//!
//! This crate is all of tracera that has to be trusted. It knows nothing of how an allocation was made.
//!
//! # Theorem
//!
//! **Assume** that the [`Function`] answers each question the same way every time, and describes its
//! code truly: control leaves a block only at its end and for a listed successor; an instruction
//! reads its uses, and writes nothing but its defs, its clobbers, scratch registers and the
//! unallocatable registers that it names. Assume that the edits are emitted where they stand, as
//! copies of a whole value, and that the [`Marks`] are true.
//!
//! **If [`Prover::prove`] succeeds**, then on every path from the entry:
//!
//! 1. Each use finds in its place the latest instance of its value, and that value has one definition.
//! 2. Each place meets its operand's constraint. No operand or edit has a register that was not given
//!    to the allocator, or a slot outside the frame.
//! 3. No def or clobber lands on an operand that its instruction still needs, or on another def.
//! 4. Each safepoint lists every place from which a reference is read later, and only such places.
//!
//! Nothing is assumed of the output or of the hint, nor that the function is in SSA form. Debug
//! locations are not part of the theorem.
//!
//! # Argument
//!
//! `rules` tests 2 on each operand and edit. `walk` runs each block once, on *terms* that stand for
//! what a place holds: a def, nothing, or whatever some place held at the head of a block. That shows
//! 3, and turns each use into a *claim*: "this term is that value".
//!
//! `claims` settles them. A claim about a def is true if it is the def of that value. A claim about
//! the head of a block becomes one about the end of each predecessor, and about the argument if the
//! value is the block's parameter. A claim about nothing, or about the function's start, is false. One
//! that is met again is taken as true, which is induction over the length of the path.
//!
//! That leaves stale instances. Suppose that a claim about `v` went back past the definition of `v`,
//! to find what an earlier trip round a loop had left. It would also follow the path to the *first*
//! run of that definition, on which, as there is no other, nothing defines `v`. So it would fail.
//!
//! For 4, a claim about a reference fails at a safepoint that does not list its place, and a listed
//! place that no such claim passes is a fault.
//!
//! # Cost
//!
//! Claims about registers take a step per register and edge. Those about slots could take one per
//! value and edge, so `spans` lets them skip what cannot write their slot. It takes an order of the
//! blocks as a hint: with a poor order fewer claims skip, and none passes that should not.
//!
//! The [`Prover`] gives up after [`STEPS_PER_ELEMENT`] steps for each block, edge, branch
//! argument, operand and edit, and [`SPARE_STEPS`] more. Nothing recurses.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod claims;
mod error;
mod graph;
mod marks;
mod rules;
mod spans;
mod state;
mod terms;
mod walk;

pub use error::{CheckError, Fault};
pub use marks::Marks;
pub use terms::Term;

use alloc::vec::Vec;
use regalloc2::{Block, Function, MachineEnv, Output, VReg};

/// The steps that each element of a function pays for: see [the cost](crate#cost).
pub const STEPS_PER_ELEMENT: usize = 128;
/// The steps that any function gets besides.
pub const SPARE_STEPS: usize = 1 << 22;

/// Proves one allocation after another, and keeps its buffers for the next.
#[derive(Debug, Default)]
pub struct Prover {
    is_patient: bool,
    graph: graph::Graph,
    terms: terms::Terms,
    state: state::State,
    claims: claims::Claims,
    /// Scratch for the rules.
    sorted: Vec<(u32, u32)>,
}

impl Prover {
    /// A prover that goes on to the end, where the default one gives up with [`Fault::TooCostly`] rather
    /// than take more than linear time.
    pub fn patient() -> Self {
        Self {
            is_patient: true,
            ..Self::default()
        }
    }

    /// Proves [the theorem](crate#theorem) of `output`, or reports a fault.
    ///
    /// `hint` may be anything. It helps most if each block is followed by those that it dominates, and
    /// comes after its predecessors, loops aside. A small function needs none.
    pub fn prove<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        output: &Output,
        marks: &mut impl Marks,
        hint: &[Block],
    ) -> Result<(), CheckError> {
        let Self {
            graph,
            terms,
            state,
            claims,
            sorted,
            ..
        } = self;
        graph.read(function)?;
        let rules = rules::Rules::new(function, env, output, sorted)?;
        state.start(output, graph.blocks.len());
        terms.start(function.num_vregs(), graph.roots.len() * state.width());
        walk::walk(rules, graph, terms, state, marks)?;

        let elements = graph.size() + output.allocs.len() + output.edits.len();
        let budget = match self.is_patient {
            false => elements
                .saturating_mul(STEPS_PER_ELEMENT)
                .saturating_add(SPARE_STEPS),
            true => usize::MAX,
        };
        // Without a frame there is nothing to skip.
        let hint = if output.num_spillslots == 0 {
            &[]
        } else {
            hint
        };
        claims.start(graph, state, hint, budget);
        let settled = claims.settle(graph, state, terms, marks);
        settled.map_err(|failure| failure.explain(function, output, graph))?;
        match state
            .listed
            .iter()
            .zip(&claims.is_listing_used)
            .find(|(_, used)| !**used)
        {
            Some((&(inst, place, _), _)) => Err(graph.fault_at(Fault::WrongReference(place), inst)),
            None => Ok(()),
        }
    }

    /// After a proof: whether `term` is `value` on every path, or else the block where that goes wrong.
    /// A value numbered `VReg::MAX` stands for any of its class.
    pub fn holds(
        &mut self,
        term: Term,
        value: VReg,
        marks: &mut impl Marks,
    ) -> Result<(), Option<Block>> {
        let (graph, state) = (&self.graph, &self.state);
        (self.terms).tentatively(term, value, |terms| {
            let settled = self.claims.settle(graph, state, terms, marks);
            settled.map_err(|failure| failure.through())
        })
    }

    /// The steps that the last proof took, beyond one pass over the function.
    pub fn steps(&self) -> usize {
        self.claims.steps + self.terms.extra_steps()
    }
}
