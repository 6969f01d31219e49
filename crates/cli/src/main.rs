//! The `tracera` command.

fn main() -> std::process::ExitCode {
    tracera_cli::commands::main()
}
