//! Declares the C++ wrappers in `cpp/`.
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
    /// Takes over a string that the C API returned for `LLVMDisposeMessage` to free.
    pub unsafe fn adopt(text: *mut c_char) -> Self {
        Self(text)
    }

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

/// As an inlining threshold, lets LLVM choose one for the level.
pub const DEFAULT_THRESHOLD: c_int = -1;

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
    /// Takes an index that [`tracera_builtin_name`] knows.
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
    /// The name as the source spells it, or as it is if it is not mangled.
    pub fn tracera_demangle(name: *const u8, length: usize) -> Message;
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
    /// A static name from LLVM's table of library functions, or null past its end.
    pub fn tracera_builtin_name(index: c_uint, length: &mut usize) -> *const u8;
    pub fn tracera_is_cpu(target: LLVMTargetRef, triple: *const c_char, cpu: *const c_char)
    -> bool;
    /// Reports an error through the host's diagnostics, which fails its compilation.
    pub fn tracera_emit_error(module: LLVMModuleRef, text: *const u8, length: usize);
}

// cpp/ir.cpp
unsafe extern "C" {
    /// Leaves an external declaration with no metadata. The comdat stays.
    pub fn tracera_delete_body(function: LLVMValueRef);
    /// What in a definition's body forbids inlining it anywhere.
    pub fn tracera_why_not_inlinable(function: LLVMValueRef) -> Message;
    /// Inlines a direct call, or changes nothing and says why.
    pub fn tracera_inline_call(call: LLVMValueRef) -> Message;
    /// Whether this very body is the one that will run, whatever else is linked in.
    pub fn tracera_has_exact_definition(function: LLVMValueRef) -> bool;
    pub fn tracera_is_removable_if_unused(instruction: LLVMValueRef) -> bool;
    pub fn tracera_is_lifetime_marker(instruction: LLVMValueRef) -> bool;
    pub fn tracera_operand_index(used: LLVMUseRef) -> c_uint;
    /// Drops, from a direct call and its callee, the attributes that a poison argument would break.
    pub fn tracera_allow_poison_argument(call: LLVMValueRef, index: c_uint);
    /// A new, uninitialised stack slot that a call can copy its `byval` argument from. Null if the
    /// argument is not `byval`.
    pub fn tracera_scratch_for_byval(call: LLVMValueRef, index: c_uint) -> LLVMValueRef;
    /// Makes a function of `new_type` in the old one's place, and gives it the old one's name,
    /// properties, metadata and blocks. Its parameters stand for the old ones listed in `kept`.
    /// No use of the old function or its parameters changes.
    pub fn tracera_move_function(
        function: LLVMValueRef,
        new_type: LLVMTypeRef,
        kept: *const c_uint,
        count: usize,
    ) -> LLVMValueRef;
    /// Inserts before a `call` or `invoke` its like, with another callee and the `kept` arguments.
    pub fn tracera_copy_call(
        call: LLVMValueRef,
        callee: LLVMValueRef,
        kept: *const c_uint,
        count: usize,
    ) -> LLVMValueRef;
    /// The name lives as long as the context.
    pub fn tracera_metadata_kind_name(
        context: LLVMContextRef,
        kind: c_uint,
        length: &mut usize,
    ) -> *const u8;
    /// A function's attachment of this kind, or null.
    pub fn tracera_get_metadata(function: LLVMValueRef, kind: c_uint) -> LLVMMetadataRef;
    /// Frees an aggregate constant that has no uses.
    pub fn tracera_destroy_constant(constant: LLVMValueRef);
    pub fn tracera_clear_named_metadata(node: LLVMNamedMDNodeRef);
}

// cpp/link.cpp
#[cfg(all(feature = "cli", feature = "plugin"))]
unsafe extern "C" {
    /// Moves the `parts` into `whole` and frees them. The first definition of a name wins. Those
    /// after the first `own` parts become internal, so that the unused ones can be deleted.
    pub fn tracera_join(
        whole: LLVMModuleRef,
        parts: *mut LLVMModuleRef,
        count: usize,
        own: usize,
    ) -> Message;
}
