//! MPI's options: those of the `mpicc` on the path, unless the user names an MPI in pkg-config. A
//! program that only uses OpenMP needs none.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Set while an `mpicc` is asked for its options. It may be this command under another name, which
/// must then exit with [`IS_NOT_MPICC`].
pub const ASKING_VARIABLE: &str = "TRACERA_IS_ASKING_MPICC";
pub const IS_NOT_MPICC: u8 = 97;

/// The names of MPICH's library for C++, in Debian and elsewhere. Its pkg-config file omits it.
const CXX_LIBRARIES: [&str; 2] = ["mpichcxx", "mpicxx"];

/// The options by which build systems ask `mpicc` for its command, and whether that links.
const QUESTIONS: [(&str, bool); 5] = [
    ("-show", true),
    ("-compile-info", false),
    ("-compile_info", false),
    ("-link-info", true),
    ("-link_info", true),
];

#[derive(Default)]
pub struct Mpi {
    /// Where the options are from, in words. None if there is no MPI.
    pub origin: Option<String>,
    pub compiler_options: Vec<String>,
    libraries: Vec<String>,
}

impl Mpi {
    /// For a command that `links`, the libraries include the one for C++.
    pub fn find(links: bool) -> Result<Self, String> {
        match env::var("TRACERA_MPI") {
            Ok(name) if name.is_empty() => Ok(Self::default()),
            Ok(name) => Self::from_pkg_config(&name)
                .map_err(|error| format!("TRACERA_MPI is {name}, but {error}")),
            Err(_) => Self::from_path(links),
        }
    }

    fn from_pkg_config(name: &str) -> Result<Self, String> {
        let ask = |question: &str| {
            let answer = Command::new("pkg-config")
                .args([question, "--", name])
                .output();
            let answer = answer.map_err(|error| format!("pkg-config cannot run: {error}"))?;
            let words = shlex::split(&String::from_utf8_lossy(&answer.stdout));
            let known = words.filter(|_| answer.status.success());
            known.ok_or("pkg-config does not know it".to_owned())
        };
        let (mut libraries, folder) = (ask("--libs")?, ask("--variable=libdir")?.join(" "));
        let is_there = |name: &&str| Path::new(&folder).join(format!("lib{name}.so")).exists();
        let mpich = libraries
            .iter()
            .position(|option| option == "-lmpich" || option == "-lmpi");
        if let Some((index, name)) = mpich.zip(CXX_LIBRARIES.into_iter().find(is_there)) {
            libraries.insert(index, format!("-l{name}"));
        }
        Ok(Self {
            origin: Some(format!("TRACERA_MPI={name}")),
            compiler_options: ask("--cflags")?,
            libraries,
        })
    }

    fn from_path(links: bool) -> Result<Self, String> {
        for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
            let mpicc = Path::new(".").join(folder).join("mpicc");
            let Some(words) = command_of(&mpicc)? else {
                continue;
            };
            let mut mpi = Self::from_command(words);
            if links && let Ok(Some(words)) = command_of(&mpicc.with_file_name("mpicxx")) {
                // Debian lets the two stand for different MPIs.
                let cxx = Self::from_command(words).libraries;
                if mpi.libraries.iter().all(|option| cxx.contains(option)) {
                    mpi.libraries = cxx;
                }
            }
            mpi.origin = Some(mpicc.display().to_string());
            return Ok(mpi);
        }
        Ok(Self::default())
    }

    /// Keeps what finds MPI. The other options are for the compiler that MPI was built with.
    fn from_command(words: Vec<String>) -> Self {
        let mut mpi = Self::default();
        let mut words = words.into_iter().skip_while(|word| !word.starts_with('-'));
        while let Some(word) = words.next() {
            let starts = |prefixes: &[&str]| prefixes.iter().any(|it| word.starts_with(it));
            let list = match &*word {
                "-pthread" => {
                    mpi.libraries.push(word.clone());
                    &mut mpi.compiler_options
                }
                _ if starts(&["-I", "-D", "-isystem"]) => &mut mpi.compiler_options,
                _ if starts(&["-L", "-l", "-Wl,", "-Xlinker"]) => &mut mpi.libraries,
                _ if starts(&["/"]) && Path::new(&word).is_file() => &mut mpi.libraries,
                _ => continue,
            };
            let takes_next = ["-I", "-D", "-isystem", "-L", "-l", "-Xlinker"].contains(&&*word);
            list.push(word);
            list.extend(takes_next.then(|| words.next()).flatten());
        }
        mpi
    }

    /// A program does not come to depend on the libraries that it does not use.
    pub fn linker_options(&self) -> Vec<String> {
        let mut options = vec!["-Wl,--push-state,--as-needed".to_owned()];
        options.extend(self.libraries.iter().cloned());
        options.push("-Wl,--pop-state".to_owned());
        options
    }
}

/// What `wrapper` would run. None if there is no such program, or it is this command.
fn command_of(wrapper: &Path) -> Result<Option<Vec<String>>, String> {
    let can_run =
        |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    if !wrapper.metadata().is_ok_and(can_run) {
        return Ok(None);
    }
    let answer = Command::new(wrapper)
        .arg("-show")
        .env(ASKING_VARIABLE, "1")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run {}: {error}", wrapper.display()))?;
    match (
        answer.status.code(),
        shlex::split(&String::from_utf8_lossy(&answer.stdout)),
    ) {
        (Some(0), Some(words)) => Ok(Some(words)),
        (Some(code), _) if code == i32::from(IS_NOT_MPICC) => Ok(None),
        _ => Err(format!(
            "`{} -show` does not give MPI's options; set TRACERA_MPI to its name in pkg-config\n{}",
            wrapper.display(),
            String::from_utf8_lossy(&answer.stderr).trim_end()
        )),
    }
}

/// The answer to a question among `arguments`, if there is one.
pub fn show(clang: &str, arguments: &[OsString]) -> Result<Option<String>, String> {
    let is_asked = |question: &&(&str, _)| arguments.iter().any(|word| word == question.0);
    let Some(&(question, links)) = QUESTIONS.iter().find(is_asked) else {
        return Ok(None);
    };
    let mpi = Mpi::find(links)?;
    let others = arguments.iter().filter(|&word| word != question);
    let mut words = vec![clang.to_owned()];
    words.extend(others.map(|word| word.to_string_lossy().into_owned()));
    words.extend(mpi.compiler_options);
    if links && !words.iter().any(|word| word == "-c") {
        words.extend(mpi.libraries);
    }
    Ok(Some(words.join(" ")))
}
