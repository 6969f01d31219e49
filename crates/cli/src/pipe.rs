//! Readers that leave early.

use anyhow::Error;
use std::io;

/// Whether `error` came from writing to a reader that has left, as `head` does.
pub fn is_closed_pipe(error: &Error) -> bool {
    error.chain().any(|cause| {
        let kind = if let Some(error) = cause.downcast_ref::<serde_json::Error>() {
            error.io_error_kind()
        } else if let Some(csv::ErrorKind::Io(error)) = cause.downcast_ref().map(csv::Error::kind) {
            Some(error.kind())
        } else {
            cause.downcast_ref().map(io::Error::kind)
        };
        kind == Some(io::ErrorKind::BrokenPipe)
    })
}
