//! The one error type of this crate. Each message names its cause and its place.

/// Why a file, an option or a pass was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is neither LLVM assembly nor bitcode.
    #[error("{place}: {message}")]
    Read {
        /// The input's name, with line and column if it is text.
        place: String,
        /// LLVM's complaint.
        message: String,
    },
    /// LLVM's verifier rejects a module or function.
    #[error("{name} is not valid LLVM IR: {message}")]
    Invalid {
        /// The module or function.
        name: String,
        /// The verifier's complaint.
        message: String,
    },
    /// An option of the pipeline, or its list of passes, is wrong.
    #[error("{0}")]
    Options(String),
    /// A pass refused its parameters or the module, and left the module as it was.
    #[error("{pass}: {message}")]
    Pass {
        /// The pass, by its name in a pipeline.
        pass: &'static str,
        /// What it refused, and why.
        message: String,
    },
}

impl Error {
    pub(crate) fn pass(pass: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Pass { pass, message }
    }
}
