//! `tracera compile` and `tracera capture`.

use crate::{CALLS, Folder, MODULE};
use std::fs;
use tracera::lir::Problem;
use tracera::target::Target;
use tracera_cli::wasm;

#[test]
fn an_artifact_loads_in_wasmtime_with_its_default_settings() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    folder.tracera("compile m.wat").ok();
    let engine = wasmtime::Engine::default();
    // SAFETY: the artifact has just been compiled.
    let module =
        unsafe { wasmtime::Module::deserialize_file(&engine, folder.path("m.cwasm")) }.unwrap();
    let call = wasm::run::Call {
        invoke: Some("fib".into()),
        args: vec!["12".into()],
        ..Default::default()
    };
    assert_eq!(wasm::run::run(&module, &call).unwrap().0.results, ["144"]);
}

#[test]
fn an_object_file_links_with_c() {
    let main = "long fib(long); int main(void) { return fib(10); }";
    let folder = Folder::with(&[
        (
            "calls.clif",
            &CALLS.replace("set opt", "set is_pic=true\nset opt"),
        ),
        ("main.c", main),
    ]);
    folder.tracera("compile calls.clif").ok();
    let status = |command: &mut std::process::Command| {
        command
            .current_dir(folder.path(""))
            .status()
            .unwrap()
            .code()
    };
    assert_eq!(
        status(std::process::Command::new("cc").args(["main.c", "calls.o"])),
        Some(0)
    );
    assert_eq!(
        status(&mut std::process::Command::new(folder.path("a.out"))),
        Some(55)
    );
}

#[test]
fn assembly_is_shown_for_each_target() {
    let folder = Folder::with(&[("m.wat", MODULE), ("calls.clif", CALLS)]);
    let targets = [
        ("x86_64-unknown-linux-gnu", " call "),
        ("x86_64-pc-windows-msvc", " call "),
        ("aarch64-unknown-linux-gnu", " bl "),
        ("aarch64-apple-darwin", " bl "),
        ("s390x-unknown-linux-gnu", " brasl "),
        ("riscv64gc-unknown-linux-gnu", " auipc "),
    ];
    for (target, call) in targets {
        for file in ["m.wat", "calls.clif"] {
            let text = folder
                .tracera(&format!(
                    "compile {file} --emit asm --function fib --target {target}"
                ))
                .ok();
            assert!(
                text.starts_with("fib:\n") && text.matches(":\n").count() == 1,
                "{text}"
            );
            assert_eq!(text.matches(call).count(), 2, "{text}");
        }
    }
    let by_index = folder.tracera("compile m.wat --emit asm --function 1").ok();
    assert!(
        by_index.starts_with("divide:\n") && by_index.contains("sqrt"),
        "{by_index}"
    );
}

#[test]
fn a_failure_leaves_the_old_output_alone() {
    let invalid = MODULE.replace("i64.div_s", "i32.div_s");
    let folder = Folder::with(&[("bad.wat", &invalid), ("m.wat", MODULE), ("out", "old")]);
    folder
        .tracera("compile bad.wat -o out")
        .fails_with(&["bad.wat", "type mismatch"]);
    folder
        .tracera("compile m.wat --emit asm --function absent -o out")
        .fails_with(&["`absent`"]);
    folder
        .tracera("compile m.wat -o absent/out")
        .fails_with(&["absent/out"]);
    folder
        .tracera("capture bad.wat -o problems")
        .fails_with(&["type mismatch"]);
    assert_eq!(fs::read_to_string(folder.path("out")).unwrap(), "old");
    assert_eq!(folder.list(""), ["bad.wat", "m.wat", "out"]);
}

#[test]
fn captured_problems_have_their_names_and_the_targets_registers() {
    let folder = Folder::with(&[("m.wat", &MODULE.replace("\"divide\"", "\"../</script>\""))]);
    for triple in ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"] {
        folder
            .tracera(&format!(
                "capture m.wat -o {triple} --target {triple} --check"
            ))
            .ok();
        let files = folder.list(triple);
        assert_eq!(files[..2], ["00000-fib.lir", "00001-script.lir"]);
        let text = fs::read_to_string(folder.path(triple).join(&files[1])).unwrap();
        let problem: Problem = text.parse().unwrap();
        let target: Target = triple.parse().unwrap();
        assert_eq!(
            (problem.name(), problem.target()),
            ("../</script>", Some(target))
        );
        assert_eq!(
            format!("{:?}", problem.env()),
            format!("{:?}", target.machine_env())
        );
        tracera::run(&problem, problem.env(), &"Check=true".parse().unwrap()).unwrap();
    }
}

#[test]
fn capture_keeps_the_files_order_and_selects_by_name() {
    let folder = Folder::with(&[("calls.clif", CALLS)]);
    let names = |line| {
        let problems = Problem::parse_all(&folder.tracera(line).ok()).unwrap();
        problems
            .iter()
            .map(Problem::name)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        names("capture calls.clif -o -"),
        "fib reverse survives_a_call gcd guarded bare"
    );
    assert_eq!(names("capture calls.clif -o - --function %gcd"), "gcd");
}
