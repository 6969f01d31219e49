//! `tracera traces`.

use crate::args::Common;
use crate::contender::Contender;
use crate::inspect::traces::{Format, Order};
use crate::inspect::{self, Outline, Solution};
use crate::settings::Settings;
use crate::{output, problems};
use anyhow::Result;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  tracera traces app.wasm --function main --sort hottest
  tracera traces app.wasm -O TraceBuilding=BiDirectional --format csv -o traces.csv
  tracera traces loop.lir --format dot | dot -Tsvg -o loop.svg";

/// Show how each function is cut into traces
///
/// FILE is .lir, .clif, .wat or .wasm. Frequencies count runs per call of the function. Each
/// trace has its spill cost under tracera and under Ion.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

    /// The order of each function's traces
    #[arg(long, value_enum, default_value = "index", ignore_case = true)]
    sort: Order,

    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,

    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run(
    Args {
        common,
        settings,
        sort,
        format,
        output,
    }: Args,
) -> Result<()> {
    common.spare_input(output.as_deref())?;
    let (options, contender) = (common.options()?, common.contender()?);
    let problems = problems::load(&common, &settings)?;
    let outlines = inspect::each(&problems, &options, |allocator, problem| {
        let mut outline = Outline::new(allocator, problem)?;
        if common.check {
            Solution::new(allocator, &contender, &outline, true)?;
        }
        // The traces are worth seeing all the more where allocation fails. Ion is not tried then,
        // as it may never return from a function that has no allocation.
        let own = inspect::allocate(allocator, &Contender::Trace(options.clone()), problem).ok();
        let ion = own.as_ref().and_then(|_| {
            let ion = inspect::allocate_beside(allocator, &Contender::Ion, problem);
            let note = |error: &_| inspect::note_failure(problem, error);
            Some(ion.inspect_err(note).ok()?.0)
        });
        outline.price(own.as_ref(), &inspect::strategies(allocator), ion.as_ref());
        inspect::traces::sort(&mut outline, sort);
        Ok(outline)
    })?;
    output::write(output.as_deref(), |to| {
        inspect::traces::write(to, &outlines, format)
    })
}
