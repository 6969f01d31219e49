//! `tracera compare`.

use crate::{CALLS, Ended, Folder, MODULE};
use serde_json::Value;

#[test]
fn the_table_has_every_figure() {
    let folder = Folder::with(&[("m.wat", MODULE), ("calls.clif", CALLS)]);
    for line in [
        "compare m.wat --run --check --invoke fib -- 15",
        "compare calls.clif --run",
    ] {
        let table = folder.tracera(line).ok();
        let words = [
            "tracera",
            "Ion",
            "Fastalloc",
            &format!("regalloc2 {}", regalloc2::socket::BUILTIN_VERSION),
            "allocation time",
            "compile time",
            "moves",
            "spills",
            "reloads",
            "frame size",
            "code size",
            "run time",
            "outputs agree",
        ];
        assert!(words.iter().all(|word| table.contains(word)), "{table}");
    }
}

#[test]
fn json_tells_the_allocators_apart() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    let text = folder
        .tracera("compare m.wat --json --function fib --target aarch64-unknown-linux-gnu")
        .ok();
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (&report["functions"], &report["outputs_agree"]),
        (&1.into(), &Value::Null)
    );
    let figure = |column: usize, name: &str| report["allocators"][column][name].as_u64().unwrap();
    // A value of `fib` lives across a call, which takes room in the frame under any allocator.
    assert!(
        (0..3).all(|column| figure(column, "frame_bytes") >= 16),
        "{text}"
    );
    assert_eq!(report["allocators"][2]["name"], "Fastalloc");
    assert!(
        figure(2, "reloads") > figure(1, "reloads")
            && figure(2, "code_bytes") > figure(1, "code_bytes"),
        "{text}"
    );
}

#[test]
fn every_run_reads_the_same_input() {
    let folder = Folder::with(&[("cat.wat", crate::run::CAT)]);
    let table = Ended::of(&mut folder.command("compare cat.wat --run"), b"piped").ok();
    assert!(table.contains("outputs agree"), "{table}");
}

#[test]
fn different_outputs_are_a_failure() {
    let random = r#"(module
      (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
      (memory (export "memory") 1)
      (func (export "f") (result i64) (drop (call $random (i32.const 0) (i32.const 8))) (i64.load (i32.const 0))))"#;
    let folder = Folder::with(&[("random.wat", random)]);
    folder
        .tracera("compare random.wat --run --invoke f")
        .fails_with(&["outputs differ"]);
}
