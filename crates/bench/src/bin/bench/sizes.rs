//! Sizes of real modules and of their functions, which are exact.

use crate::Entrant;
use crate::table::{self, Table, cells, greatest};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;
use target_lexicon::Triple;
use testbed::cache;
use tracera::target::Target;
use tracera_host::contender::Contender;
use tracera_host::tally::Tally;
use tracera_host::{artifact, socket, wasm};

/// A function is ranked if Ion's code for it has this many bytes, and is a loss above this ratio.
const RANKED_FROM: u64 = 500;
const LOSS: f64 = 1.15;

/// What one allocator makes of a module.
#[derive(Serialize, Deserialize)]
struct Sizes {
    /// The bytes of code, trampolines included; the bytes of frames; and the inserted instructions.
    totals: [u64; 3],
    /// The bytes of code by function index.
    functions: BTreeMap<u32, u64>,
}

/// The titles and units of [`Sizes::totals`].
const TOTALS: [(&str, &str); 3] = [
    ("Code size", "Ion, kB"),
    ("Summed frame size", "Ion, kB"),
    ("Inserted moves, spills and reloads", "Ion, thousands"),
];

fn sizes(module: &str, target: &Triple, contender: &Contender) -> Result<Sizes> {
    let (engine, target) = (wasm::engine(Some(target))?, Target::from_triple(target)?);
    let entry = cache::get("sizes", module, &engine, contender, |source| {
        let (sender, receiver) = mpsc::channel();
        let plug = socket::after(contender.plug(), move |request| {
            let sent = sender.send(Tally::of(request, Some(target), Duration::ZERO));
            sent.expect("the receiver outlives the compilation");
        });
        let compiled = socket::with_plug(plug, || Ok(engine.precompile_module(source)?))?;
        let tally: Tally = receiver.try_iter().sum();
        let inserted = tally.moves + tally.spills + tally.reloads;
        let mut sizes = Sizes {
            totals: [0, tally.frame_bytes, inserted],
            functions: BTreeMap::new(),
        };
        for code in artifact::functions(&compiled)? {
            let bytes = code.bytes.len() as u64;
            sizes.totals[0] += bytes;
            sizes
                .functions
                .extend(wasm::function_index(code.symbol).zip(Some(bytes)));
        }
        Ok(serde_json::to_vec(&sizes)?)
    })?;
    Ok(serde_json::from_slice(&entry)?)
}

pub fn prepare(module: &str, target: &Triple, entrants: &[Entrant]) -> Result<()> {
    entrants
        .iter()
        .try_for_each(|entrant| sizes(module, target, &entrant.contender).map(drop))
}

pub fn module_tables(modules: &[&str], target: &Triple, entrants: &[Entrant]) -> Result<()> {
    let mut tables = TOTALS.map(|(title, unit)| {
        let title = format!("{title}, {}, as a share of Ion's", target.architecture);
        Table::new(title, &["Module", unit], &entrants[1..])
    });
    for module in modules {
        let all = entrants
            .iter()
            .map(|entrant| sizes(module, target, &entrant.contender));
        let all = all.collect::<Result<Vec<_>>>()?;
        for (index, table) in tables.iter_mut().enumerate() {
            let figures: Vec<_> = all.iter().map(|sizes| sizes.totals[index] as f64).collect();
            table.row_of_figures(module, &figures, 1e3);
        }
    }
    for mut table in tables {
        table.summarise_modules(greatest);
        table.finish()?;
    }
    Ok(())
}

/// One function's code on one target, beside Ion's.
struct Ranked<'a> {
    module: &'a str,
    target: &'a Triple,
    index: u32,
    ion_bytes: u64,
    ratio: f64,
}

/// The functions that are large enough to rank, worst first.
fn rank<'a>(
    modules: &[&'a str],
    targets: &'a [Triple],
    ours: &Contender,
) -> Result<Vec<Ranked<'a>>> {
    let mut ranked = Vec::new();
    for target in targets {
        for module in modules {
            let own = sizes(module, target, ours)?.functions;
            let ion = sizes(module, target, &Contender::Ion)?.functions;
            let large = ion.into_iter().filter(|&(_, bytes)| bytes >= RANKED_FROM);
            ranked.extend(large.map(|(index, ion_bytes)| Ranked {
                module,
                target,
                index,
                ion_bytes,
                ratio: own[&index] as f64 / ion_bytes as f64,
            }));
        }
    }
    ranked.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
    Ok(ranked)
}

/// Counts the losses of each of `ours`, and names the `worst` of the first. Held-out functions are
/// counted but never named, so that nobody tunes on them.
pub fn function_tables(
    modules: &[&str],
    targets: &[Triple],
    ours: &[Entrant],
    worst: usize,
) -> Result<()> {
    let rankings = ours
        .iter()
        .map(|entrant| rank(modules, targets, &entrant.contender));
    let rankings = rankings.collect::<Result<Vec<_>>>()?;
    let over = format!("Over {LOSS}x");
    let mut lines = vec![cells([
        &"Setting",
        &"Functions",
        &"Count",
        &over,
        &"Per 1,000",
        &"Worst",
    ])];
    for (Entrant { label, .. }, ranked) in ours.iter().zip(&rankings) {
        let mut line = |group: &dyn ToString, chosen: &dyn Fn(&Ranked) -> bool| {
            let ratios: Vec<_> = ranked
                .iter()
                .filter(|one| chosen(one))
                .map(|one| one.ratio)
                .collect();
            if let Some(worst) = ratios.first() {
                let losses = ratios.partition_point(|&ratio| ratio > LOSS);
                let share = format!("{:.1}", 1000.0 * losses as f64 / ratios.len() as f64);
                lines.push(cells([
                    label,
                    group,
                    &ratios.len(),
                    &losses,
                    &share,
                    &format!("{worst:.2}"),
                ]));
            }
        };
        for target in targets {
            line(&target.architecture, &|one| one.target == target);
        }
        line(&"held out", &|one| testbed::is_held_out(one.module));
        line(&"all", &|_| true);
    }
    table::print(
        &format!("Functions of {RANKED_FROM} bytes or more that are larger than Ion's"),
        lines,
    )?;

    let mut lines = vec![cells([
        &"Module",
        &"Target",
        &"Index",
        &"Ion, bytes",
        &ours[0].label,
    ])];
    for one in rankings[0]
        .iter()
        .filter(|one| !testbed::is_held_out(one.module))
        .take(worst)
    {
        let ratio = format!("{:.2}", one.ratio);
        lines.push(cells([
            &one.module,
            &one.target.architecture,
            &one.index,
            &one.ion_bytes,
            &ratio,
        ]));
    }
    table::print("The functions that lose most", lines)
}
