//! Declares the C++ wrappers of `cpp/pass_builder.cpp`, `cpp/support.cpp` and `cpp/ir.cpp`.
//!
//! Every pointer must be live and of the kind its name says; LLVM checks neither.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use inkwell::llvm_sys::core::LLVMDisposeMessage;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::target_machine::{LLVMTargetMachineRef, LLVMTargetRef};

/// `llvm::PassBuilder`.
pub enum PassBuilder {}
/// `llvm::ModulePassManager`.
pub enum ModulePasses {}
/// A pass builder with its analyses and the passes built so far.
pub enum Manager {}

/// Text from C++, or null where a wrapper has no complaint.
#[must_use]
#[repr(transparent)]
pub struct Message(*mut c_char);

impl Message {
    /// The text, if there is one.
    pub fn text(self) -> Option<String> {
        // SAFETY: a non-null message is a C string that lives until `self` is dropped.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })?;
        Some(text.to_string_lossy().trim_end().to_owned())
    }

    /// Reads the text as a complaint.
    pub fn into_result(self) -> Result<(), String> {
        self.text().map_or(Ok(()), Err)
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: the message came from `LLVMCreateMessage`, or is null.
        unsafe { LLVMDisposeMessage(self.0) }
    }
}

/// How LLVM reaches the passes written in Rust.
#[repr(C)]
pub struct Callbacks {
    /// Handed back to `create` and `run`.
    pub state: *const c_void,
    /// Makes the pass that a pipeline element names, or returns null if it is not ours.
    pub create: unsafe extern "C" fn(*const c_void, *const u8, usize) -> *mut c_void,
    /// Runs a pass and says whether it changed the module.
    pub run: unsafe extern "C" fn(*const c_void, *mut c_void, LLVMModuleRef) -> bool,
    /// Frees a pass.
    pub destroy: unsafe extern "C" fn(*mut c_void),
}

/// What shapes LLVM's default pipelines. The levels must be in range.
#[repr(C)]
pub struct Tuning {
    pub opt_level: c_uint,
    pub size_level: c_uint,
    pub inline_threshold: c_int,
    pub loop_vectorize: bool,
    pub slp_vectorize: bool,
}

// cpp/pass_builder.cpp
#[allow(improper_ctypes, reason = "the empty enums are only ever pointed to")]
unsafe extern "C" {
    /// Lets the builder's pipeline parser make our passes.
    pub fn tracera_register_passes(builder: *mut PassBuilder, callbacks: Callbacks);
    /// Lets options such as `-print-after` name a pass. The name must outlive the builder.
    pub fn tracera_name_pass(builder: *mut PassBuilder, name: *const u8, length: usize);
    /// Has `add` called whenever the builder starts a default pipeline.
    #[cfg(feature = "plugin")]
    pub fn tracera_at_pipeline_start(
        builder: *mut PassBuilder,
        add: unsafe extern "C" fn(*mut PassBuilder, *mut ModulePasses),
    );
    /// Appends a list in LLVM's pipeline syntax: all of it or, on an error, none.
    pub fn tracera_parse_passes(
        builder: *mut PassBuilder,
        passes: *mut ModulePasses,
        text: *const u8,
        length: usize,
    ) -> Message;
    /// The target machine may be null, and must outlive the manager.
    pub fn tracera_manager_new(
        module: LLVMModuleRef,
        machine: LLVMTargetMachineRef,
        tuning: &Tuning,
    ) -> *mut Manager;
    pub fn tracera_manager_free(manager: *mut Manager);
    pub fn tracera_manager_builder(manager: *mut Manager) -> *mut PassBuilder;
    pub fn tracera_manager_passes(manager: *mut Manager) -> *mut ModulePasses;
    pub fn tracera_disable_all_builtins(manager: *mut Manager);
    /// Takes an index from [`tracera_find_builtin`].
    pub fn tracera_disable_builtin(manager: *mut Manager, index: c_uint);
    /// Must follow the disabling of builtins, and precede any run.
    pub fn tracera_register_analyses(manager: *mut Manager);
    pub fn tracera_add_module_pipeline(manager: *mut Manager);
    /// LLVM has no function pipeline for level 0.
    pub fn tracera_add_function_pipeline(manager: *mut Manager);
    /// Moves the function passes to the end of the module passes.
    pub fn tracera_nest_function_passes(manager: *mut Manager);
    /// The module passes, in LLVM's pipeline syntax.
    pub fn tracera_describe_passes(manager: *mut Manager) -> Message;
    pub fn tracera_run_module_passes(manager: *mut Manager, module: LLVMModuleRef);
    pub fn tracera_run_function_passes(manager: *mut Manager, function: LLVMValueRef);
}

// cpp/support.cpp
unsafe extern "C" {
    /// Parses into an empty module. A zero byte must follow the text.
    pub fn tracera_parse_text(
        module: LLVMModuleRef,
        text: *const u8,
        length: usize,
        line: &mut c_int,
        column: &mut c_int,
    ) -> Message;
    /// Verifies all but the debug info.
    pub fn tracera_verify_code(module: LLVMModuleRef) -> Message;
    /// Strips outdated or broken debug info, with a warning. The code must verify.
    pub fn tracera_upgrade_debug_info(module: LLVMModuleRef);
    pub fn tracera_is_bitcode(bytes: *const u8, length: usize) -> bool;
    pub fn tracera_parse_bitcode(
        context: LLVMContextRef,
        bytes: *const u8,
        length: usize,
        name: *const c_char,
        module: &mut LLVMModuleRef,
    ) -> Message;
    /// Sets process-wide options. The first argument is the program's name.
    pub fn tracera_parse_options(count: c_int, arguments: *const *const c_char) -> Message;
    /// Looks up a function of the C library in LLVM's table.
    pub fn tracera_find_builtin(name: *const u8, length: usize, index: &mut c_uint) -> bool;
    pub fn tracera_is_cpu(target: LLVMTargetRef, triple: *const c_char, cpu: *const c_char)
    -> bool;
    /// Reports an error through the host's diagnostics, which fails its compilation.
    pub fn tracera_emit_error(module: LLVMModuleRef, text: *const u8, length: usize);
}
