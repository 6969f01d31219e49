//! Who allocates.

use crate::Options;

/// An allocator for Cranelift.
#[derive(Clone)]
pub(super) enum Choice {
    Tracera(Options),
    /// Or Fastalloc, if Cranelift's flag names that.
    Ion,
}
