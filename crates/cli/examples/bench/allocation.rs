//! Allocation time, measured where it is spent: in the socket, while Wasmtime compiles on one thread.
//!
//! Ion, Fastalloc and tracera each allocate every function, in an order that changes from one
//! function to the next. tracera runs through the plug that embedders install, so its time holds
//! every phase, the reading of the function through `dyn Function`, and the totals. Each of its
//! settings gets a compilation of its own, or one would warm the caches and branch predictors for
//! the next. A module's time is the sum over its functions of the least time in any round.

use crate::Entrant;
use crate::table::{Means, Table, geometric_mean};
use anyhow::Result;
use regalloc2::Output;
use regalloc2::socket::Plug;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use target_lexicon::Triple;
use tracera_cli::contender::Contender;
use tracera_cli::{socket, testbed, wasm};
use wasmtime::Engine;

const ORDERS: [[usize; 3]; 6] = [
    [0, 1, 2],
    [1, 2, 0],
    [2, 0, 1],
    [0, 2, 1],
    [2, 1, 0],
    [1, 0, 2],
];

/// The state of one module's rounds.
#[derive(Default)]
struct Race {
    /// The least time of each function under Ion, Fastalloc and tracera.
    least: Vec<[Duration; 3]>,
    instructions: usize,
    /// The position of the next function, and the round.
    next: usize,
    round: usize,
    /// Each contender's buffers. Cranelift goes on with a copy of Ion's.
    outputs: [Output; 3],
}

/// Prints the table, and returns how many times as fast as Ion each column is.
pub fn table(modules: &[String], target: &Triple, ours: &[Entrant], rounds: u32) -> Result<Means> {
    let columns = [&[Entrant::peer(Contender::Fastalloc)], ours].concat();
    let title = format!(
        "Allocation speed, {}: times as fast as Ion",
        target.architecture
    );
    let mut table = Table::new(title, &["Module", "Instructions", "Ion, ns each"], &columns);
    let engine = Engine::new(wasm::config(Some(target))?.parallel_compilation(false))?;
    for module in modules {
        let bytes = testbed::read(module)?.bytes;
        let races = ours
            .iter()
            .map(|entrant| race(&engine, &bytes, &entrant.contender, rounds));
        let races = races.collect::<Result<Vec<_>>>()?;
        let mean = |figure: &dyn Fn(&[f64; 3]) -> f64| {
            geometric_mean(
                &races
                    .iter()
                    .map(|(_, times)| figure(times))
                    .collect::<Vec<_>>(),
            )
        };
        let instructions = races[0].0;
        let ion = mean(&|times| times[0] * 1e9 / instructions as f64);
        let mut ratios = vec![mean(&|times| times[0] / times[1])];
        ratios.extend(races.iter().map(|(_, times)| times[0] / times[2]));
        table.row(
            vec![
                module.clone(),
                instructions.to_string(),
                format!("{ion:.0}"),
            ],
            ratios,
        );
    }
    table.finish()
}

/// The module's instruction count, and the seconds of Ion, Fastalloc and `ours`.
fn race(
    engine: &Engine,
    module: &[u8],
    ours: &Contender,
    rounds: u32,
) -> Result<(usize, [f64; 3])> {
    let plugs = [
        Contender::Ion.plug(),
        Contender::Fastalloc.plug(),
        ours.plug(),
    ];
    let race = Arc::new(Mutex::new(Race::default()));
    let shared = race.clone();
    let plug: Plug = Arc::new(move |request| {
        let race = &mut *shared.lock().expect("a failure ends the race");
        if race.round == 0 {
            race.least.push([Duration::MAX; 3]);
            race.instructions += request.function.num_insts();
        }
        for index in ORDERS[(race.next + race.round) % ORDERS.len()] {
            std::mem::swap(request.output, &mut race.outputs[index]);
            let start = Instant::now();
            plugs[index](request)?;
            let least = &mut race.least[race.next][index];
            *least = start.elapsed().min(*least);
            std::mem::swap(request.output, &mut race.outputs[index]);
        }
        request.output.clone_from(&race.outputs[0]);
        race.next += 1;
        Ok(())
    });
    let state = || race.lock().expect("a failure ends the race");
    for _ in 0..rounds {
        socket::with_plug(plug.clone(), || Ok(engine.precompile_module(module)?))?;
        let mut race = state();
        (race.next, race.round) = (0, race.round + 1);
    }
    let race = state();
    let seconds = |index: usize| {
        race.least
            .iter()
            .map(|times| times[index].as_secs_f64())
            .sum()
    };
    Ok((race.instructions, [0, 1, 2].map(seconds)))
}
