//! Finds the target machine for a module, which gives the optimiser its cost model.

use std::ffi::CString;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::module::Module;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};

use crate::{Error, ffi};

/// Registers every target that this LLVM was built with.
pub(crate) fn initialize() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| Target::initialize_all(&InitializationConfig::default()));
}

/// The machine for the module's triple, or `None` if LLVM has no back end for it, as for `spir64`.
pub(crate) fn machine_for(
    module: &Module<'_>,
    cpu: Option<&str>,
) -> Result<Option<TargetMachine>, Error> {
    initialize();
    let triple = module.get_triple();
    let unknown = |cpu| {
        let triple = triple.as_str().to_string_lossy();
        Error::Options(format!(
            "Cpu: the module's target `{triple}` has no processor `{cpu}`"
        ))
    };
    let Ok(target) = Target::from_triple(&triple) else {
        return cpu.map_or(Ok(None), |cpu| Err(unknown(cpu.to_owned())));
    };
    let (cpu, features) = match cpu {
        Some(cpu) if cpu.eq_ignore_ascii_case("native") => (
            TargetMachine::get_host_cpu_name().to_string(),
            TargetMachine::get_host_cpu_features().to_string(),
        ),
        cpu => (cpu.unwrap_or_default().to_owned(), String::new()),
    };
    // LLVM would only warn of an unknown processor, and may abort later for want of its features.
    let known = |name: CString| {
        // SAFETY: the target is registered, and both names are C strings.
        unsafe { ffi::tracera_is_cpu(target.as_mut_ptr(), triple.as_ptr(), name.as_ptr()) }
    };
    if !cpu.is_empty() && !CString::new(cpu.as_str()).is_ok_and(known) {
        return Err(unknown(cpu));
    }
    Ok(target.create_target_machine(
        &triple,
        &cpu,
        &features,
        OptimizationLevel::Default,
        RelocMode::Default,
        CodeModel::Default,
    ))
}
