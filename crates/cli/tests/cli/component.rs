//! Components as the input of every command.

use crate::{Folder, HELLO};
use tracera::lir::Problem;
use wasmtime::component::Component;

#[test]
fn a_command_runs_under_every_allocator() {
    let folder = Folder::with(&[("c.wat", HELLO)]);
    assert_eq!(
        folder.tracera("run c.wat --check").ok(),
        "hello\n".repeat(3)
    );
    let table = folder
        .tracera("compare c.wat --run --check --fuel --epochs --rounds 1")
        .ok();
    assert!(table.contains("outputs agree"), "{table}");
    folder
        .tracera("run c.wat --invoke greet")
        .fails_with(&["tracera-wasmtime"]);
}

#[test]
fn its_artifact_loads_with_the_default_settings() {
    let folder = Folder::with(&[("c.wat", HELLO)]);
    folder.tracera("compile c.wat").ok();
    let engine = wasmtime::Engine::default();
    // SAFETY: the artifact has just been compiled.
    let component = unsafe { Component::deserialize_file(&engine, folder.path("c.cwasm")) };
    assert!(
        component
            .unwrap()
            .get_export_index(None, "wasi:cli/run@0.2.0")
            .is_some()
    );
}

#[test]
fn functions_are_named_across_its_modules() {
    let anonymous = "(component (core module (func (export \"f\")))
        (component (core module (func (export \"g\")) (func (export \"h\") (call 2)) (func))))";
    let folder = Folder::with(&[("c.wat", HELLO), ("nested.wat", anonymous)]);
    let names = |line: &str| {
        let problems = Problem::parse_all(&folder.tracera(line).ok()).unwrap();
        let names = problems.iter().map(|problem| problem.name().to_owned());
        names.collect::<Vec<_>>()
    };
    assert_eq!(
        names("capture c.wat -o -")[..3],
        ["length", "greet", "handle"]
    );
    assert_eq!(names("capture c.wat -o - --function 1:3"), ["greet"]);
    assert_eq!(names("capture nested.wat -o - --function 0"), ["f", "g"]);
    assert_eq!(
        names("capture nested.wat -o - --function 1:2"),
        ["function[1:2]"]
    );
    for command in ["traces", "alloc", "compile --emit asm"] {
        let text = folder
            .tracera(&format!("{command} c.wat --function greet"))
            .ok();
        assert!(text.contains("greet") && !text.contains("handle"), "{text}");
    }
}

#[test]
fn a_damaged_one_is_refused() {
    let folder = Folder::with(&[("c.wat", &HELLO.replace("(i32.const 6)", "(i64.const 6)"))]);
    folder
        .tracera("compile c.wat")
        .fails_with(&["c.wat", "type mismatch"]);
    let whole = wat::parse_str(HELLO).unwrap();
    std::fs::write(folder.path("cut.wasm"), &whole[..whole.len() / 2]).unwrap();
    folder
        .tracera("compile cut.wasm")
        .fails_with(&["cut.wasm is not a valid component"]);
}
