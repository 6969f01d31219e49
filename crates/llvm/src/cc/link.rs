//! The link, which clang runs in place of the real linker.
//!
//! A trial link comes first. The linker gathers the IR of exactly the objects and members of
//! archives that it takes, and lists the shared libraries, so no option has to be understood here.
//! The real link is the user's own command, with the runtime in front if the analysis calls for it.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use super::elf::Elf;
use super::runtime::{self, Parts};
use super::settings::{Checks, Settings};
use crate::collectives::check_program;
use crate::{Warning, warning};

/// A library that is linked with one of these may bind its calls to a runtime of its own, and they
/// would then miss the checks of the executable's.
const BINDS_LOCALLY: [&str; 4] = [
    "Bsymbolic",
    "version-script",
    "dynamic-list",
    "retain-symbols-file",
];

/// Lets a link succeed without the runtime, and keeps the names of the missing symbols in its output.
const LIST_MISSING: [&str; 2] = ["--unresolved-symbols=ignore-all", "--emit-relocs"];
const CXX_LIBRARIES: [&str; 3] = ["--as-needed", "-lstdc++", "-lm"];

pub fn link(linker: &OsStr, arguments: &[OsString]) -> Result<ExitCode, String> {
    let settings = Settings::from_environment()?;
    let folder =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let mut command = Command::new(linker);
    // `tracera-cc` links C++ too. Its library is on trial with the rest, where there is one.
    let with_cxx = [arguments, &CXX_LIBRARIES.map(OsString::from)].concat();
    let lenient = [&with_cxx[..], &LIST_MISSING.map(OsString::from)].concat();
    let trial = try_link(linker, &lenient, folder.path())
        .or_else(|| try_link(linker, arguments, folder.path()));
    let mut arguments = arguments;
    if let Some((program, libraries)) = &trial {
        let carried: Vec<_> = libraries
            .iter()
            .map(|library| &library.carried[..])
            .collect();
        let warnings = check_program(&program.carried, &carried, &settings.dumps)
            .map_err(|error| error.to_string())?;
        warning::print(&warnings);
        if wants_runtime(settings.checks, &warnings, program, libraries) {
            command.args(build_runtime(
                arguments,
                &warnings,
                program,
                libraries,
                folder.path(),
            )?);
        }
        let has_cxx_library = has_option(arguments, "lstdc++") || has_option(arguments, "lc++");
        if !has_cxx_library && (program.mentions("__gxx_") || program.mentions("_Z")) {
            arguments = &with_cxx;
        }
    }
    command.args(arguments);
    let status = command
        .status()
        .map_err(|error| format!("cannot run {}: {error}", linker.display()))?;
    if trial.is_none() && status.success() && !has_option(arguments, "v") {
        eprintln!(
            "tracera: warning: collectives are not checked, since a trial link gave no ELF file"
        );
    }
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}

/// Whether an option of the linker starts with `name`, after its one or two dashes.
fn has_option(arguments: &[OsString], name: &str) -> bool {
    let options = arguments
        .iter()
        .filter_map(|word| word.to_str()?.strip_prefix('-'));
    options
        .into_iter()
        .any(|option| option.trim_start_matches('-').starts_with(name))
}

/// The linked program, and its shared libraries that carry IR. If this fails the real link will say why.
fn try_link(linker: &OsStr, arguments: &[OsString], folder: &Path) -> Option<(Elf, Vec<Elf>)> {
    let (output, inputs) = (folder.join("trial"), folder.join("inputs"));
    let mut list_inputs = OsString::from("--dependency-file=");
    list_inputs.push(&inputs);
    let keeps_symbols = |word: &&OsString| *word != "-s" && *word != "--strip-all";
    let status = Command::new(linker)
        .args(arguments.iter().filter(keeps_symbols))
        .args([list_inputs, "-o".into()])
        .arg(&output)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    let program = Elf::read(&output).filter(|_| status.is_ok_and(|status| status.success()))?;

    // The list is a rule for Make, followed by an empty rule for each input.
    let list = String::from_utf8_lossy(&fs::read(&inputs).ok()?).into_owned();
    let names = list.lines().filter_map(|line| line.strip_suffix(':'));
    let unescaped = |name: &str| {
        name.replace("\\ ", " ")
            .replace("\\#", "#")
            .replace("$$", "$")
    };
    let mut seen = BTreeSet::new();
    let libraries = names
        .filter_map(|name| fs::canonicalize(unescaped(name)).ok())
        .filter(|path| seen.insert(path.clone()))
        .filter_map(|path| Elf::read_library(&path));
    Some((program, libraries.collect()))
}

fn wants_runtime(checks: Checks, warnings: &[Warning], program: &Elf, libraries: &[Elf]) -> bool {
    // A library's own runtime works only if it comes before MPI. That of the executable always does.
    let has_runtime = |library: &Elf| {
        library
            .defined
            .iter()
            .any(|name| name == "check_collective_return")
    };
    let is_called_for =
        warnings.iter().any(|warning| !warning.is_note) || libraries.iter().any(has_runtime);
    // Objects that `instrument-collectives` made cannot do without it.
    program.needs("check_collective_")
        || checks == Checks::All
        || checks == Checks::Warned && is_called_for
}

/// The object of the runtime, unless it has nothing to check or cannot work in this program.
fn build_runtime(
    arguments: &[OsString],
    warnings: &[Warning],
    program: &Elf,
    libraries: &[Elf],
    folder: &Path,
) -> Result<Option<OsString>, String> {
    let mut parts = Parts {
        mpi: libraries
            .iter()
            .chain([program])
            .any(|file| file.needs("MPI_") || file.mentions("PMPI_")),
        openmp: program.mentions("__kmpc_"),
    };
    let is_required = program.needs("check_collective_");
    if !(parts.mpi || parts.openmp || is_required) {
        return Ok(None);
    }
    if !is_required
        && has_option(arguments, "shared")
        && BINDS_LOCALLY.iter().any(|name| has_option(arguments, name))
    {
        eprintln!(
            "tracera: note: this library is checked only in an executable that tracera-cc links"
        );
        return Ok(None);
    }
    let mut object = runtime::compile(folder, parts, warnings)?;
    let replaced = Elf::read(&object).unwrap_or_default().defined;
    let is_replaced = |name: &&String| name.starts_with("MPI_") && replaced.contains(name);
    if let Some(name) = program.defined.iter().find(is_replaced) {
        eprintln!(
            "tracera: warning: MPI's collectives are not checked, since the program defines {name} itself"
        );
        parts.mpi = false;
        object = runtime::compile(folder, parts, warnings)?;
    }
    Ok(Some(object.into()))
}
