//! `tracera options`.

use crate::output;
use anyhow::Result;

const EXAMPLES: &str = "\
Examples:
  tracera run app.wasm -O TraceBuilding=BiDirectional,TraceRAPolicy=Loops
  TRACERA_OPTIONS='Check=false' tracera compile app.wasm";

/// List the options that -O and TRACERA_OPTIONS take, with their defaults and meanings
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<()> {
    output::write(None, |to| {
        writeln!(
            to,
            "Options are Name=Value pairs, separated by commas, semicolons or spaces, in any letter case."
        )?;
        for option in tracera::options::listing() {
            writeln!(to, "\n{}\n  {}", option.name, option.meaning)?;
            writeln!(
                to,
                "  Values:  {}\n  Default: {}",
                option.values, option.default
            )?;
        }
        Ok(())
    })
}
