//! WebAssembly under Wasmtime: binaries, and compiled programs.

mod binary;
mod bodies;
pub mod script;

use anyhow::{Result, ensure};
pub use binary::{Binary, FunctionIndex};
pub use bodies::Bodies;
use run::{Call, Outcome};
use std::time::Duration;
pub use tracera_host::wasm::{config, engine, for_target, function_index, needs_vectors, run};
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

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
