//! Gets from Wasmtime what it takes to lower a function again: its Cranelift IR, and Cranelift's
//! settings, which an artifact records.
//!
//! Wasmtime logs the IR of a module's own functions. That of its trampolines it only writes to
//! files, a word at a time, which is ten times too slow for the rest.

use super::{Code, direct_callee, optimised};
use crate::contender::Contender;
use crate::wasm::{Binary, Bodies, FunctionIndex};
use crate::{names, socket};
use anyhow::{Context, Result};
use cranelift_codegen::ir::{self, ExternalName};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags};
use object::{Object, ObjectSection};
use rayon::prelude::*;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use tracera::lir::Problem;
use wasmtime::Engine;
use wasmtime_environ::obj::ELF_WASM_ENGINE;
use wasmtime_environ::{BuiltinFunctionIndex, FlagValue, FuncKey};

/// How the symbol of a builtin's trampoline starts.
pub const BUILTIN: &str = "wasmtime_builtin_";

/// What Wasmtime may add to a symbol to name its file.
const CONVENTIONS: [&str; 4] = ["_wasm_call", "_array_call", "_patchable_call", ""];

const EMPTY_MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// Finds the code of the functions of one module or component.
pub struct WasmReader {
    bodies: Bodies,
    engine: Engine,
    isa: OwnedTargetIsa,
    debug_info: bool,
}

impl WasmReader {
    /// A reader for `module` as `engine` compiles it, with or without DWARF.
    pub fn new(module: &Arc<Binary>, engine: &Engine, debug_info: bool) -> Result<Self> {
        names::keep_translations();
        let isa = isa_of(&engine.precompile_module(EMPTY_MODULE)?)?;
        Ok(Self {
            bodies: Bodies::of(module),
            engine: engine.clone(),
            isa,
            debug_info,
        })
    }

    /// The code of `problem`. Call it from the plug that is allocating the function.
    pub fn function(&self, problem: &Problem, index: FunctionIndex) -> Result<Code> {
        let text = names::take_translation().context("Wasmtime does not log its IR")?;
        let mut function = parse(&text)?;
        // The text does not tell, and lowering then adds a use of the context at each return.
        if self.debug_info {
            function.collect_debug_info();
        }
        self.code(problem, &optimised(function, &*self.isa)?, index.module)
    }

    /// The code of each of `trampolines`, which are named by their symbols. The module is compiled
    /// again with the functions that `keep` accepts, one of which must call each builtin.
    pub fn trampolines(
        &self,
        trampolines: &[&Problem],
        keep: impl Fn(FunctionIndex) -> bool,
    ) -> Result<Vec<Result<Code>>> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let engine = Engine::new(self.engine.config().clone().emit_clif(folder.path()))?;
        let excerpt = self.bodies.excerpt(keep)?;
        socket::with_plug(Contender::Ion.plug(), || {
            excerpt.compile(&engine)?;
            let code = |problem: &&Problem| {
                self.code(problem, &written(folder.path(), problem.name())?, None)
            };
            Ok(trampolines.par_iter().map(code).collect())
        })
    }

    /// `module` is the core module of a component that `function` belongs to.
    fn code(
        &self,
        problem: &Problem,
        function: &ir::Function,
        module: Option<u32>,
    ) -> Result<Code> {
        Code::of_optimised(problem, function, &*self.isa, &|call| match direct_callee(
            function, call,
        ) {
            Some(ExternalName::User(name)) => {
                self.callee(&function.params.user_named_funcs()[*name])
            }
            Some(_) => None,
            None => self
                .bodies
                .import_called_at(module, function.srcloc(call).bits() as usize),
        })
    }

    fn callee(&self, name: &ir::UserExternalName) -> Option<String> {
        match FuncKey::from_raw_parts(name.namespace, name.index) {
            FuncKey::DefinedWasmFunction(module, position) => Some(
                self.bodies
                    .name_of_defined(module.as_u32(), position.as_u32()),
            ),
            FuncKey::WasmToBuiltinTrampoline(builtin)
            | FuncKey::PatchableToBuiltinTrampoline(builtin) => Some(builtin_symbol(builtin)),
            _ => None,
        }
    }
}

/// The symbol of the trampoline through which code calls `builtin`.
pub fn builtin_symbol(builtin: BuiltinFunctionIndex) -> String {
    format!("{BUILTIN}{}", builtin.name())
}

fn parse(text: &str) -> Result<ir::Function> {
    let function = cranelift_reader::parse_functions(text)?.pop();
    function.context("Wasmtime's IR holds no function")
}

/// The optimised function that Wasmtime has written to `folder`.
fn written(folder: &Path, symbol: &str) -> Result<ir::Function> {
    let mut files = CONVENTIONS.iter().map(|convention| {
        let name = format!("{symbol}{convention}").replace(':', "-");
        folder.join(name).with_extension("clif")
    });
    let file = files.find(|file| file.exists());
    parse(&fs::read_to_string(
        file.context("Wasmtime does not write its IR")?,
    )?)
}

/// The back end that made `artifact`.
fn isa_of(artifact: &[u8]) -> Result<OwnedTargetIsa> {
    type Settings<'a> = Vec<(&'a str, FlagValue<'a>)>;
    let file = object::File::parse(artifact)?;
    let section = file.section_by_name(ELF_WASM_ENGINE);
    let section = section.context("the artifact has no settings")?.data()?;
    // The format's version and Wasmtime's come first.
    let (_, _, triple, shared, own): (u8, &str, &str, Settings, Settings) =
        postcard::from_bytes(section).context("cannot read the artifact's settings")?;
    let (mut flags, mut machine) = (settings::builder(), isa::lookup_by_name(triple)?);
    for (name, value) in shared {
        flags.set(name, &value.to_string())?;
    }
    for (name, value) in own {
        machine.set(name, &value.to_string())?;
    }
    Ok(machine.finish(Flags::new(flags))?)
}
