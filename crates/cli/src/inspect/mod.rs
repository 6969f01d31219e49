//! Shows what an allocator did: the traces, a listing and a page.
//!
//! A function's name is the user's text, so each format escapes it in its own way.

mod contents;
pub mod listing;
mod outline;
pub mod page;
mod solution;
pub mod traces;

pub use outline::Outline;
pub use solution::{Solution, allocate};

use crate::progress;
use anyhow::{Context, Result};
use rayon::prelude::*;
use regalloc2::{Allocation, PReg};
use tracera::lir::Problem;
use tracera::{Allocator, Options};

/// Does `work` on each problem, on all cores. The first failure is reported, with its function.
pub fn each<'a, T: Send>(
    problems: &'a [Problem],
    options: &Options,
    work: impl Fn(&mut Allocator, &'a Problem) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let bar = progress::bar(problems.len() as u64, "allocating");
    let results: Vec<_> = (problems.par_iter())
        .map_init(
            || Allocator::new(options.clone()),
            |allocator, problem| {
                bar.inc(1);
                work(allocator, problem).with_context(|| format!("in {}", title(problem)))
            },
        )
        .collect();
    results.into_iter().collect()
}

/// Names a function on one line, without any character that a terminal would obey.
fn title(problem: &Problem) -> String {
    match problem.name() {
        "" => "the function".into(),
        name => format!("function {name:?}"),
    }
}

fn reg_name(problem: &Problem, reg: PReg) -> String {
    let name = problem.target().and_then(|target| target.reg_name(reg));
    name.map_or_else(
        || reg.to_string().trim_end_matches('i').into(),
        String::from,
    )
}

fn place_name(problem: &Problem, place: Allocation) -> String {
    match (place.as_reg(), place.as_stack()) {
        (Some(reg), _) => reg_name(problem, reg),
        (_, Some(slot)) => format!("slot{}", slot.index()),
        _ => "nowhere".into(),
    }
}

/// A frequency or a cost, to about three digits.
fn figure(number: impl Into<f64>) -> String {
    match number.into() {
        0.0 => "0".into(),
        number @ 0.1..100.0 => format!("{number:.2}"),
        number @ 0.001..0.1 => format!("{number:.4}"),
        number @ 100.0..1e7 => format!("{number:.0}"),
        number => format!("{number:.2e}"),
    }
}
