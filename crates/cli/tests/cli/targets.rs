//! Every target either compiles or gets an error that names the cause.

use crate::Folder;

const CLIF: &str =
    "function %v(i32x4) -> i32x4 {\nblock0(v0: i32x4):\n v1 = iadd v0, v0\n return v1\n}\n";
const WAT: &str =
    "(module (memory 1) (func (param v128) (v128.store (i32.const 0) (local.get 0))))";

#[test]
fn a_target_may_go_by_another_name() {
    let folder = Folder::with(&[("v.clif", CLIF)]);
    let code = |target| {
        folder
            .tracera(&format!("compile v.clif --emit asm --target {target}"))
            .ok()
    };
    for other in [
        "x86-64",
        "X86_64",
        "amd64",
        "x64",
        "x86-64-unknown-linux-gnu",
    ] {
        assert_eq!(code(other), code("x86_64"));
    }
    assert_eq!(code("ARM64"), code("aarch64"));
}

#[test]
fn vectors_compile_for_every_machine() {
    let folder = Folder::with(&[("v.clif", CLIF), ("v.wat", WAT)]);
    for target in ["x86_64", "aarch64", "s390x", "riscv64gc-unknown-linux-gnu"] {
        for file in ["v.clif", "v.wat"] {
            folder
                .tracera(&format!("compile {file} --check --target {target}"))
                .ok();
        }
    }
    folder.tracera("compile v.wat --check --target pulley").ok();
    folder
        .tracera("compile v.clif --target pulley")
        .fails_with(&["object file", "Pulley"]);
}

#[test]
fn vectors_without_their_extension_are_an_error() {
    let named = format!("target riscv64\n{CLIF}");
    let folder = Folder::with(&[("v.clif", CLIF), ("v.wat", WAT), ("named.clif", &named)]);
    folder.tracera("compile named.clif --target riscv64").ok();
    let scalar = Folder::with(&[("m.wat", crate::MODULE)]);
    scalar
        .tracera("compile m.wat --target riscv64 --cpu-features -v")
        .ok();
    for line in [
        "compile named.clif",
        "compile v.clif --target riscv64 --cpu-features -v",
        "compile v.wat --target riscv64 --cpu-features -v",
    ] {
        folder.tracera(line).fails_with(&["has_v"]);
    }
}

#[test]
fn a_target_that_cranelift_lacks_is_named() {
    for (target, cause) in [
        (
            "aarch64_be-unknown-linux-gnu",
            "does not compile for `aarch64_be`",
        ),
        ("arm64_32-apple-watchos", "does not compile for `arm64_32`"),
        ("i686", "does not compile for `i686`"),
        ("native", "does not compile for `native`"),
        ("x86_64-pc-lunix", "lunix; a triple is written like"),
    ] {
        let named = format!("target {target}\n{CLIF}");
        let folder = Folder::with(&[("v.wat", WAT), ("named.clif", &named)]);
        folder
            .tracera(&format!("compile v.wat --target {target}"))
            .fails_with(&[cause]);
        folder
            .tracera("compile named.clif")
            .fails_with(&["named.clif:1", cause]);
    }
    let folder = Folder::with(&[("named.clif", &format!("target x86-64\n{CLIF}"))]);
    folder
        .tracera("compile named.clif")
        .fails_with(&["is spelt `x86_64"]);
}

#[test]
fn a_panic_of_the_back_end_is_an_error_in_its_function() {
    let tail =
        "target x86_64\nfunction %t() tail {\n fn0 = %t() tail\nblock0:\n return_call fn0()\n}\n";
    let folder = Folder::with(&[("t.clif", tail)]);
    folder
        .tracera("compile t.clif")
        .fails_with(&["in function t, for x86_64", "frame pointers"]);
}

#[test]
fn thread_local_values_work_under_every_model() {
    let function = "function %f() -> i64 {\n gv0 = symbol colocated tls %own\nblock0:\n v0 = tls_value.i64 gv0\n return v0\n}\n";
    for (model, other) in [
        ("elf_gd", "x86_64-apple-darwin"),
        ("macho", "x86_64-unknown-linux-gnu"),
        ("coff", "x86_64-unknown-linux-gnu"),
    ] {
        let text = format!("set tls_model={model}\ntarget x86_64\n{function}");
        let folder = Folder::with(&[("f.clif", &text)]);
        for command in ["alloc", "traces", "functions", "capture -o -"] {
            folder.tracera(&format!("{command} f.clif")).ok();
            folder
                .tracera(&format!("{command} f.clif --target {other}"))
                .ok();
        }
        let advice = "`--target x86_64`";
        for command in ["compile --emit asm", "compare --rounds 1"] {
            folder.tracera(&format!("{command} f.clif")).ok();
            folder
                .tracera(&format!("{command} f.clif --target {other}"))
                .fails_with(&[model, advice]);
            folder
                .tracera(&format!("{command} f.clif --target x86_64"))
                .ok();
        }
    }
}
