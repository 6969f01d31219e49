//! What the caller knows about how often blocks run.

use alloc::vec::Vec;

/// Measured behaviour of a function. Only ratios matter, and every number must be finite and not
/// negative.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Profile {
    /// How often each block ran, by block number.
    BlockCounts(Vec<f64>),
    /// How likely each edge is: one number per successor of block 0, then of block 1, and so on.
    /// The numbers of one block are scaled to sum to 1, so edge counts serve as well. A branch
    /// whose numbers are all 0 has no measurement, and is estimated.
    EdgeProbabilities(Vec<f64>),
}
