//! Writes the alerts of a link as SARIF 2.1.0.

use std::fmt::Write as _;
use std::io::Write as _;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};

use crate::collectives::{Alert, Place, Problem};

const RULES: [(&str, &str); 5] = [
    (
        "skipped-by-ranks",
        "A collective may not be called by all ranks, or not in the same order.",
    ),
    (
        "skipped-by-threads",
        "A collective may not be called by all threads, or not in the same order.",
    ),
    (
        "different-communicators",
        "Ranks may call a collective on different communicators.",
    ),
    (
        "null-communicator",
        "A collective may be called on MPI_COMM_NULL.",
    ),
    (
        "analysis-cut-short",
        "A limit made the analysis less exact.",
    ),
];

fn rule_index(problem: Option<Problem>) -> usize {
    match problem {
        Some(Problem::SkippedByRanks) => 0,
        Some(Problem::SkippedByThreads) => 1,
        Some(Problem::Torn) => 2,
        Some(Problem::MayBeNull | Problem::Null) => 3,
        None => 4,
    }
}

/// In SARIF's messages, brackets make links and braces stand for arguments.
fn message(text: &str) -> Value {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '\\' | '[' | ']' => escaped.push('\\'),
            '{' | '}' => escaped.push(character),
            _ => {}
        }
        escaped.push(character);
    }
    json!({ "text": escaped })
}

fn location(place: &Place) -> Value {
    let path = env::current_dir().unwrap_or_default().join(place.path());
    let mut uri = "file://".to_owned();
    for &byte in fs::canonicalize(&path)
        .unwrap_or(path)
        .as_os_str()
        .as_bytes()
    {
        match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            true => uri.push(byte.into()),
            false => write!(uri, "%{byte:02X}").expect("a string takes any text"),
        }
    }
    let mut physical = json!({ "artifactLocation": { "uri": uri } });
    if place.line > 0 {
        physical["region"] = json!({ "startLine": place.line });
    }
    json!({ "physicalLocation": physical })
}

/// A result stands at its condition, which is the line to mend.
fn result(alert: &Alert) -> Value {
    let first = alert
        .condition
        .as_ref()
        .map(|_| (&alert.place, "The collective"));
    let others = alert.others.iter().map(|other| (&other.0, &*other.1));
    let related = first.into_iter().chain(others).zip(1..);
    let related = related.map(|((place, text), id): (_, u32)| {
        let mut location = location(place);
        (location["id"], location["message"]) = (id.into(), message(text));
        location
    });
    let index = rule_index(alert.problem);
    json!({
        "ruleId": RULES[index].0,
        "ruleIndex": index,
        "level": if alert.problem.is_some() { "warning" } else { "note" },
        "message": message(&alert.message),
        "locations": [location(alert.condition.as_ref().unwrap_or(&alert.place))],
        "relatedLocations": related.collect::<Vec<_>>(),
    })
}

/// If `target` is a folder, the file in it is named after the link's `output`.
pub fn write(alerts: &[Alert], target: &Path, output: &Path) -> Result<(), String> {
    let rules = RULES.map(|(id, text)| json!({ "id": id, "shortDescription": message(text) }));
    let driver =
        json!({ "name": "tracera-cc", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let results: Vec<_> = alerts.iter().map(result).collect();
    let log = json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": driver }, "results": results }] });

    let mut path = PathBuf::from(target);
    if path.is_dir() {
        path.push(output.file_name().unwrap_or_default());
        path.as_mut_os_string().push(".sarif");
    }
    let replace = || {
        // A device or a pipe cannot be replaced.
        if path.exists() && !path.is_file() {
            return fs::write(&path, format!("{log:#}\n"));
        }
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(format!("{log:#}\n").as_bytes())?;
        file.persist(&path)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    replace().map_err(|error| format!("cannot write {}: {error}", path.display()))
}
