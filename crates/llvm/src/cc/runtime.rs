//! Compiles what a link adds to the program: the runtime, against the MPI in use, and the link's own
//! data. The runtime takes longer than many a link, so it is kept in the user's cache.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::ir::Record;
use crate::collectives::carried::SECTION;
use crate::collectives::{Finding, QUIET_FLAG};

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../runtime/", $name)))),*] };
}

/// The collectives come last, since that file turns the optimiser off.
const FILES: &[(&str, &str)] = files![
    "runtime.h",
    "report.h",
    "callers.h",
    "report.c",
    "openmp.c",
    "mpi_job.h",
    "mpi_job.c",
    "mpi_table.h",
    "mpi_table.c",
    "mpi_roll_call.h",
    "mpi_roll_call.c",
    "mpi_channel.h",
    "mpi_channel.c",
    "mpi_signature.h",
    "mpi_signature.c",
    "mpi_claim.h",
    "mpi_claim.c",
    "mpi_failure.h",
    "mpi_failure.c",
    "mpi_check.h",
    "mpi_check.c",
    "mpi_requests.h",
    "mpi_requests.c",
    "mpi_deadlock.h",
    "mpi_deadlock.c",
    "mpi_lifetime.c",
    "mpi_messages.def",
    "mpi_messages.c",
    "mpi_waits.c",
    "mpi_collectives.def",
    "mpi_collectives.c"
];

#[derive(Clone, Copy)]
pub struct Parts<'m> {
    /// The options that find `mpi.h`, if MPI is to be checked.
    pub mpi: Option<&'m [String]>,
    pub openmp: bool,
}

/// Compiles C in a temporary folder, for the program's target.
pub struct Compiler<'f> {
    pub folder: &'f Path,
    pub target_options: Vec<OsString>,
}

impl Compiler<'_> {
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf, String> {
        let path = self.folder.join(name);
        match fs::write(&path, contents) {
            Ok(()) => Ok(path),
            Err(error) => Err(format!("cannot write {}: {error}", path.display())),
        }
    }

    /// Returns the standard output.
    fn run(&self, options: &[String], arguments: &[&OsStr]) -> Result<Vec<u8>, String> {
        let output = Command::new("clang-22")
            .args(["-O1", "-fPIC", "-w", "-I"])
            .arg(self.folder)
            .args(&self.target_options)
            .args(options)
            .args(arguments)
            .output()
            .map_err(|error| format!("cannot run clang-22: {error}"))?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(format!(
                "cannot compile the runtime; is the `mpicc` on the path that of the program's MPI?\n{}",
                String::from_utf8_lossy(&output.stderr).trim_end()
            )),
        }
    }

    fn compile(&self, options: &[String], source: &Path) -> Result<PathBuf, String> {
        let object = source.with_extension("o");
        let arguments = [
            "-c".as_ref(),
            source.as_ref(),
            "-o".as_ref(),
            object.as_ref(),
        ];
        self.run(options, &arguments).map(|_| object)
    }

    /// Compiles the wanted files as one, which reads MPI's header only once, and returns the object.
    pub fn runtime(&self, parts: Parts<'_>) -> Result<PathBuf, String> {
        let is_wanted = |name: &str| match name {
            "openmp.c" => parts.openmp,
            _ => parts.mpi.is_some() || !name.starts_with("mpi_"),
        };
        let mut whole = String::new();
        for (name, text) in FILES.iter().filter(|file| is_wanted(file.0)) {
            self.write(name, text)?;
            if name.ends_with(".c") {
                whole += &format!("#include \"{name}\"\n");
            }
        }
        let (source, options) = (
            self.write("runtime.c", whole)?,
            parts.mpi.unwrap_or_default(),
        );

        let mut hasher = DefaultHasher::new();
        let expanded = self.run(options, &["-E".as_ref(), "-P".as_ref(), source.as_ref()])?;
        (expanded, &self.target_options, env!("CARGO_PKG_VERSION")).hash(&mut hasher);
        let name = format!("runtime-{:016x}.o", hasher.finish());
        let cached = cache_folder().map(|folder| folder.join(name));
        let is_whole = |bytes: &Vec<u8>| object::File::parse(&**bytes).is_ok();
        let kept = cached.as_ref().and_then(|path| fs::read(path).ok());
        if let Some(bytes) = kept.filter(is_whole) {
            return self.write("runtime.o", bytes);
        }
        let object = self.compile(options, &source)?;
        // Without a cache the next link is only slower.
        let _ = cached.map(|path| store(&object, &path));
        Ok(object)
    }

    /// An object with the warnings for the runtime to repeat and the `records` that are to be kept. It
    /// also tells the dormant checks that this command has made the link.
    pub fn data(&self, findings: &[Finding], records: &[Record]) -> Result<PathBuf, String> {
        let mut text = format!("#pragma GCC visibility push(hidden)\nchar {QUIET_FLAG} = 1;\n");
        text += "const char *const tracera_warnings[] = {\n";
        for finding in findings {
            // Every byte is escaped, so a file's name stays text.
            text.push('"');
            for byte in finding.for_runtime().bytes() {
                write!(text, "\\{byte:03o}").expect("a string takes any text");
            }
            text += "\",\n";
        }
        text += "0};\n";
        if !records.is_empty() {
            let bytes = records.iter().flat_map(|record| &record.0);
            self.write("tracera-records", bytes.copied().collect::<Vec<_>>())?;
            let assembly = format!(
                ".pushsection {SECTION},\"\",%progbits\n.incbin \"tracera-records\"\n.popsection"
            );
            text += &format!("__asm__({assembly:?});\n");
        }
        self.compile(&[], &self.write("data.c", text)?)
    }
}

fn cache_folder() -> Option<PathBuf> {
    let absolute = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
    };
    let home = || Some(absolute("HOME")?.join(".cache"));
    Some(absolute("XDG_CACHE_HOME").or_else(home)?.join("tracera"))
}

/// Another link may read `path` at any time, so the file appears there whole.
fn store(object: &Path, path: &Path) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(object, &file)?;
    file.persist(path)
        .map(drop)
        .map_err(|failure| failure.error)
}
