//! The flags that several commands share.

use crate::contender::Contender;
use crate::input::Input;
use crate::output;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use tracera::Options;

/// The variable whose options apply before those of `-O`.
const OPTIONS_VARIABLE: &str = "TRACERA_OPTIONS";

/// The input file, and how to allocate it.
#[derive(clap::Args)]
pub struct Common {
    /// The input, or `-` for standard input
    pub file: PathBuf,

    /// tracera's options, as Name=Value pairs; repeatable, and applied after those in the variable
    /// TRACERA_OPTIONS
    #[arg(short = 'O', value_name = "OPTIONS", allow_hyphen_values = true)]
    pub options: Vec<String>,

    /// The register allocator
    #[arg(long, value_enum, default_value = "trace", ignore_case = true)]
    pub allocator: AllocatorName,

    /// Also check what the proof does not: any allocator's output, debug locations, and that no
    /// function needs a second try
    #[arg(long)]
    pub check: bool,

    /// Only this function: its name or, in WebAssembly, its index; failing that, all whose names have
    /// this part
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
}

/// The values of `--allocator`.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum AllocatorName {
    /// tracera
    #[value(alias = "tracera")]
    Trace,
    /// regalloc2's backtracking allocator
    Ion,
    /// regalloc2's single-pass allocator
    Fastalloc,
}

impl Common {
    /// Reads the input file.
    pub fn input(&self) -> Result<Input> {
        Input::read(&self.file)
    }

    /// An error if writing to `output` or to standard output would destroy the input.
    pub fn spare_input(&self, output: Option<&Path>) -> Result<()> {
        output::spare(&self.file, output)
    }

    /// The options of the environment, then those of each `-O`.
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        if let Some(text) = std::env::var_os(OPTIONS_VARIABLE) {
            let applied = options.apply(&text.to_string_lossy());
            applied.with_context(|| format!("in {OPTIONS_VARIABLE}"))?;
        }
        for text in &self.options {
            options.apply(text)?;
        }
        Ok(options)
    }

    /// The chosen allocator. Wrong options are an error whichever it is.
    pub fn contender(&self) -> Result<Contender> {
        let options = self.options()?;
        Ok(match self.allocator {
            AllocatorName::Trace => Contender::Trace(options),
            AllocatorName::Ion => Contender::Ion,
            AllocatorName::Fastalloc => Contender::Fastalloc,
        })
    }
}
