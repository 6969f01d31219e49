//! Run time of the compiled code.
//!
//! Everything is compiled before anything is timed. Each round runs every program with every
//! contender in every [placement](testbed::placement), in an order that rotates; the least time
//! counts. Every run must print what Ion's code prints.

use crate::Entrant;
use crate::table::{Means, Table, greatest};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use testbed::{Program, cache, is_held_out, placement};
use tracera_host::{output, progress, socket};
use wasmtime::{Engine, Module};

fn engines(program: &Program) -> Result<Vec<Engine>> {
    // Fastalloc's frames are so large that QuickJS overflows Wasmtime's usual stack.
    const STACK: usize = 6 << 20;
    let mut config = program.config(None)?;
    placement::engines(config.max_wasm_stack(STACK).async_stack_size(STACK))
}

fn compile(program: &Program, engine: &Engine, entrant: &Entrant) -> Result<Vec<u8>> {
    let Entrant { label, contender } = entrant;
    let compile = |source: &[u8]| {
        socket::with_plug(contender.plug(), || Ok(engine.precompile_module(source)?))
    };
    let artifact = cache::get("cwasm", program.module(), engine, contender, compile);
    artifact.with_context(|| format!("compiling {} with {label}", program.name))
}

fn saved(folder: &Path, program: &Program, placement: usize) -> PathBuf {
    folder.join(format!("{}-{placement}.cwasm", program.name))
}

/// Writes the code of `entrant` to `folder`, for a later build to be timed beside it.
pub fn save(programs: &[Program], entrant: &Entrant, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for program in programs {
        for (placement, engine) in engines(program)?.iter().enumerate() {
            let artifact = compile(program, engine, entrant)?;
            output::write(Some(&saved(folder, program, placement)), |to| {
                Ok(to.write_all(&artifact)?)
            })?;
        }
    }
    Ok(())
}

/// Each program's modules: by entrant, with the code saved in `beside` last, and then by placement.
pub fn prepare(
    programs: &[Program],
    entrants: &[Entrant],
    beside: Option<&Path>,
) -> Result<Vec<Vec<Module>>> {
    let bar = progress::bar(programs.len() as u64, "compiling");
    let modules = programs.iter().map(|program| {
        let (engines, mut modules) = (engines(program)?, Vec::new());
        for entrant in entrants {
            for engine in &engines {
                let artifact = compile(program, engine, entrant)?;
                // SAFETY: the cache holds only what this program compiled.
                modules.push(unsafe { Module::deserialize(engine, artifact) }?);
            }
        }
        for (placement, engine) in engines.iter().enumerate() {
            let Some(folder) = beside else { break };
            // SAFETY: the user vouches that `--save-code` wrote the folder.
            let path = saved(folder, program, placement);
            modules.push(unsafe { Module::deserialize_file(engine, path) }?);
        }
        bar.inc(1);
        Ok(modules)
    });
    modules.collect()
}

/// Prints the table, and returns each column's run time as a share of Ion's.
pub fn table(
    programs: &[Program],
    entrants: &[Entrant],
    (with_noise, beside): (bool, Option<&Path>),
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
    let modules = prepare(programs, &entrants, beside)?;
    entrants.extend(beside.map(|folder| Entrant {
        label: format!("Saved in {}", folder.display()),
        ..entrants[0].clone()
    }));
    let count = entrants.len() * placement::COUNT;
    let mut least = vec![vec![f64::INFINITY; count]; programs.len()];
    let mut expected = vec![None; programs.len()];
    let bar = progress::bar(u64::from(rounds) * programs.len() as u64, "running");
    for round in 0..rounds as usize {
        for (row, program) in programs.iter().enumerate() {
            for column in (0..count).map(|turn| (turn + round) % count) {
                let label = &entrants[column / placement::COUNT].label;
                let what = || format!("{} with {label}", program.name);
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

    let title =
        format!("Run time, as a share of Ion's (least of {rounds} rounds, mean over placements)");
    let mut table = Table::new(title, &["Program", "Ion, ms"], &entrants[1..]);
    for (program, times) in programs.iter().zip(&least) {
        table.row_of_figures(program.name, &placement::means(times), 1e-3);
    }
    table.worst(greatest);
    table.mean_of("tuning set", |name| !is_held_out(name));
    table.mean_of("held out", is_held_out);
    table.finish()
}
