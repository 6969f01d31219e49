//! What the runner is asked to do. The tests share this file, to do the same on their own machine.

use super::run::{self, Call, Outcome};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use wasmtime::{Engine, Module};

/// Calls into one artifact, each on a new instance.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub artifact: PathBuf,
    /// Whether it was compiled with epoch interruption on.
    pub epochs: bool,
    pub calls: Vec<Call>,
}

/// A call's outcome, or its trap or uncaught exception.
pub type Ending = Result<Outcome, String>;

impl Job {
    pub fn execute(&self) -> Result<Vec<Ending>> {
        let engine = Engine::new(run::config().epoch_interruption(self.epochs))?;
        // SAFETY: whoever writes the job vouches for the artifact.
        let module = unsafe { Module::deserialize_file(&engine, &self.artifact) }?;
        let ending = |call| match run::run(&module, call) {
            Ok((outcome, _)) => Ok(outcome),
            Err(error) => Err(error.root_cause().to_string()),
        };
        Ok(self.calls.iter().map(ending).collect())
    }
}
