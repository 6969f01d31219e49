//! The plug-in point. Whatever is plugged in receives every call of `regalloc2::run` and
//! `run_with_ctx`, on every thread.
//!
//! `scripts/peer` puts this file into a copy of the published crate too, so it may use only that
//! crate's public items, `flat` and `BUILTIN_VERSION`.

use crate::flat::{Flat, Spare};
use crate::{Algorithm, Function, MachineEnv, Output, RegAllocError, RegallocOptions};
use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

/// The release of regalloc2 whose Ion and Fastalloc [`Request::builtin`] runs.
pub const BUILTIN_VERSION: &str = crate::BUILTIN_VERSION;

/// One function to allocate.
#[non_exhaustive]
pub struct Request<'a> {
    /// The function.
    pub function: &'a dyn Function,
    /// Its registers.
    pub env: &'a MachineEnv,
    /// The algorithm that the caller asked for.
    pub algorithm: Algorithm,
    /// Where the result goes. It holds an earlier result, whose buffers may be reused.
    pub output: &'a mut Output,
    /// Runs Ion or Fastalloc on the function exactly as without a plug, with no dynamic dispatch
    /// per instruction, so that they can be timed fairly.
    pub builtin: &'a Builtin<'a>,
    /// Gives the function as a [`Flat`], in the buffers of an earlier one.
    #[doc(hidden)]
    pub flatten: &'a dyn Fn(Spare) -> Flat<'a>,
}

/// See [`Request::builtin`].
pub type Builtin<'a> = dyn Fn(Algorithm, &mut Output) -> Result<(), RegAllocError> + 'a;

/// An allocator in the socket.
pub type Plug = Arc<dyn Fn(&mut Request<'_>) -> Result<(), RegAllocError> + Send + Sync>;

static SOCKET: RwLock<Option<Plug>> = RwLock::new(None);

/// How often the socket has changed. A thread takes the lock only when this has moved on.
static CHANGES: AtomicUsize = AtomicUsize::new(0);

std::thread_local! {
    /// The count of changes when this thread last looked, and what it found. Empty while in use.
    static SEEN: Cell<Option<(usize, Option<Plug>)>> = const { Cell::new(None) };
}

/// Fills or empties the socket, and returns what was in it. A thread that has used the former plug
/// keeps a reference to it until its next function.
pub fn replace(plug: Option<Plug>) -> Option<Plug> {
    let mut socket = SOCKET.write().unwrap_or_else(PoisonError::into_inner);
    CHANGES.fetch_add(1, Ordering::Release);
    core::mem::replace(&mut socket, plug)
}

/// What is in the socket.
pub fn current() -> Option<Plug> {
    let socket = SOCKET.read().unwrap_or_else(PoisonError::into_inner);
    socket.clone()
}

/// Gives `func` to the plug. `None` if the socket is empty.
#[doc(hidden)]
#[inline]
pub fn serve<F: Function>(
    func: &F,
    env: &MachineEnv,
    options: &RegallocOptions,
    output: &mut Output,
    builtin: impl Fn(&F, &MachineEnv, &RegallocOptions, &mut Output) -> Result<(), RegAllocError>,
) -> Option<Result<(), RegAllocError>> {
    call_plug(&mut Request {
        function: func,
        env,
        algorithm: options.algorithm,
        output,
        flatten: &|spare| Flat::new(func, spare),
        builtin: &|algorithm, output| {
            let options = RegallocOptions {
                algorithm,
                ..*options
            };
            builtin(func, env, &options, output)
        },
    })
}

fn call_plug(request: &mut Request<'_>) -> Option<Result<(), RegAllocError>> {
    let changes = CHANGES.load(Ordering::Acquire);
    let seen = SEEN.take().filter(|seen| seen.0 == changes);
    let seen = seen.unwrap_or_else(|| (changes, current()));
    let result = seen.1.as_ref().map(|plug| plug(request));
    SEEN.set(Some(seen));
    result
}
