//! Runs `.wast` scripts, the format of the WebAssembly specification's tests.

use anyhow::Result;
use wasmtime::Engine;
use wasmtime_wast::{Async, SpectestConfig, WastContext};

/// Runs every directive of `script`, and stops at the first that fails.
///
/// A trap or a refused module must come where the script says, but engines word them differently,
/// so the words are not compared.
pub fn run(engine: &Engine, name: &str, script: &[u8]) -> Result<()> {
    let mut context = WastContext::new(engine, Async::No, |_| {});
    context.register_spectest(&SpectestConfig {
        use_shared_memory: true,
        suppress_prints: true,
    })?;
    Ok(context.ignore_error_messages(true).run_wast(name, script)?)
}
