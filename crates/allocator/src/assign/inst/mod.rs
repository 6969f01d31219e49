//! Allocates one instruction. Its moves all go before it.

mod constrained;
mod constraints;
mod displaced;
mod explain;
mod plain;

pub(super) use constrained::Constrained;
pub(crate) use constraints::Plan;
