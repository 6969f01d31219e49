//! The link, which clang runs in place of the real linker.
//!
//! A trial link comes first. Its output holds the ids of exactly the objects and members of archives
//! that the linker takes, and the linker lists its inputs, so no option has to be understood here.
//! The real link is the user's own command, with the runtime in front.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use inkwell::context::Context;

use super::elf::Elf;
use super::ir::{self, Record};
use super::mpi::Mpi;
use super::runtime::{Compiler, Parts};
use super::sarif;
use super::settings::{Checks, Settings};
use crate::collectives::{Verdict, analyse_and_dump};
use crate::warning;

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

/// What the trial link has shown.
struct Trial {
    program: Elf,
    /// All that the linker read, and the shared libraries among them, in its order.
    inputs: Vec<PathBuf>,
    libraries: Vec<Elf>,
}

pub fn link(
    linker: &OsStr,
    target: Option<OsString>,
    arguments: &[OsString],
) -> Result<ExitCode, String> {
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
    if let Some(trial) = &trial {
        let program = &trial.program;
        let records = ir::gather(&program.ids, &trial.inputs)?;
        let verdict = analyse(&settings, &records, &trial.libraries)?;
        report(&settings, &verdict, arguments)?;

        let compiler = Compiler {
            folder: folder.path(),
            target_options: target_options(target, arguments),
        };
        let runtime = match wants_runtime(settings.checks, &verdict, trial) {
            true => build_runtime(&compiler, arguments, trial)?,
            false => None,
        };
        let findings = if runtime.is_some() {
            &verdict.findings[..]
        } else {
            &[]
        };
        let kept = if settings.keeps_ir { &records[..] } else { &[] };
        let speaks = ["check_collective_MPI", "check_collective_OMP"];
        if !kept.is_empty() || runtime.is_some() || speaks.iter().any(|name| program.defines(name))
        {
            command.arg(compiler.data(findings, kept)?);
        }
        command.args(runtime);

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

fn analyse(settings: &Settings, own: &[Record], libraries: &[Elf]) -> Result<Verdict, String> {
    let mut borrowed = Vec::new();
    for library in libraries.iter().filter(|library| !library.ids.is_empty()) {
        let records = ir::records(&library.carried, &library.path)?;
        borrowed.extend(records.into_iter().map(|entry| entry.1));
    }
    let context = Context::create();
    let module = ir::join(&context, own, &borrowed)?;
    Ok(analyse_and_dump(&module, &settings.dumps))
}

/// Tells the user, and fails if warnings are errors.
fn report(settings: &Settings, verdict: &Verdict, arguments: &[OsString]) -> Result<(), String> {
    warning::print(&verdict.warnings());
    if let Some(target) = &settings.sarif {
        let output = arguments.windows(2).rfind(|pair| pair[0] == "-o");
        let output = output.map_or(Path::new("a.out"), |pair| pair[1].as_ref());
        sarif::write(&verdict.alerts(), target, output)?;
    }
    match settings.werror && !verdict.findings.is_empty() {
        true => Err("warnings of collectives fail this link; \
            put `// tracera: ignore` on the line of a condition that is known to be safe"
            .into()),
        false => Ok(()),
    }
}

fn target_options(target: Option<OsString>, arguments: &[OsString]) -> Vec<OsString> {
    let is_sysroot = |word: &&OsString| word.as_encoded_bytes().starts_with(b"--sysroot=");
    let target = target.into_iter().flat_map(|name| ["-target".into(), name]);
    target
        .chain(arguments.iter().filter(is_sysroot).cloned())
        .collect()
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

/// If this fails the real link will say why.
fn try_link(linker: &OsStr, arguments: &[OsString], folder: &Path) -> Option<Trial> {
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
    let inputs: Vec<_> = names
        .filter_map(|name| fs::canonicalize(unescaped(name)).ok())
        .filter(|path| seen.insert(path.clone()))
        .collect();
    Some(Trial {
        program,
        libraries: inputs
            .iter()
            .filter_map(|path| Elf::read_library(path))
            .collect(),
        inputs,
    })
}

/// The name by which a library is known to have a runtime of its own.
const RUNTIME_MARK: &str = "check_collective_return";

fn has_runtime(library: &Elf) -> bool {
    library.defined.iter().any(|name| name == RUNTIME_MARK)
}

fn wants_runtime(checks: Checks, verdict: &Verdict, trial: &Trial) -> bool {
    // A library's own runtime works only if it comes before MPI. That of the executable always does.
    let is_warned = !verdict.findings.is_empty() || trial.libraries.iter().any(has_runtime);
    // Objects that `instrument-collectives` made cannot do without it.
    trial.program.needs("check_collective_")
        || checks == Checks::All
        || checks == Checks::Warned && is_warned
}

/// The object of the runtime, unless it has nothing to check or cannot work in this program.
fn build_runtime(
    compiler: &Compiler<'_>,
    arguments: &[OsString],
    trial: &Trial,
) -> Result<Option<PathBuf>, String> {
    let Trial {
        program, libraries, ..
    } = trial;
    let ours = libraries.iter().filter(|library| !library.ids.is_empty());
    let uses_mpi = ours
        .chain([program])
        .any(|file| file.needs("MPI_") || file.mentions("PMPI_"));
    let openmp = program.mentions("__kmpc_");
    let is_required = program.needs("check_collective_");
    if !(uses_mpi || openmp || is_required) {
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
    if uses_mpi {
        let mpi = Mpi::find(false)?;
        let object = compiler.runtime(Parts {
            mpi: Some(&mpi.compiler_options),
            openmp,
        })?;
        let runtime = Elf::read(&object).unwrap_or_default();
        match rival(&runtime, trial) {
            Some(rival) => {
                eprintln!("tracera: warning: MPI's collectives are not checked, since {rival}")
            }
            None => return ensure_same_mpi(&runtime, &mpi, libraries).map(|()| Some(object)),
        }
    }
    compiler.runtime(Parts { mpi: None, openmp }).map(Some)
}

/// Says who else takes the place of MPI's functions, as a profiler or a serial stand-in does.
fn rival(runtime: &Elf, trial: &Trial) -> Option<String> {
    let is_replaced = |name: &&String| name.starts_with("MPI_") && runtime.defined.contains(name);
    if let Some(name) = trial.program.defined.iter().find(is_replaced) {
        return Some(format!("the program defines {name} itself"));
    }
    let before_mpi = trial
        .libraries
        .iter()
        .take_while(|library| !library.defines("PMPI_Init"));
    before_mpi
        .filter(|library| !has_runtime(library))
        .find_map(|library| {
            let name = library.defined.iter().find(is_replaced)?;
            Some(format!("{} defines {name}", library.path.display()))
        })
}

/// The handles of Open MPI are addresses and those of MPICH are numbers, so a runtime for one would
/// crash with the other.
fn ensure_same_mpi(runtime: &Elf, mpi: &Mpi, libraries: &[Elf]) -> Result<(), String> {
    const OPEN_MPI_MARK: &str = "ompi_mpi_comm_world";
    match libraries
        .iter()
        .find(|library| library.defines("PMPI_Init"))
    {
        Some(library) if library.defines(OPEN_MPI_MARK) != runtime.needs(OPEN_MPI_MARK) => {
            Err(format!(
                "the program links {}, which is not the MPI of {}; put its own mpicc first on the path",
                library.path.display(),
                mpi.origin
                    .as_deref()
                    .unwrap_or("the mpi.h that clang finds")
            ))
        }
        _ => Ok(()),
    }
}
