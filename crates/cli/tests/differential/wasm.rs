//! wasm-smith's modules. Each exported function is called on a fresh instance.

use crate::agreed;
use anyhow::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use tracera_testing::{dice::Dice, seeds};
use wasmtime::{Engine, Extern, Instance, Module, Store, Trap, Val, ValType};

/// All that a call did.
#[derive(Debug, PartialEq)]
struct Outcome {
    function: String,
    /// The results, or the trap.
    ending: Result<Vec<String>, String>,
    globals: Vec<String>,
    memory: u64,
}

/// Of a reference, only whether it is null.
fn show(value: &Val) -> String {
    match value.ref_() {
        Some(reference) => format!("null: {}", reference.is_null()),
        None => format!("{value:?}"),
    }
}

/// `None` for a reference that cannot be null.
fn argument(dice: &mut Dice, ty: &ValType) -> Option<Val> {
    let number = (dice.below(1 << 16) as i64 - 100) * dice.pick(&[0, 1, 1, 0x0123_4567_89ab]);
    match ty {
        ValType::I32 => Some(Val::I32(number as i32)),
        ValType::I64 => Some(Val::I64(number)),
        ValType::F32 => Some((number as f32).into()),
        ValType::F64 => Some((number as f64).into()),
        ValType::V128 => Some(Val::V128((number as u128).wrapping_pow(5).into())),
        ValType::Ref(_) => Val::default_for_ty(ty),
    }
}

/// `None` if the module traps as it is instantiated, or the function cannot be given arguments.
fn call(module: &Module, name: &str, dice: &mut Dice) -> Option<Outcome> {
    let mut store = Store::new(module.engine(), ());
    let instance = Instance::new(&mut store, module, &[]).ok()?;
    let function = instance.get_func(&mut store, name)?;
    let ty = function.ty(&store);
    let args: Vec<Val> = ty
        .params()
        .map(|ty| argument(dice, &ty))
        .collect::<Option<_>>()?;
    let mut results = vec![Val::I32(0); ty.results().len()];
    let ending = match function.call(&mut store, &args, &mut results) {
        Ok(()) => Ok(results.iter().map(show).collect()),
        Err(error) => Err(error
            .downcast_ref()
            .map_or_else(|| error.root_cause().to_string(), Trap::to_string)),
    };
    let (mut globals, mut memory) = (Vec::new(), DefaultHasher::new());
    let exports = instance
        .exports(&mut store)
        .map(|export| export.into_extern());
    for export in exports.collect::<Vec<_>>() {
        match export {
            Extern::Global(global) => globals.push(show(&global.get(&mut store))),
            Extern::Memory(bytes) => bytes.data(&store).hash(&mut memory),
            _ => {}
        }
    }
    Some(Outcome {
        function: name.into(),
        ending,
        globals,
        memory: memory.finish(),
    })
}

fn outcomes(engine: &Engine, bytes: &[u8], seed: u64) -> Result<Vec<Outcome>> {
    let (module, mut dice) = (Module::new(engine, bytes)?, Dice::seeded(seed));
    let functions = module
        .exports()
        .filter(|export| export.ty().func().is_some());
    let calls = functions.flat_map(|export| [export.name(); 2]);
    Ok(calls
        .filter_map(|name| call(&module, name, &mut dice))
        .collect())
}

#[test]
fn random_modules_behave_as_under_ion() {
    let seeds = seeds(120);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("smith");
    let status = Command::new(env!("CARGO"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
        .args(["run", "--quiet", "--package", "tracera-smith", "--"])
        .arg(&folder)
        .args([seeds.start, seeds.end].map(|seed| seed.to_string()))
        .status();
    assert!(status.unwrap().success());

    let engine = tracera_cli::wasm::engine(None).unwrap();
    let (mut returned, mut trapped) = (0, 0);
    for seed in seeds.clone() {
        let bytes = std::fs::read(folder.join(format!("{seed}.wasm"))).unwrap();
        for outcome in agreed(seed, || outcomes(&engine, &bytes, seed)) {
            returned += usize::from(outcome.ending.is_ok());
            trapped += usize::from(outcome.ending.is_err());
        }
    }
    let modules = seeds.count();
    println!("{modules} modules: {returned} calls returned and {trapped} trapped");
    assert!(modules < 20 || returned.min(trapped) > modules / 2);
}
