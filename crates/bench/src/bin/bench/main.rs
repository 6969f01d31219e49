//! Makes the tables and the chart of docs/benchmarks.md, as Markdown on standard output.
//! `scripts/bench` builds and runs it.

mod allocation;
mod chart;
mod compiling;
mod executed;
mod heap;
mod policies;
mod running;
mod shapes;
mod sizes;
mod table;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use std::path::PathBuf;
use target_lexicon::Triple;
use testbed::shapes::SEEDS_PER_CYCLE;
use testbed::{NPM_MODULES, Program, SUITE, TARGETS};
use tracera::{Options, PolicyKind, TraceBuilding};
use tracera_host::contender::Contender;
use tracera_host::output;

const EXAMPLES: &str = "\
Examples:
  scripts/bench                                  every table
  scripts/bench run --programs small --ion-only  run time after a change
  scripts/bench size functions --modules small --ion-only -c Default
  scripts/bench --wasmtime 48 allocation         on the long-term release; this flag comes first
  scripts/bench shapes -c Default --dump target/shapes
  scripts/bench run -c Default -c TraceBuilding=BiDirectional
  scripts/bench allocation run --sweep --modules sql-js --programs quick --chart tradeoff.svg";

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
    /// The modules under testbed/: names, `all`, `npm`, `tuning`, `held-out`, or `small`, which is
    /// the tuning set without the large modules [default: npm for `heap` and `compile`, else all]
    #[arg(long, value_delimiter = ',')]
    modules: Vec<String>,
    /// The architectures; `heap`, `compile` and `policies` take the first
    #[arg(long, value_delimiter = ',', default_values = ["x86_64", "aarch64"])]
    targets: Vec<String>,
    /// The programs for `run`, `executed` and `policies`: names, `all`, `tuning`, `held-out`,
    /// `small`, or `quick`, which are those of the quick tests [default: small for `policies`,
    /// else all]
    #[arg(long, value_delimiter = ',')]
    programs: Vec<String>,
    /// Each time is the least of this many [default: 1 for `compile`, 2 for `allocation`, else 3]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// `allocation` times one function in this many of each large module
    #[arg(long, default_value_t = 16, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: u32,
    /// How many members of each family of shapes to generate
    #[arg(long, default_value_t = SEEDS_PER_CYCLE, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// How many of the worst functions or shapes to name
    #[arg(long, default_value_t = 10, value_name = "N")]
    worst: usize,
    /// Also write each shape of `shapes` to this folder, as .wat and as .lir for each target
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Only fill the caches that the tables need, and time nothing; with `peers`, only Ion's and
    /// Fastalloc's, which outlast a change to tracera
    #[arg(long, value_name = "WHOSE", num_args = 0..=1, require_equals = true, default_missing_value = "all", value_parser = ["all", "peers"])]
    prepare: Option<String>,
    /// Only write the programs' code under the first contender to this folder
    #[arg(long, value_name = "DIR")]
    save_code: Option<PathBuf>,
    /// Add to `run` the code that another build has written with --save-code
    #[arg(long, value_name = "DIR")]
    beside: Option<PathBuf>,
    /// Draw the results of `allocation`, on the first target, against those of `run`
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// The part of `policies` that runs under callgrind
    #[arg(long, hide = true)]
    under_callgrind: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Allocation time
    Allocation,
    /// Run time of the compiled code
    Run,
    /// Run time of the generated shapes that spend it in loops
    ShapeTimes,
    /// Wasmtime's total compile time
    Compile,
    /// Code size, frame size and inserted moves
    Size,
    /// The real functions that are larger than Ion's
    Functions,
    /// Code size of generated shapes
    Shapes,
    /// Executed moves, loads and stores
    Executed,
    /// Instructions spent and spill cost of each policy, under callgrind
    Policies,
    /// Peak heap on the largest function
    Heap,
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

    fn modules<'a>(&'a self, default: &'a str) -> Vec<&'a str> {
        let mut modules = Vec::new();
        for name in names_or(&self.modules, default) {
            let mut group = testbed::modules();
            group.retain(|module| {
                name == "npm" && NPM_MODULES.contains(module) || is_in_group(module, name)
            });
            // Any module that lies under testbed/ can be named.
            modules.extend(if group.is_empty() { vec![name] } else { group });
        }
        modules
    }

    fn programs(&self, default: &str) -> Result<Vec<Program>> {
        let names = names_or(&self.programs, default);
        let means = |name: &str, program: &Program| {
            name == program.name
                || name == "quick" && program.quick
                || is_in_group(program.module(), name)
        };
        for name in &names {
            ensure!(
                SUITE.iter().any(|program| means(name, program)),
                "no program `{name}`"
            );
        }
        let chosen = |program: &Program| names.iter().any(|name| means(name, program));
        Ok(SUITE.into_iter().filter(chosen).collect())
    }
}

fn names_or<'a>(names: &'a [String], default: &'a str) -> Vec<&'a str> {
    match names {
        [] => vec![default],
        _ => names.iter().map(String::as_str).collect(),
    }
}

fn is_in_group(module: &str, group: &str) -> bool {
    match group {
        "all" => true,
        "held-out" => testbed::is_held_out(module),
        "tuning" => !testbed::is_held_out(module),
        "small" => !testbed::is_held_out(module) && !testbed::is_large(module),
        _ => false,
    }
}

fn prepare(args: &Args, entrants: &[Entrant]) -> Result<()> {
    let programs = args.programs("all")?;
    if args.wants(Kind::Run) {
        running::prepare(&programs, entrants, None)?;
    }
    for target in &args.targets()? {
        if args.wants(Kind::Executed) || args.wants(Kind::Policies) {
            for program in &programs {
                testbed::counted::functions(program, target).context(program.name)?;
            }
        }
        if args.wants(Kind::Size) || args.wants(Kind::Functions) {
            for module in args.modules("all") {
                sizes::prepare(module, target, entrants)?;
            }
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(functions) = &args.under_callgrind {
        return policies::allocate_under_callgrind(functions);
    }
    let (ours, targets, programs) = (args.ours()?, args.targets()?, args.programs("all")?);
    let (modules, npm_modules) = (args.modules("all"), args.modules("npm"));
    ensure!(
        args.chart.is_none() || args.wants(Kind::Allocation) && args.wants(Kind::Run),
        "the chart needs the tables `allocation` and `run`"
    );
    // Every table has Ion first, and gives the others as ratios to it.
    let mut entrants = vec![Entrant::peer(Contender::Ion)];
    entrants.extend((!args.ion_only).then(|| Entrant::peer(Contender::Fastalloc)));
    entrants.extend(ours.iter().cloned());
    if let Some(whose) = &args.prepare {
        entrants.truncate(entrants.len() - if whose == "peers" { ours.len() } else { 0 });
        return prepare(&args, &entrants);
    }

    if let Some(folder) = &args.save_code {
        return running::save(&programs, &ours[0], folder);
    }

    // What is timed comes first, because the rest turns on logging to learn functions' names.
    let rounds = |default| args.rounds.unwrap_or(default);
    let targets_for = |kind| {
        targets.iter().filter({
            let wanted = args.wants(kind);
            move |_| wanted
        })
    };
    let mut speeds = Vec::new();
    for target in targets_for(Kind::Allocation) {
        let method = allocation::Method {
            rounds: rounds(2),
            sample: args.sample,
        };
        speeds.push(allocation::table(&modules, target, &ours, method)?);
    }
    if args.wants(Kind::Run) {
        let further = (!args.ion_only, args.beside.as_deref());
        let run_times = running::table(&programs, &entrants, further, rounds(3))?;
        if let Some(path) = &args.chart {
            output::write(Some(path), |to| chart::draw(&speeds[0], &run_times, to))?;
        }
    }
    if args.wants(Kind::ShapeTimes) {
        shapes::time_tables(args.seeds, &ours, rounds(3), args.worst)?;
    }
    if args.wants(Kind::Compile) {
        compiling::table(&npm_modules, &targets[0], &entrants, rounds(1))?;
    }
    for target in targets_for(Kind::Size) {
        sizes::module_tables(&modules, target, &entrants)?;
    }
    if args.wants(Kind::Functions) {
        sizes::function_tables(&modules, &targets, &ours, args.worst)?;
    }
    if args.wants(Kind::Shapes) {
        shapes::size_tables(
            args.seeds,
            &targets,
            &ours,
            args.worst,
            args.dump.as_deref(),
        )?;
    }
    for target in targets_for(Kind::Executed) {
        executed::table(&programs, target, &ours)?;
    }
    if args.wants(Kind::Policies) {
        policies::table(&args.programs("small")?, &targets[0])?;
    }
    if args.wants(Kind::Heap) {
        heap::table(&npm_modules, &targets[0], &entrants)?;
    }
    let second_tries = tracera::cranelift::totals().second_tries;
    ensure!(
        second_tries == 0,
        "{second_tries} functions needed a second try"
    );
    Ok(())
}
