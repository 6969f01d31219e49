//! The guard for code quality, and the properties that keep it from depending on accidents.
//!
//! `figures.txt` records what each case costs. `scripts/accept-quality` writes it anew.

mod callee_saved;
mod edges;
mod order;
mod shapes;
mod slots;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tracera::cost::{self, Counts, MoveKind};
use tracera::lir::Problem;
use tracera::regalloc2::{Block, Edit, Function, Output};
use tracera::target::Target;
use tracera::{Allocator, Profile};
use tracera_testing::case::parse;
use tracera_testing::raw::Raw;

const POLICIES: [&str; 2] = ["Default", "BottomUpOnly"];
const COLUMNS: [&str; 3] = ["inserted", "cost", "frame"];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/library/quality")
}

/// Functions as Cranelift lowers them, in the block order of 0.139. Most have real block counts.
fn real_functions() -> Vec<Problem> {
    let files = std::fs::read_dir(folder().join("functions")).unwrap();
    let read = |path| parse(&std::fs::read_to_string(path).unwrap());
    let functions: Vec<_> = files.map(|file| read(file.unwrap().path())).collect();
    assert!(!functions.is_empty());
    functions
}

/// How often each block runs: as counted, or else eight times per loop around it. Neither depends on
/// the estimate that is being judged.
fn weights(problem: &Problem, allocator: &Allocator) -> Vec<f32> {
    if let Some(Profile::BlockCounts(counts)) = problem.profile() {
        let calls = counts[problem.entry_block().index()];
        return counts.iter().map(|count| (count / calls) as f32).collect();
    }
    let graph = allocator.traces().graph();
    let blocks = (0..problem.num_blocks()).map(Block::new);
    blocks
        .map(|block| 8f32.powi(graph.loop_depth(block) as i32))
        .collect()
}

/// How many registers the prologue saves.
fn saves(target: Target, output: &Output) -> usize {
    let moved = output.edits.iter().map(|(_, Edit::Move { to, .. })| to);
    let regs = output
        .allocs
        .iter()
        .chain(moved)
        .filter_map(|place| place.as_reg());
    let mut saved: Vec<_> = regs
        .filter(|&reg| !target.call_clobbers().contains(reg))
        .collect();
    saved.sort_unstable();
    saved.dedup();
    saved.len()
}

/// The figures of `COLUMNS`. The allocator is not shown the counts.
fn measure(problem: &Problem, policy: &str) -> [u64; 3] {
    let options = format!("TraceRAPolicy={policy} Check=true");
    let mut allocator = Allocator::new(options.parse().unwrap());
    let output = allocator.run(problem, problem.env()).unwrap().clone();
    let counts = Counts::of(problem, problem.env(), &output);
    let score = cost::score(
        problem,
        problem.env(),
        &output,
        &weights(problem, &allocator),
    );
    let saves = saves(problem.target().unwrap(), &output);
    let saving = saves as f64 * (MoveKind::Spill.weight() + MoveKind::Reload.weight());
    [
        counts.moves + counts.spills + counts.reloads,
        (10.0 * (score + saving)).round() as u64,
        (output.num_spillslots + saves) as u64,
    ]
}

fn measure_all() -> BTreeMap<String, [u64; 3]> {
    let mut cases = shapes::all();
    for problem in real_functions() {
        let raw = Raw::of(&problem);
        let mut depth_first = order::renumbered(&raw, &raw.reverse_postorder());
        depth_first.set_target(problem.target());
        depth_first.set_name(format!("{}-depth-first", problem.name()));
        cases.extend([problem, depth_first]);
    }
    let rows = cases.iter().flat_map(|problem| {
        POLICIES.map(|policy| {
            (
                format!("{}/{policy}", problem.name()),
                measure(problem, policy),
            )
        })
    });
    rows.collect()
}

fn print(figures: &BTreeMap<String, [u64; 3]>) -> String {
    let [a, b, c] = COLUMNS;
    let row = |(name, [a, b, c]): (&String, &[u64; 3])| format!("{name:56}{a:9}{b:12}{c:7}\n");
    format!("{:56}{a:>9}{b:>12}{c:>7}\n", "case") + &figures.iter().map(row).collect::<String>()
}

#[test]
fn no_figure_is_worse_than_recorded() {
    let (path, found) = (folder().join("figures.txt"), measure_all());
    if std::env::var_os("TRACERA_ACCEPT").is_some() {
        std::fs::write(&path, print(&found)).unwrap();
    }
    let text = std::fs::read_to_string(&path).unwrap();
    let rows = text.lines().skip(1).map(|line| line.split_whitespace());
    let recorded: BTreeMap<&str, Vec<u64>> = rows
        .filter_map(|mut cells| {
            Some((
                cells.next()?,
                cells.map(|cell| cell.parse().unwrap()).collect(),
            ))
        })
        .collect();
    assert!(
        recorded.keys().eq(found.keys()),
        "the cases have changed: run scripts/accept-quality"
    );
    let mut worse = Vec::new();
    for (name, figures) in &found {
        for ((column, now), before) in COLUMNS.iter().zip(figures).zip(&recorded[name.as_str()]) {
            worse.extend((now > before).then(|| format!("{name}: {column} {before} -> {now}")));
        }
    }
    assert!(
        worse.is_empty(),
        "{worse:#?}\nIf that is a fair price, run scripts/accept-quality."
    );
}

fn counts(problem: &Problem) -> Counts {
    let output = tracera::run(problem, problem.env(), &"Check=true".parse().unwrap()).unwrap();
    Counts::of(problem, problem.env(), &output)
}

/// All but a few values are stored before the loop, and the loop itself has no cause to store any.
#[test]
fn values_past_any_number_bring_no_stores_into_a_loop() {
    for live in [500, 520, 3000, 20_000] {
        let problem = shapes::many_live(Target::X86_64SystemV, live);
        let mut allocator = Allocator::default();
        let output = allocator.run(&problem, problem.env()).unwrap().clone();
        let graph = allocator.traces().graph();
        for &block in graph
            .reverse_postorder()
            .iter()
            .filter(|&&block| graph.loop_depth(block) > 0)
        {
            assert_eq!(
                Counts::of_block(&problem, problem.env(), &output, block).spills,
                0,
                "{live}"
            );
        }
        let all = Counts::of(&problem, problem.env(), &output);
        assert!(all.spills <= all.reloads, "{live}: {all:?}");
    }
}

#[test]
fn an_interpreter_does_not_store_and_reload_its_variables_on_every_trip() {
    let problem = shapes::latched_interpreter(Target::X86_64SystemV, 200);
    let mut allocator = Allocator::default();
    let output = allocator.run(&problem, problem.env()).unwrap().clone();
    let graph = allocator.traces().graph();
    let most = allocator.frequencies().iter().copied().fold(0.0, f32::max);
    let on_every_trip: u64 = (graph.reverse_postorder().iter())
        .filter(|&&block| graph.frequency(block) > 0.4 * most)
        .map(|&block| Counts::of_block(&problem, problem.env(), &output, block))
        .map(|counts| counts.spills + counts.reloads)
        .sum();
    assert_eq!(on_every_trip, 0);
}

#[test]
fn an_argument_that_seeds_a_counter_stays_in_a_register() {
    for target in shapes::TARGETS {
        assert_eq!(counts(&shapes::seeded_counter(target)).spills, 0);
    }
}

#[test]
fn a_call_in_a_try_is_expected_to_return() {
    let problem = shapes::calls_in_try(Target::Aarch64, 100);
    let mut allocator = Allocator::default();
    let first = allocator
        .build_traces(&problem, None)
        .unwrap()
        .get(0)
        .unwrap();
    assert!(
        first.blocks().len() > 100 && first.min_frequency() >= 1.0,
        "{first}"
    );
}
