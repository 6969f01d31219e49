//! The command's own options, and how they reach the plugin and the link.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use crate::collectives::{CHECK, INSTRUMENT, PREPARE, Stage};
use crate::suggest;

/// What may follow `--tracera-`, and the variable that sets the same.
const OPTIONS: [(&str, &str); 5] = [
    ("checks", "TRACERA_CHECKS"),
    ("dump", "TRACERA_DUMP"),
    ("werror", "TRACERA_WERROR"),
    ("sarif", "TRACERA_SARIF"),
    ("keep-ir", "TRACERA_KEEP_IR"),
];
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
    /// Whether a warning fails the link.
    pub werror: bool,
    pub sarif: Option<PathBuf>,
    /// Whether the output of the link holds its IR.
    pub keeps_ir: bool,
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
            checks: Checks::All,
            dumps: Vec::new(),
            werror: false,
            sarif: None,
            keeps_ir: false,
        };
        if passes().iter().any(|name| name == CHECK) {
            settings.checks = Checks::None;
        }
        for (name, variable) in OPTIONS {
            if let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) {
                settings
                    .set(name, Some(&value))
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
            let mut parts =
                argument.as_bytes()["--tracera-".len()..].splitn(2, |&byte| byte == b'=');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
            settings
                .set(&name, parts.next().map(OsStr::from_bytes))
                .map_err(|error| format!("{}: {error}", argument.display()))?;
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, given: Option<&OsStr>) -> Result<(), String> {
        let text = given.unwrap_or_default().to_string_lossy();
        let value = text.trim();
        let switch = || match given.map(|_| value) {
            None | Some("1") => Ok(true),
            Some("0") => Ok(false),
            Some(other) => Err(format!("`{other}` is neither 1 nor 0")),
        };
        match name {
            "checks" => {
                let found = CHECKS
                    .iter()
                    .find(|known| known.0.eq_ignore_ascii_case(value));
                let unknown = || suggest::unknown("value", value, &CHECKS.map(|known| known.0));
                self.checks = found.ok_or_else(unknown)?.1;
            }
            "dump" if value.is_empty() => return Err("it needs a stage".into()),
            "dump" => {
                for stage in value.split_whitespace() {
                    self.dumps.push(stage.parse()?);
                }
            }
            "werror" => self.werror = switch()?,
            "sarif" if value.is_empty() => return Err("it needs a file or a folder".into()),
            "sarif" => self.sarif = given.map(PathBuf::from),
            "keep-ir" => self.keeps_ir = switch()?,
            _ => {
                return Err(suggest::unknown(
                    "option",
                    name,
                    &OPTIONS.map(|known| known.0),
                ));
            }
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
        let values: [OsString; OPTIONS.len()] = [
            checks.map_or("", |known| known.0).into(),
            dumps.join(" ").into(),
            u8::from(self.werror).to_string().into(),
            self.sarif.clone().unwrap_or_default().into(),
            u8::from(self.keeps_ir).to_string().into(),
        ];
        clang
            .env(PASSES_VARIABLE, list.join(","))
            .envs(OPTIONS.map(|known| known.1).into_iter().zip(values));
    }
}
