//! Usage masks: what became of each argument that a kernel was written with.

use std::ops::BitOr;

use inkwell::values::FunctionValue;

use crate::Error;
use crate::ir::{Metadata, Value};

/// The attachment that holds a kernel's mask. A kernel without it uses all its arguments.
pub(super) const KEY: &str = "tracera.arg_usage";

/// How a kernel uses one argument: a set of bits, combined with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArgUsage(u8);

impl ArgUsage {
    /// No bit. An argument without [`USED`](Self::USED) is removed.
    pub const UNUSED: Self = Self(0);
    /// The kernel takes the argument.
    pub const USED: Self = Self(1);
    /// The argument's buffer was promoted to private memory.
    pub const PROMOTED_PRIVATE: Self = Self(16);
    /// The argument's buffer was promoted to local memory.
    pub const PROMOTED_LOCAL: Self = Self(32);

    /// The usage with these bits, unless one of them has no meaning.
    pub fn from_bits(bits: u8) -> Option<Self> {
        let known = Self::USED | Self::PROMOTED_PRIVATE | Self::PROMOTED_LOCAL;
        (bits & !known.0 == 0).then_some(Self(bits))
    }

    /// The bits: 1 for used, 16 for promoted to private and 32 for promoted to local memory.
    pub fn bits(self) -> u8 {
        self.0
    }

    /// Whether the kernel takes the argument.
    pub fn is_used(self) -> bool {
        self.0 & Self::USED.0 != 0
    }

    /// The kernel's usage mask, with an entry for each argument it had before any was removed.
    /// A launcher passes those that are [used](Self::is_used), in order.
    ///
    /// # Errors
    /// If the kernel's `!tracera.arg_usage` is malformed or disagrees with its arguments.
    pub fn of_kernel(kernel: FunctionValue<'_>) -> Result<Vec<Self>, Error> {
        let kernel = Value::from(kernel);
        read(kernel).map_err(|why| super::refuse_kernel(kernel, &why))
    }
}

impl BitOr for ArgUsage {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

pub(super) fn read(kernel: Value) -> Result<Vec<ArgUsage>, String> {
    let count = kernel.parameter_count() as usize;
    let Some(node) = kernel.metadata(KEY) else {
        return Ok(vec![ArgUsage::USED; count]);
    };
    let entry = |element: Metadata| ArgUsage::from_bits(element.as_integer()?.try_into().ok()?);
    let usage: Option<Vec<_>> = node.elements().into_iter().map(entry).collect();
    let usage = usage.ok_or(format!(
        "an entry of its !{KEY} is not a sum of 1, 16 and 32"
    ))?;
    match usage.iter().filter(|entry| entry.is_used()).count() {
        used if used == count => Ok(usage),
        used => Err(format!(
            "its !{KEY} marks {used} arguments as used, but it has {count}"
        )),
    }
}

pub(super) fn write(kernel: Value, usage: &[ArgUsage]) {
    let entries = usage
        .iter()
        .map(|entry| Metadata::integer(kernel, entry.0.into()));
    kernel.set_metadata(KEY, Metadata::node(kernel, entries));
}

/// Folds into `usage` a `mask` that has one entry for each argument still used.
pub(super) fn update(usage: &[ArgUsage], mask: &[ArgUsage]) -> Vec<ArgUsage> {
    let mut usage = usage.to_vec();
    for (entry, &new) in usage.iter_mut().filter(|entry| entry.is_used()).zip(mask) {
        *entry = if new.is_used() { *entry | new } else { new };
    }
    usage
}
