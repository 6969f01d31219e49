//! `tracera-opt`: reads a module, runs a pipeline on it, and writes it only if all went well.

mod arguments;
mod crash;
mod files;

use std::error::Error;
use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use clap::Parser;
use tracera_llvm::inkwell::context::Context;
use tracera_llvm::inkwell::module::Module;
use tracera_llvm::inkwell::targets::Target;
use tracera_llvm::{Pipeline, PipelineOptions, parse_module};

use crate::arguments::Arguments;

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tracera-opt: error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let Arguments { input, output, .. } = arguments;
    let is_text = arguments.assembly || arguments.print_pipeline;
    let options = arguments.pipeline_options()?;
    let pipeline = Pipeline::new(options.clone())?;

    let name = match files::is_stream(input) {
        true => "<stdin>".into(),
        false => input.to_string_lossy(),
    };
    let bytes = files::read(input).map_err(|error| format!("cannot read {name}: {error}"))?;
    // The process is about to end, so freeing the IR piece by piece would only cost time.
    let context = ManuallyDrop::new(Context::create());
    crash::report_as(&format!(
        "{name}: LLVM could not read it: it is damaged, invalid or nested too deeply"
    ));
    let module = parse_module(&context, &bytes, &name)?;
    drop(bytes);
    warn_of_idle_switches(&options, &module);

    crash::report_as(&format!("{name}: crashed while running the passes"));
    let write = |bytes: &[u8]| {
        files::write(output, bytes)
            .map_err(|error| format!("cannot write {}: {error}", output.display()).into())
    };
    if arguments.print_pipeline {
        return write((pipeline.describe(&module)? + "\n").as_bytes());
    }
    let module = ManuallyDrop::new(pipeline.transform(module)?);
    if is_text {
        write(module.print_to_string().to_bytes())
    } else if files::is_stream(output) && io::stdout().is_terminal() {
        eprintln!("tracera-opt: warning: bitcode is not written to a terminal; use -S or -o OUT");
        Ok(())
    } else {
        write(module.write_bitcode_to_memory().as_slice())
    }
}

/// Says so when a switch was given that can have no effect.
fn warn_of_idle_switches(options: &PipelineOptions, module: &Module<'_>) {
    let warn = |text: &str| eprintln!("tracera-opt: warning: {text}");
    if options.loop_vectorize || options.slp_vectorize {
        if !options.module_pipeline || options.opt_level == 0 {
            warn("the vectorisers belong to the module pipeline; ask for it with -O2, say");
        } else if Target::from_triple(&module.get_triple()).is_err() {
            warn("nothing is vectorised: the module names no target that LLVM has a back end for");
        }
    }
    for silent in ["-debug-pass", "-print-pipeline-passes"] {
        if options
            .llvm_options
            .iter()
            .any(|string| string.contains(silent))
        {
            warn(&format!(
                "{silent} prints nothing here; use --print-pipeline"
            ));
        }
    }
}
