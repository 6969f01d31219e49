//! Finds collectives that only some ranks or threads may reach, and inserts checks for them.
//!
//! The analysis takes any module that verifies and leaves it untouched. [`analyse`] lists its stages.
//! Each has limits that keep its time linear; past one it loses precision, says so, and never fails.
//! `docs/collectives.md` is the manual.

mod blame;
mod carried;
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
mod spread;
mod stakes;
mod terms;
#[cfg(test)]
mod tests;

use inkwell::module::Module;

use self::blame::Finding;
#[cfg(all(feature = "cli", feature = "plugin"))]
pub(crate) use self::carried::SECTION;
use self::catalog::Collective;
use self::dump::Dumps;
pub(crate) use self::dump::Stage;
use crate::Error;
use crate::ir::Value;
use crate::pass::Pass;
use crate::warning::{self, Warning};

pub(crate) const CHECK: &str = "check-collectives";
pub(crate) const INSTRUMENT: &str = "instrument-collectives";
pub(crate) const PREPARE: &str = "prepare-collectives";

#[derive(Default)]
struct Verdict {
    findings: Vec<Finding>,
    /// Where the analysis was cut short.
    notes: Vec<Warning>,
}

impl Verdict {
    fn warnings(self) -> Vec<Warning> {
        self.findings
            .iter()
            .map(Finding::warning)
            .chain(self.notes)
            .collect()
    }
}

fn has_collectives(module: &Module<'_>) -> bool {
    Value::functions(module)
        .any(|function| function.is_used() && Collective::named(&function.name()).is_some())
}

/// The local variables of `module` must have been [promoted](lower::promoted).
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
    };
    Verdict {
        findings: blame.findings(&faults, misuses),
        notes: cuts.notes(program),
    }
}

/// Analyses a promoted module, and prints the `wanted` dumps to standard error.
fn analyse_and_dump(promoted: &Module<'_>, wanted: &[Stage]) -> Verdict {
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
        true => analyse_and_dump(&lower::promoted(module), dumps),
        false => Verdict::default(),
    }
}

/// Finds the collectives that only some ranks or threads may call, or that ranks may call on
/// different communicators or on none. The module must verify.
///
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

/// Analyses a linked program, from the [`SECTION`] of its own and those of its shared libraries.
#[cfg(all(feature = "cli", feature = "plugin"))]
pub(crate) fn check_program(
    own: &[u8],
    libraries: &[&[u8]],
    dumps: &[Stage],
) -> Result<Vec<Warning>, Error> {
    let context = inkwell::context::Context::create();
    let module = carried::join(&context, own, libraries)?;
    Ok(match has_collectives(&module) {
        true => analyse_and_dump(&module, dumps).warnings(),
        false => Vec::new(),
    })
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
/// a copy of its IR to carry, and checks that do nothing without the runtime. Unless it is `quiet`,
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
        let copy = lower::promoted(module);
        instrument::add_dormant_checks(module)?;
        if !is_quiet && has_collectives(&copy) {
            // The link will tell of the limits that matter, which are those of the whole program.
            let findings = analyse_and_dump(&copy, &[]).findings;
            warning::print(&findings.iter().map(Finding::warning).collect::<Vec<_>>());
        }
        carried::embed(module, &copy);
        Ok(true)
    }))
}
