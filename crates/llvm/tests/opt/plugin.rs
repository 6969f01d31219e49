//! The plugin, loaded in `opt-22` and `clang-22`.

use std::process::Command;

use super::{native_math, remove_args_kernels};
use crate::support::*;

/// Cargo builds the plugin beside the test.
fn plugin() -> String {
    let path = std::env::current_exe()
        .unwrap()
        .with_file_name("libtracera_llvm.so");
    path.to_str().unwrap().to_owned()
}

fn clang(passes: &str, level: &str) -> Command {
    let flags = "-x cl --target=spir64 -S -emit-llvm -fno-discard-value-names -o - -";
    let mut command = command("clang-22", &format!("{level} {flags}"));
    command
        .arg(format!("-fpass-plugin={}", plugin()))
        .env("TRACERA_PASSES", passes);
    command
}

fn opt(passes: &str) -> Command {
    let mut command = command(
        "opt-22",
        &format!("-S '-passes={passes}' -load-pass-plugin"),
    );
    command.arg(plugin());
    command
}

#[test]
fn opt_gives_what_tracera_opt_gives() {
    for (source, passes) in [
        (native_math::SOURCE, "native-math<sin;sqrt>"),
        (native_math::SOURCE, "native-math"),
        (
            remove_args_kernels::SOURCE,
            "remove-args<kernel=scale;keep=101>",
        ),
        (
            remove_args_kernels::SOURCE,
            "function(sroa),remove-args,cgscc(inline)",
        ),
    ] {
        let ir = opencl_to_ir(source, "nvptx64", &format!("{UNOPTIMISED} -g"));
        assert_same(
            &succeed(&mut opt(passes), &ir).0,
            &run_passes(&ir, passes),
            passes,
        );
    }
}

#[test]
fn clang_runs_the_passes_at_every_level() {
    for level in ["-O0", "-O2"] {
        let ir = succeed(&mut clang("native-math<sin>", level), native_math::SOURCE).0;
        assert!(find_definition(&ir, "_Z3sinf").is_none());
        assert!(find_definition(&ir, "_Z4sqrtf").is_some());
        let ir = succeed(
            &mut clang("remove-args,default<O1>", level),
            remove_args_kernels::SOURCE,
        )
        .0;
        assert_eq!(parameters(&ir, "scale"), "data factor");
    }
}

#[test]
fn an_error_fails_the_host_with_its_message() {
    let source = remove_args_kernels::SOURCE;
    let ir = opencl_to_ir(source, "nvptx64", UNOPTIMISED);
    for (passes, message) in [
        (
            "native-math<cbrt>",
            "error: native-math: the builtin `cbrt` has no native form",
        ),
        (
            "remove-args<kernel=scale;keep=1>",
            "error: remove-args: kernel `scale`: the mask has 1",
        ),
        ("nonsense", "unknown pass name 'nonsense'"),
    ] {
        for output in [
            feed(&mut opt(passes), &ir),
            feed(&mut clang(passes, "-O1"), source),
        ] {
            assert_eq!(output.status.code(), Some(1), "{output:?}");
            assert_has(&String::from_utf8_lossy(&output.stderr), message);
        }
    }
}
