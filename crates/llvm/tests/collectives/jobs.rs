//! Builds programs and runs them, as MPI jobs over loopback or as teams of threads.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::support::{command, feed, succeed};

pub const REPORT: &str = "tracera: error: collective mismatch";
/// Ends a job that hangs, in seconds. No test is meant to come near it.
const DEADLINE: &str = "120";

/// Whether the run is to cover the wide matrix.
pub fn is_long() -> bool {
    env::var_os("TRACERA_LONG").is_some_and(|value| value == "1")
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    Mpich,
    Open,
}

pub use Mpi::{Mpich, Open};

/// The folder of Open MPI's commands.
pub fn open_mpi() -> PathBuf {
    let prefix = env::var_os("OPEN_MPI_PREFIX");
    Path::new(&prefix.expect("OPEN_MPI_PREFIX must name Open MPI 5, as scripts/test-llvm does"))
        .join("bin")
}

/// Readies `command` to run `tracera-cc` with `first` at the start of the path.
fn prepare<'c>(command: &'c mut Command, first: &[&Path]) -> &'c mut Command {
    let rest = env::var_os("PATH").unwrap();
    let folders = first
        .iter()
        .map(PathBuf::from)
        .chain(env::split_paths(&rest));
    command
        .env("PATH", env::join_paths(folders).unwrap())
        .env("TRACERA_PLUGIN", plugin())
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
}

/// With MPICH, whichever MPI the machine prefers.
pub fn tracera_cc(arguments: &str) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_tracera-cc"), arguments);
    prepare(&mut command, &[]).env("TRACERA_MPI", "mpich");
    command
}

impl Mpi {
    /// Built by `tracera-cc`.
    pub fn checked(self, arguments: &str) -> Executable {
        let mut compiler = tracera_cc(arguments);
        if self == Open {
            prepare(&mut compiler, &[&open_mpi()]).env_remove("TRACERA_MPI");
        }
        Executable::build(&mut compiler, self)
    }

    /// Built by the MPI's own wrapper, around clang.
    pub fn plain(self, arguments: &str) -> Executable {
        let (name, variable, clang) = match arguments.ends_with(".cpp") {
            true => ("mpicxx", "CXX", "clang++-22"),
            false => ("mpicc", "CC", "clang-22"),
        };
        let (wrapper, variable) = match self {
            Mpich => (format!("{name}.mpich"), format!("MPICH_{variable}")),
            Open => (
                open_mpi().join(name).display().to_string(),
                format!("OMPI_{variable}"),
            ),
        };
        Executable::build(command(&wrapper, arguments).env(variable, clang), self)
    }
}

pub struct Executable {
    pub folder: TempDir,
    /// What the compiler printed.
    pub warnings: String,
    pub mpi: Mpi,
}

/// A folder of sources, in which the commands and MPICH's `mpicc` are on the path.
pub struct Project(pub Executable);

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let project = Self(Executable {
            folder,
            warnings: String::new(),
            mpi: Mpich,
        });
        project.shell("mkdir bin; for name in mpicc mpicxx; do ln -s $(command -v $name.mpich) bin/$name; done");
        project
    }

    /// Returns the standard output and the standard error.
    #[track_caller]
    pub fn shell(&self, script: &str) -> (String, String) {
        let tools = Path::new(env!("CARGO_BIN_EXE_tracera-cc"))
            .parent()
            .unwrap();
        let mut shell = command("sh", "-ec");
        prepare(&mut shell, &[tools, &self.0.folder.path().join("bin")]);
        succeed(shell.arg(script).current_dir(&self.0.folder), "")
    }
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
    fn build(compiler: &mut Command, mpi: Mpi) -> Self {
        let folder = tempfile::tempdir().unwrap();
        compiler
            .current_dir(programs())
            .arg("-o")
            .arg(folder.path().join("program"));
        Self {
            warnings: succeed(compiler, "").1,
            folder,
            mpi,
        }
    }

    pub fn mpiexec(&self, ranks: u32) -> Command {
        let mut job = match self.mpi {
            Mpich => command("mpiexec.mpich", "-launcher fork -hosts 127.0.0.1 -iface lo"),
            Open => {
                let mut job = Command::new(open_mpi().join("mpiexec"));
                job.args([
                    "--allow-run-as-root",
                    "--oversubscribe",
                    "--bind-to",
                    "none",
                ])
                .envs([
                    ("OMPI_MCA_pml", "ob1"),
                    ("OMPI_MCA_btl", "self,sm"),
                    ("OMPI_MCA_osc", "^ucx"),
                ]);
                job
            }
        };
        job.args(["-n", &ranks.to_string()]);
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
            || self.errors.contains("time limit for job")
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

/// Checks that a program did with checks what it did without.
#[track_caller]
pub fn assert_alike(before: Outcome, after: Outcome) {
    assert!(
        before.status == Some(0) && !before.lines.is_empty(),
        "{before:#?}"
    );
    assert_eq!(
        (after.status, after.lines, after.errors),
        (before.status, before.lines, before.errors)
    );
}
