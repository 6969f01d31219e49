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
        .fails_with(&["outputs differ: Ion differs from tracera in the results"]);
}

#[test]
fn a_trap_is_told_with_its_allocator() {
    let toss = r#"(module
      (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
      (memory (export "memory") 1)
      (func (export "_start") (drop (call $random (i32.const 0) (i32.const 1)))
        (if (i32.and (i32.load (i32.const 0)) (i32.const 1)) (then unreachable))))"#;
    let clif = "function %f() -> i8 {\nblock0:\n trap user1\n}\n; run\n";
    let folder = Folder::with(&[("toss.wat", toss), ("m.wat", MODULE), ("f.clif", clif)]);
    // Three tosses agree one time in four.
    let mut tries = (0..40).map(|_| folder.tracera("compare toss.wat --run --json --rounds 1"));
    let ended = tries.find(|ended| ended.status != Some(0)).unwrap();
    let report: Value = serde_json::from_str(&ended.stdout).unwrap();
    for column in report["allocators"].as_array().unwrap() {
        let ending = if column["trap"].is_null() {
            "did not trap"
        } else {
            "trapped ("
        };
        let words = format!("{}'s code {ending}", column["name"].as_str().unwrap());
        assert!(ended.stderr.contains(&words), "{ended:?}");
    }
    let table = folder
        .tracera("compare m.wat --run --rounds 1 --invoke divide -- 1 0 0")
        .ok();
    assert!(
        table.contains("Ion's code trapped (wasm trap: integer divide by zero)"),
        "{table}"
    );
    folder
        .tracera("compare f.clif --run")
        .fails_with(&["with tracera: f.clif:5: the call trapped"]);
}

/// Appends 16 bytes to `log` in the first folder, of which as many are random as its argument says.
/// It traps unless the file had three.
const APPEND: &str = r#"(module
  (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_filestat_get" (func $stat (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\40\00\00\00\10\00\00\00log")
  (func (export "append") (param i32)
    (drop (call $random (i32.const 64) (local.get 0)))
    (if (call $open (i32.const 3) (i32.const 1) (i32.const 8) (i32.const 3) (i32.const 0)
                    (i64.const 64) (i64.const 0) (i32.const 1) (i32.const 16)) (then unreachable))
    (drop (call $write (i32.load (i32.const 16)) (i32.const 0) (i32.const 1) (i32.const 20)))
    (drop (call $stat (i32.load (i32.const 16)) (i32.const 128)))
    (if (i64.ne (i64.load (i32.const 160)) (i64.const 19)) (then unreachable))))"#;

#[test]
fn each_run_writes_to_its_own_copy_of_the_folders() {
    let folder = Folder::with(&[("append.wat", APPEND), ("real", "old")]);
    std::os::unix::fs::symlink("real", folder.path("log")).unwrap();
    let line = "compare append.wat --run --rounds 2 --dir .::data --invoke append --";
    let table = folder.tracera(&format!("{line} 0")).ok();
    assert!(
        table.contains("outputs agree") && !table.contains("trapped"),
        "{table}"
    );
    folder
        .tracera(&format!("{line} 16"))
        .fails_with(&["Ion differs from tracera in the file", "/real"]);
    assert_eq!(std::fs::read(folder.path("real")).unwrap(), b"old");

    let huge = std::fs::File::create(folder.path("huge")).unwrap();
    huge.set_len(2 << 30).unwrap();
    folder
        .tracera(&format!("{line} 0"))
        .fails_with(&["more than 1 GiB"]);
}

#[test]
fn code_that_is_beyond_the_peers_is_still_compared_and_ranked() {
    // Some 20,000 values are live into as many blocks.
    let (loads, adds) = ("(call $one)".repeat(20_000), " i32.add".repeat(19_999));
    let tests = "(if (local.get 0) (then (drop (call $one))))".repeat(6_000);
    let module = format!(
        "(module (func $one (result i32) (i32.const 1))
            (func $wide (export \"wide\") (param i32) (result i32) {loads} {tests} {adds}))"
    );
    let folder = Folder::with(&[("m.wat", &module)]);
    let table = folder
        .tracera("compare m.wat --rounds 1 --run --invoke wide -- 1")
        .ok();
    for words in [
        "Ion cannot allocate 1 of ",
        "In \"wide\": Fastalloc is not tried",
        "outputs agree",
    ] {
        assert!(table.contains(words), "{table}");
    }
    let ended = folder.tracera("functions m.wat --function wide");
    assert!(
        ended.stdout.ends_with(" wide\n") && ended.stderr.contains("Ion is not tried"),
        "{ended:?}"
    );
}
