//! Owns one LLVM pass builder, set up for one module's target, with its analyses and passes.

use std::marker::PhantomData;
use std::ptr;
use std::rc::Rc;

use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::{AsValueRef, FunctionValue};

use super::Pipeline;
use crate::bridge::{self, FirstError};
use crate::{Error, ffi, target};

/// Every method relies on `raw` being live until the manager is dropped.
pub(super) struct Manager<'ctx> {
    raw: *mut ffi::Manager,
    /// The C++ side points to these two.
    first_error: Rc<FirstError>,
    _machine: Option<TargetMachine>,
    has_function_pipeline: bool,
    context: PhantomData<&'ctx ()>,
}

impl<'ctx> Manager<'ctx> {
    /// A manager with no passes yet.
    pub fn new(pipeline: &Pipeline, module: &Module<'ctx>) -> Result<Self, Error> {
        let options = &pipeline.options;
        let machine = target::machine_for(module, options.cpu.as_deref())?;
        let tuning = ffi::Tuning {
            opt_level: options.opt_level.into(),
            size_level: options.size_level.into(),
            // Without the module pipeline no level was chosen, and a list means what it does in `opt`.
            inline_threshold: match options.module_pipeline {
                true => options.inline_threshold().into(),
                false => ffi::DEFAULT_THRESHOLD,
            },
            loop_vectorize: options.loop_vectorize,
            slp_vectorize: options.slp_vectorize,
        };
        let first_error = Rc::new(FirstError::new());
        let raw_machine = machine
            .as_ref()
            .map_or(ptr::null_mut(), TargetMachine::as_mut_ptr);
        // SAFETY: `Pipeline::new` checked the levels and builtins. The machine and the error cell
        // are freed after `raw`.
        let raw = unsafe {
            let raw = ffi::tracera_manager_new(module.as_mut_ptr(), raw_machine, &tuning);
            if !options.builtins {
                ffi::tracera_disable_all_builtins(raw);
            }
            for &builtin in &pipeline.disabled_builtins {
                ffi::tracera_disable_builtin(raw, builtin);
            }
            ffi::tracera_register_analyses(raw);
            bridge::register(ffi::tracera_manager_builder(raw), Some(&first_error));
            raw
        };
        Ok(Self {
            raw,
            first_error,
            _machine: machine,
            has_function_pipeline: options.opt_level > 0,
            context: PhantomData,
        })
    }

    pub fn add_list(&mut self, list: &str) -> Result<(), Error> {
        // SAFETY: the builder and the passes belong to `raw`.
        let parsed = unsafe {
            let builder = ffi::tracera_manager_builder(self.raw);
            bridge::append(builder, ffi::tracera_manager_passes(self.raw), list)
        };
        // What one of our passes says of its parameters is more exact than what LLVM makes of it.
        self.outcome().and(parsed)
    }

    pub fn add_function_pipeline(&mut self) {
        if self.has_function_pipeline {
            // SAFETY: the level is above 0.
            unsafe { ffi::tracera_add_function_pipeline(self.raw) }
        }
    }

    /// Makes the function passes a module pass that runs them on each function.
    pub fn nest_function_passes(&mut self) {
        if self.has_function_pipeline {
            // SAFETY: `raw` is live.
            unsafe { ffi::tracera_nest_function_passes(self.raw) }
        }
    }

    pub fn add_module_pipeline(&mut self) {
        // SAFETY: `raw` is live.
        unsafe { ffi::tracera_add_module_pipeline(self.raw) }
    }

    pub fn describe(&self) -> String {
        // SAFETY: `raw` is live.
        let text = unsafe { ffi::tracera_describe_passes(self.raw) }.text();
        text.unwrap_or_default()
    }

    /// Runs the module passes on a module that verifies. The analyses go with the manager.
    pub fn run(self, module: &Module<'ctx>) -> Result<(), Error> {
        // SAFETY: `raw` and the module are live.
        unsafe { ffi::tracera_run_module_passes(self.raw, module.as_mut_ptr()) };
        self.outcome()
    }

    /// Runs the function passes on a definition that verifies.
    pub fn run_function(&mut self, function: FunctionValue<'ctx>) {
        // SAFETY: `raw` and the function are live.
        unsafe { ffi::tracera_run_function_passes(self.raw, function.as_value_ref()) }
    }

    fn outcome(&self) -> Result<(), Error> {
        self.first_error.get().cloned().map_or(Ok(()), Err)
    }
}

impl Drop for Manager<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from `tracera_manager_new`, and is freed only here.
        unsafe { ffi::tracera_manager_free(self.raw) }
    }
}
