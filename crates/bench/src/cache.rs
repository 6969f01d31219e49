//! Keeps what is slow to make.
//!
//! An entry depends on its module, the engine's settings and the release of Ion. Those of Ion and
//! Fastalloc lie under testbed/cache, which checkouts may share. One that tracera made lies under
//! target/bench-cache and also depends on this very executable, so a rebuilt allocator never meets
//! its old code.

use anyhow::Result;
use regalloc2::socket::BUILTIN_VERSION;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use tracera_host::contender::Contender;
use tracera_host::output;
use wasmtime::Engine;

/// What `make` gives for `module` with `contender` and `engine`. `kind` tells entries apart.
pub fn get(
    kind: &str,
    module: &str,
    engine: &Engine,
    contender: &Contender,
    make: impl FnOnce(&[u8]) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let source = crate::read(module)?;
    let (folder, built) = match contender {
        Contender::Trace(_) => {
            let built = fs::metadata(std::env::current_exe()?)?.modified()?;
            ("target/bench-cache", Some(built))
        }
        Contender::Ion | Contender::Fastalloc => ("testbed/cache", None),
    };
    // The stamp is not part of the name, so a stale entry is replaced and does not pile up.
    let stamp = hash((&source, built)).to_le_bytes();
    let key = hash((
        engine.precompile_compatibility_hash(),
        format!("{contender:?} {BUILTIN_VERSION}"),
    ));
    let folder = crate::root().join(folder);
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

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
