//! What a pass had to leave undone, though it did not fail.

use std::fmt;

/// Something a pass left undone. It prints as `FILE:LINE: warning: ...`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// `FILE:LINE` where there is debug info, and otherwise the module's source file.
    pub place: String,
    /// What was left undone, and why.
    pub message: String,
    /// Whether it only says that an analysis was cut short. It then prints as `note:`.
    pub is_note: bool,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_note { "note" } else { "warning" };
        write!(f, "{}: {kind}: {}", self.place, self.message)
    }
}

/// Reports the warnings of a pass that runs in a pipeline, where no caller could receive them.
pub(crate) fn print(warnings: &[Warning]) {
    for warning in warnings {
        eprintln!("{warning}");
    }
}
