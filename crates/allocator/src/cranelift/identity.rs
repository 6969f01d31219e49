//! Which tracera this is.

use crate::Options;
use regalloc2::socket::BUILTIN_VERSION;
use std::format;
use std::string::{String, ToString};

/// The release of tracera.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A hash of the sources that were built, from the build script of the stand-in's allocator. Only the
/// benchmarks build this module outside the stand-in.
pub(super) const BUILD: &str = match option_env!("TRACERA_BUILD") {
    Some(hash) => hash,
    None => "benchmark",
};

/// A short name for this build of tracera with `options`, fit for a folder name. It changes with any
/// change to the sources of the allocator, the proof or the stand-in.
///
/// Wasmtime's compilation cache does not know which allocator ran, so it would hand back code that
/// another one made. Give each key a cache folder of its own.
pub fn cache_key(options: &Options) -> String {
    // FNV-1a, because the hashers of `std` may change between releases.
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = options
        .to_string()
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325, step);
    format!("tracera-{VERSION}-{BUILD}-{hash:016x}")
}

pub(super) fn ion_cache_key() -> String {
    format!("tracera-{VERSION}-{BUILD}-ion-{BUILTIN_VERSION}")
}
