//! Functions to compile, and ways to compile them.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::{env, fs};
use tracera::cranelift::{reset_totals, totals};
use tracera::lir::Problem;
use tracera::{Options, regalloc2};

/// Is one trace, or three with `SingleBlock`, and must spill around its call.
pub const CHAIN: &str = "registers p0 p1
    block0:
      v0@p0 = args
      jump block1
    block1:
      call clobbers(all)
      jump block2
    block2:
      ret v0@p1";

pub const UNDEFINED: &str = "registers p0\nblock0:\nret v0";

/// Waits for the other tests, and leaves the process as if it had only the patch.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poison| poison.into_inner());
    regalloc2::socket::replace(None);
    reset_totals();
    turn
}

pub fn compile(text: &str) -> regalloc2::Output {
    let problem: Problem = text.parse().unwrap();
    regalloc2::run(&problem, problem.env(), &Default::default()).unwrap()
}

/// How many traces tracera makes of `CHAIN` on this thread: 0 if it is not asked.
pub fn traces() -> u64 {
    let before = totals().traces;
    compile(CHAIN);
    totals().traces - before
}

pub fn single_block() -> Options {
    "TraceBuilding=SingleBlock".parse().unwrap()
}

/// What a child process did.
#[derive(Debug)]
pub struct Child {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// Runs one test in a process of its own, since variables are read once and a test cannot safely set one.
pub fn child(test: &str, variables: &[(&str, &str)]) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    for name in ["ALLOCATOR", "CAPTURE", "OPTIONS", "REPORT"] {
        command.env_remove(format!("TRACERA_{name}"));
    }
    let command = command.args([test, "--exact", "--nocapture"]);
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let child = Child {
        code: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    };
    assert!(child.out.contains("running 1 test"), "{child:?}");
    child
}

/// The path of a folder that does not exist yet, and is removed afterwards.
pub struct Folder(pub String);

impl Folder {
    pub fn new(name: &str) -> Self {
        let parent = env!("CARGO_TARGET_TMPDIR");
        Self(format!("{parent}/{name}-{}", std::process::id()))
    }

    pub fn texts(&self) -> Vec<String> {
        let paths = fs::read_dir(&self.0)
            .unwrap()
            .map(|file| file.unwrap().path());
        paths
            .map(|path: PathBuf| fs::read_to_string(path).unwrap())
            .collect()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
