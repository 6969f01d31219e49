//! Code size and run time of generated shapes, as a share of Ion's.

use crate::Entrant;
use crate::table::{self, cells, geometric_mean, greatest};
use anyhow::{Context, Result, ensure};
use std::iter::once;
use std::path::Path;
use std::time::Duration;
use target_lexicon::Triple;
use testbed::shapes::{self, FAMILIES, Shape};
use testbed::{capture, placement};
use tracera_host::contender::Contender;
use tracera_host::{artifact, output, socket, wasm};
use wasmtime::{Engine, Module};

const LOSS: f64 = 1.1;

/// How long one timed run should take under Ion.
const RUN_TIME: Duration = Duration::from_millis(4);

/// One shape on one target, with a ratio for each column.
struct Measured {
    family: &'static str,
    name: String,
    ratios: Vec<f64>,
}

pub fn size_tables(
    seeds: u64,
    targets: &[Triple],
    ours: &[Entrant],
    worst: usize,
    dump_to: Option<&Path>,
) -> Result<()> {
    let mut measured = Vec::new();
    for target in targets {
        let engine = wasm::engine(Some(target))?;
        for family in FAMILIES {
            for shape in (0..seeds).map(|seed| family.shape(seed)) {
                let name = format!("{}-{}", shape.name, target.architecture);
                if let Some(folder) = dump_to {
                    dump(&shape, &engine, folder, &name)?;
                }
                let ratios = size_ratios(&engine, &shape, ours).context(name.clone())?;
                measured.push(Measured {
                    family: family.name,
                    name,
                    ratios,
                });
            }
        }
    }
    print("Code size of generated shapes", measured, ours, worst)
}

fn dump(shape: &Shape, engine: &Engine, folder: &Path, name: &str) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let text = folder.join(format!("{}.wat", shape.name));
    output::write(Some(&text), |to| Ok(to.write_all(shape.text.as_bytes())?))?;
    let mut main = capture::function(engine, shape.text.as_bytes(), is_main)?;
    main.set_name(name);
    output::write(Some(&folder.join(format!("{name}.lir"))), |to| {
        Ok(write!(to, "{main}")?)
    })
}

fn is_main(symbol: &str) -> bool {
    symbol.ends_with("::main")
}

fn size_ratios(engine: &Engine, shape: &Shape, ours: &[Entrant]) -> Result<Vec<f64>> {
    let wasm = wat::parse_str(&shape.text)?;
    let bytes = |contender: &Contender| {
        let compiled =
            socket::with_plug(contender.plug(), || Ok(engine.precompile_module(&wasm)?))?;
        let functions = artifact::functions(&compiled)?;
        let main = functions.iter().find(|code| is_main(code.symbol));
        anyhow::Ok(main.context("the artifact has no `main`")?.bytes.len() as f64)
    };
    let ion = bytes(&Contender::Ion)?;
    ours.iter()
        .map(|entrant| Ok(bytes(&entrant.contender)? / ion))
        .collect()
}

pub fn time_tables(seeds: u64, ours: &[Entrant], rounds: u32, worst: usize) -> Result<()> {
    let again = Entrant {
        label: "Ion again".into(),
        contender: Contender::Ion,
    };
    let engines = placement::engines(&wasm::config(None)?)?;
    let columns = [ours, &[again]].concat();
    let mut measured = Vec::new();
    for family in FAMILIES.iter().filter(|family| family.is_timed) {
        for shape in (0..seeds).map(|seed| family.shape(seed)) {
            let ratios =
                time_ratios(&engines, &shape, &columns, rounds).context(shape.name.clone())?;
            measured.push(Measured {
                family: family.name,
                name: shape.name,
                ratios,
            });
        }
    }
    print("Run time of generated shapes", measured, &columns, worst)
}

fn time_ratios(
    engines: &[Engine],
    shape: &Shape,
    columns: &[Entrant],
    rounds: u32,
) -> Result<Vec<f64>> {
    let mut modules = Vec::new();
    for contender in once(&Contender::Ion).chain(columns.iter().map(|entrant| &entrant.contender)) {
        for engine in engines {
            let compile = || Ok(Module::new(engine, &shape.text)?);
            modules.push(socket::with_plug(contender.plug(), compile)?);
        }
    }
    let mut repetitions = 64;
    let (call, expected) = loop {
        let call = shapes::call(repetitions);
        let (outcome, time) = wasm::run::run(&modules[0], &call)?;
        if time >= RUN_TIME {
            break (call, outcome);
        }
        repetitions *= 2;
    };
    let mut least = vec![f64::INFINITY; modules.len()];
    for round in 0..rounds as usize {
        for index in (0..modules.len()).map(|turn| (turn + round) % modules.len()) {
            let (outcome, time) = wasm::run::run(&modules[index], &call)?;
            ensure!(outcome == expected, "the result is not that of Ion's code");
            least[index] = least[index].min(time.as_secs_f64());
        }
    }
    let times = placement::means(&least);
    Ok(times[1..].iter().map(|time| time / times[0]).collect())
}

/// Prints a line per family, and then the `worst` shapes, both ordered by the first column.
fn print(
    title: &str,
    mut measured: Vec<Measured>,
    columns: &[Entrant],
    worst: usize,
) -> Result<()> {
    measured.sort_by(|a, b| b.ratios[0].total_cmp(&a.ratios[0]));
    let labels = || columns.iter().map(|column| column.label.clone());
    let line = |name: &str, members: &[&Measured]| {
        let figures = (0..columns.len()).map(|column| {
            let ratios: Vec<_> = members.iter().map(|one| one.ratios[column]).collect();
            let losses = ratios.iter().filter(|&&ratio| ratio > LOSS).count();
            format!(
                "{:.2} / {:.2} / {losses}",
                geometric_mean(&ratios),
                greatest(&ratios)
            )
        });
        [cells([&name, &members.len()]), figures.collect()].concat()
    };
    let mut lines = vec![[cells([&"Family", &"Count"]), labels().collect()].concat()];
    for Measured { family, .. } in &measured {
        if lines.iter().all(|line| line[0] != *family) {
            let members = measured.iter().filter(|one| one.family == *family);
            lines.push(line(family, &members.collect::<Vec<_>>()));
        }
    }
    lines.push(line("**All**", &measured.iter().collect::<Vec<_>>()));
    table::print(
        &format!("{title}, as a share of Ion's: mean / worst / how many pass {LOSS:.2}"),
        lines,
    )?;

    let mut lines = vec![[cells([&"Shape"]), labels().collect()].concat()];
    for Measured { name, ratios, .. } in measured.iter().take(worst) {
        let ratios = ratios.iter().map(|ratio| format!("{ratio:.2}"));
        lines.push([cells([name]), ratios.collect()].concat());
    }
    table::print(&format!("{title}: the worst"), lines)
}
