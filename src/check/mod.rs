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
//! [`check_placement`] adds safepoints, state and constants. The layer that works those out, in
//! [`jit`](crate::jit), borrows the checker's dominator tree and nothing else.
//!
//! In an unreachable block only the constraints and the form of the moves are checked.
//! Nothing recurses, and no state is kept per block and value.

mod debug;
mod error;
mod flow;
pub(crate) mod graph;
mod marks;
mod rules;
mod tree;

pub use error::{CheckError, Fault};

use crate::jit::Placement;
use crate::lir::Problem;
use graph::Graph;
use marks::Marks;
use regalloc2::{Function, MachineEnv, Output};
use rules::Rules;

/// Checks `output` as an allocation of `function`, and reports the first fault.
///
/// ```
/// use tracera::regalloc2::{Function, MachineEnv, Output};
///
/// fn allocate(f: &impl Function, env: &MachineEnv, output: &Output) {
///     if let Err(error) = tracera::check::check(f, env, output) {
///         panic!("wrong allocation: {error}");
///     }
/// }
/// ```
pub fn check<F: Function + ?Sized>(
    function: &F,
    env: &MachineEnv,
    output: &Output,
) -> Result<(), CheckError> {
    let graph = Graph::new(function)?;
    prove(&Rules::new(function, env, output, Marks::default()), &graph)
}

/// Checks `placement` as [`check`] does, and against the marks of `problem`:
///
/// - a safepoint lists each place once, and exactly those from which a reference is later read, so
///   no stale copy is used and the collector sees nothing but references;
/// - state is in its places until its instruction has ended;
/// - a constant is never reloaded, and is stored only to become a parameter's value or for an
///   operand that must be on the stack.
pub fn check_placement(problem: &Problem, placement: &Placement) -> Result<(), CheckError> {
    let graph = Graph::new(problem)?;
    let marks = Marks::new(problem, placement)?;
    let rules = Rules::new(problem, problem.env(), &placement.output, marks);
    prove(&rules, &graph)
}

fn prove<F: Function + ?Sized>(rules: &Rules<'_, F>, graph: &Graph) -> Result<(), CheckError> {
    rules.check(graph)?;
    let mut flow = flow::Flow::new(rules, graph);
    flow.check()?;
    debug::check(rules, graph, &mut flow)
}
