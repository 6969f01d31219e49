//! WebAssembly under Wasmtime: the engine's settings, and modules with their functions' names.

pub mod run;
pub mod script;

use crate::input::Input;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::path::Path;
use target_lexicon::{Architecture, Triple};
use wasmparser::{ExternalKind, KnownCustom, Name, Parser, Payload};
use wasmtime::{Config, Engine, Module};

/// The settings of [`run::config`], for `target` or this machine.
pub fn config(target: Option<&Triple>) -> Result<Config> {
    for_target(run::config(), target)
}

fn for_target(mut config: Config, target: Option<&Triple>) -> Result<Config> {
    if let Some(target) = target {
        config.target(&target.to_string())?;
        if matches!(target.architecture, Architecture::Riscv64(_)) {
            // Without the vector extension, Cranelift panics on any 128-bit store.
            // SAFETY: Wasmtime refuses to load the artifact on a machine that lacks it.
            unsafe { config.cranelift_flag_enable("has_v") };
        }
    }
    Ok(config)
}

/// An engine with the settings of [`config`].
pub fn engine(target: Option<&Triple>) -> Result<Engine> {
    Ok(Engine::new(&config(target)?)?)
}

/// A module in binary form.
pub struct Binary {
    /// The encoded module.
    pub bytes: Vec<u8>,
    /// How many functions it defines.
    pub bodies: u32,
    /// Whether it imports WASI's function that reads files and standard input.
    pub imports_read: bool,
    /// By function index, the name from the name section, else the first one it is exported by.
    names: HashMap<u32, String>,
}

impl Binary {
    /// Reads the binary or the text format.
    pub fn parse(input: &Input) -> Result<Self> {
        let bytes = wat::Parser::new().parse_bytes(Some(Path::new(&input.name)), &input.bytes)?;
        let mut binary = Self {
            bytes: Vec::new(),
            bodies: 0,
            imports_read: false,
            names: HashMap::new(),
        };
        let read = binary.read_sections(&bytes);
        read.with_context(|| format!("{} is not a valid module", input.name))?;
        binary.bytes = bytes.into_owned();
        Ok(binary)
    }

    fn read_sections(&mut self, bytes: &[u8]) -> Result<()> {
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::CodeSectionStart { count, .. } => self.bodies = count,
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        self.imports_read |= import?.name == "fd_read";
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            self.names
                                .entry(export.index)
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
                            .extend(names.map(|naming| (naming.index, naming.name.into())));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An engine that compiles this module. An artifact loads only where all of its engine's
    /// proposals are on, so the engine has Wasmtime's defaults unless the module needs more.
    pub fn engine(&self, target: Option<&Triple>) -> Result<Engine> {
        let mut defaults = for_target(Config::new(), target)?;
        let plain = Engine::new(defaults.shared_memory(true))?;
        match Module::validate(&plain, &self.bytes) {
            Ok(()) => Ok(plain),
            Err(_) => engine(target),
        }
    }

    /// The name that the module gives to function `index`, else `function[index]`.
    pub fn function_name(&self, index: u32) -> String {
        let name = self.names.get(&index).cloned();
        name.unwrap_or_else(|| format!("function[{index}]"))
    }
}

/// The index of the function that one of Wasmtime's symbols stands for. A trampoline has none.
pub fn function_index(symbol: &str) -> Option<u32> {
    let (index, _) = symbol.strip_prefix("wasm[0]::function[")?.split_once(']')?;
    index.parse().ok()
}
