//! Proves that a compiler reaches tracera. A Cranelift that uses another regalloc2 than the patched
//! one builds and runs without complaint, and never reaches the stand-in.

use super::totals::totals;
use core::fmt::Display;
use core::sync::atomic::{AtomicBool, Ordering};
use std::string::String;

/// A WebAssembly module that exports one empty function.
const MODULE: &[u8] = b"\0asm\x01\0\0\0\
    \x01\x04\x01\x60\0\0\
    \x03\x02\x01\0\
    \x07\x05\x01\x01f\0\0\
    \x0a\x04\x01\x02\0\x0b";

/// Whether a function has gone to Ion since [`verify`] last began.
static SAW_ION: AtomicBool = AtomicBool::new(false);

pub(super) fn note_ion() {
    SAW_ION.store(true, Ordering::Relaxed);
}

/// Why [`verify`] failed.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// The compiler reached the stand-in, where Ion was asked for.
    #[error("tracera is switched off, by TRACERA_ALLOCATOR=ion or `tracera::cranelift::uninstall`")]
    NotInstalled,
    /// The compiler gave this error.
    #[error("tracera could not be verified, because compiling failed: {0}")]
    Compilation(String),
    /// The compiler succeeded without tracera.
    #[error(
        "this engine does not allocate with tracera. The likely causes:\n\
         - its Cranelift uses another regalloc2 than the patched 0.15 (see `cargo tree -i regalloc2`)\n\
         - it compiles with Winch, or took the code from a cache"
    )]
    NotReached,
}

/// The message, because that is what `unwrap` and a `main` that returns the error should show.
impl core::fmt::Debug for VerifyError {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        Display::fmt(self, f)
    }
}

/// Fails unless `compile` has tracera allocate a function, and otherwise gives its result.
///
/// `compile` gets a small WebAssembly module. With Wasmtime, pass
/// `|wasm| engine.precompile_module(wasm)`, which never looks in the cache. With Cranelift alone,
/// ignore the module and compile any function.
///
/// It reads the [`totals`], so call it while no other thread compiles.
pub fn verify<T, E: Display>(
    compile: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T, VerifyError> {
    let before = totals().functions;
    SAW_ION.store(false, Ordering::Relaxed);
    let compiled =
        compile(MODULE).map_err(|error| VerifyError::Compilation(std::format!("{error:#}")))?;
    if totals().functions > before {
        Ok(compiled)
    } else if SAW_ION.load(Ordering::Relaxed) {
        Err(VerifyError::NotInstalled)
    } else {
        Err(VerifyError::NotReached)
    }
}
