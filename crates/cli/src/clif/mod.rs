//! Cranelift IR files, read as Cranelift's file tests are: `set` and `target` lines, functions
//! that call each other by name, and `; run:` comments.

pub mod run;
pub mod trap;

use crate::input::Input;
use crate::names;
use crate::settings::Settings;
use anyhow::{Context, Result, anyhow, bail, ensure};
use cranelift_codegen::ir::{ExternalName, Function, UserExternalName, UserFuncName};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::print_errors::pretty_error;
use cranelift_codegen::settings::Flags;
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use cranelift_reader::{IsaSpec, ParseOptions, RunCommand, parse_run_command, parse_test};
use rayon::prelude::*;
use std::collections::HashMap;
use target_lexicon::{BinaryFormat, Triple};

/// A parsed file.
pub struct File {
    /// The functions, in order.
    pub functions: Vec<Function>,
    /// The `; run:` and `; print:` lines.
    pub tests: Vec<Test>,
    isas: IsaSpec,
}

/// One `; run:` or `; print:` line.
pub struct Test {
    /// The index of the function that it follows.
    pub function: usize,
    /// Its line number.
    pub line: usize,
    /// What it says.
    pub command: RunCommand,
}

impl File {
    /// Parses `input`.
    pub fn parse(input: &Input) -> Result<Self> {
        let text = input.text()?;
        let options = ParseOptions {
            unwind_info: true,
            ..ParseOptions::default()
        };
        let file = parse_test(text, options)
            .map_err(|error| input.error_at(error.location.line_number, None, &error.message))?;
        ensure!(
            !file.functions.is_empty(),
            "{} holds no function",
            input.name
        );
        let line_starts: Vec<_> = text.lines().map(str::as_ptr).collect();
        let (mut functions, mut tests) = (Vec::new(), Vec::new());
        for (function, details) in file.functions {
            for comment in details.comments {
                let line = line_starts.partition_point(|start| *start <= comment.text.as_ptr());
                let command = parse_run_command(comment.text, &function.signature)
                    .map_err(|error| input.error_at(line, None, &error.message))?;
                tests.extend(command.map(|command| Test {
                    function: functions.len(),
                    line,
                    command,
                }));
            }
            functions.push(function);
        }
        Ok(Self {
            functions,
            tests,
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
        finish(builder, line, flags.clone())
    }

    /// Compiles the functions whose names `wanted` accepts into an object file.
    pub fn object(
        &self,
        isa: &OwnedTargetIsa,
        wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<u8>> {
        // A line such as `target x86_64` names no object format.
        let mut triple = isa.triple().clone();
        if triple.binary_format == BinaryFormat::Unknown {
            triple.binary_format = BinaryFormat::Elf;
        }
        let isa = finish(isa::lookup(triple)?, Some(isa), isa.flags().clone())?;
        let mut module =
            ObjectModule::new(ObjectBuilder::new(isa, "tracera", default_libcall_names())?);
        self.define(&mut module, wanted)?;
        Ok(module.finish().emit()?)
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
        for (function, &id) in self.functions.iter().zip(&declared) {
            if wanted(&name_of(function)) {
                bodies.push((id, link(function, module, &ids)?));
            }
        }
        let isa = module.isa();
        let compiled: Vec<_> = bodies
            .into_par_iter()
            .map(|(id, function)| {
                let name = name_of(&function);
                names::announce(&name);
                let mut context = cranelift_codegen::Context::for_function(function);
                if let Err(error) = context.compile(isa, &mut Default::default()) {
                    bail!(
                        "cannot compile {name}: {}",
                        pretty_error(error.func, error.inner)
                    );
                }
                let code = context
                    .take_compiled_code()
                    .context("Cranelift gave no code")?;
                Ok((id, context.func, code))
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

/// A function's name, without its `%`.
pub fn name_of(function: &Function) -> String {
    match &function.name {
        UserFuncName::Testcase(name) => name.to_string().trim_start_matches('%').to_owned(),
        UserFuncName::User(name) => name.to_string(),
    }
}

/// `builder` with the shared `flags` and the machine's own settings from `line`.
fn finish(
    mut builder: isa::Builder,
    line: Option<&OwnedTargetIsa>,
    flags: Flags,
) -> Result<OwnedTargetIsa> {
    use cranelift_codegen::settings::Configurable;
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
        let name = match &callee.name {
            ExternalName::TestCase(name) => name.to_string().trim_start_matches('%').to_owned(),
            ExternalName::User(name) => function.params.user_named_funcs()[*name].to_string(),
            ExternalName::LibCall(_) | ExternalName::KnownSymbol(_) => continue,
        };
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
        if let cranelift_codegen::ir::GlobalValueData::Symbol { name, tls, .. } = value {
            let symbol = name.display(Some(&function.params)).to_string();
            let id =
                module.declare_data(symbol.trim_start_matches('%'), Linkage::Import, true, *tls)?;
            let name = linked.declare_imported_user_function(UserExternalName::new(1, id.as_u32()));
            if let cranelift_codegen::ir::GlobalValueData::Symbol { name: old, .. } =
                &mut linked.global_values[reference]
            {
                *old = ExternalName::User(name);
            }
        }
    }
    Ok(linked)
}
