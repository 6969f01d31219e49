//! The plug-in point. Whatever is plugged in receives every call of [`crate::run`] and
//! [`crate::run_with_ctx`], on every thread.

use crate::{Algorithm, Function, MachineEnv, Output, RegAllocError};
use std::sync::{Arc, PoisonError, RwLock};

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
}

/// See [`Request::builtin`].
pub type Builtin<'a> = dyn Fn(Algorithm, &mut Output) -> Result<(), RegAllocError> + 'a;

/// An allocator in the socket.
pub type Plug = Arc<dyn Fn(&mut Request<'_>) -> Result<(), RegAllocError> + Send + Sync>;

static SOCKET: RwLock<Option<Plug>> = RwLock::new(None);

/// Fills or empties the socket, and returns what was in it.
pub fn replace(plug: Option<Plug>) -> Option<Plug> {
    let mut socket = SOCKET.write().unwrap_or_else(PoisonError::into_inner);
    core::mem::replace(&mut socket, plug)
}

/// What is in the socket.
pub fn current() -> Option<Plug> {
    let socket = SOCKET.read().unwrap_or_else(PoisonError::into_inner);
    socket.clone()
}
