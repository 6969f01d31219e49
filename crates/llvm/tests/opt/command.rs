//! `tracera-opt` as a command: its files, and how it refuses bad input.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::pipeline::PROGRAM;
use crate::support::*;

const TINY: &str = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 0\n  ret i32 %y\n}\n";

fn bitcode(ir: &str) -> Vec<u8> {
    feed(&mut command("llvm-as-22", ""), ir).stdout
}

#[test]
fn bitcode_goes_in_and_out() {
    let written = feed(&mut command(TRACERA_OPT, "- -O1"), bitcode(TINY)).stdout;
    assert!(written.starts_with(b"BC\xc0\xde"));
    assert_has(
        &succeed(&mut command("llvm-dis-22", ""), written).0,
        "ret i32 %x",
    );
}

#[test]
fn text_is_read_as_editors_save_it() {
    let clean = transform(TINY, "-O1");
    for variant in [
        TINY.replace('\n', "\r\n"),
        TINY.replace("  ", "\t"),
        format!("\u{feff}{TINY}"),
        format!("\n\n{}", TINY.trim_end()),
    ] {
        assert_eq!(transform(&variant, "-O1"), clean, "{variant:?}");
    }
    assert_lacks(&transform("", "-O2"), "define");
}

#[test]
fn a_file_can_be_replaced_through_a_link_and_keeps_its_mode() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (
        folder.path().join("a file.ll"),
        folder.path().join("link.ll"),
    );
    fs::write(&file, TINY).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    let run = |arguments| succeed(command(TRACERA_OPT, arguments).current_dir(&folder), "").0;
    run("'a file.ll' -O1 -S -o link.ll");
    assert_has(&fs::read_to_string(&file).unwrap(), "ret i32 %x");
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert!(link.is_symlink());
    assert_has(&run("link.ll -S -o /dev/stdout"), "ret i32 %x");
}

#[test]
fn a_missing_file_or_folder_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, message) in [
        ("absent.ll -o out.bc", "cannot read absent.ll: No such file"),
        (". -o out.bc", "cannot read .: Is a directory"),
        (
            "- -o absent/out.bc",
            "cannot write absent/out.bc: No such file",
        ),
        ("- -o .", "cannot write .: Is a directory"),
    ] {
        let output = feed(command(TRACERA_OPT, arguments).current_dir(&folder), TINY);
        assert_eq!(output.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&output.stderr), message);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}

#[test]
fn bad_text_is_refused_with_its_place() {
    assert_refused(
        TINY.replace("add", "plus"),
        "",
        "<stdin>:2:8: expected instruction opcode",
    );
    assert_refused(
        "int main() {}",
        "",
        "<stdin>:1:1: expected top-level entity",
    );
    let invalid = TINY.replace("%x, 0", "%y, 0");
    assert_refused(&invalid, "", "<stdin> is not valid LLVM IR: Only PHI nodes");
    // With this flag, LLVM's usual reader would abort.
    let flag = "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}";
    assert_refused(
        invalid + flag,
        "",
        "<stdin> is not valid LLVM IR: Only PHI nodes",
    );
}

#[test]
fn text_nested_too_deeply_is_refused() {
    let depth = 1_000_000;
    let ir = format!(
        "@g = external global {}i8{}",
        "{".repeat(depth),
        "}".repeat(depth)
    );
    assert_refused(ir, "", "nested too deeply");
}

#[test]
fn damaged_bitcode_never_kills_the_command() {
    let whole = bitcode(&PROGRAM);
    assert_refused(&whole[..whole.len() / 2], "", "<stdin>: unreadable bitcode");
    let mut random = Random(6);
    let mut refused = 0;
    for _ in 0..60 {
        let mut damaged = whole.clone();
        damaged[random.below(whole.len())] ^= 1 << random.below(8);
        let output = feed(&mut command(TRACERA_OPT, "- -S"), damaged);
        if !output.status.success() {
            assert_eq!(output.status.code(), Some(1));
            assert_has(
                &String::from_utf8_lossy(&output.stderr),
                "tracera-opt: error: <stdin>",
            );
            refused += 1;
        }
    }
    assert!(refused > 10, "only {refused} were refused");
}

#[test]
fn bad_options_are_refused() {
    for (arguments, message) in [
        ("-O4", "possible values: 0, 1, 2, 3, s, z"),
        ("--loop-vectorise", "--loop-vectorize"),
        ("--disable-builtin strlenn", "did you mean `strlen`?"),
        ("--disable-builtin ''", "no such library function"),
        ("--options OptLvl=1", "did you mean `OptLevel`?"),
        ("--options OptLevel=4", "values are 0, 1, 2, 3"),
        (
            "--options LoopVectorize=ture",
            "unknown value `ture` for LoopVectorize",
        ),
        ("--options LoopVectorize", "has no value"),
        (
            "--options 'OptLevel=3 SizeLevel=1'",
            "SizeLevel=1 needs OptLevel=2, not 3",
        ),
        (
            "--llvm-option -print-after-al",
            "Did you mean '--print-after-all'?",
        ),
        (
            "--llvm-option -debug-only=inline",
            "Unknown command line argument",
        ),
        (
            "--llvm-option -inline-threshold=many",
            "its value is missing or not valid",
        ),
        ("--llvm-option -help-hidden", "it would end the process"),
        (
            "--llvm-option '-stats --version'",
            "it would end the process",
        ),
        ("--llvm-option \"'-stats\"", "a quote is not closed"),
    ] {
        assert_refused(TINY, arguments, message);
    }
}

#[test]
fn bad_lists_of_passes_are_refused() {
    for (list, message) in [
        ("nativ-math<all>", "did you mean `native-math`?"),
        ("verify,nonsense", "unknown module pass 'nonsense'"),
        (
            "function(native-math)",
            "unknown function pass 'native-math'",
        ),
        ("function(sroa", "invalid pipeline"),
        ("native-math<sin,cos>", "separated by `;`, not `,`"),
        ("default<O7>", "O7"),
    ] {
        assert_passes_refused(TINY, list, message);
    }
}

#[test]
fn a_failure_inside_llvm_writes_nothing() {
    for (list, message) in [
        (
            "trigger-verifier-error",
            "what the passes made of <stdin> is not valid",
        ),
        ("trigger-crash-module", "crashed while running the passes"),
        ("sample-profile", "Could not open profile"),
    ] {
        assert_passes_refused(TINY, list, message);
    }
}
