//! The facts about a function. Each is made once, from earlier ones, and then only read.

pub(crate) mod calls;
pub(crate) mod cfg;
pub(crate) mod code;
pub(crate) mod exposure;
mod facts;
pub(crate) mod frequency;
mod graph;
pub(crate) mod hints;
pub(crate) mod liveness;
pub(crate) mod loop_uses;
pub(crate) mod preference;
pub(crate) mod webs;

pub(crate) use facts::Facts;
pub(crate) use graph::Graph;
