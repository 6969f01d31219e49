//! Wasmtime's C API as a shared library that installs tracera when it is loaded.

use std::ffi::{CStr, c_char};
use std::io::Write;
use std::path::Path;
use wasmtime::{Cache, Config, Result};
use wasmtime_c_api::{wasm_config_t, wasmtime_error_t};

/// The loader calls this before the program can make an engine.
#[used]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static ON_LOAD: extern "C" fn() = start;

/// The C API has no way to refuse an engine, so a wrong setting ends the process before it has
/// done any work with Wasmtime.
extern "C" fn start() {
    if let Err(error) = tracera_drop_in::start() {
        _ = writeln!(std::io::stderr(), "libwasmtime: error: {error:#}");
        std::process::exit(1);
    }
}

/// As in Wasmtime, but tracera's code is kept apart from that of any other allocator.
///
/// # Safety
///
/// `path` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wasmtime_config_cache_config_load(
    config: &mut wasm_config_t,
    path: *const c_char,
) -> Option<Box<wasmtime_error_t>> {
    const { assert!(size_of::<wasm_config_t>() == size_of::<Config>()) };
    // SAFETY: `wasm_config_t` is `repr(C)`, and its only field is a `Config`.
    let config = unsafe { &mut *std::ptr::from_mut(config).cast::<Config>() };
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
    let loaded = load_cache(config, path);
    loaded.err().map(|error| Box::new(error.into()))
}

fn load_cache(config: &mut Config, path: Option<&CStr>) -> Result<()> {
    let path = path.map(CStr::to_str).transpose()?.map(Path::new);
    config.cache(Some(Cache::new(tracera_drop_in::cache(path)?)?));
    Ok(())
}
