//! The steps of a proof are counted, bounded, and few with a good hint.

use tracera::lir::Problem;
use tracera::regalloc2::{Block, Function, Output};
use tracera::target::Target;
use tracera_proof::{Fault, Prover, SPARE_STEPS, STEPS_PER_ELEMENT};
use tracera_testing::shapes::{Carry, SHAPES, elements};
use tracera_testing::written::allocated;

fn unproved(problem: &Problem) -> Output {
    tracera::run(problem, problem.env(), &"Check=false".parse().unwrap()).unwrap()
}

fn steps(problem: &Problem, output: &Output, hint: &[Block]) -> usize {
    let mut prover = Prover::default();
    assert_eq!(
        prover.prove(problem, problem.env(), output, &mut (), hint),
        Ok(())
    );
    prover.steps()
}

#[test]
fn with_a_hint_claims_skip_what_does_not_write_their_slot() {
    let shapes = SHAPES
        .iter()
        .filter(|shape| shape.0.starts_with("live across") || shape.0.starts_with("loops around"));
    let shapes = shapes.map(|shape| {
        (
            shape.0.to_owned(),
            shape.problem(Target::X86_64SystemV, 3000),
        )
    });
    let loops = Carry::all().map(|carry| {
        (
            format!("{carry:?}"),
            carry.problem(Target::X86_64SystemV, 3000),
        )
    });
    for (name, problem) in shapes.chain(loops) {
        let each = steps(
            &problem,
            &unproved(&problem),
            &tracera::check::hint(&problem),
        ) / elements(&problem);
        assert!(each < 8, "{name}: {each} steps per element");
    }
}

#[test]
fn without_a_hint_the_prover_gives_up_at_its_bound_unless_it_is_patient() {
    let shape = SHAPES
        .iter()
        .find(|shape| shape.0 == "live across branches")
        .unwrap();
    let problem = shape.problem(Target::X86_64SystemV, 8000);
    let (output, mut prover) = (unproved(&problem), Prover::default());
    let error = prover
        .prove(&problem, problem.env(), &output, &mut (), &[])
        .unwrap_err();
    assert_eq!((error.fault(), error.inst()), (&Fault::TooCostly, None));
    let edges: usize = (0..problem.num_blocks())
        .map(|block| problem.block_succs(Block::new(block)).len())
        .sum();
    let size = elements(&problem) - problem.num_insts() + edges + output.edits.len();
    assert_eq!((STEPS_PER_ELEMENT, SPARE_STEPS), (128, 4_194_304));
    assert_eq!(prover.steps(), size * STEPS_PER_ELEMENT + SPARE_STEPS + 1);
    assert_eq!(
        Prover::patient().prove(&problem, problem.env(), &output, &mut (), &[]),
        Ok(())
    );
}

#[test]
fn a_second_name_for_a_term_costs_more_than_a_step() {
    let steps_for = |uses| {
        let text = format!(
            "block0:\n v0 = op ; p0\n jump block1(v0, v0) ;\nblock1(v1, v2):\n ret {uses} ; p0 p0 p0"
        );
        let (problem, output) = allocated(&text);
        steps(&problem, &output, &[])
    };
    assert_eq!(["v1, v1, v1", "v0, v1, v2"].map(steps_for), [1, 3 + 2 * 64]);
}

#[test]
fn a_block_with_one_way_in_takes_no_step() {
    let (problem, output) =
        allocated("block0:\n v0 = op ; p0\n jump block1 ;\nblock1:\n ret v0 ; p0");
    assert_eq!(steps(&problem, &output, &[]), 0);
}
