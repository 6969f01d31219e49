//! Wasmtime's total compile time, on all cores.

use crate::Entrant;
use crate::table::Table;
use anyhow::Result;
use std::time::Instant;
use target_lexicon::Triple;
use tracera_host::{socket, wasm};

pub fn table(modules: &[&str], target: &Triple, entrants: &[Entrant], rounds: u32) -> Result<()> {
    let engine = wasm::engine(Some(target))?;
    let (architecture, threads) = (target.architecture, rayon::current_num_threads());
    let title = format!(
        "Wasmtime's total compile time, {architecture}, {threads} threads, as a share of Ion's"
    );
    let mut table = Table::new(title, &["Module", "Ion, ms"], &entrants[1..]);
    for module in modules {
        let source = testbed::read(module)?;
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
