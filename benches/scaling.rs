//! Time per instruction and peak memory per element of the input, as functions grow.
//!
//! `cargo bench --bench scaling -- [WORD] [OPTIONS] [TRIPLE]` prints a Markdown table for the shapes
//! whose name has that word. With `Check=true` the checker's cost is included.

#[path = "../tests/support/shapes.rs"]
mod shapes;

use std::time::{Duration, Instant};
use tracera::lir::Problem;
use tracera::target::Target;
use tracera::{Allocator, Options};

const SIZES: [usize; 3] = [20_000, 200_000, 800_000];
const ROUNDS: usize = 5;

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
        let result = match problem.profile() {
            Some(profile) => self
                .allocator
                .run_with_profile(problem, problem.env(), profile),
            None => self.allocator.run(problem, problem.env()),
        };
        result.expect("every shape can be allocated");
        self.best = self.best.min(start.elapsed());
    }

    fn nanos_per_inst(&self) -> f64 {
        self.best.as_nanos() as f64 / tracera::regalloc2::Function::num_insts(&self.problem) as f64
    }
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
        let mut cases = SIZES.map(|size| Case::new(shape.problem(target, size), &options));
        for _ in 0..ROUNDS {
            cases.iter_mut().for_each(Case::run);
        }
        let [small, large, huge] = cases.each_ref().map(Case::nanos_per_inst);
        let peak = cases
            .iter()
            .map(|case| case.bytes_per_element)
            .fold(0.0, f64::max);
        let (growth, further) = (large / small, huge / small);
        println!(
            "| {} | {small:.0}, {large:.0}, {huge:.0} | {growth:.2}x, {further:.2}x | {peak:.0} |",
            shape.0
        );
    }
    Ok(())
}
