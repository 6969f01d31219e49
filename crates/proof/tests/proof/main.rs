//! The proof accepts right allocations and rejects wrong ones, whatever the hint, and in linear time.
//!
//! `scripts/mutate-proof` runs these tests, and no others, on each mutant of the crate.

mod cost;
mod input;
mod marks;
mod mutated;
mod rules;

use tracera::lir::Problem;
use tracera::regalloc2::{Allocation, Edit, Output};
use tracera_proof::{CheckError, Marks, Prover};
use tracera_testing::written;

/// With a hint and without, which must make no difference. Nor must a scratch register that no move
/// names, though only a machine without one takes the proof's fast path.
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
    let mut env = problem.env().clone();
    let scratch = env.scratch_by_class[0].take().map(Allocation::reg);
    let mut ends = (output.edits.iter()).flat_map(|&(_, Edit::Move { from, to })| [from, to]);
    if !ends.any(|place| Some(place) == scratch) {
        assert_eq!(
            prover.prove(problem, &env, output, marks, &[]),
            verdict,
            "{problem}"
        );
    }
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
