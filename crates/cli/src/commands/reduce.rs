//! `tracera reduce`.

use crate::args::{Common, TargetFlag};
use crate::reduce::{Oracle, shrink};
use crate::{output, problems, progress};
use anyhow::{Result, bail};
use regalloc2::Function;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use tracera::lir::Problem;

const EXAMPLES: &str = "\
Examples:
  tracera reduce failure.lir -o small.lir
  tracera reduce failure.lir -O TraceBuilding=BiDirectional
  tracera reduce slow.lir -- timeout 2 tracera alloc";

/// Shrink a failing function to a few lines, for a bug report
///
/// A failure is an error or a panic of the allocator, or a result that the checker rejects. The
/// function shrinks for as long as it fails in the same way. Of several functions, the first that
/// fails is taken.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    target: TargetFlag,

    /// The .lir file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Judge by this command instead. It gets the path of a .lir file as its last argument, and
    /// must keep ending with the same failing status
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(
    Args {
        common,
        target,
        output,
        command,
    }: Args,
) -> Result<()> {
    let oracle = Oracle::new(common.contender()?, common.options()?, command);
    for problem in problems::load(&common, &target)? {
        let Some(mut failure) = oracle.judge(&problem)? else {
            continue;
        };
        let bar = progress::bar(0, "reducing");
        let wanted = failure.kind.clone();
        let small = shrink(&problem, |candidate| {
            bar.inc(1);
            let Some(same) = oracle
                .judge(candidate)?
                .filter(|found| found.kind == wanted)
            else {
                return Ok(false);
            };
            bar.set_message(format!("reducing: {}; attempt", size(candidate)));
            failure = same;
            Ok(true)
        })?;
        drop(bar);
        output::write(output.as_deref(), |to| {
            for line in format!("{}: {}", oracle.describe(), failure.message).split(['\n', '\r']) {
                writeln!(to, "; {line}")?;
            }
            Ok(write!(to, "{small}")?)
        })?;
        return Ok(writeln!(
            std::io::stderr(),
            "reduced from {} to {}",
            size(&problem),
            size(&small)
        )?);
    }
    bail!(
        "nothing to reduce: {} does not fail on this input",
        oracle.describe()
    )
}

fn size(problem: &Problem) -> String {
    format!(
        "{} instructions in {} blocks",
        problem.num_insts(),
        problem.num_blocks()
    )
}
