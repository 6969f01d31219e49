//! The proof accepts right allocations and rejects wrong ones, whatever the hint, and in linear time.
//!
//! `scripts/mutate-proof` runs these tests, and no others, on each mutant of the crate.

mod cost;
mod input;
mod marks;
mod mutated;
mod rules;

use tracera::lir::Problem;
use tracera::regalloc2::Output;
use tracera_proof::{CheckError, Marks, Prover};
use tracera_testing::written;

/// With a hint and without, which must make no difference.
fn marked_verdict(
    (problem, output): &(Problem, Output),
    marks: &mut impl Marks,
) -> Result<(), CheckError> {
    let mut prover = Prover::default();
    let mut with = |hint: &[_]| prover.prove(problem, problem.env(), output, marks, hint);
    let verdict = with(&[]);
    assert_eq!(
        with(&tracera::check::hint(problem)).is_ok(),
        verdict.is_ok(),
        "{problem}"
    );
    verdict
}

fn verdict(case: &(Problem, Output)) -> Result<(), CheckError> {
    marked_verdict(case, &mut ())
}

/// See [`written::rejects`].
#[track_caller]
fn rejects(text: &str, message: &str) {
    written::rejects(
        |case| verdict(case).map_err(|error| error.to_string()),
        text,
        message,
    );
}

/// As [`rejects`], for the body of one block.
#[track_caller]
fn rejects_block(body: &str, message: &str) {
    rejects(&format!("block0:\n{body}\nret ;"), message);
}
