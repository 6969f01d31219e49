//! Why a function was refused.

use alloc::string::String;

/// Why a function could not be compiled.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The builder or a mark was misused. The text names the first misuse and its place.
    #[error("{0}")]
    Misuse(String),
    /// The allocator or the proof refused. Instructions and values are numbered as in
    /// [`Function::to_lir`](super::Function::to_lir).
    #[error(transparent)]
    Allocation(#[from] crate::Error),
}
