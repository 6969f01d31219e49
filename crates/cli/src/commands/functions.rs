//! `tracera functions`.

use crate::args::Common;
use crate::contender::Contender;
use crate::inspect::ranking::{self, Format, Order, Row};
use crate::inspect::{self, Outline};
use crate::settings::Settings;
use crate::wasm::FunctionIndex;
use crate::{output, problems};
use anyhow::{Context, Result};
use regalloc2::Output;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use tracera::lir::Problem;
use tracera::{Allocator, Options};

const EXAMPLES: &str = "\
Examples:
  tracera functions app.wasm --top 20
  tracera functions app.wasm --sort loss --function parse
  tracera functions app.wasm --format csv -o functions.csv";

/// Rank the functions of a file by spill cost, size or loss to Ion
///
/// FILE is .lir, .clif, .wat or .wasm. A cost is that of one call, by the estimated frequencies of
/// the blocks: how often a function is called takes a profiler. tracera and Ion are both run,
/// whatever --allocator says.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

    /// What to rank by, greatest first
    #[arg(long, value_enum, default_value = "cost", ignore_case = true)]
    sort: Order,

    /// Only the first N functions
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,

    /// The form of the output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,

    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let common = &args.common;
    common.spare_input(args.output.as_deref())?;
    let (options, check) = (common.options()?, common.check);
    let (input, function) = (common.input()?, common.function.as_deref());
    let rows = problems::map(
        &input,
        &args.settings,
        function,
        move |problem, index, ion| {
            row(&problem, index, ion, &options, check)
                .with_context(|| format!("in {}", inspect::title(&problem)))
        },
    )?;
    let mut rows = rows.into_iter().collect::<Result<Vec<_>>>()?;
    ranking::sort(&mut rows, args.sort);
    rows.truncate(args.top.map_or(usize::MAX, NonZeroUsize::get));
    output::write(args.output.as_deref(), |to| {
        ranking::write(to, rows, args.format)
    })
}

fn row(
    problem: &Problem,
    index: Option<FunctionIndex>,
    ion: Option<Result<&Output>>,
    options: &Options,
    check: bool,
) -> Result<Row> {
    let allocator = &mut Allocator::new(options.clone());
    let outline = Outline::new(allocator, problem)?;
    let own = inspect::allocate(allocator, &Contender::Trace(options.clone()), problem)?;
    let mut fresh = None;
    let ion = ion.unwrap_or_else(|| {
        let (output, _) = inspect::allocate_beside(allocator, &Contender::Ion, problem)?;
        Ok(fresh.insert(output))
    });
    let note = |error: &_| inspect::note_failure(problem, error);
    let ion = ion.inspect_err(note).ok();
    for output in [Some(&own), ion].into_iter().flatten().filter(|_| check) {
        inspect::verify(problem, output)?;
    }
    Ok(Row::new(&outline, index, &own, ion))
}
