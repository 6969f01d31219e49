//! `tracera compile`.

use crate::args::Common;
use crate::artifact;
use crate::demangle::printable;
use crate::disassembler::Disassembler;
use crate::output;
use crate::settings::Settings;
use crate::unit::{Source, Unit};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  tracera compile app.wasm                      writes app.cwasm, for the Wasmtime of `tracera --version`
  tracera compile app.wasm --fuel --epochs --cpu-features -avx2
  tracera compile app.wasm --target aarch64-unknown-linux-gnu -o arm.cwasm
  tracera compile sum.clif -o sum.o             an object file
  tracera compile app.wasm --emit asm --function main";

/// Compile a module or a component to a Wasmtime artifact, or a .clif file to an object file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

    /// Where to write, or `-` for standard output [default: the input's name with .cwasm or .o,
    /// in this folder; standard output for assembly]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// What to write
    #[arg(long, value_enum, default_value = "binary")]
    emit: Emit,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The artifact or object file
    Binary,
    /// The disassembled machine code
    Asm,
}

pub fn run(
    Args {
        common,
        settings,
        output,
        emit,
    }: Args,
) -> Result<()> {
    let plug = common.contender()?.plug_with_check(common.check);
    let unit = Unit::new(&common.input()?, &settings)?;
    let selection = unit.select(common.function.as_deref());
    let is_module = matches!(unit.source, Source::Wasm(..));
    let (disassembler, output) = match emit {
        Emit::Asm => (Some(Disassembler::new(&unit.triple)?), output),
        Emit::Binary => {
            ensure!(
                !is_module || common.function.is_none(),
                "an artifact holds a whole module; --function needs --emit asm"
            );
            let path = output
                .or_else(|| default_path(&common.file, if is_module { "cwasm" } else { "o" }));
            (
                None,
                Some(path.context("say with -o where the result goes")?),
            )
        }
    };
    common.spare_input(output.as_deref())?;
    let compiled = unit.compile_named(plug, &selection)?;
    let mut functions = artifact::functions(&compiled)?;
    functions.retain(|code| selection.accepts(code.symbol));
    selection.require(functions.len(), &unit.name)?;
    output::write(output.as_deref(), |to| {
        let Some(disassembler) = disassembler else {
            return Ok(to.write_all(&compiled)?);
        };
        for code in &functions {
            writeln!(to, "{}:", printable(&selection.identify(code.symbol).1))?;
            disassembler.write(code, to)?;
            writeln!(to)?;
        }
        Ok(())
    })
}

/// The input's name with `extension`, unless there is no name.
fn default_path(input: &Path, extension: &str) -> Option<PathBuf> {
    let name = Path::new(input.file_name().filter(|name| *name != "-")?);
    Some(name.with_extension(extension))
}
