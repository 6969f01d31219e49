//! Turns any input into named allocation problems.

use crate::args::Common;
use crate::contender::Contender;
use crate::input::{Input, Kind};
use crate::settings::Settings;
use crate::unit::{Selection, Source, Unit};
use crate::{clif, names, socket};
use anyhow::{Result, anyhow, ensure};
use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use target_lexicon::Triple;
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
    let (selection, problems) = if input.kind == Kind::Lir {
        settings.refuse_for_lir()?;
        let selection = Selection::by_name(function);
        let parsed = Problem::parse_all(input.text()?);
        let mut problems = parsed.map_err(|error| anyhow!("{}: {error}", input.name))?;
        problems.retain(|problem| selection.accepts(problem.name()));
        (selection, problems)
    } else {
        let unit = Unit::new(input, settings)?;
        let selection = unit.select(function);
        let problems = capture(&unit, &selection)?;
        (selection, problems)
    };
    selection.require(problems.len(), &input.name)?;
    ensure!(!problems.is_empty(), "{} defines no function", input.name);
    Ok(problems)
}

fn capture(unit: &Unit, selection: &Selection) -> Result<Vec<Problem>> {
    let (sender, receiver) = mpsc::channel();
    let (wanted, target) = (
        Arc::new(selection.clone()),
        Target::from_triple(&unit.triple).ok(),
    );
    // Cranelift needs some allocation to go on. Ion's is thrown away with the code, and using it
    // means that a function on which tracera fails can still be captured.
    let plug = socket::after(Contender::Ion.plug(), move |request| {
        let symbol = names::current();
        if wanted.accepts(&symbol) {
            let (index, name) = wanted.identify(&symbol);
            let mut problem = Problem::capture(request.function, request.env);
            problem.set_name(name);
            problem.set_target(target.or(problem.target()));
            sender
                .send((index, problem))
                .expect("the receiver outlives the compilation");
        }
    });
    unit.compile_named(plug, selection)?;

    let mut positions = HashMap::<_, u32>::new();
    if let Source::Clif(file, _) = &unit.source {
        positions.extend(file.functions.iter().map(clif::name_of).zip(0..));
    }
    let mut found: Vec<_> = receiver.try_iter().collect();
    found.sort_by_cached_key(|(index, problem)| {
        let position = (*index, positions.get(problem.name()).copied());
        (
            position == (None, None),
            position,
            problem.name().to_owned(),
        )
    });
    Ok(found.into_iter().map(|(_, problem)| problem).collect())
}
