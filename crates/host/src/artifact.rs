//! Finds the functions in a Wasmtime artifact or an object file.

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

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
