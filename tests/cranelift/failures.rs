//! Functions that are malformed or too large.

use crate::fixtures::{CHAIN, Folder, UNDEFINED, child, compile, turn};
use std::panic;
use tracera::Phase;
use tracera::cranelift::{totals, with_allocator};
use tracera::limits::{MAX_FRAME_SIZE, MAX_SLOT_SIZE};
use tracera::lir::Problem;
use tracera::regalloc2::{self, Ctx, RegAllocError, SpillSlot};

#[test]
fn a_malformed_function_panics_with_its_cause() {
    let _turn = turn();
    let panic = panic::catch_unwind(|| compile(UNDEFINED)).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(
        message.contains("block0, inst0: v0 is undefined"),
        "{message}"
    );
}

#[test]
fn a_malformed_function_can_be_captured() {
    let test = "failures::a_malformed_function_panics_with_its_cause";
    assert!(child(test, &[]).err.contains("TRACERA_CAPTURE=FOLDER"));
    let folder = Folder::new("malformed");
    let said = child(test, &[("TRACERA_CAPTURE", &folder.0)]).err;
    assert!(said.contains("is saved as"), "{said}");
    let saved = Vec::from_iter(folder.texts().iter().map(|text| text.parse().ok()));
    assert_eq!(saved, [Some(UNDEFINED.parse::<Problem>().unwrap())]);
}

#[test]
fn a_rejected_allocation_is_replaced_and_counted() {
    let _turn = turn();
    with_allocator(|allocator| allocator.break_phase(Some(Phase::Blocks)));
    let (problem, output) = (CHAIN.parse::<Problem>().unwrap(), compile(CHAIN));
    with_allocator(|allocator| allocator.break_phase(None));
    tracera::check::check(&problem, problem.env(), &output).unwrap();
    let sums = totals();
    assert_eq!(
        (sums.functions, sums.refusals, sums.second_tries),
        (1, 0, 1)
    );
}

#[test]
fn a_second_try_is_reported_and_captured() {
    let test = "failures::a_rejected_allocation_is_replaced_and_counted";
    let folder = Folder::new("second-try");
    let said = child(
        test,
        &[("TRACERA_CAPTURE", &folder.0), ("TRACERA_REPORT", "1")],
    )
    .err;
    for part in [
        "warning: a function needed a second try",
        "is saved as",
        "second tries: 1,",
    ] {
        assert!(said.contains(part), "{said}");
    }
    let saved = Vec::from_iter(folder.texts().iter().map(|text| text.parse().ok()));
    // A `Function` does not tell the names of its instructions.
    let nameless = CHAIN.replace("args", "op").replace("call", "op");
    assert_eq!(saved, [Some(nameless.parse::<Problem>().unwrap())]);
}

/// `crates/cli/tests/huge.rs` shows what Cranelift makes of this.
#[test]
fn a_function_past_the_limits_is_refused_without_a_panic() {
    let _turn = turn();
    let values = (0..MAX_FRAME_SIZE / MAX_SLOT_SIZE + 64).map(|number| format!("v{number}@any"));
    let values = Vec::from_iter(values).join(", ");
    let text = format!(
        "registers p0\nslot_size int={MAX_SLOT_SIZE}\nblock0:\n{values} = args\nret {values}"
    );
    let problem: Problem = text.parse().unwrap();
    let (env, options) = (problem.env(), Default::default());
    let refused = regalloc2::run(&problem, env, &options);
    assert!(matches!(refused, Err(RegAllocError::TooManyLiveRegs)));

    let mut context = Ctx::default();
    let output = regalloc2::run_with_ctx(&problem, env, &options, &mut context).unwrap();
    assert!(output.num_spillslots > SpillSlot::MAX);
    assert!(output.allocs.iter().all(|place| place.is_none()));
    let mut checker = regalloc2::checker::Checker::new(&problem, env);
    checker.prepare(output);
    checker.run().unwrap();

    assert_eq!(compile(CHAIN).num_spillslots, 1);
    let sums = totals();
    assert_eq!(
        (sums.functions, sums.refusals, sums.second_tries),
        (1, 2, 0)
    );
}
