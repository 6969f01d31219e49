//! Steers and watches tracera inside Cranelift, and so inside Wasmtime.
//!
//! The stand-in `regalloc2` in the workspace's `[patch.crates-io]` is all that Cranelift needs to allocate with
//! tracera. This module is for programs that want a say, and does not compile without that patch. A Cranelift
//! that needs another regalloc2 than 0.15 escapes the patch, though, which [`verify`] finds out.
//!
//! ```
//! tracera::cranelift::install("TraceBuilding=BiDirectional".parse()?);
//! // Compile with Cranelift or Wasmtime as usual, on any thread.
//! println!("{}", tracera::cranelift::totals());
//! # Ok::<(), tracera::options::OptionError>(())
//! ```
//!
//! The first of these decides: the innermost [`with_options`], [`set_thread_options`], [`install`] or
//! [`uninstall`], and the variables `TRACERA_ALLOCATOR` and `TRACERA_OPTIONS`.
//!
//! # Failures
//!
//! A function whose allocation is rejected gets a second try, which is logged and counted in
//! [`Totals::second_tries`]. If that fails too, or the function is past the [`limits`](crate::limits),
//! Cranelift gives its error "implementation limit exceeded". A function that breaks regalloc2's rules is a
//! panic that names the cause. This holds for every caller of `regalloc2::run` in the process; to get errors as
//! values, call [`crate::run`].

use crate::Options;
use crate::allocator::cranelift::with_options_and_helpers;
pub use crate::allocator::cranelift::{
    Totals, VERSION, VerifyError, cache_key, environment_cache_key, install, reset_totals,
    set_thread_options, start, totals, uninstall, verify, with_allocator,
};

/// Uses `options` for whatever `compile` compiles, on this thread or in parallel on rayon's threads, as
/// Wasmtime and Wasmer do.
///
/// Nothing tells for whom one of rayon's threads works. So those that have no options of their own use
/// these for all that they compile meanwhile. They decline, with a warning on standard error, if calls
/// with different options are open at once, or if that would turn the proof off.
pub fn with_options<R>(options: Options, compile: impl FnOnce() -> R) -> R {
    let is_helper = || rayon_core::current_thread_index().is_some();
    with_options_and_helpers(options, is_helper, compile)
}
