//! Time per instruction and peak memory per element of the input, as functions grow.
//!
//! `cargo bench --bench scaling -- [WORD] [OPTIONS] [TRIPLE]` prints a Markdown table for the shapes
//! whose name has that word; `mixes` names the random ones, which choose their own targets, and
//! `carries` the loops that carry many values.
//! With `Check=false` the proof's cost is left out.

use std::time::{Duration, Instant};
use tracera::lir::Problem;
use tracera::target::Target;
use tracera::{Allocator, Options};
use tracera_testing::{judge, shapes};

const SIZES: [usize; 3] = [20_000, 200_000, 800_000];
const ROUNDS: usize = 5;
const MIXES: u64 = 60;

struct Case {
    problem: Problem,
    allocator: Allocator,
    bytes_per_element: f64,
    best: Duration,
}

impl Case {
    /// The first run, on a fresh allocator, gives the peak memory. It includes the output.
    fn new(problem: Problem, options: &Options) -> Self {
        let mut case = Self {
            problem,
            allocator: Allocator::new(options.clone()),
            bytes_per_element: 0.0,
            best: Duration::MAX,
        };
        let peak = allocation_counter::measure(|| case.run()).bytes_max;
        case.bytes_per_element = peak as f64 / shapes::elements(&case.problem) as f64;
        case
    }

    fn run(&mut self) {
        let (problem, start) = (&self.problem, Instant::now());
        let result = judge::run(&mut self.allocator, problem);
        result.expect("every shape can be allocated");
        self.best = self.best.min(start.elapsed());
    }

    fn nanos_per_inst(&self) -> f64 {
        self.best.as_nanos() as f64 / tracera::regalloc2::Function::num_insts(&self.problem) as f64
    }
}

/// One function at each of the sizes.
struct Row {
    name: String,
    nanos: [f64; 3],
    peak: f64,
}

impl Row {
    fn measure(name: String, problem: impl Fn(usize) -> Problem, options: &Options) -> Self {
        let mut cases = SIZES.map(|size| Case::new(problem(size), options));
        for _ in 0..ROUNDS {
            cases.iter_mut().for_each(Case::run);
        }
        let peaks = cases.iter().map(|case| case.bytes_per_element);
        Self {
            name,
            nanos: cases.each_ref().map(Case::nanos_per_inst),
            peak: peaks.fold(0.0, f64::max),
        }
    }

    fn growth(&self, size: usize) -> f64 {
        self.nanos[size] / self.nanos[0]
    }

    fn print(&self) {
        let (Self { name, peak, .. }, [small, large, huge]) = (self, self.nanos);
        let (growth, further) = (self.growth(1), self.growth(2));
        println!(
            "| {name} | {small:.0}, {large:.0}, {huge:.0} | {growth:.2}x, {further:.2}x | {peak:.0} |"
        );
    }
}

/// Prints the median and the worst of a family.
fn summarise(rows: impl Iterator<Item = Row>) {
    let mut rows: Vec<Row> = rows.collect();
    let count = rows.len();
    let mut print = |position: usize, why: &str, key: fn(&Row) -> f64| {
        rows.sort_by(|a, b| key(b).total_cmp(&key(a)));
        let name = format!("{}, {why} of {count}", rows[position].name);
        Row {
            name,
            ..rows[position]
        }
        .print();
    };
    print(count / 2, "the median growth", |row| row.growth(1));
    print(0, "the most growth", |row| row.growth(1));
    print(0, "the most further growth", |row| row.growth(2));
    print(0, "the most memory", |row| row.peak);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut word, mut options, mut target) =
        (String::new(), Options::default(), Target::X86_64SystemV);
    for arg in std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with("--"))
    {
        match arg.parse() {
            Ok(named) => target = named,
            Err(_) if arg.contains('=') => options.apply(&arg)?,
            Err(_) => word = arg,
        }
    }
    println!("| Shape | ns per instruction at {SIZES:?} | Growth | Peak bytes per element |");
    println!("|---|---|---|---|");
    for shape in shapes::SHAPES
        .iter()
        .filter(|shape| shape.0.contains(&word))
    {
        Row::measure(shape.0.into(), |size| shape.problem(target, size), &options).print();
    }
    if "mixes".contains(&word) {
        summarise((0..MIXES).map(|seed| {
            let problem = |size| shapes::Mix::new(seed).problem(size);
            Row::measure(format!("mix {seed}"), problem, &options)
        }));
    }
    if "carries".contains(&word) {
        summarise(shapes::Carry::all().map(|carry| {
            Row::measure(
                format!("{carry:?}"),
                |size| carry.problem(target, size),
                &options,
            )
        }));
    }
    Ok(())
}
