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
    /// Whether it only says that an analysis was cut short, or adds to another. It then prints as `note:`.
    pub is_note: bool,
    /// Other places that it concerns. The first few print on lines of their own.
    pub notes: Vec<Warning>,
}

const MAX_PRINTED_NOTES: usize = 8;

impl Warning {
    pub(crate) fn new(place: String, message: String) -> Self {
        Self {
            place,
            message,
            is_note: false,
            notes: Vec::new(),
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_note { "note" } else { "warning" };
        write!(f, "{}: {kind}: {}", self.place, self.message)?;
        for note in self.notes.iter().take(MAX_PRINTED_NOTES) {
            write!(f, "\n{note}")?;
        }
        match self.notes.len().saturating_sub(MAX_PRINTED_NOTES) {
            0 => Ok(()),
            count => write!(f, ", as do {count} more"),
        }
    }
}

/// Reports the warnings of a pass that runs in a pipeline, where no caller could receive them.
pub(crate) fn print(warnings: &[Warning]) {
    for warning in warnings {
        eprintln!("{warning}");
    }
}
