//! Compiles the runtime. That is done for each link that needs it, against the MPI in use.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::mpi;
use crate::Warning;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../runtime/", $name)))),*] };
}

/// The wrappers of the collectives come last. They are many and only pass their arguments on, so
/// optimising them would slow the link for nothing.
const FILES: &[(&str, &str)] = files![
    "runtime.h",
    "report.c",
    "openmp.c",
    "mpi_runtime.h",
    "mpi_check.c",
    "mpi_claim.c",
    "mpi_deadlock.c",
    "mpi_failure.c",
    "mpi_job.c",
    "mpi_members.c",
    "mpi_persistent.c",
    "mpi_roll_call.c",
    "mpi_signature.c",
    "mpi_waits.c",
    "mpi_collectives.def",
    "mpi_collectives.c"
];

#[derive(Clone, Copy)]
pub struct Parts {
    pub mpi: bool,
    pub openmp: bool,
}

/// Compiles the wanted files as one, which reads MPI's header only once, and returns the object.
pub fn compile(folder: &Path, parts: Parts, warnings: &[Warning]) -> Result<PathBuf, String> {
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        fs::write(&path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))
    };
    let is_wanted = |name: &str| match name {
        "openmp.c" => parts.openmp,
        _ => parts.mpi || !name.starts_with("mpi_"),
    };
    let mut whole = "#define _POSIX_C_SOURCE 200809L\n".to_owned();
    for (name, text) in FILES.iter().filter(|file| is_wanted(file.0)) {
        write(name, text)?;
        if *name == "mpi_collectives.c" {
            whole += "#pragma clang optimize off\n";
        }
        if name.ends_with(".c") {
            whole += &format!("#include \"{name}\"\n");
        }
    }
    write("runtime.c", &(whole + &table(warnings)))?;

    let object = folder.join("runtime.o");
    let status = Command::new("clang-22")
        .args(["-O1", "-fPIC", "-w", "-c"])
        .args(mpi::compiler_options()?)
        .arg(folder.join("runtime.c"))
        .arg("-o")
        .arg(&object)
        .status()
        .map_err(|error| format!("cannot run clang-22: {error}"))?;
    match status.success() {
        true => Ok(object),
        false => Err("cannot compile the runtime; does TRACERA_MPI name the program's MPI?".into()),
    }
}

/// The warnings as an array of C strings. Every byte is escaped, so a file's name stays text.
fn table(warnings: &[Warning]) -> String {
    let mut text = "const char *const tracera_warnings[] = {\n".to_owned();
    for warning in warnings.iter().filter(|warning| !warning.is_note) {
        text.push('"');
        for byte in warning.to_string().bytes() {
            let _ = write!(text, "\\{byte:03o}");
        }
        text += "\",\n";
    }
    text + "0};\n"
}
