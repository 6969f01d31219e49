//! The settings of Wasmtime that change the code.

use crate::{CALLS, Folder, MODULE};
use regalloc2::Function;
use tracera::lir::Problem;
use wasmtime::{Config, Engine, Instance, Module, Store, Trap};

/// Compiles `fib` with `flag`, and calls it where `config` is the same and `limit` holds.
fn trap_with(flag: &str, config: &Config, limit: fn(&mut Store<()>)) -> Trap {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    folder
        .tracera(&format!("compile m.wat --check {flag}"))
        .ok();
    // SAFETY: the artifact has just been compiled.
    let load = |engine| unsafe { Module::deserialize_file(engine, folder.path("m.cwasm")) };
    let (plain, engine) = (Engine::default(), Engine::new(config).unwrap());
    assert!(load(&plain).is_err());
    let mut store = Store::new(&engine, ());
    limit(&mut store);
    let instance = Instance::new(&mut store, &load(&engine).unwrap(), &[]).unwrap();
    let fib = instance
        .get_typed_func::<i32, i32>(&mut store, "fib")
        .unwrap();
    fib.call(&mut store, 20).unwrap_err().downcast().unwrap()
}

#[test]
fn fuel_and_epochs_stop_the_artifact() {
    let starve = |store: &mut Store<()>| store.set_fuel(100).unwrap();
    let trap = trap_with("--fuel", Config::new().consume_fuel(true), starve);
    assert_eq!(trap, Trap::OutOfFuel);
    let expire = |store: &mut Store<()>| store.set_epoch_deadline(0);
    let trap = trap_with("--epochs", Config::new().epoch_interruption(true), expire);
    assert_eq!(trap, Trap::Interrupt);
}

#[test]
fn every_command_sees_the_changed_code() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    for command in ["compile --emit asm", "capture -o -", "traces", "alloc"] {
        let with = |flag| {
            folder
                .tracera(&format!("{command} m.wat --function fib {flag}"))
                .ok()
        };
        for flag in ["--fuel", "--epochs"] {
            assert!(with(flag).len() > with("").len(), "{command} {flag}");
        }
    }
    let instructions = |flags| {
        let line = format!("compare m.wat --json --rounds 1 --run --invoke fib {flags} -- 9");
        let report: serde_json::Value = serde_json::from_str(&folder.tracera(&line).ok()).unwrap();
        report["instructions"].as_u64().unwrap()
    };
    assert!(instructions("--fuel --epochs --debug-info") > instructions(""));
}

#[test]
fn debug_info_brings_labels_and_dwarf() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    for (flag, wanted) in [("", false), ("--debug-info", true)] {
        let text = folder
            .tracera(&format!("capture m.wat -o - --function fib {flag}"))
            .ok();
        let problem: Problem = text.parse().unwrap();
        assert_eq!(!problem.debug_value_labels().is_empty(), wanted);
        folder
            .tracera(&format!("compile m.wat --check {flag}"))
            .ok();
        let artifact = std::fs::read(folder.path("m.cwasm")).unwrap();
        assert_eq!(
            artifact.windows(11).any(|name| name == b".debug_info"),
            wanted
        );
    }
}

#[test]
fn cpu_features_apply_in_order() {
    let clif = "function %f(f64) -> f64 {\nblock0(v0: f64):\n v1 = sqrt v0\n return v1\n}";
    let folder = Folder::with(&[("m.wat", MODULE), ("f.clif", clif)]);
    let cases = [
        ("sse4.1", false),
        ("avx", true),
        ("+AVX,has_avx2", true),
        ("Skylake", true),
        ("skylake,-avx", false),
        ("-avx --cpu-features haswell", true),
    ];
    for file in ["m.wat", "f.clif"] {
        let line =
            format!("compile {file} --emit asm --target x86_64-unknown-linux-gnu --cpu-features");
        for (features, has_avx) in cases {
            let text = folder.tracera(&format!("{line} {features}")).ok();
            assert_eq!(text.contains("vsqrtsd"), has_avx, "{features}: {text}");
        }
        folder
            .tracera(&format!("{line} lse"))
            .fails_with(&["`lse`", "x86_64", "avx2"]);
        folder
            .tracera(&format!("{line} -skylake"))
            .fails_with(&["single feature"]);
    }
}

#[test]
fn a_setting_that_cannot_apply_is_refused() {
    let folder = Folder::with(&[("calls.clif", CALLS), ("p.lir", "")]);
    folder
        .tracera("compile calls.clif --fuel")
        .fails_with(&["only to WebAssembly"]);
    folder
        .tracera("alloc p.lir --debug-info")
        .fails_with(&["only to WebAssembly"]);
    folder
        .tracera("alloc p.lir --cpu-features avx")
        .fails_with(&["--cpu-features"]);
}

#[test]
fn the_version_names_wasmtime() {
    let version = Folder::with(&[]).tracera("--version").ok();
    assert!(
        version.ends_with(&format!("(Wasmtime {})\n", wasmtime_environ::VERSION)),
        "{version}"
    );
}
