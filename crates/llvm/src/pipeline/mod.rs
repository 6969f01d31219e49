//! Builds and runs LLVM's optimisation pipelines from a few switches.
//!
//! The target, its cost model and its C library come from each module's triple. Modules are
//! verified before and after, and an error leaves the caller's module as it was.

mod llvm_options;
mod manager;
mod options;
mod syntax;

use std::ffi::c_uint;
use std::slice;

use inkwell::llvm_sys::core::{LLVMCloneModule, LLVMGetGlobalParent};
use inkwell::module::Module;
use inkwell::values::{AsValueRef, FunctionValue};

use self::manager::Manager;
pub use self::options::PipelineOptions;
use crate::passes::PASSES;
use crate::read::verify;
use crate::{Error, ffi, suggest};

/// An optimisation pipeline. One serves any number of modules, targets and threads.
#[derive(Clone, Debug)]
pub struct Pipeline {
    options: PipelineOptions,
    /// The places of `options.disabled_builtins` in LLVM's table.
    disabled_builtins: Vec<c_uint>,
}

impl Pipeline {
    /// Checks `options`, and hands [`PipelineOptions::llvm_options`] to LLVM.
    ///
    /// # Errors
    /// [`Error::Options`] for a level out of range, an unknown builtin or a bad LLVM option. The
    /// list of passes and the processor depend on the target, so they are checked with a module.
    pub fn new(options: PipelineOptions) -> Result<Self, Error> {
        options.check_levels()?;
        let names = options.disabled_builtins.iter();
        let disabled_builtins = names
            .map(|name| find_builtin(name))
            .collect::<Result<_, _>>()?;
        llvm_options::apply(&options.llvm_options)?;
        Ok(Self {
            options,
            disabled_builtins,
        })
    }

    /// Runs the list of passes, the function pipeline and the module pipeline, as far as the
    /// options ask for them.
    ///
    /// # Errors
    /// If the module does not verify, the list is wrong, or a pass refuses the module. `module`
    /// then holds the IR it held before; if a pass refused, as a copy, so look its values up anew.
    pub fn run(&self, module: &mut Module<'_>) -> Result<(), Error> {
        verify(module)?;
        let manager = self.build(module)?;
        // Only our passes can fail, so only they are worth a copy to fall back on.
        let list = self.options.passes.as_deref().unwrap_or_default();
        let can_fail = PASSES.iter().any(|(name, _)| list.contains(name));
        // SAFETY: the copy is a new module of the same context.
        let copy = can_fail.then(|| unsafe { Module::new(LLVMCloneModule(module.as_mut_ptr())) });
        let outcome = manager.run(module).and_then(|()| verify_result(module));
        if let (Err(_), Some(copy)) = (&outcome, copy) {
            *module = copy;
        }
        outcome
    }

    /// Like [`run`](Self::run), for a caller that has no use for the module after an error. It
    /// never copies the module.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn transform<'ctx>(&self, module: Module<'ctx>) -> Result<Module<'ctx>, Error> {
        verify(&module)?;
        self.build(&module)?.run(&module)?;
        verify_result(&module)?;
        Ok(module)
    }

    /// The passes that [`run`](Self::run) would run on `module`, in LLVM's pipeline syntax.
    ///
    /// # Errors
    /// If the list of passes or the processor is wrong.
    pub fn describe(&self, module: &Module<'_>) -> Result<String, Error> {
        Ok(self.build(module)?.describe())
    }

    /// The function pipeline alone, for a JIT that optimises each function as it is finished.
    ///
    /// # Errors
    /// If the processor is wrong.
    pub fn function_pipeline<'m, 'ctx>(
        &self,
        module: &'m Module<'ctx>,
    ) -> Result<FunctionPipeline<'m, 'ctx>, Error> {
        let mut manager = Manager::new(self, module)?;
        manager.add_function_pipeline();
        Ok(FunctionPipeline { manager, module })
    }

    fn build<'ctx>(&self, module: &Module<'ctx>) -> Result<Manager<'ctx>, Error> {
        let mut manager = Manager::new(self, module)?;
        let list = self.options.passes.as_deref().unwrap_or_default().trim();
        if !list.is_empty() {
            manager.add_list(list)?;
        }
        if self.options.function_pipeline {
            manager.add_function_pipeline();
            manager.nest_function_passes();
        }
        if self.options.module_pipeline {
            manager.add_module_pipeline();
        }
        Ok(manager)
    }
}

/// LLVM's function simplification pipeline, for the functions of one module. It inlines nothing,
/// vectorises nothing, and at level 0 does nothing.
pub struct FunctionPipeline<'m, 'ctx> {
    manager: Manager<'ctx>,
    module: &'m Module<'ctx>,
}

impl<'ctx> FunctionPipeline<'_, 'ctx> {
    /// Optimises `function` and no other. A declaration is left as it is.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the function does not verify or belongs to another module.
    pub fn run(&mut self, function: FunctionValue<'ctx>) -> Result<(), Error> {
        let invalid = |message: &str| Error::Invalid {
            name: format!("function `{}`", function.get_name().to_string_lossy()),
            message: message.to_owned(),
        };
        // SAFETY: the function is live.
        if unsafe { LLVMGetGlobalParent(function.as_value_ref()) } != self.module.as_mut_ptr() {
            return Err(invalid("it belongs to another module than the pipeline"));
        }
        if function.get_first_basic_block().is_none() {
            return Ok(());
        }
        if !function.verify(false) {
            // Only the module's verifier gives its reasons.
            return Err(match verify(self.module) {
                Err(Error::Invalid { message, .. }) => invalid(&message),
                _ => invalid("the verifier rejects it"),
            });
        }
        self.manager.run_function(function);
        Ok(())
    }
}

/// Verifies a module after the passes, without blaming the input for what they did.
fn verify_result(module: &Module<'_>) -> Result<(), Error> {
    verify(module).map_err(|error| match error {
        Error::Invalid { name, message } => {
            let name = format!("what the passes made of {name}");
            Error::Invalid { name, message }
        }
        other => other,
    })
}

/// The place of `name` in LLVM's table of library functions.
fn find_builtin(name: &str) -> Result<c_uint, Error> {
    let name_at = |index| {
        let mut length = 0;
        // SAFETY: unless it is null, the result is a static string of that length.
        unsafe {
            let start = ffi::tracera_builtin_name(index, &mut length);
            (!start.is_null()).then(|| str::from_utf8(slice::from_raw_parts(start, length)))
        }
    };
    let names: Vec<_> = (0..)
        .map_while(name_at)
        .map(Result::unwrap_or_default)
        .collect();
    // Some names differ only in case, such as `_exit` and `_Exit`.
    let exact = names.iter().position(|known| *known == name);
    match exact.or_else(|| {
        names
            .iter()
            .position(|known| known.eq_ignore_ascii_case(name))
    }) {
        Some(index) => Ok(index as c_uint),
        None => Err(Error::Options(format!(
            "cannot disable the builtin `{name}`: LLVM knows no such library function{}",
            suggest::hint(name, names)
        ))),
    }
}
