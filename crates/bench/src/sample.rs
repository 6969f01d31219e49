//! Makes a module quick to compile when only some of its functions are of interest.

use anyhow::Result;
use wasm_encoder::{CodeSection, Module, RawSection};
use wasmparser::{BinaryReader, CodeSectionReader, Parser, Payload, TypeRef};

/// No locals, `unreachable`, `end`.
const TRAP: [u8; 3] = [0x00, 0x00, 0x0b];

/// `wasm` with a trap for the body of each function that `keep` refuses, given its index and its
/// size in bytes. Wasmtime inlines nothing by default, so the others compile as they did before.
pub fn keep_functions(wasm: &[u8], mut keep: impl FnMut(u32, usize) -> bool) -> Result<Vec<u8>> {
    let (mut module, mut imported) = (Module::new(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else {
            continue;
        };
        let data = &wasm[range.clone()];
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::CodeSectionStart { .. } => {
                let mut code = CodeSection::new();
                let bodies = CodeSectionReader::new(BinaryReader::new(data, range.start))?;
                for (index, body) in (imported..).zip(bodies) {
                    let body = body?.as_bytes();
                    code.raw(if keep(index, body.len()) { body } else { &TRAP });
                }
                module.section(&code);
                continue;
            }
            _ => {}
        }
        module.section(&RawSection { id, data });
    }
    Ok(module.finish())
}
