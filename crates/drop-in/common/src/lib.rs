//! What both drop-in builds add to Wasmtime: they install tracera as the environment says, report
//! on request, and keep their compiled code apart in the cache.

use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;
use tracera::Options;
use wasmtime::error::Context;
use wasmtime::{CacheConfig, Result, bail};

const OPTIONS: &str = "TRACERA_OPTIONS";
const REPORT: &str = "TRACERA_REPORT";

/// The release of Wasmtime inside.
pub const WASMTIME_VERSION: &str = wasmtime_environ::VERSION;
/// The release of tracera inside.
pub const TRACERA_VERSION: &str = env!("CARGO_PKG_VERSION");

static CACHE_KEY: OnceLock<String> = OnceLock::new();

/// Installs tracera for the rest of the process.
pub fn start() -> Result<()> {
    let mut options = Options::default();
    let applied = options.apply(&variable(OPTIONS));
    applied.with_context(|| format!("in {OPTIONS}"))?;
    match variable(REPORT).trim().to_ascii_lowercase().as_str() {
        "" | "0" | "false" => {}
        // A WASI program ends the process from within Wasmtime, so only this hook sees every end.
        // SAFETY: `report` takes no argument and does not unwind.
        "1" | "true" => _ = unsafe { libc::atexit(report) },
        other => bail!("{REPORT} is `{other}`, but must be 1 or 0"),
    }
    CACHE_KEY.get_or_init(|| tracera::cranelift::cache_key(&options));
    tracera::cranelift::install(options);
    Ok(())
}

/// The cache that `file`, or else Wasmtime's default file, describes, moved to a subfolder for
/// this tracera and its options. Wasmtime's own key does not cover the allocator.
pub fn cache(file: Option<&Path>) -> Result<CacheConfig> {
    let key = CACHE_KEY.get().context("tracera has not been started")?;
    let mut cache = CacheConfig::from_file(file)?;
    let shared = cache.directory().context("the cache has no folder")?;
    cache.with_directory(shared.join(key));
    Ok(cache)
}

fn variable(name: &str) -> String {
    let value = std::env::var_os(name).unwrap_or_default();
    value.to_string_lossy().into_owned()
}

extern "C" fn report() {
    // Nothing is left to do if standard error is closed.
    _ = writeln!(
        std::io::stderr(),
        "tracera {TRACERA_VERSION} in Wasmtime {WASMTIME_VERSION}: {}",
        tracera::cranelift::totals()
    );
}
