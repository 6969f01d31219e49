//! The entry point for `opt -load-pass-plugin` and `clang -fpass-plugin`.
//!
//! It makes our passes known by name. Clang takes no list of passes, so the plugin also adds one
//! to the start of every default pipeline.

use std::ffi::{c_char, c_void};
use std::{env, process, ptr};

use crate::bridge;
use crate::ffi::{self, ModulePasses, PassBuilder};
use crate::passes::PLUGIN_DEFAULT;

/// The variable that holds the passes to add to default pipelines.
const VARIABLE: &str = "TRACERA_PASSES";

/// `llvm::PassPluginLibraryInfo`, in version 2 of the plugin interface.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut PassBuilder),
    before_code_generation: *const c_void,
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    PluginInfo {
        api_version: 2,
        name: c"tracera".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register,
        before_code_generation: ptr::null(),
    }
}

unsafe extern "C" fn register(builder: *mut PassBuilder) {
    // SAFETY: the host passes its live builder.
    unsafe {
        bridge::register(builder, None);
        ffi::tracera_at_pipeline_start(builder, add_to_default_pipeline);
    }
}

unsafe extern "C" fn add_to_default_pipeline(builder: *mut PassBuilder, passes: *mut ModulePasses) {
    thread_local! {
        /// Whether the list is being parsed: if it holds a default pipeline, LLVM calls back here.
        static PARSING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    }
    let list = match env::var_os(VARIABLE) {
        Some(list) => list.to_string_lossy().trim().to_owned(),
        None => PLUGIN_DEFAULT.join(","),
    };
    if list.is_empty() || PARSING.replace(true) {
        return;
    }
    // SAFETY: the host passes its live builder and pass manager.
    if let Err(error) = unsafe { bridge::append(builder, passes, &list) } {
        // There is no module yet through which to report, and no way to return an error.
        eprintln!("error: {VARIABLE}: {error}");
        process::exit(1);
    }
    PARSING.set(false);
}
