//! Builds programs and runs them, as MPI jobs over loopback or as teams of threads.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{command, feed, succeed};

pub const REPORT: &str = "tracera: error: collective mismatch";
/// Ends a job that hangs, in seconds. No test is meant to come near it.
const DEADLINE: &str = "120";

pub fn programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/collectives/programs")
}

pub fn mpi_includes() -> String {
    succeed(&mut command("pkg-config", "--cflags mpich"), "").0
}

/// `cargo test` leaves the plugin beside the tests, not beside the command.
pub fn plugin() -> PathBuf {
    env::current_exe()
        .unwrap()
        .with_file_name("libtracera_llvm.so")
}

pub fn tracera_cc(arguments: &str) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_tracera-cc"), arguments);
    command.env("TRACERA_PLUGIN", plugin());
    command
}

pub struct Executable {
    pub folder: TempDir,
    /// What the compiler printed.
    pub warnings: String,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    /// The lines of standard output, sorted, since ranks print in any order.
    pub lines: Vec<String>,
    pub errors: String,
}

impl Executable {
    /// Runs `compiler` in the folder of the test programs.
    pub fn build(compiler: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        compiler
            .current_dir(programs())
            .arg("-o")
            .arg(folder.path().join("program"));
        Self {
            warnings: succeed(compiler, "").1,
            folder,
        }
    }

    pub fn mpiexec(&self, ranks: u32) -> Command {
        let mut job = command(
            "mpiexec.mpich",
            &format!("-launcher fork -hosts 127.0.0.1 -iface lo -n {ranks}"),
        );
        job.arg(self.folder.path().join("program"))
            .env("UCX_TLS", "self,sm")
            .env("MPIEXEC_TIMEOUT", DEADLINE);
        job
    }

    pub fn team(&self, threads: u32) -> Command {
        let mut job = command("timeout", DEADLINE);
        job.arg(self.folder.path().join("program"))
            .env("OMP_NUM_THREADS", threads.to_string());
        job
    }
}

pub fn run(job: &mut Command) -> Outcome {
    let output = feed(job.env("OMP_WAIT_POLICY", "passive"), "");
    let mut lines: Vec<_> = String::from_utf8_lossy(&output.stdout)
        .lines()
        .map(String::from)
        .collect();
    lines.sort();
    Outcome {
        status: output.status.code(),
        lines,
        errors: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Outcome {
    /// Checks that the job ended itself with a report, and returns the lines on who reached what.
    #[track_caller]
    pub fn report(&self) -> Vec<&str> {
        let timed_out = self.status == Some(124)
            || self.errors.contains("TIMED OUT")
            || self.lines.concat().contains("TIMED OUT");
        assert!(
            self.status != Some(0) && !timed_out && self.errors.contains(REPORT),
            "{self:#?}"
        );
        self.errors
            .lines()
            .filter(|line| line.starts_with("  ") && line.contains(" reached "))
            .map(str::trim)
            .collect()
    }
}
