//! `tracera compare`.

mod folders;
mod report;
mod runs;

use super::run::Guest;
use crate::args::Common;
use crate::contender::Contender;
use crate::input::{Input, Kind};
use crate::peer::{Backed, Served};
use crate::selection::Selection;
use crate::settings::Settings;
use crate::tally::Tally;
use crate::unit::{Source, Unit};
use crate::{artifact, inspect, names, output, problems, socket};
use anyhow::{Context, Result, bail, ensure};
use regalloc2::socket::{BUILTIN_VERSION, Plug};
use report::{Column, Failure, Measured, Report, ms};
use runs::Runner;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tracera::lir::Problem;
use tracera::target::Target;
use tracera::{Allocator, Options};

/// Without `--rounds`, a measurement is repeated this often, or until it has taken this long.
const ROUNDS: u32 = 7;
const PATIENCE: Duration = Duration::from_secs(4);

const EXAMPLES: &str = "\
Examples:
  tracera compare app.wasm
  tracera compare app.wasm --run -- input.txt   also run it, and compare the outputs
  tracera compare fib.wat --run --invoke fib -- 35
  tracera compare app.wasm --json --target aarch64-unknown-linux-gnu";

/// Set tracera, Ion and Fastalloc side by side on a .wasm, .wat, .clif or .lir file
///
/// The allocators take turns, and each time is the least of its rounds. Allocation time is summed
/// over threads. Frame size counts spill slots and saved registers. A .lir file has no code, so
/// it has no compile time or code size.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    settings: Settings,

    /// Also run the code in every round, on copies of the folders of --dir, and fail unless the
    /// outputs agree
    #[arg(long, conflicts_with = "target")]
    run: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// How many rounds [default: up to 7, as fit in 4 seconds]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,

    #[command(flatten)]
    guest: Guest,
}

/// One compilation by one allocator.
struct Compiled {
    artifact: Vec<u8>,
    measured: Measured,
    time: Duration,
}

pub fn run(args: Args) -> Result<()> {
    let Args { common, guest, .. } = &args;
    ensure!(
        args.run || !guest.is_given(),
        "--invoke, --dir and arguments need --run"
    );
    common.spare_input(None)?;
    let contenders = [
        Contender::Trace(common.options()?),
        Contender::Ion,
        Contender::Fastalloc,
    ];
    let input = common.input()?;
    let (report, differences) = match input.kind {
        Kind::Lir => (of_problems(&args, &input, &contenders)?, None),
        _ => of_code(&args, &input, &contenders)?,
    };
    let written = output::write(None, |to| {
        if !args.json {
            return report.write_table(to);
        }
        serde_json::to_writer_pretty(&mut *to, &report)?;
        Ok(writeln!(to)?)
    });
    if let Some(differences) = differences {
        bail!(
            "the outputs differ: {differences}.\n\
             Unless the program uses the time or random numbers, that is a wrong allocation: try --check."
        );
    }
    written
}

fn of_problems(args: &Args, input: &Input, contenders: &[Contender; 3]) -> Result<Report> {
    ensure!(
        !args.run,
        "{} holds allocation problems but no code to --run",
        input.name
    );
    let common = &args.common;
    let problems = problems::with_settings(input, &args.settings, common.function.as_deref())?;
    let mut allocator = Allocator::new(common.options()?);
    let measure = |index: usize| {
        let (contender, backup) = (&contenders[index], &contenders[0]);
        let each = problems.iter().map(|problem| {
            allocate(&mut allocator, [contender, backup], problem, common.check)
                .with_context(|| format!("with {contender}: in {}", inspect::title(problem)))
        });
        Ok(summed(each.collect::<Result<_>>()?))
    };
    let measured = best_of(args.rounds, measure, |best, new| {
        best.tally.time = best.tally.time.min(new.tally.time)
    })?;
    let target = problems[0]
        .target()
        .filter(|&first| problems.iter().all(|other| other.target() == Some(first)));
    let columns = contenders.iter().zip(&measured);
    Ok(Report {
        file: input.name.clone(),
        target: target.map_or_else(|| "its own registers".into(), |target| target.to_string()),
        functions: measured[0].tally.functions,
        instructions: measured[0].tally.instructions,
        regalloc2: BUILTIN_VERSION,
        allocators: columns
            .map(|(contender, measured)| Column::new(contender, measured, |_| {}))
            .collect(),
        outputs_agree: None,
    })
}

/// The figures of `contender` for `problem`, or else those of `backup` and the failure.
fn allocate(
    allocator: &mut Allocator,
    [contender, backup]: [&Contender; 2],
    problem: &Problem,
    check: bool,
) -> Result<(Tally, Option<Failure>)> {
    let ((output, time), failure) = match inspect::allocate_beside(allocator, contender, problem) {
        Err(error) if contender != backup => (
            inspect::allocate_timed(allocator, backup, problem)?,
            Some(Failure::new(problem.name(), &error)),
        ),
        own => (own?, None),
    };
    if check {
        inspect::verify(problem, &output)?;
    }
    let tally = Tally::of_output(problem, problem.env(), &output, problem.target(), time);
    Ok((tally, failure))
}

fn summed(functions: Vec<(Tally, Option<Failure>)>) -> Measured {
    let tally = functions.iter().map(|(tally, _)| *tally).sum();
    let failures = functions.into_iter().filter_map(|(_, failure)| failure);
    let mut failures: Vec<_> = failures.collect();
    failures.sort();
    Measured { tally, failures }
}

/// Also tells how the runs differ, if they do.
fn of_code(
    args: &Args,
    input: &Input,
    contenders: &[Contender; 3],
) -> Result<(Report, Option<String>)> {
    let Args { common, guest, .. } = args;
    let (unit, options) = (Unit::new(input, &args.settings)?, common.options()?);
    ensure!(
        !args.run
            || args.settings.cpu_features.is_empty()
            || matches!(unit.source, Source::Wasm(..)),
        "a .clif file runs with the features of its `target` lines, not with --cpu-features"
    );
    let selection = unit.select(common.function.as_deref());
    if common.function.is_some() {
        names::listen();
    }

    let compile = |index: usize| {
        let contender = &contenders[index];
        let compiled = compile(&unit, &selection, contender, &options, common.check);
        compiled.with_context(|| format!("with {contender}"))
    };
    let mut compiled = best_of(args.rounds, compile, |best, new| {
        best.time = best.time.min(new.time);
        best.measured.tally.time = best.measured.tally.time.min(new.measured.tally.time);
    })?;
    let own = compiled[0].measured.tally;
    selection.require(own.functions as usize, &unit.name)?;

    let mut runs = Vec::new();
    if args.run {
        let runner = Runner::new(&common.file, &unit, &selection, &options, guest)?;
        let run = |index: usize| {
            let run = runner.run(&contenders[index], &compiled[index].artifact);
            run.with_context(|| format!("with {}", contenders[index]))
        };
        runs = best_of(args.rounds, run, |best, new| {
            best.time = best.time.min(new.time)
        })?;
    }
    let differences = runs::differences(contenders, &runs);

    // Following Wasmtime's functions by name slows it, so that waits until all is timed.
    for (index, Compiled { measured, .. }) in compiled.iter_mut().enumerate() {
        if (measured.failures.iter()).any(|failure| failure.function.is_empty()) {
            names::listen();
            measured.failures = compile(index)?.measured.failures;
        }
    }
    let columns = compiled.iter().enumerate().map(|(index, compiled)| {
        let mut functions = artifact::functions(&compiled.artifact)?;
        functions.retain(|code| selection.accepts(code.symbol));
        Ok(Column::new(&contenders[index], &compiled.measured, |own| {
            own.compile_ms = Some(ms(compiled.time));
            own.code_bytes = Some(functions.iter().map(|code| code.bytes.len() as u64).sum());
            own.run_ms = runs.get(index).map(|run| ms(run.time));
            own.trap = runs.get(index).and_then(|run| run.trap.clone());
        }))
    });
    let report = Report {
        file: unit.name.clone(),
        target: unit.triple.to_string(),
        functions: own.functions,
        instructions: own.instructions,
        regalloc2: BUILTIN_VERSION,
        allocators: columns.collect::<Result<_>>()?,
        outputs_agree: args.run.then_some(differences.is_none()),
    };
    Ok((report, differences))
}

/// Measures the three allocators in turn for some rounds, merging later results into the first.
fn best_of<T>(
    rounds: Option<u32>,
    mut measure: impl FnMut(usize) -> Result<T>,
    merge: impl Fn(&mut T, T),
) -> Result<Vec<T>> {
    let start = Instant::now();
    let mut best = (0..3).map(&mut measure).collect::<Result<Vec<_>>>()?;
    for round in 1..rounds.unwrap_or(ROUNDS) as usize {
        if rounds.is_none() && start.elapsed() > PATIENCE {
            break;
        }
        for index in (round..round + 3).map(|turn| turn % 3) {
            merge(&mut best[index], measure(index)?);
        }
    }
    Ok(best)
}

fn compile(
    unit: &Unit,
    selection: &Selection,
    contender: &Contender,
    options: &Options,
    check: bool,
) -> Result<Compiled> {
    let (sender, receiver) = mpsc::channel();
    let (backed, wanted) = (Backed::new(contender, options), selection.clone());
    let target = Target::from_triple(&unit.triple).ok();
    let mut plug: Plug = Arc::new(move |request| {
        let Served { time, failure } = backed.serve(request)?;
        let symbol = names::current();
        if wanted.accepts(&symbol) {
            let failure = failure.map(|error| Failure::new(&wanted.identify(&symbol).1, &error));
            sender
                .send((Tally::of(request, target, time), failure))
                .expect("the receiver outlives the compilation");
        }
        Ok(())
    });
    if check {
        plug = socket::checked(plug);
    }
    let start = Instant::now();
    let artifact = unit.compile(plug, selection)?;
    Ok(Compiled {
        artifact,
        time: start.elapsed(),
        measured: summed(receiver.try_iter().collect()),
    })
}
