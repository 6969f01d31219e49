//! The published crate's symbolic checker, for this crate's `Function` and `Output`.

use crate::function::Published;
use crate::{Function, MachineEnv, Output};
pub use published::checker::{CheckerError, CheckerErrors};

/// Checks that an allocation keeps the data flow of a function.
pub struct Checker<'a, F: Function> {
    function: &'a F,
    env: &'a MachineEnv,
    output: Option<published::Output>,
}

impl<'a, F: Function> Checker<'a, F> {
    /// A checker for allocations of `f`.
    pub fn new(f: &'a F, machine_env: &'a MachineEnv) -> Self {
        Self {
            function: f,
            env: machine_env,
            output: None,
        }
    }

    /// Names the allocation to check.
    pub fn prepare(&mut self, out: &Output) {
        out.clone()
            .swap_with(self.output.insert(Default::default()));
    }

    /// Checks the prepared allocation.
    pub fn run(self) -> Result<(), CheckerErrors> {
        let function = Published(self.function);
        let mut checker = published::checker::Checker::new(&function, self.env);
        if let Some(output) = &self.output {
            checker.prepare(output);
        }
        checker.run()
    }
}

impl<F: Function> core::fmt::Debug for Checker<'_, F> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.debug_struct("Checker").finish_non_exhaustive()
    }
}
