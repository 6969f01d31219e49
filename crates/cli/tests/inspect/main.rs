//! `functions`, `traces`, `alloc`, `reduce` and `options`, run as a user runs them.

mod browser;
mod charges;
mod code;
mod functions;
mod growth;
mod listing;
mod page;
mod real;
mod reduce;
mod traces;

use std::io::Write;
use std::process::{Command, Output, Stdio};
use tracera_cli::code::Code;
use tracera_cli::subjects::Subject;

const TRACERA: &str = env!("CARGO_BIN_EXE_tracera");
const SQLITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inspect/sqlite.lir");

/// A hot loop with a cold call that takes every register, so `v0` is stored and reloaded there.
const LOOP: &str = "target x86_64
block0 count=1:
  v0@rdi, v1@rsi = args
  jump block1(v1)
block1(v2) count=100:
  v3@reuse(1) = add v2, v0
  branch v3, block2, block3, block4
block2 count=98:
  jump block1(v3)
block3 count=1:
  v4@rax = call clobbers(all except rax)
  jump block1(v4)
block4 count=1:
  ret v3@rax
";

/// Calls a function with a C++ name, an import and one of Wasmtime's builtins.
const CALLER: &str = r#"(module
  (import "host" "log" (func $log (param i32)))
  (memory 1)
  (func $_ZN5shape4areaEi (param i32) (result i32) (i32.mul (local.get 0) (local.get 0)))
  (func $caller (export "caller") (param i32) (result i32)
    (call $log (call $_ZN5shape4areaEi (local.get 0)))
    (i32.mul (local.get 0) (memory.grow (local.get 0)))))"#;

/// Names that would be markup, a formula or a terminal's command if they were not kept as text.
const AWKWARD_NAMES: [&str; 5] = [
    "</script><img src=x onerror=\"document.title='broken'\">",
    "<!--<script>",
    "=1+1",
    "a\"];b\\N &lt; \\",
    "two\nlines\u{1b}[31m, é",
];

fn named(name: &str) -> String {
    format!("lir 1\nname {name:?}\n{LOOP}")
}

fn subject_of(lir: &str) -> Subject {
    let problem = lir.parse().unwrap();
    Subject {
        code: Code::of_opcodes(&problem),
        problem,
        index: None,
        key: String::new(),
        architecture: None,
    }
}

fn pipe(command: &mut Command, input: &str) -> Output {
    let command = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?} is needed: {error}"));
    // A command that fails early reads nothing, and its status tells so.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn attempt(args: &[&str], input: &str) -> Output {
    pipe(
        Command::new(TRACERA)
            .args(args)
            .env_remove("TRACERA_OPTIONS"),
        input,
    )
}

fn stdout_of(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn tracera(args: &[&str], input: &str) -> String {
    stdout_of(attempt(args, input))
}

fn json_of(args: &[&str], input: &str) -> serde_json::Value {
    serde_json::from_str(&tracera(args, input)).unwrap()
}

fn moves_of_sqlite(allocator: &str) -> Vec<serde_json::Value> {
    let flag = format!("--allocator={allocator}");
    let functions = json_of(&["alloc", SQLITE, "--format=json", &flag], "");
    let functions = functions.as_array().unwrap().iter();
    (functions.flat_map(|function| function["moves"].as_array().unwrap().clone())).collect()
}

fn error(args: &[&str], input: &str) -> String {
    let output = attempt(args, input);
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(1), &[][..])
    );
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_command_and_the_manual_list_every_option_with_its_default() {
    let (printed, manual) = (
        tracera(&["options"], ""),
        include_str!("../../../../docs/options.md"),
    );
    for option in tracera::options::listing() {
        let entry = printed
            .split("\n\n")
            .find(|entry| entry.lines().next() == Some(option.name))
            .unwrap();
        assert!(
            entry.contains(option.meaning)
                && entry.contains(&format!("Default: {}", option.default))
        );
        assert!(
            manual.contains(&format!("| `{}` | `{}` |", option.name, option.default)),
            "{option:?}"
        );
    }
}

#[test]
fn the_manual_shows_valid_lir() {
    let manual = include_str!("../../../../docs/lir.md");
    let (sample, _) = manual
        .split_once("```lir")
        .unwrap()
        .1
        .split_once("```")
        .unwrap();
    assert!(tracera(&["alloc", "-", "--check"], sample).contains("countdown"));
}

#[test]
fn marks_are_shown_or_said_to_be_left_out() {
    let manual = include_str!("../../../../docs/lir.md");
    let sample = manual.split("```lir").nth(2).unwrap();
    let sample = sample.split_once("```").unwrap().0;
    let listing = tracera(&["alloc", "-", "--check"], sample);
    assert!(listing.contains(" state( v0@") && listing.contains(" references( "));
    assert!(tracera(&["traces", "-", "--check"], sample).contains("trace"));
    assert!(error(&["alloc", "-", "--html", "-"], sample).contains("cannot show references"));
    assert!(error(&["reduce", "-"], sample).contains("are left out"));
}
