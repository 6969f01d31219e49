//! A symbolic checker: it proves that an allocation keeps the meaning of a function.
//!
//! It shares no code with the allocator and takes the output of any allocator. It guarantees that:
//!
//! - every operand has a place that meets its constraint, is of its class and may be allocated;
//! - no def or clobber lands on an operand that the same instruction still needs;
//! - slots are aligned and inside the frame, and a write to one destroys all that it overlaps;
//! - the moves are in order, can be emitted, and read a defined place of their own class, unless
//!   they only save and restore a register;
//! - on every path, every use finds the current instance of its value;
//! - debug locations are sorted, disjoint and true when each instruction in their range starts.
//!
//! [`check_marked`] adds safepoints, state and constants.
//!
//! In an unreachable block only the constraints and the form of the moves are checked.
//! Nothing recurses, and no state is kept per block and value.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod debug;
mod error;
mod flow;
mod graph;
mod marks;
mod rules;
mod tree;

pub use error::{CheckError, Fault};

use graph::Graph;
pub use marks::Marks;
use regalloc2::{Function, MachineEnv, Output};
use rules::Rules;

/// Checks `output` as an allocation of `function`, and reports the first fault.
pub fn check<F: Function + ?Sized>(
    function: &F,
    env: &MachineEnv,
    output: &Output,
) -> Result<(), CheckError> {
    let graph = Graph::new(function)?;
    prove(&Rules::new(function, env, output, &()), &graph)
}

/// Checks `output` as [`check`] does, and against `marks`.
pub fn check_marked<F: Function + ?Sized>(
    function: &F,
    env: &MachineEnv,
    output: &Output,
    marks: &dyn Marks,
) -> Result<(), CheckError> {
    let graph = Graph::new(function)?;
    prove(&Rules::new(function, env, output, marks), &graph)
}

fn prove<F: Function + ?Sized>(rules: &Rules<'_, F>, graph: &Graph) -> Result<(), CheckError> {
    rules.check(graph)?;
    let mut flow = flow::Flow::new(rules, graph);
    flow.check()?;
    debug::check(rules, graph, &mut flow)
}
