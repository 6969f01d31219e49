//! Times each phase, each trace builder, and whole allocation with each builder and policy beside
//! Ion and Fastalloc, on captured functions of three sizes.
//! It ends with a table of the least times.
//!
//! Each `.lir` file in testbed/samples is one set of functions; scripts/sample-testbed makes them on
//! the first run. If the variable `TRACERA_BENCH_DATA` names a folder, such as one that
//! `tracera capture` wrote, its `.lir` files are the one set instead. Throughput counts instructions.
//! Each contender keeps its context between functions, as it does inside Cranelift.

use criterion::{Criterion, Throughput};
use std::error::Error;
use std::hint::black_box;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};
use tracera::lir::Problem;
use tracera::regalloc2::socket::BUILTIN_VERSION;
use tracera::regalloc2::{self, Algorithm, Ctx, Function, RegallocOptions};
use tracera::{Allocator, Options, PolicyKind, TraceBuilding};
use tracera_testing::judge::expect_first_try;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The classes of function, by their instructions.
const SIZES: [(&str, Range<usize>); 3] = [
    ("under 30", 0..30),
    ("30 to 299", 30..300),
    ("300 and more", 300..usize::MAX),
];

fn lir_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut files = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "lir"));
    if files.is_empty() {
        return Err(format!("{} holds no .lir file", folder.display()).into());
    }
    files.sort();
    Ok(files)
}

fn read(files: &[PathBuf]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for file in files {
        let parsed = Problem::parse_all(&fs::read_to_string(file)?);
        problems.extend(parsed.map_err(|error| format!("{}: {error}", file.display()))?);
    }
    Ok(problems)
}

/// Each set's files, and the path that it is named after.
fn sets() -> Result<Vec<(Vec<PathBuf>, PathBuf)>> {
    if let Some(folder) = env::var_os("TRACERA_BENCH_DATA").map(PathBuf::from) {
        return Ok(vec![(lir_files(&folder)?, folder)]);
    }
    // scripts/peer builds through links, so the checkout is found from this file's folder.
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("benches/..")
        .canonicalize()?;
    let samples = root.join("testbed/samples");
    if !samples.exists()
        && !Command::new(root.join("scripts/sample-testbed"))
            .status()?
            .success()
    {
        return Err("scripts/sample-testbed failed".into());
    }
    let files = lir_files(&samples)?.into_iter();
    Ok(files.map(|file| (vec![file.clone()], file)).collect())
}

/// The benchmarks on one class of functions of one set.
struct Column {
    name: String,
    problems: Vec<Problem>,
    /// Each benchmark that ran, with its least time per instruction in nanoseconds.
    results: Vec<(String, f64)>,
}

impl Column {
    /// `pass` goes over all functions once, and says how much time is to count.
    fn measure(
        &mut self,
        criterion: &mut Criterion,
        (kind, name): (&str, &str),
        mut pass: impl FnMut(&[Problem]) -> Duration,
    ) {
        let instructions: usize = self.problems.iter().map(Problem::num_insts).sum();
        let mut group = criterion.benchmark_group(format!("{kind}/{}", self.name));
        group.throughput(Throughput::Elements(instructions as u64));
        let mut least = Duration::MAX;
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|passes| {
                let times = (0..passes).map(|_| pass(&self.problems));
                times.inspect(|&time| least = least.min(time)).sum()
            })
        });
        if least < Duration::MAX {
            let each = least.as_nanos() as f64 / instructions as f64;
            self.results.push((format!("{kind}: {name}"), each));
        }
    }

    fn time(
        &mut self,
        criterion: &mut Criterion,
        name: (&str, &str),
        mut work: impl FnMut(&Problem),
    ) {
        self.measure(criterion, name, |problems| {
            let start = Instant::now();
            problems.iter().for_each(&mut work);
            start.elapsed()
        });
    }
}

/// Without the proof, which costs the same under all options and is timed as a phase.
fn allocator(change: impl FnOnce(&mut Options)) -> Allocator {
    let mut options: Options = "Check=false".parse().unwrap();
    change(&mut options);
    Allocator::new(options)
}

fn allocation(criterion: &mut Criterion, column: &mut Column) {
    for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
        let options = RegallocOptions {
            algorithm,
            ..RegallocOptions::default()
        };
        let mut context = Ctx::default();
        column.time(
            criterion,
            ("allocation", &format!("{algorithm:?}")),
            |problem| {
                black_box(
                    regalloc2::original::run_with_ctx(
                        problem,
                        problem.env(),
                        &options,
                        &mut context,
                    )
                    .unwrap(),
                );
            },
        );
    }
    let policies = PolicyKind::ALL.iter();
    let policies = policies.map(|&policy| {
        (
            policy.to_string(),
            allocator(|options| options.policy = policy),
        )
    });
    let builders = TraceBuilding::ALL
        .iter()
        .filter(|&&builder| builder != Options::default().trace_building);
    let builders = builders.map(|&builder| {
        (
            builder.to_string(),
            allocator(|options| options.trace_building = builder),
        )
    });
    for (name, mut allocator) in policies.chain(builders) {
        column.time(criterion, ("allocation", &name), |problem| {
            black_box(allocator.run(problem, problem.env()).unwrap());
            expect_first_try(&allocator);
        });
    }
}

/// Includes reading the function, finding its loops and estimating its frequencies.
fn trace_building(criterion: &mut Criterion, column: &mut Column) {
    for &builder in TraceBuilding::ALL {
        let mut allocator = allocator(|options| options.trace_building = builder);
        column.time(criterion, ("traces", &builder.to_string()), |problem| {
            black_box(allocator.build_traces(problem, None).unwrap());
        });
    }
}

/// The phases under the default options. Each includes one reading of the clock per function.
fn phases(criterion: &mut Criterion, column: &mut Column) {
    let (mut allocator, mut phases) = (Allocator::default(), Vec::new());
    for problem in &column.problems {
        let note = |phase| {
            if !phases.contains(&phase) {
                phases.push(phase);
            }
        };
        allocator
            .run_observed(problem, problem.env(), note)
            .unwrap();
        expect_first_try(&allocator);
    }
    for wanted in phases {
        column.measure(criterion, ("phase", wanted), |problems| {
            let mut total = Duration::ZERO;
            for problem in problems {
                let mut start = Instant::now();
                let done = |phase| {
                    let now = Instant::now();
                    if phase == wanted {
                        total += now - start;
                    }
                    start = now;
                };
                allocator
                    .run_observed(problem, problem.env(), done)
                    .unwrap();
            }
            total
        });
    }
}

fn print_table(columns: &[Column]) {
    let mut rows = Vec::new();
    for (name, _) in columns.iter().flat_map(|column| &column.results) {
        if !rows.contains(&name) {
            rows.push(name);
        }
    }
    // Small functions may skip phases, whose rows then turn up late.
    rows.sort_by_key(|name| name.split(':').next());
    let line = |first: &str, cell: &dyn Fn(&Column) -> String| {
        let cells: Vec<_> = columns.iter().map(cell).collect();
        println!("| {first} | {} |", cells.join(" | "));
    };
    println!(
        "### Nanoseconds per instruction, by instructions per function (Ion {BUILTIN_VERSION})\n"
    );
    line("Benchmark", &|column| column.name.clone());
    line("---", &|_| "--:".into());
    for row in rows {
        line(row, &|column| {
            let result = column.results.iter().find(|result| result.0 == *row);
            result.map_or_else(String::new, |result| format!("{:.0}", result.1))
        });
    }
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .configure_from_args();
    let mut columns = Vec::new();
    for (files, path) in sets()? {
        let set = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut problems = read(&files)?;
        for (size, range) in SIZES {
            let fits = |problem: &mut Problem| range.contains(&problem.num_insts());
            columns.push(Column {
                name: format!("{set}, {size}"),
                problems: problems.extract_if(.., fits).collect(),
                results: Vec::new(),
            });
        }
    }
    columns.retain(|column| !column.problems.is_empty());
    for column in &mut columns {
        allocation(&mut criterion, column);
        phases(&mut criterion, column);
        trace_building(&mut criterion, column);
    }
    criterion.final_summary();
    columns.retain(|column| !column.results.is_empty());
    if !columns.is_empty() {
        print_table(&columns);
    }
    Ok(())
}
