//! What the runner is asked to do. The tests do the same on their own machine.

use crate::run::{self, Call, Outcome};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use wasmtime::{Engine, Module};

/// Calls into one artifact, each on a new instance.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The file that Wasmtime has serialised.
    pub artifact: PathBuf,
    /// Whether it was compiled with epoch interruption on.
    pub epochs: bool,
    /// In order.
    pub calls: Vec<Call>,
}

/// A call's outcome, or its trap or uncaught exception.
pub type Ending = Result<Outcome, String>;

impl Job {
    /// How each call ends.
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
