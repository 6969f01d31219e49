//! Turns any input into named allocation problems.

use crate::args::Common;
use crate::contender::Contender;
use crate::input::{Input, Kind};
use crate::peer::Backed;
use crate::selection::Selection;
use crate::settings::Settings;
use crate::unit::{Source, Unit};
use crate::wasm::{Bodies, FunctionIndex};
use crate::{names, progress};
use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use regalloc2::Output;
use regalloc2::socket::Plug;
use std::sync::{Arc, mpsc};
use target_lexicon::Triple;
use tracera::Options;
use tracera::lir::Problem;
use tracera::target::Target;

/// The problems of the command's input that `--function` selects.
pub fn load(common: &Common, settings: &Settings) -> Result<Vec<Problem>> {
    with_settings(&common.input()?, settings, common.function.as_deref())
}

/// As [`with_settings`], with none but the target.
pub fn of_input(
    input: &Input,
    target: Option<&Triple>,
    function: Option<&str>,
) -> Result<Vec<Problem>> {
    let settings = Settings {
        target: target.cloned(),
        ..Settings::default()
    };
    with_settings(input, &settings, function)
}

/// The problems of `input` in its own order, with Wasmtime's trampolines last. There is at least one.
pub fn with_settings(
    input: &Input,
    settings: &Settings,
    function: Option<&str>,
) -> Result<Vec<Problem>> {
    map(input, settings, function, |problem, _, _| problem)
}

/// Gives each problem to `work` as it arises, on all cores, so that they need not all be held at
/// once. `work` also gets the function's index and, unless the input is `.lir`, Ion's allocation
/// or why there is none. The results are in the order of [`with_settings`].
pub fn map<T: Send + 'static>(
    input: &Input,
    settings: &Settings,
    function: Option<&str>,
    work: impl Fn(Problem, Option<FunctionIndex>, Option<Result<&Output>>) -> T + Send + Sync + 'static,
) -> Result<Vec<T>> {
    if input.kind != Kind::Lir {
        return map_unit(&Unit::new(input, settings)?, settings, function, work);
    }
    settings.refuse_for_lir()?;
    let parsed = Problem::parse_all(input.text()?);
    let mut problems = parsed.map_err(|error| anyhow!("{}: {error}", input.name))?;
    let names = problems.iter().map(|problem| problem.name().to_owned());
    let selection = Selection::among(names, function);
    problems.retain(|problem| selection.accepts(problem.name()));
    require(&selection, problems.len(), &input.name)?;
    let bar = progress::bar(problems.len() as u64, "reading");
    let results = problems
        .into_par_iter()
        .map(|problem| work(problem, None, None));
    Ok(results.inspect(|_| bar.inc(1)).collect())
}

/// As [`map`], for the code in `unit`. `work` runs inside Cranelift's socket.
pub fn map_unit<T: Send + 'static>(
    unit: &Unit,
    settings: &Settings,
    function: Option<&str>,
    work: impl Fn(Problem, Option<FunctionIndex>, Option<Result<&Output>>) -> T + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let (sender, receiver) = mpsc::channel();
    let selection = unit.select(function);
    let (wanted, target) = (selection.clone(), Target::from_triple(&unit.triple).ok());
    // Cranelift needs some allocation to go on. Using Ion's means that a function on which tracera
    // fails can still be captured.
    let ion = Backed::new(&Contender::Ion, &Options::default());
    let plug: Plug = Arc::new(move |request| {
        let failure = ion.serve(request)?.failure;
        let symbol = names::current();
        if wanted.accepts(&symbol) {
            let (index, name) = wanted.identify(&symbol);
            let mut problem = Problem::capture(request.function, request.env);
            problem.set_name(&name);
            problem.set_target(target.or(problem.target()));
            let place = (index, names::position());
            let order = (place == (None, None), place, name);
            let ion = failure.map_or(Ok(&*request.output), Err);
            let sent = sender.send((order, work(problem, index, Some(ion))));
            sent.expect("the receiver outlives the compilation");
        }
        Ok(())
    });
    match &unit.source {
        // The other functions of a large module would take far longer than the few that are wanted.
        Source::Wasm(module, engine)
            if function.is_some() && !needs_every_body(settings, &selection) =>
        {
            let is_wanted =
                |index| selection.accepts_function(Some(index), &module.function_name(index));
            unit.with_source(Source::Wasm(
                Arc::new(Bodies::of(module).excerpt(is_wanted)?),
                engine.clone(),
            ))
            .lower(plug, &selection)?
        }
        _ => unit.lower(plug, &selection)?,
    };
    let mut found: Vec<_> = receiver.try_iter().collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    require(&selection, found.len(), &unit.name)?;
    Ok(found.into_iter().map(|(_, result)| result).collect())
}

/// Whether an [excerpt](Bodies::excerpt) must leave all functions as they are: DWARF describes
/// their bodies, and a builtin's trampoline exists only if one of them calls it.
pub fn needs_every_body(settings: &Settings, selection: &Selection) -> bool {
    settings.debug_info || selection.names_a_builtin()
}

fn require(selection: &Selection, found: usize, file: &str) -> Result<()> {
    selection.require(found, file)?;
    ensure!(found > 0, "{file} defines no function");
    Ok(())
}
