//! The low-level IR that the allocator works on, for back ends that have none of their own and for
//! tests and bug reports.
//!
//! A [`Problem`] is a function together with its registers. It is made by a [`Builder`], copied
//! from any [`regalloc2::Function`], or read from `.lir` text:
//!
//! ```
//! let problem: tracera::lir::Problem = "
//!     target x86_64                ; or: registers p0-p3 p0f p1f
//!     block0:
//!       v0@rdi, v1f@xmm0 = args    ; defs come before `=`; the opcode is any word
//!       branch v0, block1@0.9, block2@0.1
//!     block1:
//!       v2@reuse(1) = add v0, v0@any
//!       jump block3(v2)
//!     block2 cold:
//!       v3@rax = call v1f@xmm0 clobbers(call except rax)
//!       jump block3(v3)
//!     block3(v4):
//!       early v5 = op late v4
//!       ret v5@rax
//! ".parse()?;
//! assert_eq!(problem.to_string().parse(), Ok(problem));
//! # Ok::<(), tracera::lir::ParseError>(())
//! ```

pub(crate) mod blocks;
mod builder;
mod edges;
mod marking;
#[doc(hidden)]
pub mod marks;
pub(crate) mod op;
mod problem;
#[cfg(test)]
mod tests;
mod text;

pub use builder::{BuildError, Builder};
pub use problem::Problem;
pub use text::ParseError;
