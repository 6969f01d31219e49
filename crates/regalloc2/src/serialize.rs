//! A copy of a function that serde can store.

use crate::function::{Published, shared_methods};
use crate::{Block, Function, MachineEnv};
use alloc::{boxed::Box, vec::Vec};

/// A function and its registers. The stored form is valid for this version of the crate alone.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct SerializableFunction(Box<published::serialize::SerializableFunction>, Vec<bool>);

impl SerializableFunction {
    /// Copies `func`.
    pub fn new(func: &impl Function, machine_env: MachineEnv) -> Self {
        let copy = published::serialize::SerializableFunction::new(&Published(func), machine_env);
        let blocks = (0..func.num_blocks()).map(Block::new);
        let cold = blocks.map(|block| func.is_block_cold(block)).collect();
        Self(Box::new(copy), cold)
    }

    /// The registers.
    pub fn machine_env(&self) -> &MachineEnv {
        self.0.machine_env()
    }
}

impl Function for SerializableFunction {
    shared_methods!(published::Function, 0);

    fn is_block_cold(&self, block: Block) -> bool {
        self.1.get(block.index()) == Some(&true)
    }
}

impl core::fmt::Debug for SerializableFunction {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        self.0.fmt(f)
    }
}
