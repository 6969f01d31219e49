//! `tracera traces`.

use crate::args::Common;
use crate::inspect::traces::Format;
use crate::inspect::{self, Outline, Solution};
use crate::settings::Settings;
use crate::{output, problems};
use anyhow::Result;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  tracera traces app.wasm --function main
  tracera traces app.wasm -O TraceBuilding=BiDirectional --format csv -o traces.csv
  tracera traces loop.lir --format dot | dot -Tsvg -o loop.svg";

/// Show how each function is cut into traces
///
/// FILE is .lir, .clif, .wat or .wasm. Frequencies count runs per call of the function. Registers
/// are allocated only with --check.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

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
        format,
        output,
    }: Args,
) -> Result<()> {
    common.spare_input(output.as_deref())?;
    let (options, contender) = (common.options()?, common.contender()?);
    let problems = problems::load(&common, &settings)?;
    let outlines = inspect::each(&problems, &options, |allocator, problem| {
        let outline = Outline::new(allocator, problem)?;
        if common.check {
            Solution::new(allocator, &contender, &outline, true)?;
        }
        Ok(outline)
    })?;
    output::write(output.as_deref(), |to| {
        inspect::traces::write(to, &outlines, format)
    })
}
