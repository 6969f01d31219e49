//! `tracera reduce`.

use crate::args::Common;
use crate::reduce::{Failure, Loss, Oracle};
use crate::settings::Settings;
use crate::{output, problems, progress};
use anyhow::{Context, Result, bail};
use regalloc2::Function;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::TempPath;
use tracera::lir::Problem;
use tracera_reduce::try_shrink;

const EXAMPLES: &str = "\
Examples:
  tracera reduce failure.lir -o small.lir
  tracera reduce failure.lir -O TraceBuilding=BiDirectional
  tracera reduce app.wasm --function main --loss 10 -o small.lir
  tracera reduce slow.lir -- timeout 2 tracera alloc";

/// Shrink a failing function to a few lines, for a bug report
///
/// A failure is an error or a panic of the allocator, or a result that the checker rejects. The
/// function shrinks for as long as it fails in the same way. Of several functions, the first that
/// fails is taken. With --loss, a failure is code that is worse than Ion's.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

    /// The .lir file to write, which always holds the smallest function so far [default: standard
    /// output, and a temporary file until the end]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Shrink while the allocator inserts at least this many instructions more than Ion
    #[arg(long, value_name = "N", conflicts_with = "command", value_parser = clap::value_parser!(u32).range(1..))]
    loss: Option<u32>,

    /// Measure --loss in spill cost per call, by the block frequencies, and not in instructions
    #[arg(long, requires = "loss")]
    weighted: bool,

    /// Judge by this command instead. It gets the path of a .lir file as its last argument, and
    /// must keep ending with the same failing status
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(
    Args {
        common,
        settings,
        output,
        loss,
        weighted,
        command,
    }: Args,
) -> Result<()> {
    common.spare_input(output.as_deref())?;
    let loss = loss.map(|least| Loss { least, weighted });
    let oracle = Oracle::new(common.contender()?, common.options()?, command).seeking(loss);
    let save = |path: Option<&Path>, problem: &Problem, failure: &Failure| {
        output::write(path, |to| {
            for line in format!("{}: {}", oracle.describe(), failure.message).split(['\n', '\r']) {
                writeln!(to, "; {line}")?;
            }
            Ok(write!(to, "{problem}")?)
        })
    };
    for problem in problems::load(&common, &settings)? {
        if problem.has_marks() {
            let marks = "references, safepoints, state and constants";
            writeln!(
                std::io::stderr(),
                "note: the marks of {marks} are left out, as no allocator reads them"
            )?;
        }
        let Some(mut failure) = oracle.judge(&problem)? else {
            continue;
        };
        let draft = Draft::new(output.as_deref())?;
        save(Some(draft.path()), &problem, &failure)?;
        let bar = progress::bar(0, "reducing");
        let wanted = failure.kind.clone();
        let small = try_shrink(&problem, |candidate| {
            bar.inc(1);
            let Some(same) = oracle
                .judge(candidate)?
                .filter(|found| found.kind == wanted)
            else {
                return anyhow::Ok(false);
            };
            bar.set_message(format!("reducing: {}; attempt", size(candidate)));
            save(Some(draft.path()), candidate, &same)?;
            failure = same;
            Ok(true)
        })?;
        drop(bar);
        save(output.as_deref(), &small, &failure)?;
        return Ok(writeln!(
            std::io::stderr(),
            "reduced from {} to {}",
            size(&problem),
            size(&small)
        )?);
    }
    let verb = if loss.is_some() {
        "lose that much to Ion"
    } else {
        "fail"
    };
    bail!(
        "nothing to reduce: {} does not {verb} on this input",
        oracle.describe()
    )
}

/// Where the smallest function so far is kept, in case the reduction is stopped.
enum Draft<'a> {
    Output(&'a Path),
    /// A stream gets only the final result. A signal ends the process without removing this file.
    Temporary(TempPath),
}

impl<'a> Draft<'a> {
    fn new(output: Option<&'a Path>) -> Result<Self> {
        let is_file = |path: &&Path| *path != "-" && (path.is_file() || !path.exists());
        if let Some(path) = output.filter(is_file) {
            return Ok(Self::Output(path));
        }
        let file = tempfile::Builder::new()
            .prefix("reduced-")
            .suffix(".lir")
            .tempfile();
        let path = file
            .context("cannot make a temporary file; name one with -o")?
            .into_temp_path();
        writeln!(
            std::io::stderr(),
            "note: until the end, the smallest function so far is in {}",
            path.display()
        )?;
        Ok(Self::Temporary(path))
    }

    fn path(&self) -> &Path {
        match self {
            Self::Output(path) => path,
            Self::Temporary(path) => path,
        }
    }
}

fn size(problem: &Problem) -> String {
    format!(
        "{} instructions in {} blocks",
        problem.num_insts(),
        problem.num_blocks()
    )
}
