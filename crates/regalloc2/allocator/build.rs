//! Hashes the sources that decide which code Cranelift gets, for the cache key and the report.
//! A version number would not do: it stays the same from one commit to the next.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for package in ["allocator", "interface", "proof", "regalloc2"] {
        let sources = format!("../../{package}/src");
        println!("cargo::rerun-if-changed={sources}");
        hash(sources.as_ref(), &mut hasher)?;
    }
    println!("cargo::rustc-env=TRACERA_BUILD={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash(entry, hasher))
    } else {
        (path, fs::read(path)?).hash(hasher);
        Ok(())
    }
}
