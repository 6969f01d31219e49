//! Makes Cranelift, and so Wasmtime, allocate registers with tracera.
//!
//! This needs the stand-in `regalloc2` in the `[patch.crates-io]` table of the workspace. Without
//! it this module does not compile. A Cranelift that needs another regalloc2 than 0.15 escapes the
//! patch, though, which [`verify`] finds out.
//!
//! ```
//! tracera::cranelift::install("TraceBuilding=BiDirectional".parse()?);
//! // Compile with Cranelift or Wasmtime as usual, on any thread.
//! println!("{}", tracera::cranelift::totals());
//! tracera::cranelift::uninstall();
//! # Ok::<(), tracera::options::OptionError>(())
//! ```
//!
//! Options are taken from the innermost [`with_options`], else from [`set_thread_options`], else
//! from [`install`]. With none of these, Cranelift's own flag picks Ion or Fastalloc.
//!
//! # Failures
//!
//! Cranelift cannot recover from a failed allocation: it panics, with an error that holds no text.
//! So tracera panics first, with the cause. If the variable `TRACERA_CAPTURE` names a folder, the
//! function is saved there as `.lir` text. This holds for every caller of `regalloc2::run` in the
//! process; to get errors as values, call [`crate::run`].

mod failure;
mod totals;
mod verify;

use crate::{Allocator, Options};
use core::cell::{Cell, RefCell};
use regalloc2::socket::{self, Plug};
use regalloc2::{Function, MachineEnv, Output};
use std::boxed::Box;
use std::format;
use std::string::{String, ToString};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
pub use totals::{Totals, reset_totals, totals};
pub use verify::{VerifyError, verify};

std::thread_local! {
    /// Empty while in use, so that a panic drops a half-used allocator.
    static ALLOCATOR: Cell<Option<Box<Allocator>>> = const { Cell::new(None) };
    static THREAD_OPTIONS: RefCell<Option<Options>> = const { RefCell::new(None) };
}

/// Whether any thread has ever had options of its own. From then on the socket stays filled.
/// It is locked while the socket changes.
static THREADS_OPTED_IN: Mutex<bool> = Mutex::new(false);

/// Makes Cranelift use tracera with `options`, on every thread. A later call replaces them.
pub fn install(options: Options) {
    let _changing = lock(&THREADS_OPTED_IN);
    socket::replace(Some(plug(Some(options))));
}

/// Undoes [`install`]: threads without options of their own go back to the algorithm that
/// Cranelift's flag names.
pub fn uninstall() {
    let opted_in = lock(&THREADS_OPTED_IN);
    socket::replace(opted_in.then(|| plug(None)));
}

/// Makes Cranelift use tracera with `options` on this thread, whether or not it is installed, and
/// returns the thread's former options. `None` goes back to the process-wide choice.
///
/// Wasmtime compiles on the threads of a rayon pool unless `parallel_compilation` is off.
pub fn set_thread_options(options: Option<Options>) -> Option<Options> {
    if options.is_some() {
        let mut opted_in = lock(&THREADS_OPTED_IN);
        *opted_in = true;
        if socket::current().is_none() {
            socket::replace(Some(plug(None)));
        }
    }
    THREAD_OPTIONS.replace(options)
}

/// Uses `options` for whatever `compile` compiles on this thread. See [`set_thread_options`].
pub fn with_options<R>(options: Options, compile: impl FnOnce() -> R) -> R {
    struct Restore(Option<Options>);
    impl Drop for Restore {
        fn drop(&mut self) {
            THREAD_OPTIONS.set(self.0.take());
        }
    }
    let _restore = Restore(set_thread_options(Some(options)));
    compile()
}

/// Lends out the allocator that serves Cranelift on this thread, to read the traces of the last
/// function or to set a trace builder or policy. Its options are overwritten for each function.
pub fn with_allocator<R>(work: impl FnOnce(&mut Allocator) -> R) -> R {
    let fresh = || Box::new(Allocator::default().trusting_terminators());
    let mut allocator = ALLOCATOR.take().unwrap_or_else(fresh);
    let result = work(&mut allocator);
    ALLOCATOR.set(Some(allocator));
    result
}

/// A short name for this version of tracera with `options`, fit for a folder name.
///
/// Wasmtime's compilation cache does not know which allocator ran, so it would hand back code that
/// another one made. Give each key a cache folder of its own.
pub fn cache_key(options: &Options) -> String {
    // FNV-1a, because the hashers of `std` may change between releases.
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = options
        .to_string()
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325, step);
    format!("tracera-{}-{hash:016x}", env!("CARGO_PKG_VERSION"))
}

fn plug(process_options: Option<Options>) -> Plug {
    Arc::new(move |request| {
        let thread_options = THREAD_OPTIONS.with_borrow(Option::clone);
        match thread_options.as_ref().or(process_options.as_ref()) {
            Some(options) => allocate(request.function, request.env, request.output, options),
            None => serve(request.function, request.env, request.output),
        }
        Ok(())
    })
}

/// What the stand-in calls while the socket is empty.
#[doc(hidden)]
pub fn serve(function: &dyn Function, env: &MachineEnv, output: &mut Output) {
    allocate(function, env, output, &Options::default());
}

fn allocate(function: &dyn Function, env: &MachineEnv, output: &mut Output, options: &Options) {
    let start = Instant::now();
    let watch = failure::Watch::new(function, env, options);
    let traces = with_allocator(|allocator| {
        if allocator.options() != options {
            allocator.set_options(options.clone());
        }
        allocator.run(function, env)?;
        allocator.swap_output(output);
        Ok(allocator.num_traces())
    });
    let traces = watch.finish(traces);
    totals::add(output, env, traces, start);
}

/// Every value behind a lock here is valid at all times, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
