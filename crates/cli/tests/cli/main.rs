//! The `tracera` binary, used as a person or a script uses it.

mod assertions;
mod compare;
mod compile;
mod component;
mod input;
mod output;
mod run;
mod settings;
mod targets;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// Two functions: one named by the name section, one only by its export.
const MODULE: &str = r#"(module
  (func $fib (export "fib") (param $n i32) (result i32)
    (if (result i32) (i32.lt_u (local.get $n) (i32.const 2))
      (then (local.get $n))
      (else (i32.add (call $fib (i32.sub (local.get $n) (i32.const 1)))
                     (call $fib (i32.sub (local.get $n) (i32.const 2)))))))
  (func (export "divide") (param i64 i64 f64) (result i64 f64)
    (i64.div_s (local.get 0) (local.get 1))
    (f64.sqrt (local.get 2))))
"#;
const CALLS: &str = include_str!("clif/calls.clif");
const HELLO: &str = include_str!("hello.wat");
const WIDE: &str = include_str!("clif/wide.clif");

/// An empty folder to work in.
struct Folder(TempDir);

/// How a command ended.
#[derive(Debug)]
struct Ended {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The names in the subfolder `name`, in order.
    fn list(&self, name: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// `tracera` with the words of `line` as its arguments.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tracera"));
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path());
        command
            .env_remove("TRACERA_OPTIONS")
            .env_remove("RUST_BACKTRACE")
            .env_remove("RUST_LOG");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn tracera(&self, line: &str) -> Ended {
        Ended::of(&mut self.command(line), b"")
    }
}

impl Ended {
    fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The standard output of a command that must have succeeded in silence.
    #[track_caller]
    fn ok(self) -> String {
        assert!(self.status == Some(0) && self.stderr.is_empty(), "{self:?}");
        self.stdout
    }

    /// The command must have failed, without a panic, and said all of `words`.
    #[track_caller]
    fn fails_with(self, words: &[&str]) {
        assert!(
            matches!(self.status, Some(1 | 2)) && !self.stderr.contains("panicked"),
            "{self:?}"
        );
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "{self:?}"
        );
    }
}
