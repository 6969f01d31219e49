//! Turns a trap in the code of a `; run:` line into an error message and exit status 1.
//!
//! Cranelift's code traps by a signal, and cannot be resumed or unwound.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};

/// What the message has before the number of the line. It is null, or never freed.
static FILE: AtomicPtr<String> = AtomicPtr::new(std::ptr::null_mut());
/// The line whose code is running, or zero.
static LINE: AtomicUsize = AtomicUsize::new(0);

/// Runs the code of `line`.
pub(super) fn within(line: usize, code: impl FnOnce()) {
    LINE.store(line, SeqCst);
    code();
    LINE.store(0, SeqCst);
}

/// From now on, a trap is reported as an error in `file`. This takes the signals from Wasmtime, so
/// it is only for a process that runs nothing else.
pub fn report_in(file: String) {
    FILE.store(Box::into_raw(Box::new(file)), SeqCst);
    #[cfg(unix)]
    signals::catch();
}

#[cfg(unix)]
mod signals {
    use super::{FILE, LINE, SeqCst};
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, c_int};
    use std::io::{Cursor, Write};

    pub fn catch() {
        // SAFETY: all zeros is an empty `sigaction`, and the handler neither locks nor allocates.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
            // Rust gives its threads a second stack, so this works after an overflow too.
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
            for signal in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP] {
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }

    extern "C" fn on_signal(signal: c_int) {
        // SAFETY: the text is never changed or freed.
        let file = unsafe { FILE.load(SeqCst).as_ref() };
        let (Some(file), line @ 1..) = (file, LINE.load(SeqCst)) else {
            // The fault is not the file's. It recurs, now without this handler.
            return;
        };
        let cause = match signal {
            SIGFPE => "trapped in a division",
            SIGBUS | SIGSEGV => "used a bad address or overflowed the stack",
            _ => "trapped",
        };
        let mut rest = Cursor::new([0; 128]);
        _ = writeln!(rest, ":{line}: the call {cause}");
        let rest = &rest.get_ref()[..rest.position() as usize];
        // SAFETY: each slice is valid for its length.
        unsafe {
            for part in [b"error: ", file.as_bytes(), rest] {
                libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len());
            }
            libc::_exit(1);
        }
    }
}
