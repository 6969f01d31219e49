//! Run time of the compiled code.
//!
//! Everything is compiled before anything is timed. Each round runs every program with every
//! contender, in an order that rotates; the least time counts. Every run must print what Ion's
//! code prints.

use crate::Entrant;
use crate::table::{Means, Table, greatest};
use anyhow::{Context, Result, ensure};
use testbed::{Program, cache, is_held_out};
use tracera_cli::{progress, socket};
use wasmtime::{Engine, Module};

/// Each program's module under each entrant.
pub fn prepare(programs: &[Program], entrants: &[Entrant]) -> Result<Vec<Vec<Module>>> {
    let bar = progress::bar((programs.len() * entrants.len()) as u64, "compiling");
    let modules = programs.iter().map(|program| {
        // Fastalloc's frames are so large that QuickJS overflows Wasmtime's usual stack.
        const STACK: usize = 6 << 20;
        let mut config = program.config(None)?;
        let engine = Engine::new(config.max_wasm_stack(STACK).async_stack_size(STACK))?;
        let modules = entrants.iter().map(|Entrant { label, contender }| {
            let compile = |source: &[u8]| {
                socket::with_plug(contender.plug(), || Ok(engine.precompile_module(source)?))
            };
            let artifact = cache::get("cwasm", program.module(), &engine, contender, compile);
            let artifact =
                artifact.with_context(|| format!("compiling {} with {label}", program.name))?;
            bar.inc(1);
            // SAFETY: the cache holds only what this program compiled.
            Ok(unsafe { Module::deserialize(&engine, artifact) }?)
        });
        modules.collect()
    });
    modules.collect()
}

/// Prints the table, and returns each column's run time as a share of Ion's.
pub fn table(
    programs: &[Program],
    entrants: &[Entrant],
    with_noise: bool,
    rounds: u32,
) -> Result<Means> {
    let mut entrants = entrants.to_vec();
    if with_noise {
        entrants.insert(
            1,
            Entrant {
                label: "Ion again".into(),
                ..entrants[0].clone()
            },
        );
    }
    let modules = prepare(programs, &entrants)?;
    let mut least = vec![vec![f64::INFINITY; entrants.len()]; programs.len()];
    let mut expected = vec![None; programs.len()];
    let bar = progress::bar(u64::from(rounds) * programs.len() as u64, "running");
    for round in 0..rounds as usize {
        for (row, program) in programs.iter().enumerate() {
            for column in (0..entrants.len()).map(|turn| (turn + round) % entrants.len()) {
                let what = || format!("{} with {}", program.name, entrants[column].label);
                let (printed, time) = program.run(&modules[row][column]).with_context(what)?;
                // Ion runs first in the first round.
                let expected = expected[row].get_or_insert_with(|| printed.clone());
                ensure!(
                    printed == *expected,
                    "{} does not print what it does with Ion",
                    what()
                );
                least[row][column] = least[row][column].min(time.as_secs_f64());
            }
            bar.inc(1);
        }
    }
    drop(bar);

    let title = format!("Run time, as a share of Ion's (least of {rounds} rounds)");
    let mut table = Table::new(title, &["Program", "Ion, ms"], &entrants[1..]);
    for (program, times) in programs.iter().zip(&least) {
        table.row_of_figures(program.name, times, 1e-3);
    }
    table.worst(greatest);
    table.mean_of("tuning set", |name| !is_held_out(name));
    table.mean_of("held out", is_held_out);
    table.finish()
}
