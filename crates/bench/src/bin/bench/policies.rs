//! What each policy and threshold spends and gains, in counts that do not drift.
//!
//! The time is the number of instructions that a warm allocator executes under callgrind, on a
//! sample of the functions that the programs run. The gain is the executed spill cost of all of them.

use crate::executed;
use crate::table::{self, cells};
use anyhow::{Context, Result, ensure};
use regalloc2::{Ctx, Function, RegallocOptions};
use std::fs;
use std::path::Path;
use std::process::Command;
use target_lexicon::Triple;
use testbed::{Program, counted};
use tracera::lir::Problem;
use tracera_host::contender::Contender;
use tracera_host::socket;

/// callgrind sees one function in this many.
const SAMPLE: usize = 16;

/// Each policy with its threshold and the values to try, the default in the middle.
const POLICIES: [(&str, &str, &[&str]); 9] = [
    ("LinearScanOnly", "", &[""]),
    ("Default", "", &[""]),
    ("BottomUpOnly", "", &[""]),
    ("Loops", "", &[""]),
    (
        "AlmostTrivial",
        "TraceRAAlmostTrivialSize",
        &["1", "2", "20"],
    ),
    ("NumVariables", "TraceRANumVariables", &["1", "4", "16"]),
    ("Ratio", "TraceRABottomUpRatio", &["0.9", "0.5", "0.1"]),
    (
        "MaxFreq",
        "TraceRAProbabilityThreshold",
        &["0.01", "0.1", "0.9"],
    ),
    ("FreqBudget", "TraceRASumBudget", &["0.995", "0.95", "0.5"]),
];

/// Every row of [`POLICIES`] with each of its values, and without the proof.
fn settings() -> Result<Vec<Contender>> {
    let mut settings = Vec::new();
    for (policy, threshold, values) in POLICIES {
        for value in values {
            let equals = if threshold.is_empty() { "" } else { "=" };
            let options = format!("Check=false TraceRAPolicy={policy} {threshold}{equals}{value}");
            settings.push(Contender::Trace(options.parse()?));
        }
    }
    Ok(settings)
}

pub fn table(programs: &[Program], target: &Triple) -> Result<()> {
    let settings = settings()?;
    let (mut costs, mut sample) = (vec![0.0; settings.len()], Vec::new());
    for program in programs {
        let functions = counted::functions(program, target).context(program.name)?;
        for (cost, setting) in costs.iter_mut().zip(&settings) {
            let executed = executed::measure(&functions, target, setting)?;
            *cost += 1000.0 * executed.score() / (executed.insts as f64 * programs.len() as f64);
        }
        sample.extend(functions.into_iter().map(|function| function.problem));
    }
    let sample: Vec<_> = sample.into_iter().step_by(SAMPLE).collect();
    let size: usize = sample.iter().map(Problem::num_insts).sum();
    let spent = count_instructions(&sample, settings.len())?;
    let spent: Vec<_> = spent
        .iter()
        .map(|&count| count as f64 / size as f64)
        .collect();

    let mut lines = vec![cells([
        &"Policy",
        &"Threshold",
        &"Instructions spent on each",
        &"Executed spill cost",
    ])];
    let mut first = 0;
    for (policy, _, values) in POLICIES {
        let show = |figures: &[f64], decimals: usize| {
            let own = figures[first..][..values.len()].iter();
            own.map(|figure| format!("{figure:.decimals$}"))
                .collect::<Vec<_>>()
                .join(" / ")
        };
        lines.push(cells([
            &policy,
            &values.join(" / "),
            &show(&spent, 0),
            &show(&costs, 1),
        ]));
        first += values.len();
    }
    let (target, programs) = (target.architecture, programs.len());
    table::print(
        &format!("Policies, {target}, on {programs} programs"),
        lines,
    )
}

/// Runs this program again under callgrind, which writes a file for each setting.
fn count_instructions(sample: &[Problem], settings: usize) -> Result<Vec<u64>> {
    let folder = tempfile::tempdir()?;
    let text: String = sample.iter().map(Problem::to_string).collect();
    fs::write(folder.path().join("sample.lir"), text)?;
    let status = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind", "--callgrind-out-file=counts"])
        .args([
            "--toggle-collect=counted_by_callgrind",
            "--dump-after=counted_by_callgrind",
        ])
        .arg(std::env::current_exe()?)
        .args(["--under-callgrind", "sample.lir"])
        .current_dir(&folder)
        .status()
        .context("cannot run valgrind")?;
    ensure!(status.success(), "valgrind ended with {status}");
    let count = |part: usize| {
        let text = fs::read_to_string(folder.path().join(format!("counts.{part}")))?;
        let total = text.lines().find_map(|line| line.strip_prefix("totals: "));
        Ok(total.context("callgrind gave no total")?.parse()?)
    };
    (1..=settings).map(count).collect()
}

pub fn allocate_under_callgrind(sample: &Path) -> Result<()> {
    let problems = Problem::parse_all(&fs::read_to_string(sample)?)?;
    let mut context = Ctx::default();
    let mut allocate = || {
        for problem in &problems {
            regalloc2::run_with_ctx(
                problem,
                problem.env(),
                &RegallocOptions::default(),
                &mut context,
            )?;
        }
        Ok(())
    };
    let settings = settings()?;
    // The three pure policies grow the allocator's buffers.
    for setting in &settings[..3] {
        socket::with_plug(setting.plug(), &mut allocate)?;
    }
    for setting in settings {
        socket::with_plug(setting.plug(), || counted_by_callgrind(&mut allocate))?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
#[inline(never)]
fn counted_by_callgrind(work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    // Without this the call would be a jump, and the function would never be seen to return.
    std::hint::black_box(work())
}
