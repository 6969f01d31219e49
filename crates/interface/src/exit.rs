//! A hook at the end of the process, for the allocator, which has no `unsafe` of its own.
//!
//! `scripts/peer` puts this file into a copy of the published crate too.

#![allow(unsafe_code)]

// SAFETY: this is the C library's signature, and it takes any function. One that unwinds aborts.
unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> core::ffi::c_int;
}

/// Calls `hook` when the process exits, or when the shared library that holds this is unloaded.
#[inline]
pub fn at_exit(hook: extern "C" fn()) {
    atexit(hook);
}
