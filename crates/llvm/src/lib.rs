//! What a JIT or kernel compiler runs before its back end, on LLVM 22: an optimisation
//! [`Pipeline`], and the passes [`NativeMath`] and [`RemoveArgs`].
//!
//! The same passes run in the `tracera-opt` command and, as a plugin, in `opt` and `clang`. Each
//! leaves a module that verifies, or fails with an [`Error`] and leaves the module as it was.
//!
//! ```
//! use tracera_llvm::inkwell::context::Context;
//! use tracera_llvm::{ArgUsage, Pipeline, RemoveArgs, parse_module};
//!
//! let source = "
//!     define spir_kernel void @fill(ptr %out, i32 %spare, i32 %value) {
//!       %same = add i32 %value, 0
//!       store i32 %same, ptr %out
//!       ret void
//!     }";
//! let context = Context::create();
//! let mut module = parse_module(&context, source.as_bytes(), "fill.ll")?;
//!
//! Pipeline::new("OptLevel=3, LoopVectorize=true".parse()?)?.run(&mut module)?;
//! RemoveArgs::unused_of("fill").run(&module)?;
//!
//! let kernel = module.get_function("fill").unwrap();
//! assert_eq!(kernel.count_params(), 2);
//! assert_eq!(
//!     ArgUsage::of_kernel(kernel)?,
//!     [ArgUsage::USED, ArgUsage::UNUSED, ArgUsage::USED]
//! );
//! # Ok::<(), tracera_llvm::Error>(())
//! ```

mod bridge;
#[cfg(all(feature = "cli", feature = "plugin"))]
#[doc(hidden)]
pub mod cc;
mod collectives;
mod error;
mod ffi;
mod ir;
mod native_math;
mod pass;
mod passes;
mod pipeline;
#[cfg(feature = "plugin")]
mod plugin;
mod read;
mod remove_args;
mod suggest;
mod target;
mod warning;

/// The version of inkwell whose modules this crate takes.
pub use inkwell;

pub use crate::collectives::{check_collectives, instrument_collectives};
pub use crate::error::Error;
pub use crate::native_math::{NativeMath, NativeMathReport};
pub use crate::pipeline::{FunctionPipeline, Pipeline, PipelineOptions};
pub use crate::read::parse_module;
pub use crate::remove_args::{ArgUsage, RemoveArgs, RemoveArgsReport};
pub use crate::warning::Warning;
