//! The command line, and the pipeline options it stands for.

use std::path::PathBuf;

use clap::Parser;
use tracera_llvm::{Error, PipelineOptions};

const PASSES_HELP: &str = "\
Passes, besides LLVM's own:
  native-math<all>                     drop the library builtins that have a native form
  native-math<sin;cos>                 drop only those named
  remove-args<kernel=NAME;keep=101>    rebuild a kernel without the arguments marked 0
  remove-args                          find and remove the unused arguments of every kernel
  check-collectives                    warn of MPI and OpenMP collectives that some ranks may skip
  instrument-collectives               also check them at run time

Examples:
  tracera-opt in.bc -O3 --loop-vectorize -o out.bc
  tracera-opt in.ll -S --passes 'native-math<all>,remove-args'";

/// Optimises and transforms LLVM 22 assembly or bitcode.
#[derive(Parser)]
#[command(name = "tracera-opt", version, after_help = PASSES_HELP, args_override_self = true)]
pub struct Arguments {
    /// A .ll or .bc file, or - for standard input
    #[arg(value_name = "IN")]
    pub input: PathBuf,

    /// Where to write the result; - is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    pub output: PathBuf,

    /// Write assembly instead of bitcode
    #[arg(short = 'S')]
    pub assembly: bool,

    /// Run the module pipeline at this level, after LIST; without it only LIST runs
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3", "s", "z"])]
    level: Option<String>,

    /// Vectorise loops
    #[arg(long)]
    loop_vectorize: bool,

    /// Vectorise straight-line code
    #[arg(long)]
    slp_vectorize: bool,

    /// Assume nothing about any function of the C library
    #[arg(long)]
    no_builtins: bool,

    /// Assume nothing about this function of the C library (may be repeated)
    #[arg(long, value_name = "NAME")]
    disable_builtin: Vec<String>,

    /// Options for LLVM itself, such as -print-after-all (may be repeated)
    #[arg(long, value_name = "STRING", allow_hyphen_values = true)]
    llvm_option: Vec<String>,

    /// Passes to run, in LLVM's pipeline syntax (may be repeated)
    #[arg(long, value_name = "LIST")]
    passes: Vec<String>,

    /// The same settings as pairs, such as 'OptLevel=3, Cpu=native'; the switches above win
    #[arg(long, value_name = "PAIRS")]
    options: Vec<String>,

    /// Write the passes that would run, instead of the module
    #[arg(long)]
    pub print_pipeline: bool,
}

impl Arguments {
    pub fn pipeline_options(&self) -> Result<PipelineOptions, Error> {
        let mut options = PipelineOptions::default();
        options.module_pipeline = !self.options.is_empty();
        for pairs in &self.options {
            options.apply(pairs)?;
        }
        if let Some(level) = &self.level {
            options.module_pipeline = true;
            (options.opt_level, options.size_level) = match level.as_str() {
                "0" => (0, 0),
                "1" => (1, 0),
                "3" => (3, 0),
                "s" => (2, 1),
                "z" => (2, 2),
                _ => (2, 0),
            };
        }
        options.loop_vectorize |= self.loop_vectorize;
        options.slp_vectorize |= self.slp_vectorize;
        options.builtins &= !self.no_builtins;
        options
            .disabled_builtins
            .extend_from_slice(&self.disable_builtin);
        options.llvm_options.extend_from_slice(&self.llvm_option);
        options.passes = (!self.passes.is_empty()).then(|| self.passes.join(","));
        Ok(options)
    }
}
