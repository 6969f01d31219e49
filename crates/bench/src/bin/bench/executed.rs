//! The moves, loads and stores that each allocator's code executes, from real block counts.

use crate::Entrant;
use crate::table::{self, by_column, cells, mean};
use anyhow::{Context, Result};
use rayon::prelude::*;
use regalloc2::RegallocOptions;
use target_lexicon::Triple;
use testbed::counters::Counted;
use testbed::figures::Executed;
use testbed::{Program, counted};
use tracera::target::Target;
use tracera_host::contender::Contender;
use tracera_host::socket;

/// What `functions` execute when `contender` allocates them. It is not told their counts.
pub fn measure(functions: &[Counted], target: &Triple, contender: &Contender) -> Result<Executed> {
    let caller_saved = Target::from_triple(target)?.call_clobbers();
    let allocate = |Counted { problem, .. }: &Counted| {
        Ok(regalloc2::run(
            problem,
            problem.env(),
            &RegallocOptions::default(),
        )?)
    };
    let outputs: Vec<_> = socket::with_plug(contender.plug(), || {
        functions.par_iter().map(allocate).collect()
    })?;
    let mut executed = Executed::default();
    for (function, output) in functions.iter().zip(&outputs) {
        executed.add(function, output, caller_saved);
    }
    Ok(executed)
}

pub fn table(programs: &[Program], target: &Triple, ours: &[Entrant]) -> Result<()> {
    let entrants = [&[Entrant::peer(Contender::Ion)], ours].concat();
    let mut rows = Vec::new();
    for program in programs {
        let functions = counted::functions(program, target).context(program.name)?;
        let mut row = Vec::new();
        for Entrant { contender, .. } in &entrants {
            let by = measure(&functions, target, contender).context(program.name)?;
            let totals = [
                by.moves as f64,
                by.loads as f64,
                by.stores as f64,
                by.saves as f64,
                by.score(),
            ];
            row.extend(totals.map(|total| 1000.0 * total / by.insts as f64));
        }
        rows.push(row);
    }

    let line = |name: &str, row: &[f64]| {
        let figures = row
            .as_chunks()
            .0
            .iter()
            .flat_map(|[moves, loads, stores, saves, cost]| {
                [
                    format!("{moves:.0} / {loads:.0} / {stores:.0} / {saves:.0}"),
                    format!("{cost:.0}"),
                ]
            });
        [cells([&name]), figures.collect()].concat()
    };
    let labels = entrants
        .iter()
        .flat_map(|entrant| cells([&entrant.label, &"Cost"]));
    let mut lines = vec![[cells([&"Program"]), labels.collect()].concat()];
    let named = || programs.iter().zip(&rows);
    for (program, row) in named() {
        lines.push(line(&table::marked(program.name), row));
    }
    let held_out: Vec<_> = named()
        .filter(|row| row.0.held_out)
        .map(|row| row.1.clone())
        .collect();
    if !held_out.is_empty() {
        lines.push(line("**Mean, held out**", &by_column(&held_out, mean)));
    }
    lines.push(line(
        &format!("**Mean of all {}**", rows.len()),
        &by_column(&rows, mean),
    ));
    let target = target.architecture;
    table::print(
        &format!("Executed moves / loads / stores / saves per 1,000 instructions, {target}"),
        lines,
    )
}
