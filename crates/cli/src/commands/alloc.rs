//! `tracera alloc`.

use crate::args::Common;
use crate::contender::Contender;
use crate::inspect::listing::Listing;
use crate::inspect::{self, Outline, Solution, page};
use crate::settings::Settings;
use crate::{output, problems};
use anyhow::{Result, ensure};
use regalloc2::Function;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  tracera alloc app.wasm --function main
  tracera alloc app.wasm --function main --allocator ion --target aarch64-unknown-linux-gnu
  tracera alloc loop.lir --html loop.html";

/// Show each function's allocation, as a listing or as a page
///
/// FILE is .lir, .clif, .wat or .wasm. In the listing, `v3@rax` is a value in its place, and a line
/// marked `+` is an inserted move, spill or reload.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

    /// Write a page that works offline and sets the allocation beside Ion's
    #[arg(long, value_name = "OUT", conflicts_with = "output")]
    html: Option<PathBuf>,

    /// The file to write the listing to [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run(
    Args {
        common,
        settings,
        html,
        output,
    }: Args,
) -> Result<()> {
    common.spare_input(html.as_deref().or(output.as_deref()))?;
    let (options, contender) = (common.options()?, common.contender()?);
    let problems = problems::load(&common, &settings)?;
    let Some(html) = html else {
        let listings = inspect::each(&problems, &options, |allocator, problem| {
            let outline = Outline::new(allocator, problem)?;
            let solution = Solution::new(allocator, &contender, &outline, common.check)?;
            Ok(Listing(&outline, &solution).to_string())
        })?;
        return output::write(output.as_deref(), |to| {
            Ok(to.write_all(listings.join("\n").as_bytes())?)
        });
    };

    let (size, limit) = (
        problems.iter().map(Function::num_insts).sum::<usize>(),
        page::MAX_INSTS,
    );
    ensure!(!problems.is_empty(), "the input has no function to show");
    ensure!(
        size <= limit,
        "a page holds at most {limit} instructions, and these functions have {size}; choose one with --function"
    );
    let other = match contender {
        Contender::Trace(_) => Contender::Ion,
        _ => Contender::Trace(options.clone()),
    };
    let sections = inspect::each(&problems, &options, |allocator, problem| {
        let outline = Outline::new(allocator, problem)?;
        let first = Solution::new(allocator, &contender, &outline, common.check)?;
        page::section(
            &outline,
            &first,
            &Solution::new(allocator, &other, &outline, common.check),
        )
    })?;
    output::write(Some(&html), |to| page::write(to, &problems, &sections))
}
