//! Runs each allocator's code, and tells how the runs differ.

use super::folders::{Contents, Folders};
use crate::commands::run::Guest;
use crate::contender::Contender;
use crate::peer::Backed;
use crate::selection::Selection;
use crate::unit::{Source, Unit};
use crate::wasm::run::{Call, Outcome};
use crate::{clif, socket, wasm};
use anyhow::Result;
use std::io::{IsTerminal, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tracera::Options;
use wasmtime::Trap;

/// All that can be seen of one run, and its time.
#[derive(Default)]
pub struct Run {
    pub time: Duration,
    pub trap: Option<String>,
    outcome: Outcome,
    files: Contents,
}

/// What all runs have in common.
pub struct Runner<'a> {
    unit: &'a Unit,
    selection: &'a Selection,
    options: &'a Options,
    call: Call,
    folders: Folders,
}

impl<'a> Runner<'a> {
    /// `unit` was read from `file`.
    pub fn new(
        file: &Path,
        unit: &'a Unit,
        selection: &'a Selection,
        options: &'a Options,
        guest: &Guest,
    ) -> Result<Self> {
        if let Source::Clif(file, _) = &unit.source {
            file.assertions.warn();
        }
        let call = Call {
            stdin: Some(guest_input(file, unit)?),
            ..guest.call(&unit.name)
        };
        Ok(Self {
            unit,
            selection,
            options,
            folders: Folders::list(&call.dirs)?,
            call,
        })
    }

    /// Runs the code of `contender` once. `artifact` is what it has made of the unit.
    pub fn run(&self, contender: &Contender, artifact: &[u8]) -> Result<Run> {
        match &self.unit.source {
            Source::Wasm(_, engine) => {
                // SAFETY: this engine has just made the artifact.
                self.run_wasm(&unsafe { wasm::Program::load(engine, artifact) }?)
            }
            Source::Clif(file, _) => self.run_clif(contender, file),
        }
    }

    fn run_wasm(&self, program: &wasm::Program) -> Result<Run> {
        let copy = self.folders.copy()?;
        let call = Call {
            dirs: copy.iter().flat_map(|copy| copy.dirs.clone()).collect(),
            ..self.call.clone()
        };
        let (mut run, start) = (Run::default(), Instant::now());
        match program.run(&call) {
            Ok(ended) => (run.outcome, run.time) = ended,
            Err(error) => {
                run.time = start.elapsed();
                run.trap = Some(error.downcast::<Trap>()?.to_string());
            }
        }
        if let Some(copy) = copy {
            run.files = copy.contents()?;
        }
        Ok(run)
    }

    fn run_clif(&self, contender: &Contender, file: &clif::File) -> Result<Run> {
        let name = &self.unit.name;
        let isa = clif::run::runnable_isas(file)?.remove(0);
        clif::trap::report_in(format!("with {contender}: {name}"));
        let backed = Backed::new(contender, self.options);
        let (verdicts, time) = socket::with_plug(
            Arc::new(move |request| backed.serve(request).map(drop)),
            || clif::run::run(file, isa, &|name| self.selection.accepts(name)),
        )?;
        clif::run::count_passed(&verdicts, &self.selection.describe(name))?;
        let results = verdicts.iter().map(|verdict| format!("{verdict:?}"));
        let outcome = Outcome {
            results: results.collect(),
            ..Outcome::default()
        };
        Ok(Run {
            time,
            outcome,
            ..Run::default()
        })
    }
}

/// What every run of the program reads: standard input, if that is a file or a pipe and the
/// program can read at all.
fn guest_input(file: &Path, unit: &Unit) -> Result<Vec<u8>> {
    let (mut bytes, mut stdin) = (Vec::new(), std::io::stdin());
    let reads = matches!(&unit.source, Source::Wasm(module, _) if module.imports_read);
    if reads && file != Path::new("-") && !stdin.is_terminal() {
        stdin.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// How the runs of `contenders` differ, in words, if they do.
pub fn differences(contenders: &[Contender], runs: &[Run]) -> Option<String> {
    let mut each = contenders.iter().zip(runs);
    let parts: Vec<_> = if runs.iter().any(|run| run.trap != runs[0].trap) {
        let ending = |(contender, run): (_, &Run)| match &run.trap {
            Some(trap) => format!("{contender}'s code trapped ({trap})"),
            None => format!("{contender}'s code did not trap"),
        };
        each.map(ending).collect()
    } else {
        let (first, own) = each.next()?;
        let difference = |(other, run)| {
            let what = own.first_difference(run)?;
            Some(format!("{other} differs from {first} in {what}"))
        };
        each.filter_map(difference).collect()
    };
    (!parts.is_empty()).then(|| parts.join(", "))
}

impl Run {
    fn first_difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (&self.outcome, &other.outcome);
        let aspects = [
            (ours.status != theirs.status, "the exit status"),
            (ours.results != theirs.results, "the results"),
            (ours.stdout != theirs.stdout, "standard output"),
            (ours.stderr != theirs.stderr, "standard error"),
        ];
        let aspect = aspects.into_iter().find(|(differs, _)| *differs);
        aspect.map(|(_, name)| name.into()).or_else(|| {
            let mut paths = self.files.keys().chain(other.files.keys());
            let path = paths.find(|&path| self.files.get(path) != other.files.get(path))?;
            Some(format!("the file {path:?}"))
        })
    }
}
