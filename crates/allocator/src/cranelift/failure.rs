//! Tells the user why allocation failed inside Cranelift, and saves the function for a bug report.
//! It costs nothing until something fails.

use crate::lir::Problem;
use crate::{Error, Options};
use core::sync::atomic::{AtomicU32, Ordering};
use regalloc2::{Function, MachineEnv};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::string::String;
use std::{env, format, fs, io, process};

const VARIABLE: &str = "TRACERA_CAPTURE";

/// Watches over one allocation. If it is dropped unfinished, the allocator has panicked.
pub(super) struct Watch<'a> {
    function: &'a dyn Function,
    env: &'a MachineEnv,
    options: &'a Options,
}

impl<'a> Watch<'a> {
    pub fn new(function: &'a dyn Function, env: &'a MachineEnv, options: &'a Options) -> Self {
        Self {
            function,
            env,
            options,
        }
    }

    /// Panics on an error, as Cranelift would, but with the cause.
    #[inline]
    pub fn finish<T>(self, result: Result<T, Error>) -> T {
        let watch = core::mem::ManuallyDrop::new(self);
        result.unwrap_or_else(|error| {
            panic!(
                "tracera could not allocate a function: {error}\n{}",
                watch.advice()
            )
        })
    }

    #[cold]
    fn advice(&self) -> String {
        let Some(folder) = env::var_os(VARIABLE).filter(|folder| !folder.is_empty()) else {
            return format!(
                "To capture the function, run again with {VARIABLE}=FOLDER; `tracera reduce` then \
                 shrinks the saved file for a bug report."
            );
        };
        match self.save(folder.as_ref()) {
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

    fn save(&self, folder: &Path) -> io::Result<PathBuf> {
        static SAVED: AtomicU32 = AtomicU32::new(0);
        let number = SAVED.fetch_add(1, Ordering::Relaxed);
        let path = folder.join(format!("failure-{}-{number}.lir", process::id()));
        let partial = path.with_extension("partial");
        let problem = Problem::capture(self.function, self.env);
        fs::create_dir_all(folder)?;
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

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        // A second panic would abort, so a closed stream is ignored.
        _ = writeln!(
            io::stderr(),
            "The panic above is a bug in tracera. {}",
            self.advice()
        );
    }
}
