//! The mnemonics and callees of compiled code.

use crate::{CALLER, attempt, json_of, tracera};
use serde_json::Value;

/// Each target, with the mnemonics of a multiplication and of a direct call.
const TARGETS: [(&str, &str, &str); 4] = [
    ("x86_64-unknown-linux-gnu", "imull", "call"),
    ("aarch64-unknown-linux-gnu", "madd", "bl"),
    ("riscv64gc-unknown-linux-gnu", "mulw", "call"),
    ("s390x-unknown-linux-gnu", "msr", "brasl"),
];

const CLIF: &str = "function %caller(i32, f32) -> i32, f32 {
    fn0 = colocated %_ZN5shape4areaEi(i32) -> i32
    fn1 = colocated %last()
block0(v0: i32, v1: f32):
    v2 = call fn0(v0)
    v3 = floor v1
    call fn1()
    v4 = imul v2, v0
    return v4, v3
}";

/// One field of each instruction that has it, in the function `caller`.
fn each(field: &str, input: &str, target: &str) -> Vec<String> {
    let args = ["alloc", "-", "--format", "json", "--function", "caller"];
    let functions = json_of(&[&args[..], &["--target", target]].concat(), input);
    let items = |list: &Value| list.as_array().unwrap().clone();
    let blocks = items(&functions[0]["blocks"]);
    let insts = blocks
        .iter()
        .flat_map(|block| items(&block["instructions"]));
    insts
        .filter_map(|inst| inst[field].as_str().map(String::from))
        .collect()
}

#[test]
fn every_target_shows_its_mnemonics_and_callees() {
    for (target, multiply, call) in TARGETS {
        for input in [CALLER, CLIF] {
            let mnemonics = each("mnemonic", input, target);
            let has = |start| mnemonics.iter().any(|own| own.starts_with(start));
            assert!(has(multiply) && has(call), "{target}: {mnemonics:?}");
        }
        let callees = each("callee", CALLER, target);
        let expected = ["shape::area(int)", "log", "wasmtime_builtin_memory_grow"];
        assert_eq!(callees, expected, "{target}");
    }
}

#[test]
fn a_call_that_lowering_adds_does_not_shift_the_callees() {
    let callees = |target: usize| each("callee", CLIF, TARGETS[target].0);
    assert_eq!(callees(0), ["shape::area(int)", "FloorF32", "last"]);
    assert_eq!(callees(1), ["shape::area(int)", "last"]);
}

#[test]
fn a_call_with_a_handler_has_its_callee() {
    let module = "(module (tag $oops) (func $risky (throw $oops))
        (func $caller (block $caught (try_table (catch_all $caught) (call $risky)))))";
    for (target, ..) in TARGETS {
        assert_eq!(each("callee", module, target), ["risky"], "{target}");
    }
}

#[test]
fn the_listing_names_the_callee_in_a_call_and_in_a_reason() {
    let listing = tracera(&["alloc", "-", "--target", TARGETS[0].0], CLIF);
    assert!(
        listing.contains(" = call <shape::area(int)> v"),
        "{listing}"
    );
    let mut reasons = listing.lines().filter(|line| line.contains("+  spill xmm"));
    assert!(
        reasons.any(|line| line.ends_with(" (shape::area(int))")),
        "{listing}"
    );
}

#[test]
fn trampolines_components_and_code_with_dwarf_have_mnemonics_too() {
    let component = format!("(component (core module) (core {})", &CALLER[1..]);
    for (input, flag) in [(CALLER, "--debug-info"), (&component, "--epochs")] {
        let output = attempt(&["alloc", "-", flag], input);
        let listing = String::from_utf8(output.stdout).unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(listing.contains("function \"wasmtime_builtin_memory_grow\""));
        assert!(listing.contains(" <shape::area(int)> ") && !listing.contains(" op "));
    }
}

#[test]
fn registers_have_their_names_on_every_target() {
    // The second integer argument, and the first float.
    let names = [["rsi", "xmm0"], ["x1", "v0"], ["a1", "fa0"], ["r3", "v0"]];
    let clif = CLIF
        .replace("(i32, f32)", "(i32, f32, i32)")
        .replace("v1: f32)", "v1: f32, v5: i32)")
        .replace("v2, v0", "v2, v5");
    for ((target, ..), names) in TARGETS.into_iter().zip(names) {
        let listing = tracera(&["alloc", "-", "--target", target], &clif);
        let args = listing
            .lines()
            .find(|line| line.contains(" = args"))
            .unwrap();
        assert!(
            names.iter().all(|name| args.contains(&format!("@{name}"))),
            "{args}"
        );
        assert!(
            !listing.contains("@p") && !listing.contains("-> p"),
            "{listing}"
        );
    }
}
