//! The published crate's symbolic checker, for this crate's `Function` and `Output`.

use crate::narrow::Narrow;
use crate::{Allocation, Function, Inst, MachineEnv, Operand, Output, VReg};
use core::fmt::{self, Debug};
use core::hash::BuildHasherDefault;
use core::ops::Range;
pub use published::checker::CheckerErrors;

/// The kinds of fault that [`CheckerErrors`] prints. As in the published crate, no function
/// returns one.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum CheckerError {
    MissingAllocation {
        inst: Inst,
        op: Operand,
    },
    UnknownValueInAllocation {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
    },
    ConflictedValueInAllocation {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
    },
    IncorrectValuesInAllocation {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
        actual: hashbrown::HashSet<VReg, BuildHasherDefault<rustc_hash::FxHasher>>,
    },
    ConstraintViolated {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
    },
    AllocationIsNotReg {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
    },
    AllocationIsNotFixedReg {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
    },
    AllocationIsNotReuse {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
        expected_alloc: Allocation,
    },
    AllocationIsNotStack {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
    },
    StackToStackMove {
        into: Allocation,
        from: Allocation,
    },
    AllocationOutsideLimit {
        inst: Inst,
        op: Operand,
        alloc: Allocation,
        range: Range<usize>,
    },
}

/// Checks that an allocation keeps the data flow of a function.
pub struct Checker<'a, F: Function> {
    function: &'a F,
    env: &'a MachineEnv,
    output: Option<published::Output>,
    is_refused: bool,
}

impl<'a, F: Function> Checker<'a, F> {
    /// A checker for allocations of `f`.
    pub fn new(f: &'a F, machine_env: &'a MachineEnv) -> Checker<'a, F> {
        Self {
            function: f,
            env: machine_env,
            output: None,
            is_refused: false,
        }
    }

    /// Names the allocation to check.
    pub fn prepare(&mut self, out: &Output) {
        self.is_refused = tracera::refusal::is(out);
        out.clone()
            .swap_with(self.output.insert(Default::default()));
    }

    /// Checks the prepared allocation. The output for a function that is [past the
    /// limits](crate::run_with_ctx) passes, so that Cranelift goes on to give its error.
    ///
    /// # Panics
    ///
    /// If some 2^21 values outlive their blocks, which is more than the checker of 0.14 can name.
    pub fn run(self) -> Result<(), CheckerErrors> {
        if self.is_refused {
            return Ok(());
        }
        let mut tables = Default::default();
        let function = Narrow::new(self.function, &mut tables)
            .expect("too many values outlive their blocks for the checker of regalloc2 0.14");
        let mut checker = published::checker::Checker::new(&function, self.env);
        if let Some(output) = &self.output {
            checker.prepare(output);
        }
        checker.run()
    }
}

impl<'a, F: Function> Debug for Checker<'a, F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Checker").finish_non_exhaustive()
    }
}
