//! Traces: the paths through the block graph that are allocated as straight-line code.
//!
//! Every reachable block is in exactly one trace, consecutive blocks of a trace share an edge, and
//! the first trace starts at the entry block. A [`TraceBuilder`] makes them from a [`Graph`];
//! [`Allocator::build_traces`](crate::Allocator::build_traces) gives the result, [`Traces`],
//! without allocating registers.

mod builders;
mod graph;
mod list;
mod schedule;
mod view;

pub use builders::{BiDirectional, SingleBlock, UniDirectional};
pub use graph::Graph;
pub(crate) use graph::Predecessors;
pub use list::TraceList;
pub(crate) use schedule::Schedule;
pub use view::{Statistics, Trace, Traces};

/// Cuts a block graph into traces. They are allocated in the order given, so the hottest should
/// come first.
pub trait TraceBuilder {
    /// Adds the traces of `graph` to `traces`, which starts empty. The result is verified: one that
    /// breaks the rules in the [module documentation](self) fails the allocation.
    fn build(&mut self, graph: &Graph<'_>, traces: &mut TraceList);

    /// What the log calls this builder.
    fn name(&self) -> &str {
        core::any::type_name::<Self>()
    }
}
