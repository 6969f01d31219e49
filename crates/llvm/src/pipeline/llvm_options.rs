//! Hands option strings to LLVM's own command-line parser, whose settings are process-wide.

use std::ffi::{CString, c_int};
use std::sync::{Mutex, PoisonError};

use crate::{Error, ffi};

/// Options that make LLVM print something and end the process.
const EXITING: &[&str] = &[
    "h",
    "help",
    "help-hidden",
    "help-list",
    "help-list-hidden",
    "version",
];

/// Sets the options in `strings`. LLVM cannot undo one, so those before a bad one stay set.
pub(super) fn apply(strings: &[String]) -> Result<(), Error> {
    static PARSER: Mutex<()> = Mutex::new(());
    let commands = strings.iter().map(|string| split(string));
    for (string, words) in strings.iter().zip(commands.collect::<Result<Vec<_>, _>>()?) {
        let mut arguments = vec![c"LLVM".as_ptr()];
        arguments.extend(words.iter().map(|word| word.as_ptr()));
        let _only_parser = PARSER.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the arguments are C strings, which LLVM copies.
        let outcome =
            unsafe { ffi::tracera_parse_options(arguments.len() as c_int, arguments.as_ptr()) };
        outcome
            .into_result()
            .map_err(|complaint| refuse(string, &reword(&complaint)))?;
    }
    Ok(())
}

fn split(string: &str) -> Result<Vec<CString>, Error> {
    let words = shlex::split(string).ok_or_else(|| refuse(string, "a quote is not closed"))?;
    let check = |word: String| {
        let name = word.trim_start_matches('-').split('=').next();
        if word.starts_with('-') && name.is_some_and(|name| EXITING.contains(&name)) {
            let why = "it would end the process; `opt --help-hidden` lists LLVM's options";
            return Err(refuse(string, why));
        }
        CString::new(word).map_err(|_| refuse(string, "it holds a zero byte"))
    };
    words.into_iter().map(check).collect()
}

/// Puts LLVM's complaint on one line, without its advice to run a program that does not exist.
fn reword(complaint: &str) -> String {
    if complaint.is_empty() {
        // LLVM writes complaints about a value to standard error, whatever stream it is given.
        return "its value is missing or not valid".to_owned();
    }
    let lines = complaint.lines().map(|line| {
        let line = line.trim_start_matches("LLVM: ");
        line.split("  Try: ").next().unwrap_or(line)
    });
    lines.collect::<Vec<_>>().join(" ")
}

fn refuse(string: &str, why: &str) -> Error {
    Error::Options(format!("LLVM option `{string}`: {why}"))
}
