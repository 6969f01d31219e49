//! Turns any input into functions that are ready to be shown: problems with their code.

use crate::args::Common;
use crate::code::{BUILTIN, Code, WasmReader};
use crate::demangle::printable;
use crate::input::Kind;
use crate::settings::Settings;
use crate::unit::{Source, Unit};
use crate::wasm::{Binary, Bodies, FunctionIndex};
use crate::{clif, names, problems};
use anyhow::{Context, Result};
use cranelift_codegen::isa::OwnedTargetIsa;
use regalloc2::Function;
use std::borrow::Borrow;
use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::Arc;
use target_lexicon::Architecture;
use tracera::lir::Problem;

/// A function with all that it takes to show it.
pub struct Subject {
    /// Its name is the function's symbol.
    pub problem: Problem,
    /// Its index, in WebAssembly.
    pub index: Option<FunctionIndex>,
    /// Tells it from the input's other functions, whichever are selected: its symbol, with `#2` and
    /// so on if earlier ones have the same.
    pub key: String,
    /// What its instructions are.
    pub code: Code,
    /// The machine that it was compiled for, unless it came as a problem.
    pub architecture: Option<Architecture>,
}

impl Borrow<Problem> for Subject {
    fn borrow(&self) -> &Problem {
        &self.problem
    }
}

type Found = (Problem, Option<FunctionIndex>, Result<Code>);

/// The functions of the command's input that `--function` selects. One whose code cannot be had
/// keeps its plain opcodes, with a note on standard error.
pub fn load(common: &Common, settings: &Settings) -> Result<Vec<Subject>> {
    let (input, function) = (common.input()?, common.function.as_deref());
    let (mut keys, mut keys_by_index) = (Keys::default(), HashMap::new());
    let mut architecture = None;
    let found = if input.kind == Kind::Lir {
        problems::map(&input, settings, function, |problem, index, _| {
            let code = Code::of_opcodes(&problem);
            (problem, index, Ok(code))
        })?
    } else {
        let unit = Unit::new(&input, settings)?;
        architecture = Some(unit.triple.architecture);
        match &unit.source {
            Source::Clif(file, isa) => of_clif(&unit, settings, function, file, isa.clone())?,
            Source::Wasm(module, engine) => {
                keys_by_index = keys.of_module(module);
                let reader = WasmReader::new(module, engine, settings.debug_info)?;
                of_wasm(&unit, settings, function, reader)?
            }
        }
    };
    let subjects = found.into_iter().map(|(problem, index, code)| {
        let code = code.or_else(|error| {
            let name = printable(problem.name());
            writeln!(
                std::io::stderr(),
                "note: {name} is shown without mnemonics: {error:#}"
            )?;
            anyhow::Ok(Code::of_opcodes(&problem))
        })?;
        let key = index.and_then(|index| keys_by_index.remove(&index));
        let key = key.unwrap_or_else(|| keys.next(problem.name()));
        Ok(Subject {
            problem,
            index,
            key,
            code,
            architecture,
        })
    });
    subjects.collect()
}

fn of_clif(
    unit: &Unit,
    settings: &Settings,
    function: Option<&str>,
    file: &clif::File,
    isa: OwnedTargetIsa,
) -> Result<Vec<Found>> {
    let functions = file.functions.clone();
    problems::map_unit(unit, settings, function, move |problem, index, _| {
        let position = names::position().context("its place in the file is unknown");
        let code =
            position.and_then(|position| Code::of_clif(&problem, &functions[position], &*isa));
        (problem, index, code)
    })
}

fn of_wasm(
    unit: &Unit,
    settings: &Settings,
    function: Option<&str>,
    reader: WasmReader,
) -> Result<Vec<Found>> {
    let reader = Arc::new(reader);
    let shared = reader.clone();
    let mut found = problems::map_unit(unit, settings, function, move |problem, index, _| {
        let code = index.map_or_else(
            || Ok(Code::default()),
            |index| shared.function(&problem, index),
        );
        (problem, index, code)
    })?;
    let own = found.partition_point(|(_, index, _)| index.is_some());
    let (own, trampolines) = found.split_at_mut(own);
    if !trampolines.is_empty() {
        let problems: Vec<_> = trampolines.iter().map(|(problem, ..)| problem).collect();
        let callers = callers_of_builtins(own);
        let needs_all = problems::needs_every_body(settings, &unit.select(function));
        let codes = reader.trampolines(&problems, |index| needs_all || callers.contains(&index))?;
        (trampolines.iter_mut().zip(codes)).for_each(|(trampoline, code)| trampoline.2 = code);
    }
    Ok(found)
}

/// For each builtin that `functions` call, the smallest that does.
fn callers_of_builtins(functions: &[Found]) -> HashSet<FunctionIndex> {
    let mut smallest = HashMap::new();
    for (problem, index, code) in functions {
        let callees = code.iter().flat_map(Code::callees);
        for builtin in callees.filter(|callee| callee.starts_with(BUILTIN)) {
            let caller = (problem.num_insts(), *index);
            let best = smallest.entry(builtin).or_insert(caller);
            *best = caller.min(*best);
        }
    }
    smallest
        .into_values()
        .filter_map(|(_, index)| index)
        .collect()
}

/// How often each name has occurred.
#[derive(Default)]
struct Keys(HashMap<String, usize>);

impl Keys {
    fn next(&mut self, name: &str) -> String {
        let count = self.0.entry(name.to_owned()).or_default();
        *count += 1;
        match *count {
            1 => name.to_owned(),
            count => format!("{name}#{count}"),
        }
    }

    fn of_module(&mut self, module: &Arc<Binary>) -> HashMap<FunctionIndex, String> {
        let indices = Bodies::of(module)
            .defined
            .into_iter()
            .map(|(index, _)| index);
        indices
            .map(|index| (index, self.next(&module.function_name(index))))
            .collect()
    }
}
