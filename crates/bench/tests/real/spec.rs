//! The WebAssembly specification's scripts get as far with tracera, under its checker, as with Ion.
//!
//! Some fail with Ion, mostly where an old proposal calls invalid what a later one allows. Such a
//! script must stop at the very same directive.

use crate::{builders, checked, is_long, settings};
use anyhow::{Context, Result};
use regalloc2::socket::Plug;
use std::fs;
use std::path::{Path, PathBuf};
use tracera_cli::wasm::script;
use tracera_host::contender::Contender;
use tracera_host::{socket, wasm};
use wasmtime::Engine;

/// The current version, and the proposals that Wasmtime supports.
const FOLDERS: [&str; 18] = [
    "wasm-v3",
    "wasm-latest",
    "proposals/bulk-memory",
    "proposals/custom-page-sizes",
    "proposals/exceptions",
    "proposals/extended-const",
    "proposals/function-references",
    "proposals/gc",
    "proposals/memory64",
    "proposals/multi-memory",
    "proposals/multi-value",
    "proposals/nontrapping-float-to-int-conversions",
    "proposals/reference-types",
    "proposals/relaxed-simd",
    "proposals/simd",
    "proposals/tail-call",
    "proposals/threads",
    "proposals/wide-arithmetic",
];

fn scripts(folder: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(testbed::root().join("testbed/spec").join(folder));
    let entries = entries.context("run `scripts/fetch-testbed spec`")?;
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "wast")
    });
    paths.sort();
    Ok(paths)
}

fn run(engine: &Engine, script: &Path, plug: &Plug) -> Result<()> {
    let (name, text) = (script.to_string_lossy(), fs::read(script)?);
    socket::with_plug(plug.clone(), || script::run(engine, &name, &text))
}

#[test]
fn whatever_passes_with_ion_passes_with_tracera() -> Result<()> {
    let (engine, ion) = (wasm::engine(None)?, Contender::Ion.plug());
    let ours = if is_long() { settings() } else { builders() };
    let ours: Vec<_> = ours
        .iter()
        .map(|options| (options, checked(options)))
        .collect();
    for folder in FOLDERS {
        let (scripts, mut passed) = (scripts(folder)?, 0);
        for script in &scripts {
            let mut failed = false;
            for (options, plug) in &ours {
                let Err(error) = run(&engine, script, plug) else {
                    continue;
                };
                let with_ion = run(&engine, script, &ion)
                    .err()
                    .map(|error| error.to_string());
                assert_eq!(
                    with_ion,
                    Some(error.to_string()),
                    "{} with {options}: {error:#}",
                    script.display()
                );
                failed = true;
            }
            if failed {
                println!(
                    "stops early with Ion too: {folder}/{}",
                    script.file_name().unwrap_or_default().display()
                );
            }
            passed += usize::from(!failed);
        }
        println!("{folder}: {passed} of {} scripts pass", scripts.len());
        // A proposal that was switched off would fail alike with both allocators.
        assert!(
            passed > 0 && 2 * passed >= scripts.len(),
            "most of {folder} does not run"
        );
    }
    Ok(())
}
