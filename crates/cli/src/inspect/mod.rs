//! Shows what an allocator did: a ranking of functions, the traces, a listing and a page.
//!
//! A function's name is the user's text, so each format escapes it in its own way.

mod charges;
mod contents;
mod json;
pub mod listing;
mod outline;
pub mod page;
pub mod ranking;
mod solution;
pub mod traces;

pub use outline::Outline;
pub use solution::{Solution, allocate, allocate_timed, strategies, verify};

use crate::demangle::demangle;
use crate::progress;
use anyhow::{Context, Result};
use rayon::prelude::*;
use regalloc2::{Allocation, Operand, PReg, VReg};
use std::borrow::Borrow;
use tracera::lir::Problem;
use tracera::{Allocator, Options};

/// Does `work` on each problem, on all cores. The first failure is reported, with its function.
pub fn each<'a, P: Borrow<Problem> + Sync, T: Send>(
    problems: &'a [P],
    options: &Options,
    work: impl Fn(&mut Allocator, &'a P) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let bar = progress::bar(problems.len() as u64, "allocating");
    let results: Vec<_> = (problems.par_iter())
        .map_init(
            || Allocator::new(options.clone()),
            |allocator, problem| {
                bar.inc(1);
                work(allocator, problem).with_context(|| format!("in {}", title(problem.borrow())))
            },
        )
        .collect();
    results.into_iter().collect()
}

/// Names a function on one line, without any character that a terminal would obey.
pub fn title(problem: &Problem) -> String {
    match problem.name() {
        "" => "the function".into(),
        name => format!("function {:?}", demangle(name)),
    }
}

/// An operand that only names a reserved register has no value.
fn value_of(operand: &Operand) -> Option<VReg> {
    (operand.as_fixed_nonallocatable().is_none()).then(|| operand.vreg())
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
    let number: f64 = number.into();
    match number.abs() {
        0.0 => "0".into(),
        0.1..100.0 => format!("{number:.2}"),
        0.001..0.1 => format!("{number:.4}"),
        100.0..1e7 => format!("{number:.0}"),
        _ => format!("{number:.2e}"),
    }
}

/// A spreadsheet runs a cell that looks like a formula, quoted or not, unless `'` comes first.
fn spreadsheet_text(text: &str) -> String {
    let formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if formula { "'" } else { "" })
}
