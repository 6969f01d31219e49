//! The commands, one per file, and the program's entry point.

mod alloc;
mod capture;
mod compare;
mod compile;
mod functions;
mod options;
mod reduce;
mod run;
mod traces;

use crate::{names, socket};
use anyhow::{Result, anyhow};
use clap::Parser;
use std::io::Write;
use std::process::ExitCode;
use std::sync::LazyLock;

/// An artifact loads only in the release of Wasmtime that made it, so that is named too.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let (own, wasmtime) = (env!("CARGO_PKG_VERSION"), wasmtime_environ::VERSION);
    format!("{own} (Wasmtime {wasmtime})")
});

const EXAMPLES: &str = "\
Examples:
  tracera run app.wasm -- input.txt        run a WASI program, compiled through tracera
  tracera compare app.wasm --run           set tracera beside Ion and Fastalloc
  tracera compile app.wasm --emit asm      read the machine code
  tracera capture app.wasm -o problems     save each function's allocation problem
  tracera functions app.wasm --top 20      find the functions that spill most
  tracera alloc app.wasm --html app.html   see which value is in which register

`tracera help COMMAND` has more.";

/// A trace-based register allocator, inside Cranelift and Wasmtime
#[derive(Parser)]
#[command(name = "tracera", version = VERSION.as_str(), after_help = EXAMPLES)]
enum Command {
    Run(run::Args),
    Compile(compile::Args),
    Compare(compare::Args),
    Capture(capture::Args),
    Functions(functions::Args),
    Traces(traces::Args),
    Alloc(alloc::Args),
    Reduce(reduce::Args),
    Options(options::Args),
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => return run::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Capture(args) => capture::run(args),
        Command::Functions(args) => functions::run(args),
        Command::Traces(args) => traces::run(args),
        Command::Alloc(args) => alloc::run(args),
        Command::Reduce(args) => reduce::run(args),
        Command::Options(args) => options::run(args),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let command = Command::parse();
    names::install_logger();
    // Cranelift reports some bad input by panicking. Each panic is caught and shown as an error,
    // so it is printed as well only for those who ask for a backtrace.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let result = std::panic::catch_unwind(|| dispatch(command)).unwrap_or_else(|panic| {
        let message = socket::message_of(&*panic);
        Err(anyhow!(
            "internal error: {message}\nSet RUST_BACKTRACE=1 to see where."
        ))
    });
    match result {
        Ok(status) => status,
        Err(error) if crate::pipe::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            // Nothing is left to do if standard error is closed too.
            let _ = writeln!(std::io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
