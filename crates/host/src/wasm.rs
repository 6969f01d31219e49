//! Wasmtime's settings, and its symbols.

use anyhow::Result;
use target_lexicon::{Architecture, Triple};
pub use tracera_runner::run;
use wasmtime::{Config, Engine};

/// The settings of [`run::config`], for `target` or this machine.
pub fn config(target: Option<&Triple>) -> Result<Config> {
    for_target(run::config(), target)
}

/// `config` for `target` or this machine.
pub fn for_target(mut config: Config, target: Option<&Triple>) -> Result<Config> {
    if let Some(target) = target {
        config.target(&target.to_string())?;
        if needs_vectors(target) {
            // SAFETY: Wasmtime refuses to load the artifact on a machine that lacks it.
            unsafe { config.cranelift_flag_set("has_v", "true") };
        }
    }
    Ok(config)
}

/// Whether `target` needs its vector extension: without it, Cranelift panics on any 128-bit store.
pub fn needs_vectors(target: &Triple) -> bool {
    matches!(target.architecture, Architecture::Riscv64(_))
}

/// An engine with the settings of [`config`].
pub fn engine(target: Option<&Triple>) -> Result<Engine> {
    Ok(Engine::new(&config(target)?)?)
}

/// The index within its module of the function that one of Wasmtime's symbols stands for.
pub fn function_index(symbol: &str) -> Option<u32> {
    let (_, rest) = symbol.strip_prefix("wasm[")?.split_once(']')?;
    let (index, _) = rest.strip_prefix("::function[")?.split_once(']')?;
    index.parse().ok()
}
