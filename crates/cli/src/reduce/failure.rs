//! What every judge reports.

/// How a problem failed.
pub struct Failure {
    /// Equal for failures with the same cause, wherever in the function they occur.
    pub kind: String,
    /// What the user would see.
    pub message: String,
}
