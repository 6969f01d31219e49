//! Shows what an allocator did: a ranking of functions, the traces, a listing and a page.
//!
//! A function's name is the user's text, so each format escapes it in its own way.

mod charges;
mod figures;
mod json;
pub mod listing;
mod outline;
pub mod page;
mod places;
pub mod ranking;
mod solution;
pub mod traces;

pub use outline::Outline;
pub use solution::{
    Account, Solution, allocate, allocate_beside, allocate_timed, strategies, verify,
};

use crate::demangle::demangle;
use crate::progress;
use anyhow::{Context, Result};
use rayon::prelude::*;
use regalloc2::{Operand, VReg};
use std::borrow::Borrow;
use std::io::Write;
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

/// Tells on standard error why a function has no figures for a peer.
pub fn note_failure(problem: &Problem, error: &anyhow::Error) {
    // The result matters more than a closed standard error.
    _ = writeln!(std::io::stderr(), "note: in {}: {error:#}", title(problem));
}

/// An operand that only names a reserved register has no value.
fn value_of(operand: &Operand) -> Option<VReg> {
    (operand.as_fixed_nonallocatable().is_none()).then(|| operand.vreg())
}

/// A spreadsheet runs a cell that looks like a formula, quoted or not, unless `'` comes first.
fn spreadsheet_text(text: &str) -> String {
    let formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if formula { "'" } else { "" })
}
