//! Runs `tracera-opt` and LLVM's own tools, and picks pieces out of their output.

use std::fs;
use std::io::{Seek, Write};
use std::process::{Command, Output};

pub const TRACERA_OPT: &str = env!("CARGO_BIN_EXE_tracera-opt");
pub const X86: &str = "x86_64-linux-gnu";
pub const KERNEL_TARGETS: [&str; 4] = ["spir64", "nvptx64", "amdgcn-amd-amdhsa", X86];

/// Makes clang emit IR that has not been optimised, but may be.
pub const UNOPTIMISED: &str = "-O2 -Xclang -disable-llvm-passes";

/// A command with the words of `arguments`.
pub fn command(program: &str, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(shlex::split(arguments).unwrap());
    command
}

pub fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    let output = command.stdin(file).output();
    output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

/// Standard output and standard error of a command that must succeed.
pub fn succeed(command: &mut Command, input: impl AsRef<[u8]>) -> (String, String) {
    let output = feed(command, input);
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{errors}");
    (String::from_utf8(output.stdout).unwrap(), errors)
}

pub fn c_to_ir(source: &str, flags: &str) -> String {
    let arguments = format!("-S -emit-llvm -fno-discard-value-names -o - -x c {flags} -");
    succeed(&mut command("clang-22", &arguments), source).0
}

pub fn opencl_to_ir(source: &str, target: &str, flags: &str) -> String {
    let opencl = "-x cl -cl-std=CL2.0 -cl-kernel-arg-info -nogpulib";
    c_to_ir(source, &format!("{opencl} --target={target} {flags}"))
}

pub fn llvm_opt(ir: &str, arguments: &str) -> String {
    succeed(&mut command("opt-22", &format!("-S {arguments}")), ir).0
}

/// What `tracera-opt` writes and warns. LLVM's own verifier must accept the result in silence.
pub fn transform_and_warn(ir: &str, arguments: &str) -> (String, String) {
    let (result, warnings) = succeed(&mut command(TRACERA_OPT, &format!("- -S {arguments}")), ir);
    let verify = &mut command("llvm-as-22", "-disable-output");
    assert_eq!(succeed(verify, &result).1, "");
    (result, warnings)
}

pub fn transform(ir: &str, arguments: &str) -> String {
    let (result, warnings) = transform_and_warn(ir, arguments);
    assert_eq!(warnings, "", "{arguments}");
    result
}

pub fn run_passes(ir: &str, list: &str) -> String {
    transform(ir, &format!("--passes '{list}'"))
}

/// Checks that `tracera-opt` fails with `message`, and leaves the folder of its output as it was.
#[track_caller]
pub fn assert_refused(input: impl AsRef<[u8]>, arguments: &str, message: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.ll");
    fs::write(&path, "before").unwrap();
    let mut command = command(TRACERA_OPT, &format!("- -S {arguments}"));
    let output = feed(command.arg("-o").arg(&path), input);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "{arguments}: {output:?}"
    );
    assert_has(&errors, message);
    assert_eq!(fs::read_to_string(&path).unwrap(), "before");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[track_caller]
pub fn assert_passes_refused(ir: &str, list: &str, message: &str) {
    assert_refused(ir, &format!("--passes '{list}'"), message);
}

/// Links `ir` with the C source `host`, runs the program, and returns what it prints.
pub fn execute(ir: &str, host: &str, flags: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("module.ll"), ir).unwrap();
    let arguments = format!("-Wno-override-module module.ll {flags} -x c - -lm -o program");
    succeed(command("clang-22", &arguments).current_dir(&folder), host);
    succeed(&mut Command::new(folder.path().join("program")), "").0
}

/// The text of a function's definition, if it has one.
pub fn find_definition<'a>(ir: &'a str, name: &str) -> Option<&'a str> {
    let mut starts = ir.match_indices("\ndefine ").map(|(at, _)| &ir[at + 1..]);
    let rest = starts.find(|rest| rest.lines().next().unwrap().contains(&format!("@{name}(")))?;
    Some(&rest[..rest.find("\n}").unwrap()])
}

#[track_caller]
pub fn definition<'a>(ir: &'a str, name: &str) -> &'a str {
    find_definition(ir, name).unwrap_or_else(|| panic!("{name} is not defined in:\n{ir}"))
}

/// The `define` line of a function.
#[track_caller]
pub fn header<'a>(ir: &'a str, name: &str) -> &'a str {
    definition(ir, name).lines().next().unwrap()
}

/// The names of a function's parameters, joined by spaces.
#[track_caller]
pub fn parameters(ir: &str, name: &str) -> String {
    let words = header(ir, name).split([' ', ',', ')']);
    words
        .filter_map(|word| word.strip_prefix('%'))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The node that a function has attached under `key`.
pub fn attachment<'a>(ir: &'a str, function: &str, key: &str) -> Option<&'a str> {
    let (_, rest) = header(ir, function).split_once(&format!(" !{key} "))?;
    Some(item(ir, rest.split(' ').next().unwrap()))
}

/// The attributes of a function, or nothing.
pub fn attributes<'a>(ir: &'a str, function: &str) -> &'a str {
    let group = header(ir, function)
        .split(' ')
        .find(|word| word.starts_with('#'));
    group.map_or("", |group| item(ir, &format!("attributes {group}")))
}

/// What follows `NAME = ` on the line that starts so.
pub fn item<'a>(ir: &'a str, name: &str) -> &'a str {
    let start = format!("{name} = ");
    ir.lines()
        .find_map(|line| line.strip_prefix(&start))
        .unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is missing from:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is still in:\n{text}");
}

/// Compares long texts, and shows only the first line that differs.
#[track_caller]
pub fn assert_same(ours: &str, theirs: &str, case: &str) {
    for (number, (ours, theirs)) in ours.lines().zip(theirs.lines()).enumerate() {
        assert_eq!(ours, theirs, "{case}: line {}", number + 1);
    }
    assert_eq!(ours.lines().count(), theirs.lines().count(), "{case}");
}

/// Repeatable pseudo-random numbers (xorshift).
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % bound as u64) as usize
    }
}
