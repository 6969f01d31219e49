//! Runs the suite's programs with a counter in every block, and prints as Markdown how well the
//! frequency estimate fits the counts and how many moves, loads and stores each allocation executes.
//! Nothing is timed, so the machine need not be idle.

mod counters;
mod figures;

use anyhow::{Context, Result, bail};
use clap::Parser;
use counters::Counted;
use figures::{Executed, Fit};
use std::path::{Path, PathBuf};
use tracera::Allocator;
use tracera_cli::testbed::{self, Program, SUITE};
use wasmtime::Engine;

/// Checks the frequency estimate and the allocations against real block counts.
#[derive(Parser)]
struct Args {
    /// The programs to run, if not the whole suite
    #[arg(value_parser = SUITE.map(|program| program.name))]
    programs: Vec<String>,
    /// Also writes each function that ran, with its counts, as DIR/PROGRAM/RANK.lir
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

struct Row {
    program: Program,
    fit: Fit,
    /// By Ion, by tracera with its estimate, and by tracera with the counts as its profile.
    executed: [Executed; 3],
}

fn main() -> Result<()> {
    let args = Args::parse();
    let chosen = |program: &&Program| {
        args.programs.is_empty() || args.programs.iter().any(|name| name == program.name)
    };
    let mut rows = Vec::new();
    for &program in SUITE.iter().filter(chosen) {
        eprintln!("counting {}", program.name);
        let row = measure(program, args.dump.as_deref());
        rows.push(row.with_context(|| format!("in {}", program.name))?);
    }
    print_fit(&rows);
    print_executed(&rows);
    Ok(())
}

fn measure(program: Program, dump_to: Option<&Path>) -> Result<Row> {
    let engine = Engine::new(&program.config(None)?)?;
    let wasm = testbed::read(program.module())?.bytes;
    let mut functions =
        counters::count_blocks(&engine, &wasm, |module| program.run(module).map(drop))?;
    if let Some(folder) = dump_to {
        dump(&mut functions, program.name, &folder.join(program.name))?;
    }

    let (mut fit, mut executed) = (Fit::default(), <[Executed; 3]>::default());
    let mut allocator = Allocator::new("Check=true".parse()?);
    for function in &functions {
        let (problem, env) = (&function.problem, function.problem.env());
        let (Some(target), Some(profile)) = (problem.target(), problem.profile()) else {
            bail!("a function has registers of no known target");
        };
        let caller_saved = target.call_clobbers();
        let ion = regalloc2::run(problem, env, &Default::default())?;
        executed[0].add(function, &ion, caller_saved);
        executed[1].add(function, allocator.run(problem, env)?, caller_saved);
        fit.add(function, allocator.frequencies());
        let guided = allocator.run_with_profile(problem, env, profile)?;
        executed[2].add(function, guided, caller_saved);
    }
    Ok(Row {
        program,
        fit,
        executed,
    })
}

fn dump(functions: &mut [Counted], program: &str, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for (rank, Counted { problem, .. }) in functions.iter_mut().enumerate() {
        problem.set_name(format!("{program}-{rank:04}"));
        let path = folder.join(format!("{rank:04}.lir"));
        tracera_cli::output::write(Some(&path), |file| Ok(write!(file, "{problem}")?))?;
    }
    Ok(())
}

/// Prints a line for each program that was tuned on and one for their mean, then the same for
/// those held out.
fn print_table<const N: usize>(
    rows: &[Row],
    titles: &[&str],
    figures: impl Fn(&Row) -> [f64; N],
    cells: impl Fn([f64; N]) -> String,
) {
    println!("| Program | {} |", titles.join(" | "));
    println!("|---|{}", "--:|".repeat(titles.len()));
    for (held_out, mark) in [(false, ""), (true, " (held out)")] {
        let group: Vec<_> = rows
            .iter()
            .filter(|row| row.program.held_out == held_out)
            .collect();
        let mut mean = [0.0; N];
        for row in &group {
            let figures = figures(row);
            println!("| {}{mark} | {} |", row.program.name, cells(figures));
            mean = std::array::from_fn(|i| mean[i] + figures[i] / group.len() as f64);
        }
        if group.len() > 1 {
            println!("| **Mean**{mark} | {} |", cells(mean));
        }
    }
}

fn print_fit(rows: &[Row]) {
    let titles = [
        "Branches missed",
        "Missed by the best fixed guess",
        "Overlap",
    ];
    let figures = |Row { fit, .. }: &Row| {
        [
            fit.misses / fit.branches,
            fit.unavoidable_misses / fit.branches,
            fit.overlap / fit.blocks,
        ]
    };
    print_table(rows, &titles, figures, |shares| {
        shares
            .map(|share| format!("{:.0}%", 100.0 * share))
            .join(" | ")
    });
}

fn print_executed(rows: &[Row]) {
    println!("\nExecuted moves / loads / stores per 1,000 instructions, and their score:\n");
    let titles = [
        "Ion",
        "Score",
        "tracera, estimate",
        "Score",
        "tracera, real counts",
        "Score",
    ];
    let figures = |row: &Row| -> [f64; 12] {
        std::array::from_fn(|i| {
            let by = &row.executed[i / 4];
            let totals = [
                by.moves as f64,
                by.loads as f64,
                by.stores as f64,
                by.score(),
            ];
            1000.0 * totals[i % 4] / by.insts as f64
        })
    };
    print_table(rows, &titles, figures, |figures| {
        let cells = figures
            .as_chunks()
            .0
            .iter()
            .map(|[moves, loads, stores, score]| {
                format!("{moves:.0} / {loads:.0} / {stores:.0} | {score:.0}")
            });
        cells.collect::<Vec<_>>().join(" | ")
    });
}
