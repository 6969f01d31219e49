//! The pipeline against `opt-22` and llvmlite: the same switches must give the same IR, line by line.

use std::env;

use super::pipeline::{PROGRAM, SOURCE};
use crate::support::*;

/// Our switches, and those of `opt`, whose vectorisers are on by default and whose thresholds differ.
const LIKE_OPT: [(&str, &str); 11] = [
    ("-O0", "-O0"),
    ("-O1", "-O1"),
    ("-O2 --loop-vectorize --slp-vectorize", "-O2"),
    (
        "-O3 --loop-vectorize --slp-vectorize",
        "-O3 -inline-threshold=275",
    ),
    (
        "-Os --loop-vectorize --slp-vectorize",
        "-Os -inline-threshold=75",
    ),
    ("-Oz", "-Oz -inline-threshold=25"),
    ("-O2 --slp-vectorize", "-O2 -vectorize-loops=false"),
    ("-O1 --no-builtins", "-O1 -disable-simplify-libcalls"),
    ("-O1 --disable-builtin sin", "-O1 -disable-builtin=sin"),
    ("--passes 'default<O3>'", "-O3"),
    (
        "--passes 'sroa,loop-mssa(licm),gvn'",
        "-passes='sroa,loop-mssa(licm),gvn'",
    ),
];

#[test]
fn switches_match_opt() {
    for (ours, theirs) in LIKE_OPT {
        assert_same(
            &transform(&PROGRAM, ours),
            &llvm_opt(&PROGRAM, theirs),
            ours,
        );
    }
}

#[test]
fn other_targets_match_opt() {
    let (ours, theirs) = LIKE_OPT[2];
    for target in [
        "aarch64-linux-gnu",
        "riscv64-linux-gnu",
        "wasm32-wasip1 -msimd128",
    ] {
        let ir = c_to_ir(SOURCE, &format!("--target={target} {UNOPTIMISED} -g"));
        assert_same(&transform(&ir, ours), &llvm_opt(&ir, theirs), target);
    }
    for target in ["nvptx64", "amdgcn-amd-amdhsa"] {
        let ir = opencl_to_ir(include_str!("inputs/math.cl"), target, UNOPTIMISED);
        assert_same(&transform(&ir, ours), &llvm_opt(&ir, theirs), target);
    }
}

#[test]
fn a_missing_data_layout_is_inferred_as_by_opt() {
    let ir = "target triple = \"x86_64-unknown-linux-gnu\"
        define i64 @f(ptr %p) {
          %x = load i64, ptr %p
          ret i64 %x
        }";
    let ours = transform(ir, "");
    assert_has(&ours, "align 8");
    assert_same(&ours, &llvm_opt(ir, ""), "layout");
}

fn llvmlite(arguments: &str) -> String {
    let python = env::var("LLVMLITE_PYTHON").unwrap_or_else(|_| "python3".to_owned());
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/opt/inputs/llvmlite_pipeline.py"
    );
    let mut command = command(&python, "");
    succeed(command.arg(script).args(arguments.split(' ')), &*PROGRAM).0
}

#[test]
fn switches_match_llvmlite() {
    for (ours, theirs) in [
        ("-O0", "module 0 225 0 0"),
        ("-O1", "module 1 225 0 0"),
        ("-O2", "module 2 225 0 0"),
        ("-O2 --loop-vectorize", "module 2 225 1 0"),
        ("-O2 --slp-vectorize", "module 2 225 0 1"),
        // llvmlite 0.50 keeps only the low byte of its threshold, so 275 has to go by option.
        (
            "-O3 --loop-vectorize --slp-vectorize",
            "module 3 0 1 1 -inline-threshold=275",
        ),
        (
            "--options 'FunctionPipeline=true ModulePipeline=false'",
            "function 2 225 0 0",
        ),
    ] {
        // The first line names the input.
        let body = |ir: String| ir.split_once('\n').unwrap().1.to_owned();
        assert_same(
            &body(transform(&PROGRAM, ours)),
            &body(llvmlite(theirs)),
            ours,
        );
    }
}
