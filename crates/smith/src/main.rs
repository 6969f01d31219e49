//! `tracera-smith FOLDER FROM TO` writes `FOLDER/SEED.wasm` for each seed from FROM up to TO.
//!
//! A module imports nothing, has no start function, exports everything, ends every call, and
//! behaves the same on every machine.

use std::error::Error;
use std::path::Path;
use wasm_smith::{Config, Module};

/// How many calls and loop iterations an instance may run. It also bounds the depth of the stack.
const FUEL: u32 = 400;

fn module(seed: u64) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let config = Config {
        allow_start_export: false,
        canonicalize_nans: true,
        // Without traps a call gets further.
        disallow_traps: rng.u8(..4) != 0,
        exceptions_enabled: rng.bool(),
        export_everything: true,
        gc_enabled: rng.u8(..4) == 0,
        limit_arrays_in_const_exprs: true,
        max_data_segments: 2,
        max_element_segments: 2,
        max_funcs: 8,
        max_globals: 20,
        max_imports: 0,
        max_instructions: 2000,
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        max_table_elements: 100,
        max_tags: 4,
        max_types: 10,
        memory_max_size_required: true,
        min_funcs: 4,
        min_memories: 1,
        min_types: 4,
        relaxed_simd_enabled: false,
        simd_enabled: rng.bool(),
        table_max_size_required: true,
        threads_enabled: false,
        wide_arithmetic_enabled: true,
        ..Config::default()
    };
    // A zero byte ends a function's body, so leaving them out makes bodies long.
    let bytes: Vec<u8> = (0..20_000)
        .map(|_| rng.u8(u8::from(!seed.is_multiple_of(4))..))
        .collect();
    let mut module = Module::new(config, &mut arbitrary::Unstructured::new(&bytes))?;
    module.ensure_termination(FUEL)?;
    Ok(module.to_bytes())
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [folder, from, to] = &args[..] else {
        return Err("usage: tracera-smith FOLDER FROM TO".into());
    };
    std::fs::create_dir_all(folder)?;
    for seed in from.parse()?..to.parse()? {
        std::fs::write(
            Path::new(folder).join(format!("{seed}.wasm")),
            module(seed)?,
        )?;
    }
    Ok(())
}
