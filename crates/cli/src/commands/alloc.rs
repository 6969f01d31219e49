//! `tracera alloc`.

use crate::args::Common;
use crate::contender::Contender;
use crate::inspect::listing::Listing;
use crate::inspect::{self, Outline, Solution, page};
use crate::settings::Settings;
use crate::{output, peer, subjects};
use anyhow::Result;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  tracera alloc app.wasm --function main
  tracera alloc app.wasm --function main --allocator ion --target aarch64-unknown-linux-gnu
  tracera alloc app.wasm --function main --format json
  tracera alloc loop.lir --html loop.html";

/// Show each function's allocation, as a listing or as a page
///
/// FILE is .lir, .clif, .wat or .wasm. In the listing, `v3@rax` is a value in its place, and a line
/// marked `+` is an inserted move, spill or reload, with its value and its reason.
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

    /// The form of the listing
    #[arg(
        long,
        value_enum,
        default_value = "text",
        ignore_case = true,
        conflicts_with = "html"
    )]
    format: Format,

    /// The file to write the listing to [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For reading
    Text,
    /// An array with one object per function
    Json,
}

pub fn run(
    Args {
        common,
        settings,
        html,
        format,
        output,
    }: Args,
) -> Result<()> {
    common.spare_input(html.as_deref().or(output.as_deref()))?;
    let (options, contender) = (common.options()?, common.contender()?);
    let subjects = subjects::load(&common, &settings)?;
    let Some(html) = html else {
        let listings = inspect::each(&subjects, &options, |allocator, subject| {
            let outline = &Outline::new(allocator, &subject.problem)?;
            let solution = &Solution::new(allocator, &contender, outline, common.check)?;
            let listing = Listing {
                subject,
                outline,
                solution,
            };
            match format {
                Format::Text => Ok(listing.to_string()),
                Format::Json => listing.json(),
            }
        })?;
        let [start, between, end] = match format {
            Format::Text => ["", "\n", ""],
            Format::Json => ["[\n", ",\n", "\n]\n"],
        };
        return output::write(output.as_deref(), |to| {
            for (position, listing) in listings.iter().enumerate() {
                write!(
                    to,
                    "{}{listing}",
                    if position == 0 { start } else { between }
                )?;
            }
            Ok(write!(to, "{end}")?)
        });
    };

    page::admit(&subjects)?;
    let other = match contender {
        Contender::Trace(_) => Contender::Ion,
        _ => Contender::Trace(options.clone()),
    };
    let sections = inspect::each(&subjects, &options, |allocator, subject| {
        let outline = Outline::new(allocator, &subject.problem)?;
        let first = Solution::new(allocator, &contender, &outline, common.check)?;
        let second = peer::admit(&other, &subject.problem)
            .and_then(|()| Solution::new(allocator, &other, &outline, common.check));
        page::Section::new(subject, &outline, &first, &second)
    })?;
    let file = common
        .file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let allocators = [contender.to_string(), other.to_string()];
    output::write(Some(&html), |to| {
        page::write(to, &file, allocators, &sections)
    })
}
