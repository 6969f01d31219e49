//! Allocation time, measured where it is spent: in the socket, while Wasmtime compiles on one thread.
//!
//! Ion, Fastalloc and tracera each allocate every function, in an order that changes from one
//! function to the next. tracera runs through the plug that embedders install, so its time holds
//! every phase, the reading of the function through `dyn Function`, and the totals. Each of its
//! settings gets a compilation of its own, or one would warm the caches and branch predictors for
//! the next. A module's time is the sum over its functions of the least time in any round.

use crate::Entrant;
use crate::table::{Means, Table, by_column, geometric_mean, least};
use anyhow::Result;
use log::LevelFilter;
use regalloc2::Output;
use regalloc2::socket::{Plug, Request};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use target_lexicon::Triple;
use testbed::sample;
use tracera_host::contender::Contender;
use tracera_host::{names, socket, wasm};
use wasmtime::Engine;

/// A function with fewer instructions is small.
const SMALL: usize = 30;

const ORDERS: [[usize; 3]; 6] = [
    [0, 1, 2],
    [1, 2, 0],
    [2, 0, 1],
    [0, 2, 1],
    [2, 1, 0],
    [1, 0, 2],
];

#[derive(Clone, Copy)]
pub struct Method {
    pub rounds: u32,
    /// Of a large module, the functions whose index is a multiple of this are timed, and the same
    /// share of its trampolines.
    pub sample: u32,
}

/// One function's least time under Ion, Fastalloc and tracera.
struct Timed {
    instructions: usize,
    least: [Duration; 3],
}

/// The state of one module's rounds.
#[derive(Default)]
struct Race {
    functions: Vec<Timed>,
    /// The position of the next function to time, the trampolines met so far, and the round.
    next: usize,
    trampolines: u32,
    round: usize,
    /// Each contender's buffers. Cranelift goes on with a copy of Ion's.
    outputs: [Output; 3],
}

/// Prints the table, and returns how many times as fast as Ion each contender is.
pub fn table(modules: &[&str], target: &Triple, ours: &[Entrant], method: Method) -> Result<Means> {
    let ours = &with_unproved(ours);
    let against_fastalloc = ours.iter().map(|entrant| Entrant {
        label: format!("{}, against Fastalloc", entrant.label),
        ..entrant.clone()
    });
    let mut columns = [&[Entrant::peer(Contender::Fastalloc)], &ours[..]].concat();
    columns.extend(against_fastalloc);
    columns.extend(ours.iter().step_by(2).map(|entrant| Entrant {
        label: format!("{}, against unproved", entrant.label),
        ..entrant.clone()
    }));
    let title = format!(
        "Allocation speed, {}: times as fast as Ion",
        target.architecture
    );
    let mut table = Table::new(title, &["Module", "Instructions", "Ion, ns each"], &columns);
    let engine = Engine::new(wasm::config(Some(target))?.parallel_compilation(false))?;
    let mut on_small_functions = Vec::new();
    for module in modules {
        let sample = if testbed::is_large(module) {
            method.sample
        } else {
            1
        };
        let bytes =
            sample::keep_functions(&testbed::read(module)?, |index, _| index % sample == 0)?;
        let method = Method { sample, ..method };
        let races = ours
            .iter()
            .map(|entrant| race(&engine, &bytes, &entrant.contender, method));
        let races = races.collect::<Result<Vec<_>>>()?;

        let instructions: usize = races[0].iter().map(|timed| timed.instructions).sum();
        let ion = seconds(&races[0], usize::MAX)[0] * 1e9 / instructions as f64;
        let cells = vec![instructions.to_string(), format!("{ion:.0}")];
        table.row(module, cells, speeds(&races, usize::MAX));
        if races[0].iter().any(|timed| timed.instructions < SMALL) {
            on_small_functions.push(speeds(&races, SMALL));
        }
    }
    if !on_small_functions.is_empty() {
        let name = format!("Functions under {SMALL} instructions");
        table.summary(&name, by_column(&on_small_functions, geometric_mean));
    }
    table.summarise_modules(least);
    table.finish()
}

/// Each entrant with the proof, and then without.
fn with_unproved(ours: &[Entrant]) -> Vec<Entrant> {
    let both = |entrant: &Entrant| {
        [(true, ""), (false, ", unproved")].map(|(check, suffix)| {
            let mut contender = entrant.contender.clone();
            if let Contender::Trace(options) = &mut contender {
                options.check = check;
            }
            let label = format!("{}{suffix}", entrant.label);
            Entrant { label, contender }
        })
    };
    ours.iter().flat_map(both).collect()
}

/// The time of Ion, Fastalloc and tracera on the functions with under `limit` instructions.
fn seconds(functions: &[Timed], limit: usize) -> [f64; 3] {
    let chosen = functions.iter().filter(|timed| timed.instructions < limit);
    [0, 1, 2].map(|index| {
        chosen
            .clone()
            .map(|timed| timed.least[index].as_secs_f64())
            .sum()
    })
}

/// A row's ratios. Each compares times from one race, or two such ratios.
fn speeds(races: &[Vec<Timed>], limit: usize) -> Vec<f64> {
    let times: Vec<_> = races.iter().map(|race| seconds(race, limit)).collect();
    let ratios = |slow: usize, fast: usize| -> Vec<f64> {
        times
            .iter()
            .map(|times| times[slow] / times[fast])
            .collect()
    };
    [
        vec![geometric_mean(&ratios(0, 1))],
        ratios(0, 2),
        ratios(1, 2),
        ratios(1, 2)
            .chunks(2)
            .map(|pair| pair[0] / pair[1])
            .collect(),
    ]
    .concat()
}

fn race(engine: &Engine, module: &[u8], ours: &Contender, method: Method) -> Result<Vec<Timed>> {
    let plugs = [
        Contender::Ion.plug(),
        Contender::Fastalloc.plug(),
        ours.plug(),
    ];
    let race = Arc::new(Mutex::new(Race::default()));
    let shared = race.clone();
    let plug: Plug = Arc::new(move |request| {
        let race = &mut *shared.lock().expect("a failure ends the race");
        if race.next_number() % method.sample != 0 {
            return plugs[0](request);
        }
        // Logging is on only to learn which function this is.
        let level = log::max_level();
        log::set_max_level(LevelFilter::Off);
        let result = race.time(&plugs, request);
        log::set_max_level(level);
        result
    });
    let state = || race.lock().expect("a failure ends the race");
    if method.sample > 1 {
        names::listen();
    }
    for _ in 0..method.rounds {
        socket::with_plug(plug.clone(), || Ok(engine.precompile_module(module)?))?;
        let mut race = state();
        (race.next, race.trampolines, race.round) = (0, 0, race.round + 1);
    }
    log::set_max_level(LevelFilter::Off);
    Ok(std::mem::take(&mut state().functions))
}

impl Race {
    /// The index of the function that is being compiled, or else a count of trampolines.
    fn next_number(&mut self) -> u32 {
        wasm::function_index(&names::current()).unwrap_or_else(|| {
            self.trampolines += 1;
            self.trampolines
        })
    }

    fn time(
        &mut self,
        plugs: &[Plug; 3],
        request: &mut Request,
    ) -> Result<(), regalloc2::RegAllocError> {
        if self.round == 0 {
            self.functions.push(Timed {
                instructions: request.function.num_insts(),
                least: [Duration::MAX; 3],
            });
        }
        for index in ORDERS[(self.next + self.round) % ORDERS.len()] {
            std::mem::swap(request.output, &mut self.outputs[index]);
            let start = Instant::now();
            plugs[index](request)?;
            let least = &mut self.functions[self.next].least[index];
            *least = start.elapsed().min(*least);
            std::mem::swap(request.output, &mut self.outputs[index]);
        }
        request.output.clone_from(&self.outputs[0]);
        self.next += 1;
        Ok(())
    }
}
