//! Where the functions of a module or a component lie, so that a few can be compiled without the rest.

use super::{Binary, FunctionIndex};
use crate::input::{Input, Kind};
use anyhow::Result;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use wasmparser::{BinaryReader, Operator, OperatorsReader, Parser, Payload, TypeRef};

const UNREACHABLE: u8 = 0;
const NAME_SECTION: &str = "name";

/// The functions of a [`Binary`].
pub struct Bodies {
    binary: Arc<Binary>,
    /// Each defined function, and the bytes of its body.
    pub defined: Vec<(FunctionIndex, Range<usize>)>,
    /// By core module: the names of the functions that it imports.
    imports: HashMap<Option<u32>, Vec<String>>,
    /// Where the word that marks each name section ends.
    name_sections: Vec<usize>,
}

impl Bodies {
    /// Finds the functions of `binary`.
    pub fn of(binary: &Arc<Binary>) -> Self {
        let (mut defined, mut name_sections) = (Vec::new(), Vec::new());
        let mut imports = HashMap::<_, Vec<_>>::new();
        let (mut module, mut function) = (None, 0);
        // `Binary::parse` has read the same sections without an error.
        for payload in Parser::new(0)
            .parse_all(&binary.bytes)
            .map_while(Result::ok)
        {
            match payload {
                Payload::ModuleSection { .. } => {
                    (module, function) = (Some(module.map_or(0, |last| last + 1)), 0);
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports().map_while(Result::ok) {
                        if matches!(import.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)) {
                            imports
                                .entry(module)
                                .or_default()
                                .push(import.name.to_owned());
                            function += 1;
                        }
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    defined.push((FunctionIndex { module, function }, body.range()));
                    function += 1;
                }
                Payload::CustomSection(section) if section.name() == NAME_SECTION => {
                    name_sections.push(section.data_offset());
                }
                _ => {}
            }
        }
        Self {
            binary: binary.clone(),
            defined,
            imports,
            name_sections,
        }
    }

    /// A copy in which each function that `keep` refuses only traps, and none has a name, of
    /// which Wasmtime would make a file's path. Every byte keeps its offset, and Wasmtime compiles a
    /// function without reading any other's body.
    pub fn excerpt(&self, keep: impl Fn(FunctionIndex) -> bool) -> Result<Binary> {
        let mut bytes = self.binary.bytes.clone();
        for (_, range) in self.defined.iter().filter(|(index, _)| !keep(*index)) {
            // The first zero counts the locals, and the final `end` stays.
            if let Some((_, body)) = bytes[range.clone()].split_last_mut() {
                body.fill(UNREACHABLE);
            }
        }
        for &end in &self.name_sections {
            bytes[end - NAME_SECTION.len()..end].fill(b'-');
        }
        Binary::parse(&Input {
            name: "the module".into(),
            kind: Kind::Wasm,
            bytes,
        })
    }

    /// The name of the function that is the `position`th to be defined in a core module.
    pub fn name_of_defined(&self, module: u32, position: u32) -> String {
        let module = Parser::is_component(&self.binary.bytes).then_some(module);
        let function = position + self.imports.get(&module).map_or(0, Vec::len) as u32;
        self.binary
            .function_name(FunctionIndex { module, function })
    }

    /// The import that the instruction at byte `offset` of a core module calls, if it does.
    pub fn import_called_at(&self, module: Option<u32>, offset: usize) -> Option<String> {
        let bytes = BinaryReader::new(self.binary.bytes.get(offset..)?, offset);
        match OperatorsReader::new(bytes).read().ok()? {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => self
                .imports
                .get(&module)?
                .get(function_index as usize)
                .cloned(),
            _ => None,
        }
    }
}
