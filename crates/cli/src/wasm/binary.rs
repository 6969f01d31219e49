//! Modules and components in binary form, with their functions' names.

use super::function_index;
use crate::input::Input;
use crate::settings::Settings;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use wasmparser::{ExternalKind, KnownCustom, Name, Parser, Payload};
use wasmtime::{Config, Engine, Module};

/// Which function of a module or a component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionIndex {
    /// In a component, which core module. They count in the order of the file, nested ones too, and
    /// are followed by those that Wasmtime makes to join them.
    pub module: Option<u32>,
    /// Its index in that module.
    pub function: u32,
}

/// A function of a module that stands alone.
impl From<u32> for FunctionIndex {
    fn from(function: u32) -> Self {
        let module = None;
        Self { module, function }
    }
}

impl fmt::Display for FunctionIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.module {
            Some(module) => write!(f, "{module}:{}", self.function),
            None => write!(f, "{}", self.function),
        }
    }
}

/// A module or a component in binary form.
#[derive(Default)]
pub struct Binary {
    /// The encoded module or component.
    pub bytes: Vec<u8>,
    /// How many functions it defines.
    pub bodies: u32,
    /// Whether it imports a function of WASI's that reads standard input.
    pub imports_read: bool,
    /// Where the core modules of a component lie. `None` for a module.
    parts: Option<Vec<Range<usize>>>,
    /// The name from the name section, else the first one that the function is exported by.
    names: HashMap<FunctionIndex, String>,
}

impl Binary {
    /// Reads the binary or the text format.
    pub fn parse(input: &Input) -> Result<Self> {
        let bytes = wat::Parser::new().parse_bytes(Some(Path::new(&input.name)), &input.bytes)?;
        let mut binary = Self {
            parts: Parser::is_component(&bytes).then(Vec::new),
            ..Self::default()
        };
        let kind = if binary.parts.is_some() {
            "component"
        } else {
            "module"
        };
        let read = binary.read_sections(&bytes);
        read.with_context(|| format!("{} is not a valid {kind}", input.name))?;
        binary.bytes = bytes.into_owned();
        Ok(binary)
    }

    fn read_sections(&mut self, bytes: &[u8]) -> Result<()> {
        let mut module = None;
        for payload in Parser::new(0).parse_all(bytes) {
            let index = move |function| FunctionIndex { module, function };
            match payload? {
                Payload::ModuleSection {
                    unchecked_range, ..
                } => {
                    let parts = self.parts.get_or_insert_default();
                    module = Some(parts.len() as u32);
                    parts.push(unchecked_range);
                }
                Payload::CodeSectionStart { count, .. } => {
                    self.bodies = self.bodies.saturating_add(count)
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        self.imports_read |= matches!(import?.name, "fd_read" | "get-stdin");
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            self.names
                                .entry(index(export.index))
                                .or_insert_with(|| export.name.into());
                        }
                    }
                }
                Payload::CustomSection(section) => {
                    // As the specification asks, a damaged name section is no error.
                    let KnownCustom::Name(parts) = section.as_known() else {
                        continue;
                    };
                    for part in parts.map_while(Result::ok) {
                        let Name::Function(names) = part else {
                            continue;
                        };
                        let names = names.into_iter().map_while(Result::ok);
                        self.names
                            .extend(names.map(|naming| (index(naming.index), naming.name.into())));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An engine that compiles this with `settings`. An artifact loads only where all of its
    /// engine's proposals are on, so the engine has Wasmtime's defaults unless the code needs more.
    pub fn engine(&self, settings: &Settings) -> Result<Engine> {
        let engine = |config| {
            let mut config = super::for_target(config, settings.target.as_ref())?;
            settings.apply(config.shared_memory(true))?;
            anyhow::Ok(Engine::new(&config)?)
        };
        let plain = engine(Config::new())?;
        let suits = |module: Option<&[u8]>| {
            module.is_some_and(|module| Module::validate(&plain, module).is_ok())
        };
        let all_suit = match &self.parts {
            Some(parts) => parts.iter().all(|part| suits(self.bytes.get(part.clone()))),
            None => suits(Some(&self.bytes)),
        };
        if all_suit {
            Ok(plain)
        } else {
            engine(super::run::config())
        }
    }

    /// A Wasmtime artifact.
    pub fn compile(&self, engine: &Engine) -> Result<Vec<u8>> {
        Ok(match self.parts {
            Some(_) => engine.precompile_component(&self.bytes)?,
            None => engine.precompile_module(&self.bytes)?,
        })
    }

    /// The function that one of Wasmtime's symbols stands for. A trampoline stands for none.
    pub fn function_index(&self, symbol: &str) -> Option<FunctionIndex> {
        let (module, _) = symbol.strip_prefix("wasm[")?.split_once(']')?;
        Some(FunctionIndex {
            module: self.parts.as_ref().and(module.parse().ok()),
            function: function_index(symbol)?,
        })
    }

    /// The name that its module gives to a function, else `function[index]`.
    pub fn function_name(&self, index: impl Into<FunctionIndex>) -> String {
        let index = index.into();
        let name = self.names.get(&index).cloned();
        name.unwrap_or_else(|| format!("function[{index}]"))
    }
}
