//! Makes the tables and the chart of docs/benchmarks.md, as Markdown on standard output.
//! `scripts/bench` builds and runs it.

mod allocation;
mod cache;
mod chart;
mod compiling;
mod heap;
mod running;
mod table;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use std::path::PathBuf;
use target_lexicon::Triple;
use tracera::{Options, PolicyKind, TraceBuilding};
use tracera_cli::contender::Contender;
use tracera_cli::output;
use tracera_cli::testbed::{NPM_MODULES, Program, SUITE, TARGETS};

const EXAMPLES: &str = "\
Examples:
  scripts/bench                                  every table; about an hour
  scripts/bench run --programs quick --ion-only  run time after a change
  scripts/bench allocation size --modules sql-js --targets x86_64
  scripts/bench run -c Default -c TraceBuilding=BiDirectional
  scripts/bench allocation run --sweep --modules quickjs-emscripten,sql-js --chart docs/tradeoff.svg";

/// Measures tracera beside Ion and Fastalloc, inside Wasmtime
#[derive(Parser)]
#[command(name = "scripts/bench", after_help = EXAMPLES)]
struct Args {
    /// The tables to make [default: all]
    tables: Vec<Kind>,
    /// tracera's options, or `Default`; repeat it for more columns [default: Default and
    /// TraceRAPolicy=BottomUpOnly]
    #[arg(short, long, value_name = "OPTIONS")]
    contender: Vec<String>,
    /// A column for each trace builder and each policy
    #[arg(long, conflicts_with = "contender")]
    sweep: bool,
    /// Leave out Fastalloc's code and Ion's second copy, which shows the noise
    #[arg(long)]
    ion_only: bool,
    /// The modules under testbed/ for all tables but `run`
    #[arg(long, value_delimiter = ',', default_values = NPM_MODULES)]
    modules: Vec<String>,
    /// The architectures for `allocation` and `size`; `heap` and `compile` take the first
    #[arg(long, value_delimiter = ',', default_values = ["x86_64", "aarch64"])]
    targets: Vec<String>,
    /// The programs for `run`: names, `all`, `tuning`, `held-out`, or `quick`, which is the tuning
    /// set without Ruby
    #[arg(long, value_delimiter = ',', default_value = "all")]
    programs: Vec<String>,
    /// Each time is the least of this many [default: 15 for `run`, else 3]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Only compile what `run` and `heap` need, and time nothing
    #[arg(long)]
    prepare: bool,
    /// Draw the results of `allocation`, on the first target, against those of `run`
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Allocation time
    Allocation,
    /// Run time of the compiled code
    Run,
    /// Code size, frame size and inserted moves
    Size,
    /// Peak heap on the largest function
    Heap,
    /// Wasmtime's total compile time
    Compile,
}

/// A column of a table.
#[derive(Clone)]
struct Entrant {
    label: String,
    contender: Contender,
}

impl Entrant {
    fn peer(contender: Contender) -> Self {
        Self {
            label: contender.to_string(),
            contender,
        }
    }
}

impl Args {
    fn wants(&self, kind: Kind) -> bool {
        self.tables.is_empty() || self.tables.contains(&kind)
    }

    /// tracera's columns.
    fn ours(&self) -> Result<Vec<Entrant>> {
        let mut labels = self.contender.clone();
        if self.sweep {
            let defaults = Options::default();
            let builders = TraceBuilding::ALL
                .iter()
                .filter(|&&builder| builder != defaults.trace_building);
            let policies = PolicyKind::ALL
                .iter()
                .filter(|&&policy| policy != defaults.policy);
            labels.push("Default".into());
            labels.extend(builders.map(|builder| format!("TraceBuilding={builder}")));
            labels.extend(policies.map(|policy| format!("TraceRAPolicy={policy}")));
        } else if labels.is_empty() {
            labels = vec!["Default".into(), "TraceRAPolicy=BottomUpOnly".into()];
        }
        let entrant = |text: &String| {
            let options = if text.eq_ignore_ascii_case("default") {
                Options::default()
            } else {
                text.parse()?
            };
            let label = text
                .replace("TraceBuilding=", "")
                .replace("TraceRAPolicy=", "");
            Ok(Entrant {
                label,
                contender: Contender::Trace(options),
            })
        };
        labels.iter().map(entrant).collect()
    }

    fn targets(&self) -> Result<Vec<Triple>> {
        let triple = |name: &String| {
            let known = TARGETS.iter().find(|triple| triple.starts_with(name));
            known
                .and_then(|triple| triple.parse().ok())
                .with_context(|| format!("no target `{name}`"))
        };
        self.targets.iter().map(triple).collect()
    }

    fn programs(&self) -> Result<Vec<Program>> {
        let means = |name: &str, program: &Program| match name {
            "all" => true,
            "tuning" => !program.held_out,
            "held-out" => program.held_out,
            "quick" => !program.held_out && !program.is_large(),
            _ => program.name == name,
        };
        for name in &self.programs {
            ensure!(
                SUITE.iter().any(|program| means(name, program)),
                "no program `{name}`"
            );
        }
        let chosen = |program: &Program| self.programs.iter().any(|name| means(name, program));
        Ok(SUITE.into_iter().filter(chosen).collect())
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (ours, targets, programs) = (args.ours()?, args.targets()?, args.programs()?);
    ensure!(
        args.chart.is_none() || args.wants(Kind::Allocation) && args.wants(Kind::Run),
        "the chart needs the tables `allocation` and `run`"
    );
    // Every table has Ion first, and gives the others as ratios to it.
    let mut entrants = vec![Entrant::peer(Contender::Ion)];
    entrants.extend((!args.ion_only).then(|| Entrant::peer(Contender::Fastalloc)));
    entrants.extend(ours.iter().cloned());

    if args.prepare {
        if args.wants(Kind::Run) {
            running::prepare(&programs, &entrants)?;
        }
        if args.wants(Kind::Heap) {
            args.modules
                .iter()
                .try_for_each(|module| heap::largest(module, &targets[0]).map(drop))?;
        }
        return Ok(());
    }

    let rounds = args.rounds.unwrap_or(3);
    let mut speeds = Vec::new();
    if args.wants(Kind::Allocation) {
        for target in &targets {
            speeds.push(allocation::table(&args.modules, target, &ours, rounds)?);
        }
    }
    if args.wants(Kind::Run) {
        let run_times = running::table(
            &programs,
            &entrants,
            !args.ion_only,
            args.rounds.unwrap_or(15),
        )?;
        if let Some(path) = &args.chart {
            output::write(Some(path), |to| chart::draw(&speeds[0], &run_times, to))?;
        }
    }
    if args.wants(Kind::Size) {
        targets
            .iter()
            .try_for_each(|target| compiling::size_tables(&args.modules, target, &entrants))?;
    }
    if args.wants(Kind::Heap) {
        heap::table(&args.modules, &targets[0], &entrants)?;
    }
    if args.wants(Kind::Compile) {
        compiling::time_table(&args.modules, &targets[0], &entrants, rounds)?;
    }
    Ok(())
}
