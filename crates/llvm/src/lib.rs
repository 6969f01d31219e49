//! What a JIT or kernel compiler runs before its back end, on LLVM 22.

mod bridge;
mod error;
mod ffi;
mod passes;
mod pipeline;
#[cfg(feature = "plugin")]
mod plugin;
mod read;
mod target;

/// The version of inkwell whose modules this crate takes.
pub use inkwell;

pub use crate::error::Error;
pub use crate::pipeline::{FunctionPipeline, Pipeline, PipelineOptions};
pub use crate::read::parse_module;
