//! WebAssembly under Wasmtime: the engine's settings, and compiled programs.

mod binary;
mod bodies;
pub mod script;

use anyhow::{Result, ensure};
pub use binary::{Binary, FunctionIndex, function_index};
pub use bodies::Bodies;
use run::{Call, Outcome};
use std::time::Duration;
use target_lexicon::{Architecture, Triple};
pub use tracera_runner::run;
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Module, Precompiled};

/// The settings of [`run::config`], for `target` or this machine.
pub fn config(target: Option<&Triple>) -> Result<Config> {
    for_target(run::config(), target)
}

fn for_target(mut config: Config, target: Option<&Triple>) -> Result<Config> {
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

/// A compiled module or component.
pub enum Program {
    /// It runs with WASI preview 1.
    Module(Module),
    /// It runs with WASI 0.2.
    Component(Component),
}

impl Program {
    /// Loads what [`Binary::compile`] made.
    ///
    /// # Safety
    ///
    /// `artifact` is unchanged since then.
    pub unsafe fn load(engine: &Engine, artifact: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe {
            match Engine::detect_precompiled(artifact) {
                Some(Precompiled::Component) => {
                    Self::Component(Component::deserialize(engine, artifact)?)
                }
                _ => Self::Module(Module::deserialize(engine, artifact)?),
            }
        })
    }

    /// As [`run::run`]. A component must be a WASI command.
    pub fn run(&self, call: &Call) -> Result<(Outcome, Duration)> {
        let component = match self {
            Self::Module(module) => return run::run(module, call),
            Self::Component(component) => component,
        };
        ensure!(
            call.invoke.is_none(),
            "only `wasi:cli/run` of a component can be called here; `tracera-wasmtime run --invoke` calls any export"
        );
        let (mut wasi, streams) = run::wasi(call)?;
        let (status, time) = tracera_component::run(component, wasi.build())?;
        Ok((streams.outcome(status, Vec::new()), time))
    }
}
