//! Turns a crash inside LLVM into an error message and exit code 1.
//!
//! LLVM trusts its input. Damaged bitcode, or text nested thousands of levels deep, makes it abort
//! or fault, and nothing can be checked beforehand short of parsing the file a second way.

use std::ffi::{CString, c_char, c_int};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

/// The line to print. A signal handler may not allocate, so it is made in advance.
static MESSAGE: AtomicPtr<c_char> = AtomicPtr::new(ptr::null_mut());

/// From now on, a crash is reported as the error `message`.
pub fn report_as(message: &str) {
    let line = CString::new(format!("tracera-opt: error: {message}\n")).unwrap_or_default();
    MESSAGE.store(line.into_raw(), Ordering::SeqCst);
    // SAFETY: all zeros is an empty `sigaction`, and the handler is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_crash as extern "C" fn(c_int) as usize;
        // Rust gives the main thread a second stack, so this works after an overflow too.
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGABRT,
            libc::SIGILL,
            libc::SIGFPE,
        ] {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn on_crash(_signal: c_int) {
    let line = MESSAGE.load(Ordering::SeqCst);
    // SAFETY: the handler is installed after a message is stored, and none is ever freed.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.cast(), libc::strlen(line));
        libc::_exit(1);
    }
}
