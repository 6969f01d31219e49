//! Wasmtime's command line with tracera inside. Every command and flag is that of `wasmtime-cli`,
//! which leaves only the choice among its commands to the program. The patch does the switching, and
//! this adds a cache of tracera's own.

mod cache;

use clap::{CommandFactory, FromArgMatches, Parser};
use regalloc2::tracera::cranelift as tracera;
use std::sync::LazyLock;
use wasmtime::Result;
use wasmtime_cli::commands;
use wasmtime_environ::VERSION as WASMTIME;

const NAME: &str = "tracera-wasmtime";

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{WASMTIME} (tracera {})", tracera::VERSION));

const AFTER_HELP: &str = "\
Without a command, the arguments are those of `run`.

Environment:
  TRACERA_ALLOCATOR=ion  go back to regalloc2's Ion
  TRACERA_OPTIONS        tracera's options, such as TraceRAPolicy=BottomUpOnly
  TRACERA_REPORT         1 to report on standard error, or a folder for a file per process
  TRACERA_CAPTURE        a folder for each function on which tracera goes wrong";

/// Wasmtime, allocating registers with tracera
#[derive(Parser)]
#[command(name = NAME, version = VERSION.as_str(), after_help = AFTER_HELP)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: commands::RunCommand,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a module or a component
    Run(commands::RunCommand),
    /// Compile a module or a component ahead of time
    Compile(commands::CompileCommand),
    /// Serve HTTP requests with a component
    Serve(commands::ServeCommand),
    /// Run test scripts
    Wast(commands::WastCommand),
    /// Make a configuration file for the cache
    Config(commands::ConfigCommand),
    /// Write a page that sets a module beside its machine code
    Explore(commands::ExploreCommand),
    /// List Cranelift's settings for a target
    Settings(commands::SettingsCommand),
    /// Disassemble a compiled artifact
    Objdump(commands::ObjdumpCommand),
    /// Profile a run, and show its hottest blocks
    #[cfg(target_os = "linux")]
    HotBlocks(commands::HotBlocksCommand),
    /// Initialise a module ahead of time
    Wizer(commands::WizerCommand),
    /// Print a completion script for a shell
    Completion { shell: clap_complete::Shell },
}

fn main() -> Result<()> {
    let given = Arguments::command().get_matches();
    tracera::start(&format!("Wasmtime {WASMTIME}"));
    let (matches, _cache_settings) = cache::keep_apart(Arguments::command(), given)?;
    let Arguments { command, run } = Arguments::from_arg_matches(&matches)?;
    match command.unwrap_or(Command::Run(run)) {
        Command::Run(command) => command.execute(),
        Command::Compile(command) => command.execute(),
        Command::Serve(command) => command.execute(),
        Command::Wast(command) => command.execute(),
        Command::Config(command) => command.execute(),
        Command::Explore(command) => command.execute(),
        Command::Settings(command) => command.execute(),
        Command::Objdump(command) => command.execute(),
        #[cfg(target_os = "linux")]
        Command::HotBlocks(command) => command.execute(),
        Command::Wizer(command) => command.execute(),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), NAME, &mut script);
            Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
        }
    }
}
