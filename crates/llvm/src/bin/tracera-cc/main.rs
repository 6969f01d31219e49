//! `tracera-cc`: compiles C and C++ with clang and the plugin, and links the runtime that checks
//! collectives.
//!
//! The sources of one command are joined before the analysis, so it sees across them. The runtime
//! is compiled for each link, against the MPI that the program uses, and only if a check needs it.

mod arguments;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use crate::arguments::Arguments;

const HELP: &str = "\
Compiles an MPI or OpenMP program, warns of collectives that not all ranks or threads may reach,
and adds checks that turn such a hang into a report.

Usage: tracera-cc [CLANG OPTION]... FILE... [-o OUTPUT]

Example: tracera-cc -O2 -fopenmp solver.c -o solver

Environment:
  TRACERA_MPI     The MPI to use, by its name in pkg-config; empty for none [default: mpich, if installed]
  TRACERA_PLUGIN  The plugin [default: libtracera_llvm.so, beside this command]
";

const CLANG: &str = "clang-22";
const PLUGIN: &str = "libtracera_llvm.so";

macro_rules! runtime_files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../runtime/", $name)))),*] };
}

const RUNTIME: &[(&str, &str)] = runtime_files![
    "runtime.h",
    "report.c",
    "openmp.c",
    "mpi_runtime.h",
    "mpi_collectives.def",
    "mpi_check.c",
    "mpi_deadlock.c",
    "mpi_failure.c",
    "mpi_wrappers.c"
];

fn main() -> ExitCode {
    let all: Vec<_> = env::args_os().skip(1).collect();
    if all
        .iter()
        .any(|argument| argument == "--help" || argument == "-h")
    {
        print!("{HELP}");
        return ExitCode::SUCCESS;
    }
    match build(&all) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("tracera-cc: error: {message}");
            ExitCode::FAILURE
        }
    }
}

/// Runs a tool with the user's standard error. Returns its output, unless that is redirected.
fn run(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run {name}: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(format!("{name} failed ({})", output.status)),
    }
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

/// What pkg-config says of MPI. A program that only uses OpenMP needs none.
fn mpi_options(kind: &str) -> Result<Vec<String>, String> {
    let ask =
        |name: &str| run(Command::new("pkg-config").args(["--silence-errors", kind, "--", name]));
    let text = match env::var("TRACERA_MPI") {
        Ok(name) if name.is_empty() => String::new(),
        Ok(name) => {
            ask(&name).map_err(|error| format!("TRACERA_MPI is {name}, but {error} to find it"))?
        }
        Err(_) => ask("mpich").unwrap_or_default(),
    };
    shlex::split(&text).ok_or(format!("cannot read pkg-config's answer: {text}"))
}

fn build(all: &[OsString]) -> Result<(), String> {
    let arguments = Arguments::parse(all)?;
    let (plugin, mpi_includes) = (plugin_option()?, mpi_options("--cflags")?);
    // Warnings need lines. A later -g of the user's takes precedence.
    let clang = || {
        let mut command = Command::new(CLANG);
        command
            .args(["-gline-tables-only", "-Qunused-arguments"])
            .args(&mpi_includes);
        command
    };
    if !arguments.links {
        return run(clang().arg(plugin).args(all).stdout(Stdio::inherit())).map(drop);
    }

    let folder =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let object = (!arguments.sources.is_empty()).then(|| folder.path().join("program.o"));
    if let Some(object) = &object {
        let source = match &arguments.sources[..] {
            [only] => only.into(),
            _ => join_sources(&arguments, folder.path(), clang)?,
        };
        run(clang()
            .arg(plugin)
            .args(&arguments.options)
            .arg("-c")
            .arg(source)
            .arg("-o")
            .arg(object))?;
    }

    let needs = run(Command::new("llvm-nm-22")
        .args(["--undefined-only", "--just-symbol-name"])
        .args(&object)
        .args(&arguments.objects))?;
    let needs = |prefix| needs.lines().any(|symbol| symbol.starts_with(prefix));
    let mut link = clang();
    if arguments.has_cxx || needs("_Z") || needs("__gxx_") {
        link.arg("--driver-mode=g++");
    }
    link.args(&object).args(&arguments.for_linker);
    if needs("check_collective_") {
        let is_wanted = |name: &str| match name {
            "openmp.c" => needs("check_collective_OMP"),
            _ => !name.starts_with("mpi_") || needs("MPI_"),
        };
        link.arg(compile_runtime(folder.path(), is_wanted, clang())?)
            .arg("-pthread");
    }
    if needs("MPI_") {
        link.args(mpi_options("--libs")?);
    }
    run(link
        .arg("-o")
        .arg(arguments.output.unwrap_or("a.out".into())))
    .map(drop)
}

/// Compiles the sources to one bitcode file, on which no pass has run yet.
fn join_sources(
    arguments: &Arguments,
    folder: &Path,
    clang: impl Fn() -> Command,
) -> Result<PathBuf, String> {
    let mut join = Command::new("llvm-link-22");
    for (index, source) in arguments.sources.iter().enumerate() {
        let part = folder.join(format!("{index}.bc"));
        let as_bitcode = ["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"];
        run(clang()
            .args(&arguments.options)
            .args(as_bitcode)
            .arg(source)
            .arg("-o")
            .arg(&part))?;
        join.arg(part);
    }
    let joined = folder.join("program.bc");
    run(join.arg("-o").arg(&joined))?;
    Ok(joined)
}

/// Compiles the wanted files as one, which reads MPI's header only once.
fn compile_runtime(
    folder: &Path,
    is_wanted: impl Fn(&str) -> bool,
    mut clang: Command,
) -> Result<PathBuf, String> {
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        fs::write(&path, text)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        Ok::<_, String>(path)
    };
    let mut whole = String::new();
    for (name, text) in RUNTIME.iter().filter(|file| is_wanted(file.0)) {
        write(name, text)?;
        if name.ends_with(".c") {
            whole += &format!("#include \"{name}\"\n");
        }
    }
    let object = folder.join("runtime.o");
    // A check spends its time in MPI or libomp, so optimising it would only slow the build.
    run(clang
        .args(["-g0", "-O0", "-fPIC", "-c"])
        .arg(write("runtime.c", &whole)?)
        .arg("-o")
        .arg(&object))?;
    Ok(object)
}
