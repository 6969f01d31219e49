//! Cranelift IR files, read as Cranelift's file tests are: `set` and `target` lines, functions
//! that call each other by name, and `; run:` comments.

pub mod assertions;
mod naming;
pub mod run;
pub mod trap;

pub use naming::{callee_name, name_of};

use crate::input::Input;
use crate::settings::{Settings, lacks_vectors, parse_triple};
use crate::{names, socket, wasm};
use anyhow::{Context, Result, anyhow, bail, ensure};
use assertions::Assertions;
use cranelift_codegen::ir::{ExternalName, Function, GlobalValueData, UserExternalName};
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::print_errors::pretty_error;
use cranelift_codegen::settings::{self, Configurable, Flags, TlsModel};
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use cranelift_reader::{IsaSpec, ParseOptions, parse_test};
use rayon::prelude::*;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use target_lexicon::{BinaryFormat, OperatingSystem, Triple};

/// A parsed file.
pub struct File {
    /// The functions, in order.
    pub functions: Vec<Function>,
    /// The `; run:` and `; print:` lines. A fault in them matters only to a command that runs them.
    pub assertions: Assertions,
    isas: IsaSpec,
}

impl File {
    /// Parses `input`.
    pub fn parse(input: &Input) -> Result<Self> {
        let text = input.text()?;
        check_target_lines(input)?;
        let options = ParseOptions {
            unwind_info: true,
            ..ParseOptions::default()
        };
        let file = parse_test(text, options)
            .map_err(|error| input.error_at(error.location.line_number, &error.message))?;
        ensure!(
            !file.functions.is_empty(),
            "{} holds no function",
            input.name
        );
        let functions = file.functions.into_iter();
        let (functions, first_lines): (Vec<_>, Vec<_>) = functions
            .map(|(function, details)| (function, details.location.line_number))
            .unzip();
        Ok(Self {
            assertions: Assertions::read(input, text, &functions, &first_lines),
            functions,
            isas: file.isa_spec,
        })
    }

    /// The machine to compile for: `target`, else this machine if a `target` line names it or there
    /// is none, else the first line's. It has the settings of the first line for its architecture.
    pub fn isa(&self, target: Option<&Triple>) -> Result<OwnedTargetIsa> {
        let host = Triple::host();
        let triple = target.unwrap_or(&host);
        let (flags, line) = match &self.isas {
            IsaSpec::None(flags) => (flags, None),
            IsaSpec::Some(lines) => {
                match lines
                    .iter()
                    .find(|isa| isa.triple().architecture == triple.architecture)
                {
                    Some(line) if target.is_none() => return Ok(line.clone()),
                    Some(line) => (line.flags(), Some(line)),
                    None if target.is_none() => return Ok(lines[0].clone()),
                    None => (lines[0].flags(), None),
                }
            }
        };
        let builder = match target {
            Some(triple) => isa::lookup(triple.clone())?,
            None => cranelift_native::builder().map_err(|message| anyhow!(message))?,
        };
        let isa = finish(builder, line, flags.clone())?;
        if !target.is_some_and(wasm::needs_vectors) {
            return Ok(isa);
        }
        let mut machine = isa::Builder::from_target_isa(&*isa);
        machine.enable("has_v")?;
        // No register returns a vector there.
        let in_memory = [("enable_multi_ret_implicit_sret", "true")];
        Ok(machine.finish(changed(flags, &in_memory)?)?)
    }

    /// Compiles the functions whose names `wanted` accepts into an object file.
    pub fn object(
        &self,
        isa: &OwnedTargetIsa,
        wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<u8>> {
        let mut triple = isa.triple().clone();
        triple.binary_format = self.object_format(&**isa, wanted)?;
        let isa = finish(isa::lookup(triple)?, Some(isa), isa.flags().clone())?;
        let builder = ObjectBuilder::new(isa, "tracera", default_libcall_names());
        let mut module = ObjectModule::new(builder.map_err(|error| {
            anyhow!("a .clif file becomes an object file, and Cranelift writes none for this target: {error}")
        })?);
        self.define(&mut module, wanted)?;
        Ok(module.finish().emit()?)
    }

    /// A line such as `target x86_64` names no format. Code that has thread-local values fits only
    /// that of its `tls_model`.
    fn object_format(
        &self,
        isa: &dyn TargetIsa,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<BinaryFormat> {
        let has_tls = |function: &Function| {
            let mut values = function.global_values.values();
            values.any(|value| matches!(value, GlobalValueData::Symbol { tls: true, .. }))
                && wanted(&name_of(function))
        };
        let (model, triple) = (isa.flags().tls_model(), isa.triple());
        let needed = match model {
            TlsModel::ElfGd => Some(BinaryFormat::Elf),
            TlsModel::Macho => Some(BinaryFormat::Macho),
            TlsModel::Coff => Some(BinaryFormat::Coff),
            TlsModel::None => None,
        };
        let needed = needed.filter(|_| self.functions.iter().any(has_tls));
        // ELF is also what a triple without an operating system reads as.
        let is_open = triple.operating_system == OperatingSystem::Unknown;
        match (triple.binary_format, needed) {
            (BinaryFormat::Unknown, _) => Ok(needed.unwrap_or(BinaryFormat::Elf)),
            (BinaryFormat::Elf, Some(needed)) if is_open => Ok(needed),
            (own, Some(needed)) if own != needed => bail!(
                "`tls_model={model}` needs an object file in the format {needed}, and {triple} has \
                 {own}; give `--target {}`, which leaves the format open",
                triple.architecture
            ),
            (own, _) => Ok(own),
        }
    }

    /// Compiles the functions whose names `wanted` accepts on all cores, and keeps nothing.
    pub fn lower(&self, isa: &dyn TargetIsa, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<()> {
        let functions = self.functions.par_iter().enumerate();
        let results: Vec<_> = functions
            .filter(|(_, function)| wanted(&name_of(function)))
            .map(|(position, function)| compile_at(position, function.clone(), isa).map(drop))
            .collect();
        results.into_iter().collect()
    }

    /// Declares every function in `module`, and compiles the wanted ones into it on all cores.
    fn define(
        &self,
        module: &mut dyn Module,
        wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<FuncId>> {
        let mut ids = HashMap::new();
        let mut declared = Vec::new();
        for function in &self.functions {
            let name = name_of(function);
            let linkage = if wanted(&name) {
                Linkage::Export
            } else {
                Linkage::Import
            };
            // File tests may use one name twice. A call then means the first.
            let symbol = if ids.contains_key(&name) {
                format!("{name}.{}", declared.len())
            } else {
                name.clone()
            };
            let id = module.declare_function(&symbol, linkage, &function.signature)?;
            ids.entry(name).or_insert(id);
            declared.push(id);
        }
        let mut bodies = Vec::new();
        for (position, (function, &id)) in self.functions.iter().zip(&declared).enumerate() {
            if wanted(&name_of(function)) {
                bodies.push((position, id, link(function, module, &ids)?));
            }
        }
        let isa = module.isa();
        let compiled: Vec<_> = bodies
            .into_par_iter()
            .map(|(position, id, function)| {
                let mut context = compile_at(position, function, isa)?;
                let code = context
                    .take_compiled_code()
                    .context("Cranelift gave no code")?;
                anyhow::Ok((id, context.func, code))
            })
            .collect();
        for result in compiled {
            let (id, function, code) = result?;
            let relocs = code.buffer.relocs().iter();
            let relocs: Vec<_> = relocs
                .map(|reloc| ModuleReloc::from_mach_reloc(reloc, &function, id))
                .collect();
            module.define_function_bytes(
                id,
                code.buffer.alignment.into(),
                code.code_buffer(),
                &relocs,
            )?;
        }
        Ok(declared)
    }
}

/// Cranelift's reader panics on some targets, and blames the wrong word in others.
fn check_target_lines(input: &Input) -> Result<()> {
    for (line, text) in (1..).zip(input.text()?.lines()) {
        let mut words = text.split_whitespace();
        if let (Some("target"), Some(word)) = (words.next(), words.next()) {
            let message = match parse_triple(word) {
                Ok(_) if word.parse::<Triple>().is_ok() => continue,
                Ok(triple) => format!("in a .clif file, this target is spelt `{triple}`"),
                Err(message) => message,
            };
            return Err(input.error_at(line, &message));
        }
    }
    Ok(())
}

/// Compiles the function that stands at `position` in its file.
fn compile_at(
    position: usize,
    function: Function,
    isa: &dyn TargetIsa,
) -> Result<cranelift_codegen::Context> {
    let name = name_of(&function);
    names::announce(&name, Some(position));
    let mut context = cranelift_codegen::Context::for_function(function);
    compile(&mut context, isa)
        .with_context(|| format!("in function {name}, for {}", isa.triple().architecture))?;
    Ok(context)
}

/// Compiles one function. A back end panics on much that it does not implement, which is the
/// input's fault and so an error here.
fn compile(context: &mut cranelift_codegen::Context, isa: &dyn TargetIsa) -> Result<()> {
    if lacks_vectors(isa) {
        let dfg = &context.func.dfg;
        ensure!(
            !dfg.values().any(|value| dfg.value_type(value).is_vector()),
            "vectors need the feature `has_v`, on the `target` line or in --cpu-features"
        );
    }
    let attempt = || match context.compile(isa, &mut Default::default()) {
        Ok(_) => Ok(()),
        Err(error) => bail!("{}", pretty_error(error.func, error.inner)),
    };
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
        if panic.is::<socket::Failure>() {
            resume_unwind(panic);
        }
        bail!("Cranelift gave up: {}", socket::message_of(&*panic))
    })
}

/// `flags` with some other values.
fn changed(flags: &Flags, changes: &[(&str, &str)]) -> Result<Flags> {
    let mut builder = settings::builder();
    for setting in flags.iter() {
        builder.set(setting.name, &setting.value_string())?;
    }
    for (name, value) in changes {
        builder.set(name, value)?;
    }
    Ok(Flags::new(builder))
}

/// `builder` with the shared `flags` and the machine's own settings from `line`.
fn finish(
    mut builder: isa::Builder,
    line: Option<&OwnedTargetIsa>,
    flags: Flags,
) -> Result<OwnedTargetIsa> {
    for setting in line.iter().flat_map(|line| line.isa_flags()) {
        builder.set(setting.name, &setting.value_string())?;
    }
    Ok(builder.finish(flags)?)
}

/// `isa` with the CPU features that `settings` turns on or off.
pub fn with_features(isa: &OwnedTargetIsa, settings: &Settings) -> Result<OwnedTargetIsa> {
    let mut machine = isa::Builder::from_target_isa(&**isa);
    settings.choose_features(&mut machine)?;
    Ok(machine.finish(isa.flags().clone())?)
}

/// A copy of `function` that names its callees as `module` does. Unknown ones become imports.
fn link(
    function: &Function,
    module: &mut dyn Module,
    ids: &HashMap<String, FuncId>,
) -> Result<Function> {
    let mut linked = function.clone();
    for (reference, callee) in &function.dfg.ext_funcs {
        if matches!(
            callee.name,
            ExternalName::LibCall(_) | ExternalName::KnownSymbol(_)
        ) {
            continue;
        }
        let name = callee_name(function, &callee.name);
        let id = match ids.get(&name) {
            Some(id) => *id,
            None => match module.get_name(&name) {
                Some(cranelift_module::FuncOrDataId::Func(id)) => id,
                _ => module.declare_function(
                    &name,
                    Linkage::Import,
                    &function.dfg.signatures[callee.signature],
                )?,
            },
        };
        let name = linked.declare_imported_user_function(UserExternalName::new(0, id.as_u32()));
        linked.dfg.ext_funcs[reference].name = ExternalName::User(name);
    }
    for (reference, value) in &function.global_values {
        if let GlobalValueData::Symbol { name, tls, .. } = value {
            let symbol = name.display(Some(&function.params)).to_string();
            let id =
                module.declare_data(symbol.trim_start_matches('%'), Linkage::Import, true, *tls)?;
            let name = linked.declare_imported_user_function(UserExternalName::new(1, id.as_u32()));
            if let GlobalValueData::Symbol { name: old, .. } = &mut linked.global_values[reference]
            {
                *old = ExternalName::User(name);
            }
        }
    }
    Ok(linked)
}
