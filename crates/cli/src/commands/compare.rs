//! `tracera compare`.

use super::run::Guest;
use crate::args::Common;
use crate::contender::Contender;
use crate::input::{Input, Kind};
use crate::selection::Selection;
use crate::settings::Settings;
use crate::tally::Tally;
use crate::unit::{Source, Unit};
use crate::wasm::run::Call;
use crate::{artifact, clif, inspect, names, output, problems, socket, wasm};
use anyhow::{Context, Result, ensure};
use regalloc2::socket::{BUILTIN_VERSION, Plug};
use serde::Serialize;
use std::io::{IsTerminal, Read, Write};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tracera::Allocator;
use tracera::target::Target;
use wasmtime::Trap;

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

    /// Also run the code in every round, and fail unless the outputs agree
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

#[derive(Serialize)]
struct Report {
    file: String,
    target: String,
    functions: u64,
    instructions: u64,
    /// The release whose Ion and Fastalloc are shown.
    regalloc2: &'static str,
    allocators: Vec<Column>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs_agree: Option<bool>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    allocation_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    compile_ms: Option<f64>,
    moves: u64,
    spills: u64,
    reloads: u64,
    frame_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_ms: Option<f64>,
}

impl Column {
    fn new(contender: &Contender, tally: &Tally) -> Self {
        Self {
            name: contender.to_string(),
            allocation_ms: ms(tally.time),
            compile_ms: None,
            moves: tally.moves,
            spills: tally.spills,
            reloads: tally.reloads,
            frame_bytes: tally.frame_bytes,
            code_bytes: None,
            run_ms: None,
        }
    }
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// One compilation by one allocator.
struct Compiled {
    artifact: Vec<u8>,
    tally: Tally,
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
    let report = match input.kind {
        Kind::Lir => of_problems(&args, &input, &contenders)?,
        _ => of_code(&args, &input, &contenders)?,
    };
    let written = output::write(None, |to| {
        if !args.json {
            return write_table(&report, to);
        }
        serde_json::to_writer_pretty(&mut *to, &report)?;
        Ok(writeln!(to)?)
    });
    ensure!(
        report.outputs_agree != Some(false),
        "the outputs differ: the program prints times or random numbers, or an allocator is wrong (try --check)"
    );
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
        let tallies = problems.iter().map(|problem| {
            let place = || format!("with {}: in {}", contenders[index], inspect::title(problem));
            let (output, time) =
                inspect::allocate_timed(&mut allocator, &contenders[index], problem)
                    .with_context(place)?;
            if common.check {
                inspect::verify(problem, &output).with_context(place)?;
            }
            Ok(Tally::of_output(
                problem,
                problem.env(),
                &output,
                problem.target(),
                time,
            ))
        });
        tallies.sum::<Result<Tally>>()
    };
    let tallies = best_of(args.rounds, measure, |best, new| {
        best.time = best.time.min(new.time)
    })?;
    let target = problems[0]
        .target()
        .filter(|&first| problems.iter().all(|other| other.target() == Some(first)));
    let columns = contenders.iter().zip(&tallies);
    Ok(Report {
        file: input.name.clone(),
        target: target.map_or_else(|| "its own registers".into(), |target| target.to_string()),
        functions: tallies[0].functions,
        instructions: tallies[0].instructions,
        regalloc2: BUILTIN_VERSION,
        allocators: columns
            .map(|(contender, tally)| Column::new(contender, tally))
            .collect(),
        outputs_agree: None,
    })
}

fn of_code(args: &Args, input: &Input, contenders: &[Contender; 3]) -> Result<Report> {
    let Args { common, guest, .. } = args;
    let unit = Unit::new(input, &args.settings)?;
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
        let compiled = compile(&unit, &selection, &contenders[index], common.check);
        compiled.with_context(|| format!("with {}", contenders[index]))
    };
    let compiled = best_of(args.rounds, compile, |best, new| {
        best.time = best.time.min(new.time);
        best.tally.time = best.tally.time.min(new.tally.time);
    })?;
    selection.require(compiled[0].tally.functions as usize, &unit.name)?;

    let mut ran = None;
    if args.run {
        if let Source::Clif(file, _) = &unit.source {
            file.assertions.warn();
        }
        let call = Call {
            stdin: Some(guest_input(&common.file, &unit)?),
            ..guest.call(&unit.name)
        };
        let execute = |index: usize| {
            execute(
                &unit,
                &selection,
                &contenders[index],
                &compiled[index],
                &call,
            )
        };
        ran = Some(best_of(args.rounds, execute, |best, new| {
            best.1 = best.1.min(new.1)
        })?);
    }

    let mut report = Report {
        file: unit.name.clone(),
        target: unit.triple.to_string(),
        functions: compiled[0].tally.functions,
        instructions: compiled[0].tally.instructions,
        regalloc2: BUILTIN_VERSION,
        allocators: Vec::new(),
        outputs_agree: ran
            .as_ref()
            .map(|ran| ran.iter().all(|(output, _)| *output == ran[0].0)),
    };
    for (
        index,
        Compiled {
            artifact,
            tally,
            time,
        },
    ) in compiled.iter().enumerate()
    {
        let functions = artifact::functions(artifact)?;
        let selected = functions
            .iter()
            .filter(|code| selection.accepts(code.symbol));
        report.allocators.push(Column {
            compile_ms: Some(ms(*time)),
            code_bytes: Some(selected.map(|code| code.bytes.len() as u64).sum()),
            run_ms: ran.as_ref().map(|ran| ms(ran[index].1)),
            ..Column::new(&contenders[index], tally)
        });
    }
    Ok(report)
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
    check: bool,
) -> Result<Compiled> {
    let (sender, receiver) = mpsc::channel();
    let (inner, wanted) = (contender.plug(), selection.clone());
    let target = Target::from_triple(&unit.triple).ok();
    let mut plug: Plug = Arc::new(move |request| {
        let start = Instant::now();
        inner(request)?;
        let time = start.elapsed();
        if wanted.accepts(&names::current()) {
            sender
                .send(Tally::of(request, target, time))
                .expect("the receiver outlives the compilation");
        }
        Ok(())
    });
    if check {
        plug = socket::checked(plug);
    }
    let start = Instant::now();
    let artifact = unit.compile(plug, selection)?;
    let (time, tally) = (start.elapsed(), receiver.try_iter().sum());
    Ok(Compiled {
        artifact,
        tally,
        time,
    })
}

/// What every run of the program reads: standard input, if that is a file or a pipe and the
/// program can read at all.
fn guest_input(file: &Path, unit: &Unit) -> Result<Vec<u8>> {
    let (mut bytes, mut stdin) = (Vec::new(), std::io::stdin());
    let reads = matches!(&unit.source, Source::Wasm(module, _) if module.imports_read);
    if reads && file != Path::new("-") && !stdin.is_terminal() {
        stdin.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Runs the code once. Gives all that can be seen of the run, as text, and its time.
fn execute(
    unit: &Unit,
    selection: &Selection,
    contender: &Contender,
    compiled: &Compiled,
    call: &Call,
) -> Result<(String, Duration)> {
    match &unit.source {
        Source::Wasm(_, engine) => {
            // SAFETY: this engine has just made the artifact.
            let program = unsafe { wasm::Program::load(engine, &compiled.artifact) }?;
            let start = Instant::now();
            match program.run(call) {
                Ok((outcome, time)) => Ok((format!("{outcome:?}"), time)),
                Err(error) => Ok((error.downcast::<Trap>()?.to_string(), start.elapsed())),
            }
        }
        Source::Clif(file, _) => {
            let isa = clif::run::runnable_isas(file)?.remove(0);
            clif::trap::report_in(&unit.name);
            let work = || clif::run::run(file, isa, &|name| selection.accepts(name));
            let (verdicts, time) = socket::with_plug(contender.plug(), work)?;
            let passed = clif::run::count_passed(&verdicts, &unit.name);
            passed.with_context(|| format!("with {contender}"))?;
            Ok((format!("{verdicts:?}"), time))
        }
    }
}

fn write_table(report: &Report, to: &mut dyn Write) -> Result<()> {
    let Report {
        file,
        target,
        functions,
        instructions,
        allocators,
        ..
    } = report;
    writeln!(
        to,
        "{file}, {target}: {functions} functions, {instructions} instructions\n\
         Ion and Fastalloc are those of regalloc2 {BUILTIN_VERSION}.\n"
    )?;
    write!(to, "{:20}", "")?;
    allocators
        .iter()
        .try_for_each(|column| write!(to, "{:>12}", column.name))?;
    writeln!(to, "{:>14}", "tracera/Ion")?;
    let mut row = |label: &str, decimals: usize, figure: fn(&Column) -> Option<f64>| {
        let Some(figures) = allocators.iter().map(figure).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        write!(to, "{label:20}")?;
        figures
            .iter()
            .try_for_each(|figure| write!(to, "{figure:12.decimals$}"))?;
        match figures[0] / figures[1] {
            ratio if ratio.is_finite() => writeln!(to, "{ratio:14.2}"),
            _ => writeln!(to, "{:>14}", "-"),
        }
    };
    row("allocation time, ms", 3, |column| {
        Some(column.allocation_ms)
    })?;
    row("compile time, ms", 3, |column| column.compile_ms)?;
    row("moves", 0, |column| Some(column.moves as f64))?;
    row("spills", 0, |column| Some(column.spills as f64))?;
    row("reloads", 0, |column| Some(column.reloads as f64))?;
    row("frame size, bytes", 0, |column| {
        Some(column.frame_bytes as f64)
    })?;
    row("code size, bytes", 0, |column| {
        Some(column.code_bytes? as f64)
    })?;
    row("run time, ms", 3, |column| column.run_ms)?;
    if let Some(agree) = report.outputs_agree {
        writeln!(
            to,
            "\nThe outputs {}.",
            if agree { "agree" } else { "differ" }
        )?;
    }
    Ok(())
}
