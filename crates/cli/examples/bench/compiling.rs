//! What whole compilations give: sizes, which are exact, and Wasmtime's total time on all cores.

use crate::table::Table;
use crate::{Entrant, cache};
use anyhow::Result;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use target_lexicon::Triple;
use tracera::target::Target;
use tracera_cli::contender::Contender;
use tracera_cli::tally::Tally;
use tracera_cli::{artifact, socket, testbed, wasm};
use wasmtime::Engine;

/// The titles and units of the figures that [`sizes`] gives.
const SIZES: [(&str, &str); 3] = [
    ("Code size", "Ion, kB"),
    (
        "Summed frame size (spill slots and saved registers)",
        "Ion, kB",
    ),
    ("Inserted moves, spills and reloads", "Ion, thousands"),
];

pub fn size_tables(modules: &[String], target: &Triple, entrants: &[Entrant]) -> Result<()> {
    let engine = wasm::engine(Some(target))?;
    let mut tables = SIZES.map(|(title, unit)| {
        let title = format!("{title}, {}, as a share of Ion's", target.architecture);
        Table::new(title, &["Module", unit], &entrants[1..])
    });
    for module in modules {
        let mut figures: Vec<[f64; 3]> = Vec::new();
        for Entrant { contender, .. } in entrants {
            let make = |source: &[u8]| {
                Ok(serde_json::to_vec(&sizes(
                    &engine, source, target, contender,
                )?)?)
            };
            figures.push(serde_json::from_slice(&cache::get(
                "sizes", module, &engine, contender, make,
            )?)?);
        }
        for (index, table) in tables.iter_mut().enumerate() {
            let figures: Vec<_> = figures.iter().map(|figures| figures[index]).collect();
            table.row_of_figures(module, &figures, 1e3);
        }
    }
    tables
        .into_iter()
        .try_for_each(|table| table.finish().map(drop))
}

fn sizes(
    engine: &Engine,
    source: &[u8],
    target: &Triple,
    contender: &Contender,
) -> Result<[u64; 3]> {
    let (target, (sender, receiver)) = (Target::from_triple(target)?, mpsc::channel());
    let plug = socket::after(contender.plug(), move |request| {
        sender
            .send(Tally::of(request, Some(target), Duration::ZERO))
            .expect("the receiver outlives the compilation");
    });
    let compiled = socket::with_plug(plug, || Ok(engine.precompile_module(source)?))?;
    let tally: Tally = receiver.try_iter().sum();
    let code = artifact::functions(&compiled)?
        .iter()
        .map(|code| code.bytes.len() as u64)
        .sum();
    Ok([
        code,
        tally.frame_bytes,
        tally.moves + tally.spills + tally.reloads,
    ])
}

pub fn time_table(
    modules: &[String],
    target: &Triple,
    entrants: &[Entrant],
    rounds: u32,
) -> Result<()> {
    let engine = wasm::engine(Some(target))?;
    let (architecture, threads) = (target.architecture, rayon::current_num_threads());
    let title = format!(
        "Wasmtime's total compile time, {architecture}, {threads} threads, as a share of Ion's"
    );
    let mut table = Table::new(title, &["Module", "Ion, ms"], &entrants[1..]);
    for module in modules {
        let source = testbed::read(module)?.bytes;
        let mut least = vec![f64::INFINITY; entrants.len()];
        for round in 0..rounds as usize {
            for column in (0..entrants.len()).map(|turn| (turn + round) % entrants.len()) {
                let (plug, start) = (entrants[column].contender.plug(), Instant::now());
                socket::with_plug(plug, || Ok(engine.precompile_module(&source)?))?;
                least[column] = least[column].min(start.elapsed().as_secs_f64());
            }
        }
        table.row_of_figures(module, &least, 1e-3);
    }
    table.finish().map(drop)
}
