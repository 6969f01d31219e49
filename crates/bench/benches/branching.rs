//! Runs the suite's programs with a counter in every block, and prints as Markdown how well the
//! frequency estimate fits the counts. Nothing is timed, so the machine need not be idle.

use anyhow::{Context, Result};
use clap::Parser;
use std::path::{Path, PathBuf};
use target_lexicon::Triple;
use testbed::counters::Counted;
use testbed::figures::Fit;
use testbed::{Program, SUITE, TARGETS, counted};
use tracera::Allocator;

/// Checks the frequency estimate against real block counts.
#[derive(Parser)]
struct Args {
    /// The programs to run, if not the whole suite
    #[arg(value_parser = SUITE.map(|program| program.name))]
    programs: Vec<String>,
    /// Also writes each function that ran, with its counts, as DIR/PROGRAM/RANK.lir
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// The target whose functions are taken
    #[arg(long, default_value = TARGETS[0], value_parser = TARGETS)]
    target: String,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let chosen = |program: &&Program| {
        args.programs.is_empty() || args.programs.iter().any(|name| name == program.name)
    };
    let target: Triple = args.target.parse().expect("one of `TARGETS`");
    let mut rows = Vec::new();
    for &program in SUITE.iter().filter(chosen) {
        eprintln!("counting {}", program.name);
        let fit = measure(program, &target, args.dump.as_deref());
        rows.push((
            program,
            fit.with_context(|| format!("in {}", program.name))?,
        ));
    }
    print(&rows);
    Ok(())
}

fn measure(program: Program, target: &Triple, dump_to: Option<&Path>) -> Result<Fit> {
    let mut functions = counted::functions(&program, target)?;
    if let Some(folder) = dump_to {
        dump(&mut functions, program.name, &folder.join(program.name))?;
    }
    let (mut fit, mut allocator) = (Fit::default(), Allocator::default());
    for function in &functions {
        allocator.build_traces(&function.problem, None)?;
        fit.add(function, allocator.frequencies());
    }
    Ok(fit)
}

fn dump(functions: &mut [Counted], program: &str, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for (rank, Counted { problem, .. }) in functions.iter_mut().enumerate() {
        problem.set_name(format!("{program}-{rank:04}"));
        let path = folder.join(format!("{rank:04}.lir"));
        tracera_host::output::write(Some(&path), |file| Ok(write!(file, "{problem}")?))?;
    }
    Ok(())
}

/// Prints a line for each program that was tuned on and one for their mean, then the same for
/// those held out.
fn print(rows: &[(Program, Fit)]) {
    println!("| Program | Branches missed | Missed by the best fixed guess | Overlap |");
    println!("|---|--:|--:|--:|");
    let cells = |shares: [f64; 3]| {
        shares
            .map(|share| format!("{:.0}%", 100.0 * share))
            .join(" | ")
    };
    for (held_out, mark) in [(false, ""), (true, " (held out)")] {
        let group: Vec<_> = rows
            .iter()
            .filter(|row| row.0.held_out == held_out)
            .collect();
        let mut mean = [0.0; 3];
        for (program, fit) in &group {
            let shares = [
                fit.misses / fit.branches,
                fit.unavoidable_misses / fit.branches,
                fit.overlap / fit.blocks,
            ];
            println!("| {}{mark} | {} |", program.name, cells(shares));
            mean = std::array::from_fn(|i| mean[i] + shares[i] / group.len() as f64);
        }
        if group.len() > 1 {
            println!("| **Mean**{mark} | {} |", cells(mean));
        }
    }
}
