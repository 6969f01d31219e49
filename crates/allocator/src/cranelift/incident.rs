//! Tells the user what went wrong with a function, and saves it for a bug report. It costs nothing
//! until something does.

use super::environment::{CAPTURE, capture_folder};
use super::report;
use crate::lir::Problem;
use crate::{Error, Options};
use core::sync::atomic::{AtomicU32, Ordering};
use regalloc2::{Function, MachineEnv};
use std::path::{Path, PathBuf};
use std::string::String;
use std::{format, fs, io, process};

/// A process saves no more functions than this, so that a fault cannot fill the disk.
const MOST_SAVED: u32 = 100;

/// The function that is being allocated.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub function: &'a dyn Function,
    pub env: &'a MachineEnv,
    pub options: &'a Options,
}

impl Subject<'_> {
    /// Runs `allocate`. If a panic gets out of it, says what to do about that.
    #[inline]
    pub fn watch<T>(self, allocate: impl FnOnce() -> T) -> T {
        struct Watch<'a>(Subject<'a>);
        impl Drop for Watch<'_> {
            fn drop(&mut self) {
                let advice = self.0.advice();
                report::say(&format!("The panic above is a bug in tracera. {advice}"));
            }
        }
        let watch = Watch(self);
        let result = allocate();
        core::mem::forget(watch);
        result
    }

    /// The first allocation was thrown away because of `cause`, and the second is good.
    #[cold]
    pub fn second_try(self, cause: &Error) {
        warn(&format!(
            "a function needed a second try. Its code is right but slow, and this is a bug in tracera: \
             {cause}. {}",
            self.advice()
        ));
    }

    /// Cranelift is about to say that the function is past an implementation limit, as it is.
    #[cold]
    pub fn too_large(self, cause: &Error) {
        warn(&format!("a function is refused: {cause}"));
    }

    /// Cranelift is about to say the same, which hides the cause. So this is always printed.
    #[cold]
    pub fn both_tries_failed(self, cause: &Error) {
        let message = format!(
            "a function is refused, because its second try failed too. This is a bug in tracera: \
             {cause}. {}",
            self.advice()
        );
        log::error!(target: "tracera", "{message}");
        report::say(&format!("tracera: error: {message}"));
    }

    /// The caller broke regalloc2's rules. This panics as Cranelift would, but with the cause.
    #[cold]
    pub fn malformed(self, cause: &Error) -> ! {
        let advice = self.advice();
        panic!("tracera could not allocate a function: {cause}\n{advice}")
    }

    fn advice(self) -> String {
        let Some(folder) = capture_folder() else {
            return format!(
                "To capture the function, run again with {CAPTURE}=FOLDER; `tracera reduce` then \
                 shrinks the saved file for a bug report."
            );
        };
        match self.save(folder) {
            Ok(path) => format!(
                "The function is saved as {}. To shrink it for a bug report, give that file to \
                 `tracera reduce -O {}`.",
                path.display(),
                self.options
            ),
            Err(error) => format!(
                "The function could not be saved in {}: {error}",
                folder.display()
            ),
        }
    }

    fn save(self, folder: &Path) -> io::Result<PathBuf> {
        static SAVED: AtomicU32 = AtomicU32::new(0);
        let next = |saved| (saved < MOST_SAVED).then_some(saved + 1);
        let number = SAVED
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, next)
            .map_err(|saved| io::Error::other(format!("this process has saved {saved} already")))?;
        let path = folder.join(format!("failure-{}-{number}.lir", process::id()));
        let partial = path.with_extension("partial");
        let problem = Problem::capture(self.function, self.env);
        let written = fs::write(
            &partial,
            format!("; failed with -O {}\n{problem}", self.options),
        );
        match written.and_then(|()| fs::rename(&partial, &path)) {
            Ok(()) => Ok(path),
            Err(error) => {
                _ = fs::remove_file(&partial);
                Err(error)
            }
        }
    }
}

fn warn(message: &str) {
    log::warn!(target: "tracera", "{message}");
    if report::is_printed() {
        report::say(&format!("tracera: warning: {message}"));
    }
}
