//! `tracera run`.

use crate::{CALLS, Ended, Folder, MODULE, WIDE};
use tracera::TraceBuilding;

/// Copies up to 100 bytes from `in.txt` of the first folder, or from standard input if that fails,
/// and exits with its number of arguments.
pub const CAT: &str = r#"(module
  (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\40\00\00\00\64\00\00\00in.txt")
  (func (export "_start")
    (drop (call $open (i32.const 3) (i32.const 0) (i32.const 8) (i32.const 6) (i32.const 0)
                      (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 16)))
    (drop (call $read (i32.load (i32.const 16)) (i32.const 0) (i32.const 1) (i32.const 4)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 20)))
    (drop (call $sizes (i32.const 24) (i32.const 28)))
    (call $exit (i32.sub (i32.load (i32.const 24)) (i32.const 1)))))
"#;

#[test]
fn invokes_an_export_with_each_allocator() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    for allocator in ["trace", "ion", "fastalloc"] {
        let line = format!("run m.wat --allocator {allocator} --check --invoke fib -- 20");
        assert_eq!(folder.tracera(&line).ok(), "6765\n");
    }
    assert_eq!(
        folder
            .tracera("run m.wat --invoke divide -- -42 5 2.25")
            .ok(),
        "-8\n1.5\n"
    );
    assert_eq!(folder.tracera("run m.wat --function fib 10").ok(), "55\n");
}

#[test]
fn a_module_may_use_a_proposal_that_is_off_by_default() {
    let wide = r#"(module (memory 1 (pagesize 1))
      (func (export "f") (param i64) (result i64 i64) (i64.mul_wide_u (local.get 0) (local.get 0))))"#;
    let ended = Folder::with(&[("m.wat", wide)]).tracera("run m.wat --invoke f 4294967297");
    assert_eq!(ended.ok(), "8589934593\n1\n");
}

#[test]
fn the_chosen_allocator_and_options_are_the_ones_that_run() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    let log = |flags: &str| {
        let mut command = folder.command(&format!("run m.wat --invoke fib {flags} -- 2"));
        command
            .env("RUST_LOG", "tracera=debug")
            .env("TRACERA_OPTIONS", "TraceBuilding=SingleBlock");
        Ended::of(&mut command, b"").stderr
    };
    assert!(log("").contains("SingleBlock"));
    assert!(log("-O tracebuilding=bidirectional -O Check=true").contains("BiDirectional"));
    assert_eq!(log("--allocator ion"), "");
}

#[test]
fn wasi_programs_get_streams_folders_arguments_and_their_status() {
    let folder = Folder::with(&[("cat.wat", CAT), ("in.txt", "from a file")]);
    assert_eq!(
        Ended::of(&mut folder.command("run cat.wat"), b"piped").ok(),
        "piped"
    );
    let ended = folder.tracera("run cat.wat --dir . -- a --b c");
    assert_eq!(
        (ended.status, ended.stdout.as_str()),
        (Some(3), "from a file")
    );
    folder
        .tracera("run cat.wat --dir absent")
        .fails_with(&["absent"]);
}

#[test]
fn traps_and_wrong_calls_are_errors() {
    let folder = Folder::with(&[("m.wat", MODULE), ("empty.wat", "(module)")]);
    folder
        .tracera("run m.wat --invoke divide -- 1 0 0")
        .fails_with(&["divide by zero"]);
    folder
        .tracera("run m.wat")
        .fails_with(&["_start", "fib, divide"]);
    folder
        .tracera("run m.wat --invoke fib")
        .fails_with(&["takes 1"]);
    folder
        .tracera("run m.wat --invoke fib -- ten")
        .fails_with(&["`ten`", "i32"]);
    folder
        .tracera("run empty.wat")
        .fails_with(&["nothing to run"]);
}

#[test]
fn scripts_run_with_the_proposals_on() {
    let script = r#"(module
      (type $pair (struct (field i32) (field v128)))
      (tag $oops (param i32))
      (memory 1 1 shared)
      (func $throw (param i32) (result i32) (throw $oops (i32.atomic.rmw.add (i32.const 0) (local.get 0))))
      (func $tail (param i32) (result i32) (return_call $throw (local.get 0)))
      (func (export "f") (param i32) (result i32)
        (block $caught (result i32)
          (try_table (result i32) (catch $oops $caught)
            (call $tail (struct.get $pair 0 (struct.new $pair (local.get 0) (v128.const i64x2 1 2))))))))
    (assert_return (invoke "f" (i32.const 5)) (i32.const 0))
    (assert_return (invoke "f" (i32.const 1)) (i32.const 5))"#;
    let wrong = script
        .replace("(i32.const 5))\n", "(i32.const 5))\n\n")
        .replace(
            "(i32.const 1)) (i32.const 5)",
            "(i32.const 1)) (i32.const 6)",
        );
    let folder = Folder::with(&[
        ("s.wast", script),
        ("wrong.wast", &wrong),
        ("empty.wast", "(module)"),
    ]);
    assert_eq!(
        folder.tracera("run s.wast --check").ok(),
        "s.wast: passed\n"
    );
    folder
        .tracera("run wrong.wast")
        .fails_with(&["wrong.wast:12"]);
    folder
        .tracera("run empty.wast")
        .fails_with(&["nothing to run"]);
}

#[test]
fn file_tests_pass_with_each_builder() {
    let folder = Folder::with(&[("calls.clif", CALLS), ("wide.clif", WIDE)]);
    for builder in TraceBuilding::ALL {
        let flags = format!("--check -O TraceBuilding={builder}");
        assert_eq!(
            folder.tracera(&format!("run calls.clif {flags}")).ok(),
            "%fib(10) -> 55\ncalls.clif: 7 passed\n"
        );
        assert!(
            folder
                .tracera(&format!("run wide.clif {flags}"))
                .ok()
                .ends_with(" passed\n")
        );
    }
    assert_eq!(
        folder.tracera("run calls.clif --function gcd").ok(),
        "calls.clif: 1 passed\n"
    );
}

#[test]
fn file_tests_fail_when_wrong_or_when_nothing_runs() {
    let folder = Folder::with(&[
        ("wrong.clif", &CALLS.replace("== 6765", "== 6766")),
        (
            "foreign.clif",
            &CALLS.replace("target x86_64\ntarget aarch64", "target s390x"),
        ),
        (
            "silent.clif",
            &CALLS.replace("; run", "; ran").replace("; print", ";; not"),
        ),
        (
            "undefined.clif",
            &CALLS.replace("fn0 = colocated %gcd sig0", "fn0 = %elsewhere sig0"),
        ),
        (
            "invalid.clif",
            &CALLS.replace("    return v8\n", "    return v2\n"),
        ),
    ]);
    folder.tracera("run wrong.clif").fails_with(&[
        "wrong.clif:27",
        "actual: 6765",
        "1 failed, 6 passed",
    ]);
    folder
        .tracera("run foreign.clif")
        .fails_with(&["nothing to run", "target"]);
    folder
        .tracera("run silent.clif")
        .fails_with(&["nothing to run"]);
    folder
        .tracera("run undefined.clif")
        .fails_with(&["%elsewhere"]);
    folder
        .tracera("run invalid.clif")
        .fails_with(&["fib", "return v2"]);
}

#[test]
fn a_trap_in_a_clif_file_is_an_error_at_its_line() {
    for (body, cause) in [
        ("v1 = iconst.i64 7\n v2 = udiv v1, v0", "trapped"),
        ("trapz v0, user1\n v2 = bnot v0", "trapped"),
        ("v1 = bswap v0\n v2 = load.i64 v1", "bad address"),
        (
            "v1 = call fn0(v0)\n v2 = iadd v1, v0",
            "overflowed the stack",
        ),
    ] {
        let text = format!(
            "function %f(i64) -> i64 {{\n fn0 = %f(i64) -> i64\nblock0(v0: i64):\n {body}\n \
             return v2\n}}\n; run: %f(0) == 1\n"
        );
        let folder = Folder::with(&[("trap.clif", &text)]);
        for line in ["run trap.clif", "compare trap.clif --run"] {
            folder.tracera(line).fails_with(&["trap.clif:8: ", cause]);
        }
    }
}
