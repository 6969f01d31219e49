//! Finds the functions in a Wasmtime artifact or an object file, and disassembles them.

use anyhow::{Context, Result, anyhow, bail};
use capstone::Capstone;
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm64, riscv, sysz, x86};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::io::Write;
use target_lexicon::{Architecture, Triple};

/// One function's machine code.
pub struct Code<'a> {
    /// Its symbol.
    pub symbol: &'a str,
    /// Its address in the text section.
    pub address: u64,
    /// Its instructions and constants.
    pub bytes: &'a [u8],
}

/// The functions that `artifact` defines, by address.
pub fn functions(artifact: &[u8]) -> Result<Vec<Code<'_>>> {
    let file = object::File::parse(artifact)?;
    let mut functions = Vec::new();
    for symbol in file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
    {
        let Some(section) = symbol.section_index() else {
            continue;
        };
        let section = file.section_by_index(section)?;
        let (address, name) = (symbol.address(), symbol.name()?);
        // Only ELF records sizes. Elsewhere a function ends where the next begins.
        let size = match file.format() {
            object::BinaryFormat::Elf => symbol.size(),
            _ => section.address() + section.size() - address,
        };
        let bytes = section
            .data_range(address, size)?
            .context("a symbol lies outside its section")?;
        let symbol = match file.format() {
            object::BinaryFormat::MachO => name.strip_prefix('_').unwrap_or(name),
            _ => name,
        };
        functions.push(Code {
            symbol,
            address,
            bytes,
        });
    }
    functions.sort_by_key(|code| code.address);
    for next in 1..functions.len() {
        let room = (functions[next].address - functions[next - 1].address) as usize;
        let bytes = &mut functions[next - 1].bytes;
        *bytes = &bytes[..room.min(bytes.len())];
    }
    Ok(functions)
}

/// Turns machine code into text.
pub struct Disassembler(Capstone);

impl Disassembler {
    /// A disassembler for `triple`.
    pub fn new(triple: &Triple) -> Result<Self> {
        let new = Capstone::new();
        let mut capstone = match triple.architecture {
            Architecture::X86_64 => new.x86().mode(x86::ArchMode::Mode64).build(),
            Architecture::Aarch64(_) => new.arm64().mode(arm64::ArchMode::Arm).build(),
            Architecture::Riscv64(_) => {
                let compressed = [riscv::ArchExtraMode::RiscVC].into_iter();
                new.riscv()
                    .mode(riscv::ArchMode::RiscV64)
                    .extra_mode(compressed)
                    .build()
            }
            Architecture::S390x => new.sysz().mode(sysz::ArchMode::Default).build(),
            other => bail!("there is no disassembler for {other}"),
        }
        .map_err(|error| anyhow!("{error}"))?;
        // Constants and jump tables lie among the instructions.
        capstone
            .set_skipdata(true)
            .map_err(|error| anyhow!("{error}"))?;
        Ok(Self(capstone))
    }

    /// Writes one line per instruction, with addresses counted from the function's start.
    pub fn write(&self, code: &Code<'_>, to: &mut dyn Write) -> Result<()> {
        let instructions = self
            .0
            .disasm_all(code.bytes, 0)
            .map_err(|error| anyhow!("{error}"))?;
        for instruction in instructions.iter() {
            let (mnemonic, operands) = (instruction.mnemonic(), instruction.op_str());
            let text = format!(
                "{:<7} {}",
                mnemonic.unwrap_or("?"),
                operands.unwrap_or_default()
            );
            writeln!(to, "{:>6x}:  {}", instruction.address(), text.trim_end())?;
        }
        Ok(())
    }
}
