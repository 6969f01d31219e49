//! The commands `tracera-cc` and `tracera-cxx`, which stand in for `mpicc` and `mpicxx`.
//!
//! Clang reads the command line. The command only adds the plugin and MPI's options to it, and names
//! itself as the linker. The plugin makes each object carry its IR, and gives it dormant
//! checks. When clang calls it back to link, the whole program is analysed, and the runtime that brings
//! the checks to life is added.

mod elf;
mod ir;
mod link;
mod mpi;
mod runtime;
mod sarif;
mod settings;

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use self::mpi::Mpi;
use self::settings::Settings;

const HELP: &str = "\
Compiles and links MPI and OpenMP programs as mpicc and mpicxx do. It warns of collectives that not
all ranks or threads may reach, and adds checks that turn such a hang into a report.

Usage: NAME [OPTION]... [CLANG OPTION]... FILE...

Examples: NAME -O2 -fopenmp solver.c -o solver
          make CC=tracera-cc CXX=tracera-cxx

Options:
  --tracera-checks=WHEN  Link the checks: all, warned or none [default: all]
  --tracera-werror       Fail a link that has warnings; `// tracera: ignore` suppresses one
  --tracera-sarif=PATH   Write the link's warnings as SARIF, to a file or into a folder
  --tracera-keep-ir      Keep the IR in a shared library, so that its users' links can analyse it
  --tracera-dump=STAGE   Print a stage of the analysis when linking; repeatable
  -show                  Print the compiler's command with MPI's options, and do nothing

Environment:
  TRACERA_CHECKS, TRACERA_WERROR=1, TRACERA_SARIF, TRACERA_KEEP_IR=1, TRACERA_DUMP
                  The defaults of the options
  TRACERA_MPI     Another MPI than that of the mpicc on the path, by its name in pkg-config; empty for none
  TRACERA_PLUGIN  The plugin [default: libtracera_llvm.so, beside this command]
";

const PLUGIN: &str = "libtracera_llvm.so";
/// Holds the real linker, while clang runs this command in its place.
const LINKER_VARIABLE: &str = "TRACERA_REAL_LINKER";
/// Holds the target of that link.
const TARGET_VARIABLE: &str = "TRACERA_LINK_TARGET";
/// Clang passes this to the linker and to no other tool, and it does not make clang link.
const LINKER_MARK: &str = "-L/tracera/link";

/// Runs the command `name`, which stands in front of the compiler `clang`.
pub fn main(name: &str, clang: &str) -> ExitCode {
    if env::var_os(mpi::ASKING_VARIABLE).is_some() {
        return mpi::IS_NOT_MPICC.into();
    }
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match env::var_os(LINKER_VARIABLE) {
        Some(linker) => link::link(&linker, env::var_os(TARGET_VARIABLE), &arguments),
        None => compile(name, clang, arguments),
    };
    outcome.unwrap_or_else(|message| {
        eprintln!("{name}: error: {message}");
        ExitCode::FAILURE
    })
}

fn compile(name: &str, clang: &str, mut arguments: Vec<OsString>) -> Result<ExitCode, String> {
    if matches!(&arguments[..], [only] if only == "--help" || only == "-h") {
        print!("{}", HELP.replace("NAME", name));
        return Ok(ExitCode::SUCCESS);
    }
    let settings = Settings::take_from(&mut arguments)?;
    if let Some(text) = mpi::show(clang, &arguments)? {
        println!("{text}");
        return Ok(ExitCode::SUCCESS);
    }

    // Warnings need lines. A later -g of the user's takes precedence.
    let mut command = Command::new(clang);
    command.args(optional([plugin_option()?, "-gline-tables-only".into()]));
    let plan = plan(clang, &arguments)?;
    let mpi = Mpi::find(matches!(plan, Plan::Link { .. }))?;
    let mut added = Vec::new();
    if !matches!(plan, Plan::Nothing) {
        added.extend(optional(mpi.compiler_options.iter().map(OsString::from)));
    }
    if let Plan::Link {
        linker,
        target,
        is_partial: false,
    } = &plan
    {
        let mut own_path = OsString::from("--ld-path=");
        own_path.push(env::current_exe().map_err(|error| format!("cannot find {name}: {error}"))?);
        added.extend(mpi.linker_options().into_iter().map(OsString::from));
        added.push(own_path);
        command.env(LINKER_VARIABLE, linker);
        command.envs(target.as_ref().map(|target| (TARGET_VARIABLE, target)));
    }
    settings.pass_on(&mut command, matches!(plan, Plan::Link { .. }));

    // Whatever follows `--` is a file.
    let end = arguments.iter().position(|argument| argument == "--");
    let (options, files) = arguments.split_at(end.unwrap_or(arguments.len()));
    let error = command.args(options).args(added).args(files).exec();
    Err(format!("cannot run {clang}: {error}"))
}

/// Keeps clang from warning of options of ours that a command has no use for.
fn optional(options: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut all = vec!["--start-no-unused-arguments".into()];
    all.extend(options);
    all.push("--end-no-unused-arguments".into());
    all
}

/// What clang makes of a command line.
enum Plan {
    /// It refuses it, or only answers a question.
    Nothing,
    Compile,
    /// A partial link makes an object for a later one.
    Link {
        linker: String,
        target: Option<String>,
        is_partial: bool,
    },
}

fn plan(clang: &str, arguments: &[OsString]) -> Result<Plan, String> {
    let answer = Command::new(clang)
        .args(optional([LINKER_MARK.into()]))
        .arg("-###")
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run {clang}: {error}"))?;
    let text = String::from_utf8_lossy(&answer.stderr);
    let jobs = text.lines().filter(|line| line.starts_with(" \""));
    let jobs: Vec<_> = jobs.filter_map(shlex::split).collect();
    if !answer.status.success() || jobs.is_empty() {
        return Ok(Plan::Nothing);
    }
    let has = |job: &[String], word: &str| job.iter().any(|other| other == word);
    let link = jobs.iter().find(|job| has(job, LINKER_MARK));
    Ok(link.map_or(Plan::Compile, |job| Plan::Link {
        linker: job[0].clone(),
        target: text
            .lines()
            .find_map(|line| line.strip_prefix("Target: "))
            .map(String::from),
        is_partial: has(job, "-r"),
    }))
}

/// The option that loads the plugin.
fn plugin_option() -> Result<OsString, String> {
    let beside = || Some(env::current_exe().ok()?.with_file_name(PLUGIN));
    let path = env::var_os("TRACERA_PLUGIN")
        .map(PathBuf::from)
        .or_else(beside)
        .unwrap_or(PLUGIN.into());
    let path = path.canonicalize().map_err(|error| {
        format!(
            "cannot find the plugin {}: {error}; set TRACERA_PLUGIN to its path",
            path.display()
        )
    })?;
    let mut option = OsString::from("-fpass-plugin=");
    option.push(path);
    Ok(option)
}
