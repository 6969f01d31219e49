//! Finds collectives that only some ranks or threads may reach, and inserts checks for them.
//!
//! The analysis takes any module that verifies and leaves it untouched. Each phase has limits that
//! keep its time linear; past one it loses precision, and never fails. `docs/collectives.md` is
//! the manual.

mod arithmetic;
mod blame;
mod catalog;
mod cells;
mod control;
mod evaluate;
mod flow;
mod graph;
mod groups;
mod inline;
mod instrument;
mod ir;
mod lower;
mod memory;
mod pair;
mod pointers;
mod program;
mod sample;
mod spread;
mod terms;

use inkwell::module::Module;

use self::blame::Finding;
use self::catalog::Collective;
use self::ir::Value;
use crate::Error;
use crate::passes::Pass;
use crate::warning::{self, Warning};

pub(crate) const CHECK: &str = "check-collectives";
pub(crate) const INSTRUMENT: &str = "instrument-collectives";

fn analyse(module: &Module<'_>) -> Vec<Finding> {
    if !Value::functions(module)
        .any(|function| function.is_used() && Collective::named(function.name()).is_some())
    {
        return Vec::new();
    }
    let mut program = inline::expand(lower::lower(module));
    let pointers = pointers::Pointers::solve(&mut program);
    let program = &program;
    let flow = &flow::Flow::new(program);
    let cells = &cells::Cells::new(program, pointers);
    let memory = &memory::Memory::new(program, flow, cells);
    let values = &mut evaluate::evaluate(program, flow, cells, memory);
    let control = &control::Control::new(program, flow, values);
    control.connect_guards(values);
    let spread = &mut spread::Spread::new(program, flow, control, values);
    let stakes = &spread::Stakes::new(program, flow, control, values, spread);
    let steers = Default::default();
    let faults = pair::Walker {
        program,
        flow,
        control,
        stakes,
        values,
        spread,
        steers,
    }
    .find_faults();
    blame::Blame {
        program,
        control,
        stakes,
        values,
        spread,
    }
    .findings(&faults)
}

/// Finds the collectives that only some ranks or threads may call, or that ranks may call on
/// different communicators. The module must verify.
pub fn check_collectives(module: &Module<'_>) -> Vec<Warning> {
    analyse(module).iter().map(Finding::warning).collect()
}

/// As [`check_collectives`], and if there is a warning, inserts a call of the runtime before every
/// collective and every way out of the program. Otherwise the module stays as it is.
///
/// # Errors
/// If a collective is called without its communicator, or a variable has the name of a function of
/// the runtime. The module is then unchanged.
pub fn instrument_collectives(module: &Module<'_>) -> Result<Vec<Warning>, Error> {
    let findings = analyse(module);
    if !findings.is_empty() {
        instrument::instrument(module, &findings)?;
    }
    Ok(findings.iter().map(Finding::warning).collect())
}

fn refuse_parameters(pass: &'static str, parameters: &str) -> Result<(), Error> {
    match parameters {
        "" => Ok(()),
        _ => Err(Error::pass(
            pass,
            format!("takes no parameters, but was given `{parameters}`"),
        )),
    }
}

/// Makes `check-collectives`, which prints the warnings.
pub(crate) fn check_pass(parameters: &str) -> Result<Pass, Error> {
    refuse_parameters(CHECK, parameters)?;
    Ok(Box::new(|module| {
        warning::print(&check_collectives(module));
        Ok(false)
    }))
}

/// Makes `instrument-collectives`, which prints the warnings and, if there are any, inserts checks.
pub(crate) fn instrument_pass(parameters: &str) -> Result<Pass, Error> {
    refuse_parameters(INSTRUMENT, parameters)?;
    Ok(Box::new(|module| {
        let warnings = instrument_collectives(module)?;
        warning::print(&warnings);
        Ok(!warnings.is_empty())
    }))
}
