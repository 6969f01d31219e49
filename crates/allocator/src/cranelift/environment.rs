//! The variables through which an operator steers a program that knows nothing of tracera.
//!
//! Cranelift gives an allocator no way to return an error, and to go on with other settings than the
//! operator's would be worse than to stop. So a wrong value ends the process, with a message.

use super::choice::Choice;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::string::String;
use std::sync::LazyLock;
use std::{env, format, fs, io, path, process};

const ALLOCATOR: &str = "TRACERA_ALLOCATOR";
const OPTIONS: &str = "TRACERA_OPTIONS";
const REPORT: &str = "TRACERA_REPORT";
pub(super) const CAPTURE: &str = "TRACERA_CAPTURE";

/// Where the report goes.
pub(super) enum Destination {
    StandardError,
    Folder(PathBuf),
}

/// Who allocates unless the program says otherwise.
pub(super) fn choice<'a>() -> &'a Choice {
    static CHOICE: LazyLock<Choice> = LazyLock::new(|| match &*word(ALLOCATOR) {
        "" | "tracera" => {
            let options = value(OPTIONS).to_string_lossy().parse();
            Choice::Tracera(options.unwrap_or_else(|error| stop(format!("in {OPTIONS}: {error}"))))
        }
        // The options are not read, so that no mistake in them stands in the way of a rollback.
        "ion" => Choice::Ion,
        other => stop(format!(
            "{ALLOCATOR} is `{other}`, but must be tracera or ion"
        )),
    });
    &CHOICE
}

pub(super) fn report() -> Option<Destination> {
    match &*word(REPORT) {
        "" | "0" | "false" => None,
        "1" | "true" => Some(Destination::StandardError),
        text if text.contains(path::is_separator) => folder(REPORT).map(Destination::Folder),
        other => stop(format!(
            "{REPORT} is `{other}`, but must be 1, 0 or the path of a folder, such as ./reports"
        )),
    }
}

pub(super) fn capture_folder() -> Option<&'static PathBuf> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| folder(CAPTURE));
    FOLDER.as_ref()
}

/// Makes the folder that a variable names. The path still holds if the process changes its directory.
fn folder(name: &str) -> Option<PathBuf> {
    let given = Some(value(name)).filter(|given| !given.is_empty())?;
    let made = fs::create_dir_all(&given).and_then(|()| path::absolute(&given));
    Some(made.unwrap_or_else(|error| {
        let given = given.display();
        stop(format!(
            "{name} is `{given}`, but that folder cannot be made: {error}"
        ))
    }))
}

fn value(name: &str) -> OsString {
    env::var_os(name).unwrap_or_default()
}

fn word(name: &str) -> String {
    value(name).to_string_lossy().trim().to_ascii_lowercase()
}

fn stop(message: String) -> ! {
    _ = writeln!(io::stderr(), "tracera: error: {message}");
    process::exit(1)
}
