//! A copy of a function that serde can store.

use crate::snapshot::{Snapshot, function_of_snapshot};
use crate::{Function, MachineEnv};

/// A function and its registers, stored as regalloc2 0.15.4 stores them.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct SerializableFunction {
    snapshot: Snapshot,
}

impl SerializableFunction {
    /// Copies `func`.
    pub fn new(func: &impl Function, machine_env: MachineEnv) -> Self {
        let snapshot = Snapshot::new(func, machine_env);
        Self { snapshot }
    }

    /// The registers.
    pub fn machine_env(&self) -> &MachineEnv {
        &self.snapshot.machine_env
    }
}

function_of_snapshot!(SerializableFunction);
