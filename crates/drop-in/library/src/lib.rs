//! Wasmtime's C API with tracera inside. The patch does the switching. This adds a cache of tracera's
//! own, and checks the environment when the library is loaded.

use regalloc2::tracera::cranelift as tracera;
use std::ffi::{CStr, c_char};
use std::path::Path;
use wasmtime::error::Context;
use wasmtime::{Cache, CacheConfig, Config, Result};
use wasmtime_c_api::{wasm_config_t, wasmtime_error_t};

/// The loader calls this before the program can make an engine.
#[used]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static ON_LOAD: extern "C" fn() = start;

extern "C" fn start() {
    tracera::start(&format!("Wasmtime {}", wasmtime_environ::VERSION));
}

/// As in Wasmtime, whose own cache key does not cover the allocator, but in a subfolder for tracera.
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
    let mut cache = CacheConfig::from_file(path)?;
    let shared = cache.directory().context("the cache has no folder")?;
    cache.with_directory(shared.join(tracera::environment_cache_key()));
    config.cache(Some(Cache::new(cache)?));
    Ok(())
}
