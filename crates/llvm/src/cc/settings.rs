//! The command's own options, and how they reach the plugin and the link.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use crate::collectives::{CHECK, INSTRUMENT, PREPARE, Stage};
use crate::suggest;

const CHECKS_VARIABLE: &str = "TRACERA_CHECKS";
const DUMP_VARIABLE: &str = "TRACERA_DUMP";
const PASSES_VARIABLE: &str = "TRACERA_PASSES";
const CHECKS: [(&str, Checks); 3] = [
    ("all", Checks::All),
    ("warned", Checks::Warned),
    ("none", Checks::None),
];

/// Which programs get the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    All,
    Warned,
    None,
}

pub struct Settings {
    pub checks: Checks,
    pub dumps: Vec<Stage>,
}

/// The user's list of passes for the plugin.
fn passes() -> Vec<String> {
    let list = env::var(PASSES_VARIABLE).unwrap_or_default();
    let names = list
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty());
    names.map(String::from).collect()
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let mut settings = Self {
            checks: Checks::Warned,
            dumps: Vec::new(),
        };
        if passes().iter().any(|name| name == CHECK) {
            settings.checks = Checks::None;
        }
        for (variable, name) in [(CHECKS_VARIABLE, "checks"), (DUMP_VARIABLE, "dump")] {
            for value in env::var(variable).unwrap_or_default().split_whitespace() {
                settings
                    .set(name, value)
                    .map_err(|error| format!("{variable}: {error}"))?;
            }
        }
        Ok(settings)
    }

    /// Reads the environment, and then removes our options from `arguments`.
    pub fn take_from(arguments: &mut Vec<OsString>) -> Result<Self, String> {
        let mut settings = Self::from_environment()?;
        let is_ours =
            |argument: &mut OsString| argument.as_encoded_bytes().starts_with(b"--tracera-");
        for argument in arguments.extract_if(.., is_ours) {
            let argument = argument.to_string_lossy();
            let option = &argument["--tracera-".len()..];
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            settings
                .set(name, value)
                .map_err(|error| format!("{argument}: {error}"))?;
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "checks" => {
                let found = CHECKS
                    .iter()
                    .find(|known| known.0.eq_ignore_ascii_case(value));
                let unknown = || suggest::unknown("value", value, &CHECKS.map(|known| known.0));
                self.checks = found.ok_or_else(unknown)?.1;
            }
            "dump" => self.dumps.push(value.parse()?),
            _ => return Err(suggest::unknown("option", name, &["checks", "dump"])),
        }
        Ok(())
    }

    /// A command that `links` leaves the warnings to the link, which sees more.
    pub fn pass_on(&self, clang: &mut Command, links: bool) {
        let mut list = passes();
        list.retain(|name| name != CHECK && name != INSTRUMENT);
        list.push(if links {
            format!("{PREPARE}<quiet>")
        } else {
            PREPARE.into()
        });
        let checks = CHECKS.iter().find(|known| known.1 == self.checks);
        let dumps: Vec<_> = self.dumps.iter().map(|stage| stage.name()).collect();
        clang
            .env(PASSES_VARIABLE, list.join(","))
            .envs(checks.map(|known| (CHECKS_VARIABLE, known.0)))
            .env(DUMP_VARIABLE, dumps.join(" "));
    }
}
