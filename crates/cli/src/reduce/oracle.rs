//! Judges whether a problem fails, and in which way.

use super::{Failure, Loss};
use crate::contender::{Contender, expect_first_try};
use crate::inspect;
use crate::socket::message_of;
use anyhow::{Context, Result};
use std::cell::RefCell;
use std::ffi::OsString;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, Stdio};
use tracera::lir::Problem;
use tracera::{Allocator, Options, check};

thread_local! {
    /// The source line of the last panic.
    static PANICKED_AT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// An allocator under the checker or beside Ion, or a command.
pub struct Oracle {
    contender: Contender,
    options: Options,
    command: Vec<OsString>,
    loss: Option<Loss>,
}

impl Oracle {
    /// An empty `command` means the allocator. From now on, panics are noted and not printed.
    pub fn new(contender: Contender, options: Options, command: Vec<OsString>) -> Self {
        panic::set_hook(Box::new(|info| {
            PANICKED_AT.set(info.location().map(ToString::to_string).unwrap_or_default());
        }));
        Self {
            contender,
            options,
            command,
            loss: None,
        }
    }

    /// With a `loss`, the allocator fails by doing that much worse than Ion, and in no other way.
    pub fn seeking(self, loss: Option<Loss>) -> Self {
        Self { loss, ..self }
    }

    /// Names the judge, with the options that differ from the defaults.
    pub fn describe(&self) -> String {
        if !self.command.is_empty() {
            return format!("`{}`", self.command.join(" ".as_ref()).display());
        }
        let (own, defaults) = (self.options.to_string(), Options::default().to_string());
        let changed = own
            .split(',')
            .zip(defaults.split(','))
            .filter(|(own, default)| own != default);
        changed.fold(self.contender.to_string(), |text, (own, _)| {
            format!("{text} -O {own}")
        })
    }

    /// The failure on `problem`, if there is one.
    pub fn judge(&self, problem: &Problem) -> Result<Option<Failure>> {
        let failure = match (&self.command[..], self.loss) {
            ([], None) => self.allocate(problem),
            ([], Some(loss)) => {
                let compare = || loss.find(&self.contender, &self.options, problem);
                panic::catch_unwind(AssertUnwindSafe(compare)).unwrap_or_default()
            }
            ([program, args @ ..], _) => run(program, args, problem)?,
        };
        Ok(failure.map(|failure| Failure {
            kind: format!("{} {}", failure.kind, self.fault(problem)),
            ..failure
        }))
    }

    /// What is wrong with the function itself. Other judges than tracera may do anything on a
    /// malformed function, so a valid one must not shrink into one.
    fn fault(&self, problem: &Problem) -> String {
        let mut allocator = Allocator::default();
        let validate = || match (&self.contender, self.command.is_empty()) {
            (Contender::Trace(_), true) => None,
            (_, true) => allocator.run(problem, problem.env()).err(),
            // The command may be after a hang in allocation, so only the graph is looked at.
            (_, false) => allocator.build_traces(problem, problem.profile()).err(),
        };
        let error = panic::catch_unwind(AssertUnwindSafe(validate)).unwrap_or_default();
        error
            .map(|error| shape(&error.kind().to_string()))
            .unwrap_or_default()
    }

    fn allocate(&self, problem: &Problem) -> Option<Failure> {
        PANICKED_AT.take();
        let attempt = || {
            let mut allocator = Allocator::new(self.options.clone());
            let output = inspect::allocate(&mut allocator, &self.contender, problem)?;
            expect_first_try(&allocator)?;
            check::check(problem, problem.env(), &output)
                .context("the checker rejects the allocation")
        };
        let message = match panic::catch_unwind(AssertUnwindSafe(attempt)) {
            Ok(result) => format!("{:#}", result.err()?),
            Err(panic) => format!(
                "panic at {}: {}",
                PANICKED_AT.with_borrow(String::clone),
                message_of(&*panic)
            ),
        };
        let kind = match PANICKED_AT.take() {
            line if line.is_empty() => shape(&message),
            line => line,
        };
        Some(Failure { kind, message })
    }
}

fn run(program: &OsString, args: &[OsString], problem: &Problem) -> Result<Option<Failure>> {
    let mut file = tempfile::Builder::new().suffix(".lir").tempfile()?;
    file.write_all(problem.to_string().as_bytes())?;
    let mut command = Command::new(program);
    command.args(args).arg(file.path());
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let status = command
        .status()
        .with_context(|| format!("cannot run {}", program.display()))?;
    Ok((!status.success()).then(|| Failure {
        kind: status.to_string(),
        message: status.to_string(),
    }))
}

/// A message without the words that hold a digit, which name blocks, values and registers.
fn shape(message: &str) -> String {
    let words = message.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words
        .filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
        .collect();
    words.join(" ")
}
