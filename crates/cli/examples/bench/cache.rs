//! Keeps what is slow to make under target/bench-cache.
//!
//! An entry depends on its module and the engine's settings. One that tracera made also depends on
//! this very executable, so a rebuilt allocator never meets its old code.

use anyhow::Result;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use tracera_cli::contender::Contender;
use tracera_cli::{output, testbed};
use wasmtime::Engine;

/// What `make` gives for `module` with `contender` and `engine`. `kind` tells entries apart.
pub fn get(
    kind: &str,
    module: &str,
    engine: &Engine,
    contender: &Contender,
    make: impl FnOnce(&[u8]) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let source = testbed::read(module)?.bytes;
    let built = match contender {
        Contender::Trace(_) => Some(fs::metadata(std::env::current_exe()?)?.modified()?),
        Contender::Ion | Contender::Fastalloc => None,
    };
    // The stamp is not part of the name, so a stale entry is replaced and does not pile up.
    let stamp = hash((&source, built)).to_le_bytes();
    let key = hash((
        engine.precompile_compatibility_hash(),
        format!("{contender:?}"),
    ));
    let folder = testbed::root().join("target/bench-cache");
    let path = folder.join(format!("{module}-{contender}-{key:016x}.{kind}"));
    if let Some(entry) = fs::read(&path).unwrap_or_default().strip_prefix(&stamp) {
        return Ok(entry.to_vec());
    }
    let entry = make(&source)?;
    fs::create_dir_all(folder)?;
    output::write(Some(&path), |to| {
        Ok(to.write_all(&[&stamp, &entry[..]].concat())?)
    })?;
    Ok(entry)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
