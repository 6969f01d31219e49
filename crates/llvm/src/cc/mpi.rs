//! MPI's options, from pkg-config. A program that only uses OpenMP needs none.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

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

fn ask(question: &str) -> Result<Vec<String>, String> {
    let ask = |name: &str| {
        let answer = Command::new("pkg-config")
            .args([question, "--", name])
            .output();
        let answer = answer.map_err(|error| format!("pkg-config cannot run: {error}"))?;
        match answer.status.success() {
            true => Ok(String::from_utf8_lossy(&answer.stdout).into_owned()),
            false => Err("pkg-config does not know it".to_owned()),
        }
    };
    let text = match env::var("TRACERA_MPI") {
        Ok(name) if name.is_empty() => String::new(),
        Ok(name) => ask(&name).map_err(|error| format!("TRACERA_MPI is {name}, but {error}"))?,
        Err(_) => ask("mpich").unwrap_or_default(),
    };
    shlex::split(&text).ok_or(format!("cannot read pkg-config's answer: {text}"))
}

pub fn compiler_options() -> Result<Vec<String>, String> {
    ask("--cflags")
}

fn libraries() -> Result<Vec<String>, String> {
    let (mut options, folder) = (ask("--libs")?, ask("--variable=libdir")?.join(" "));
    let is_there = |name: &&str| Path::new(&folder).join(format!("lib{name}.so")).exists();
    let mpich = options
        .iter()
        .position(|option| option == "-lmpich" || option == "-lmpi");
    if let Some((index, name)) = mpich.zip(CXX_LIBRARIES.into_iter().find(is_there)) {
        options.insert(index, format!("-l{name}"));
    }
    Ok(options)
}

/// A program does not come to depend on the libraries that it does not use.
pub fn linker_options() -> Result<Vec<String>, String> {
    let mut options = vec!["-Wl,--push-state,--as-needed".to_owned()];
    options.extend(libraries()?);
    options.push("-Wl,--pop-state".to_owned());
    Ok(options)
}

/// The answer to a question among `arguments`, if there is one.
pub fn show(clang: &str, arguments: &[OsString]) -> Result<Option<String>, String> {
    let is_asked = |question: &&(&str, _)| arguments.iter().any(|word| word == question.0);
    let Some(&(question, links)) = QUESTIONS.iter().find(is_asked) else {
        return Ok(None);
    };
    let others = arguments.iter().filter(|&word| word != question);
    let mut words = vec![clang.to_owned()];
    words.extend(others.map(|word| word.to_string_lossy().into_owned()));
    words.extend(compiler_options()?);
    if links && !words.iter().any(|word| word == "-c") {
        words.extend(libraries()?);
    }
    Ok(Some(words.join(" ")))
}
