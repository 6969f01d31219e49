//! `tracera capture`.

use crate::args::Common;
use crate::settings::Settings;
use crate::unit::Unit;
use crate::{output, problems};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use tracera::lir::Problem;

/// How much of a function's name goes into its file's name.
const NAME_LENGTH: usize = 60;

const EXAMPLES: &str = "\
Examples:
  tracera capture app.wasm -o problems          problems/00000-main.lir, and so on
  tracera capture app.wasm -o problems --target aarch64-unknown-linux-gnu
  tracera capture app.wasm -o - --function main | tracera alloc -";

/// Write each function's allocation problem as .lir text
///
/// The problem is the same whichever allocator is named, so that a function on which one of them
/// fails can still be saved. With --check, that allocator then runs on it under the checker.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

    /// The folder to write to, or `-` for standard output
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(
    Args {
        common,
        settings,
        output,
    }: Args,
) -> Result<()> {
    common.spare_input(Some(&output))?;
    let contender = common.contender()?;
    let input = common.input()?;
    let unit = common
        .check
        .then(|| Unit::new(&input, &settings))
        .transpose()?;
    let problems = problems::with_settings(&input, &settings, common.function.as_deref())?;
    if output == Path::new("-") {
        output::write(None, |to| {
            Ok(problems
                .iter()
                .try_for_each(|problem| write!(to, "{problem}"))?)
        })?;
    } else {
        save(&problems, &output, &common)
            .with_context(|| format!("cannot write to {}", output.display()))?;
        output::write(None, |to| {
            Ok(writeln!(
                to,
                "{} functions in {}",
                problems.len(),
                output.display()
            )?)
        })?;
    }
    if let Some(unit) = unit {
        unit.compile_named(
            contender.plug_with_check(true),
            &unit.select(common.function.as_deref()),
        )?;
    }
    Ok(())
}

/// Writes all files to a hidden folder first, so that a full disk leaves none behind.
fn save(problems: &[Problem], folder: &Path, common: &Common) -> Result<()> {
    fs::create_dir_all(folder)?;
    let drafts = tempfile::tempdir_in(folder)?;
    let files = problems.par_iter().enumerate().map(|(position, problem)| {
        let name = file_name(position, problem.name());
        common.spare_input(Some(&folder.join(&name)))?;
        fs::write(drafts.path().join(&name), problem.to_string())?;
        Ok(name)
    });
    for name in files.collect::<Result<Vec<_>>>()? {
        fs::rename(drafts.path().join(&name), folder.join(&name))?;
    }
    Ok(())
}

/// A name that is safe on every file system, whatever the function is called.
fn file_name(position: usize, function: &str) -> String {
    let words = function.split(|c: char| !c.is_ascii_alphanumeric());
    let mut name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_");
    name.truncate(NAME_LENGTH);
    format!("{position:05}-{name}.lir")
}
