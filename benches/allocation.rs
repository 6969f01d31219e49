//! Times each trace builder, and whole allocation beside Ion and Fastalloc, on captured functions.
//!
//! Each `.lir` file in benches/data is one set of functions. If the variable `TRACERA_BENCH_DATA`
//! names a folder, such as one that `tracera capture` wrote, its `.lir` files are the one set
//! instead. Throughput counts instructions. Each contender keeps its context between functions, as
//! it does inside Cranelift.

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput};
use std::error::Error;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};
use tracera::lir::Problem;
use tracera::regalloc2::{self, Algorithm, Ctx, Function, RegallocOptions};
use tracera::{Allocator, Options, PolicyKind, TraceBuilding};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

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

fn group<'a>(
    criterion: &'a mut Criterion,
    name: String,
    problems: &[Problem],
) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(
        problems
            .iter()
            .map(|problem| problem.num_insts() as u64)
            .sum(),
    ));
    group
}

fn time(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    problems: &[Problem],
    mut work: impl FnMut(&Problem),
) {
    group.bench_function(name, |bencher| {
        bencher.iter(|| problems.iter().for_each(&mut work))
    });
}

fn allocator(change: impl FnOnce(&mut Options)) -> Allocator {
    let mut options = Options::default();
    change(&mut options);
    Allocator::new(options)
}

/// Includes reading the function, finding its loops and estimating its frequencies.
fn trace_building(criterion: &mut Criterion, set: &str, problems: &[Problem]) {
    let mut group = group(criterion, format!("traces/{set}"), problems);
    for &builder in TraceBuilding::ALL {
        let mut allocator = allocator(|options| options.trace_building = builder);
        time(&mut group, &builder.to_string(), problems, |problem| {
            black_box(allocator.build_traces(problem, None).unwrap());
        });
    }
}

fn allocation(criterion: &mut Criterion, set: &str, problems: &[Problem]) {
    let mut group = group(criterion, format!("allocation/{set}"), problems);
    let builders = TraceBuilding::ALL.iter().map(|&builder| {
        (
            builder.to_string(),
            allocator(|options| options.trace_building = builder),
        )
    });
    let quickest = PolicyKind::BottomUpOnly;
    for (name, mut allocator) in builders.chain([(
        quickest.to_string(),
        allocator(|options| options.policy = quickest),
    )]) {
        time(
            &mut group,
            &format!("tracera-{name}"),
            problems,
            |problem| {
                black_box(allocator.run(problem, problem.env()).unwrap());
            },
        );
    }
    for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
        let options = RegallocOptions {
            algorithm,
            ..RegallocOptions::default()
        };
        let mut context = Ctx::default();
        time(&mut group, &format!("{algorithm:?}"), problems, |problem| {
            black_box(
                regalloc2::run_with_ctx(problem, problem.env(), &options, &mut context).unwrap(),
            );
        });
    }
}

fn main() -> Result<()> {
    let sets = match env::var_os("TRACERA_BENCH_DATA").map(PathBuf::from) {
        Some(folder) => vec![(lir_files(&folder)?, folder)],
        None => {
            let files = lir_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/data"))?;
            files
                .into_iter()
                .map(|file| (vec![file.clone()], file))
                .collect()
        }
    };
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for (files, path) in sets {
        let (set, problems) = (
            path.file_stem().unwrap_or_default().to_string_lossy(),
            read(&files)?,
        );
        trace_building(&mut criterion, &set, &problems);
        allocation(&mut criterion, &set, &problems);
    }
    criterion.final_summary();
    Ok(())
}
