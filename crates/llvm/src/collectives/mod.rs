//! Finds collectives that only some ranks or threads may reach, and inserts checks for them.
//!
//! The analysis takes any module that verifies and leaves it untouched. [`analyse`] lists its stages.
//! Each has limits that keep its time linear; past one it loses precision, says so, and never fails.
//! `docs/collectives.md` is the manual.

mod alerts;
mod allocators;
mod blame;
pub(crate) mod carried;
mod catalog;
mod cells;
mod control;
mod dump;
mod entities;
mod evaluate;
mod flow;
mod graph;
mod groups;
mod handles;
mod ignored;
mod inline;
mod instrument;
mod limits;
mod lower;
mod memory;
mod op;
mod pair;
mod places;
mod pointers;
mod program;
mod sample;
mod spin;
mod spread;
mod stakes;
mod terms;
#[cfg(test)]
mod tests;

use inkwell::module::Module;

pub(crate) use self::alerts::{Alert, Finding};
use self::catalog::Collective;
use self::dump::Dumps;
pub(crate) use self::dump::Stage;
#[cfg(all(feature = "cli", feature = "plugin"))]
pub(crate) use self::{alerts::Problem, instrument::QUIET_FLAG, lower::run_passes, places::Place};
use crate::Error;
use crate::ir::Value;
use crate::pass::Pass;
use crate::warning::{self, Warning};

pub(crate) const CHECK: &str = "check-collectives";
pub(crate) const INSTRUMENT: &str = "instrument-collectives";
pub(crate) const PREPARE: &str = "prepare-collectives";

#[derive(Default)]
pub(crate) struct Verdict {
    pub findings: Vec<Finding>,
    /// Where the analysis was cut short.
    notes: Vec<Alert>,
}

impl Verdict {
    pub fn alerts(&self) -> Vec<Alert> {
        let mut alerts = alerts::by_condition(&self.findings);
        alerts.extend(self.notes.iter().cloned());
        alerts
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.alerts().iter().map(Alert::warning).collect()
    }
}

fn has_collectives(module: &Module<'_>) -> bool {
    Value::functions(module)
        .any(|function| function.is_used() && Collective::named(&function.name()).is_some())
}

/// A copy of `module` as the analysis takes it, which no longer needs the sources.
fn promoted<'c>(module: &Module<'c>) -> Module<'c> {
    let copy = lower::promoted(module);
    ignored::record(&copy);
    copy
}

/// `module` must have been [`promoted`].
fn analyse(module: &Module<'_>, dumps: &mut Dumps<'_>) -> Verdict {
    let cuts = &mut limits::Cuts::default();
    let program = lower::lower(module, cuts);
    dumps.add(Stage::Lower, || dump::program(&program));
    let mut program = inline::expand(program, cuts);
    dumps.add(Stage::Inline, || dump::program(&program));
    let pointers = pointers::Pointers::solve(&mut program, cuts);
    let program = &program;
    dumps.add(Stage::Pointers, || dump::pointers(program, &pointers));
    let flow = &flow::Flow::new(program);
    dumps.add(Stage::Flow, || dump::flow(flow));
    let cells = &cells::Cells::new(program, pointers, cuts);
    dumps.add(Stage::Cells, || dump::cells(cells));
    let memory = &memory::Memory::new(program, flow, cells, cuts);
    dumps.add(Stage::Memory, || dump::memory(memory));
    let values = &mut evaluate::evaluate(program, flow, cells, memory);
    let control = &control::Control::new(program, flow, values);
    control.connect_guards(values);
    dumps.add(Stage::Values, || dump::values(program, values));
    dumps.add(Stage::Control, || dump::control(program, control));
    let spread = &mut spread::Spread::new(program, flow, control, values, cuts);
    dumps.add(Stage::Groups, || dump::groups(values, spread));
    dumps.add(Stage::Spread, || dump::spread(program, values, spread));
    let stakes = &stakes::Stakes::new(program, flow, control, values, spread);
    dumps.add(Stage::Stakes, || dump::stakes(program, stakes));
    let faults = pair::find_faults(program, flow, control, stakes, values, spread, cuts);
    dumps.add(Stage::Faults, || dump::faults(program, values, &faults));
    let misuses = handles::find_misuses(program, flow, control, values, spread);
    dumps.add(Stage::Handles, || dump::misuses(program, &misuses));
    dumps.add(Stage::Limits, || dump::limits(program, cuts));
    let blame = blame::Blame {
        program,
        control,
        stakes,
        values,
        spread,
        ignored: &ignored::Ignored::recorded_in(module),
    };
    Verdict {
        findings: blame.findings(&faults, misuses),
        notes: cuts.notes(program),
    }
}

/// Analyses a promoted module, and prints the `wanted` dumps to standard error.
pub(crate) fn analyse_and_dump(promoted: &Module<'_>, wanted: &[Stage]) -> Verdict {
    if !has_collectives(promoted) {
        return Verdict::default();
    }
    let mut dumps = Dumps {
        wanted,
        text: String::new(),
    };
    let verdict = analyse(promoted, &mut dumps);
    eprint!("{}", dumps.text);
    verdict
}

fn judge(module: &Module<'_>, dumps: &[Stage]) -> Verdict {
    match has_collectives(module) {
        true => analyse_and_dump(&promoted(module), dumps),
        false => Verdict::default(),
    }
}

/// Finds the collectives that only some ranks or threads may call, or that ranks may call on
/// different communicators or on none. The module must verify.
///
/// There is one warning for each condition. Its [`notes`](Warning::notes) are the further collectives
/// that depend on it. The sources that the debug info names are read for comments that suppress one.
/// If a limit has cut the analysis short, [notes](Warning::is_note) that say so follow the warnings.
pub fn check_collectives(module: &Module<'_>) -> Vec<Warning> {
    judge(module, &[]).warnings()
}

/// As [`check_collectives`], and if there is a warning, inserts a call of the runtime before every
/// collective and every way out of the program. Otherwise the module stays as it is.
///
/// # Errors
/// If a collective is called without its communicator, or a variable has the name of a function of
/// the runtime. The module is then unchanged.
pub fn instrument_collectives(module: &Module<'_>) -> Result<Vec<Warning>, Error> {
    instrument_and_dump(module, &[])
}

fn instrument_and_dump(module: &Module<'_>, dumps: &[Stage]) -> Result<Vec<Warning>, Error> {
    let verdict = judge(module, dumps);
    if !verdict.findings.is_empty() {
        instrument::instrument(module, &verdict.findings)?;
    }
    Ok(verdict.warnings())
}

/// Reads parameters such as `dump=values;dump=faults`.
fn parse_dumps(pass: &'static str, parameters: &str) -> Result<Vec<Stage>, Error> {
    let stage = |parameter: &str| match parameter.strip_prefix("dump=") {
        Some(name) => name.parse(),
        None => Err(format!(
            "takes no parameters but `dump=STAGE`, and was given `{parameter}`"
        )),
    };
    let parameters = parameters
        .split(';')
        .map(str::trim)
        .filter(|parameter| !parameter.is_empty());
    parameters
        .map(stage)
        .collect::<Result<_, _>>()
        .map_err(|message| Error::pass(pass, message))
}

/// Makes `check-collectives`, which prints the warnings.
pub(crate) fn check_pass(parameters: &str) -> Result<Pass, Error> {
    let dumps = parse_dumps(CHECK, parameters)?;
    Ok(Box::new(move |module| {
        warning::print(&judge(module, &dumps).warnings());
        Ok(false)
    }))
}

/// Makes `instrument-collectives`, which prints the warnings and, if there are any, inserts checks.
pub(crate) fn instrument_pass(parameters: &str) -> Result<Pass, Error> {
    let dumps = parse_dumps(INSTRUMENT, parameters)?;
    Ok(Box::new(move |module| {
        let warnings = instrument_and_dump(module, &dumps)?;
        warning::print(&warnings);
        Ok(warnings.iter().any(|warning| !warning.is_note))
    }))
}

/// Makes `prepare-collectives`, which readies a module for the link by `tracera-cc`. The module gets
/// a copy of its IR to carry, and checks that are dormant without the runtime. Unless it is `quiet`,
/// the pass also prints the warnings that the module gets on its own.
pub(crate) fn prepare_pass(parameters: &str) -> Result<Pass, Error> {
    let is_quiet = parameters == "quiet";
    if !is_quiet && !parameters.is_empty() {
        return Err(Error::pass(
            PREPARE,
            format!("takes no parameter but `quiet`, and was given `{parameters}`"),
        ));
    }
    Ok(Box::new(move |module| {
        if !carried::is_wanted(module) {
            return Ok(false);
        }
        let copy = promoted(module);
        instrument::add_dormant_checks(module)?;
        if !is_quiet {
            let mut verdict = analyse_and_dump(&copy, &[]);
            // The link will tell of the limits that matter, which are those of the whole program.
            verdict.notes.clear();
            warning::print(&verdict.warnings());
        }
        carried::embed(module, &copy);
        Ok(true)
    }))
}
