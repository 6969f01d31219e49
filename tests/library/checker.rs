//! `check` takes any allocator's output, and adds its own rules to the proof's, which are tested with that.

use tracera::check::{CheckError, check};
use tracera::lir::Problem;
use tracera::regalloc2::{Edit, Inst, Output, ProgPoint};
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::raw::Raw;
use tracera_testing::written::{allocated, place, rejects};
use tracera_testing::{peer, seeds};

fn verdict((problem, output): &(Problem, Output)) -> Result<(), CheckError> {
    check(problem, problem.env(), output)
}

#[test]
fn a_move_from_an_undefined_place() {
    let rejects_block = |body: &str, message| {
        let verdict = |case: &_| verdict(case).map_err(|error| error.to_string());
        rejects(verdict, &format!("block0:\n{body}\nret ;"), message);
    };
    rejects_block("v0 = op ; p0\n op ; {p0|p2}>p1", "undefined");
    rejects_block("v0f@any = op ; s0\n op ; s0>{p0f|p0}", "undefined");
    let stale = "v0, v1 = op ; p0 p1\n op clobbers(p1) ;\n op ; {p0|p1}>p2";
    rejects_block(stale, "undefined");
    let borrowed = "v0@any = op ; s0\n op ; p1>s3 s0>p1 p1>s1 s3>p1\n op ; {s1|p1}>p2";
    rejects_block(borrowed, "inst2: a move reads p1i");
}

const STRAIGHT: &str = "block0:\n v0 = op ; p0\n op ; p0>p1\n v1 = op ; p0\n jump block1 ; p1>p2
    block1:\n ret v0 ; p2\ndebug_label 5 v0 0..5\ndebug_label 6 v0 1..3\ndebug_label 6 v1 3..5";

#[test]
fn debug_locations() {
    let wrong_at = |locations: &[(u32, u32, u32, &str)]| {
        let mut case = allocated(STRAIGHT);
        let point = |inst| ProgPoint::before(Inst(inst));
        for &(label, from, to, at) in locations {
            let location = (label, point(from), point(to), place(at));
            case.1.debug_locations.push(location);
        }
        verdict(&case)
            .err()
            .map(|error| error.inst().map(|inst| inst.0))
    };
    assert_eq!(
        wrong_at(&[(5, 1, 3, "p0"), (5, 3, 5, "p1"), (6, 1, 5, "p0")]),
        None
    );
    assert_eq!(
        wrong_at(&[(5, 0, 3, "p0")]),
        Some(Some(0)),
        "not yet defined"
    );
    assert_eq!(wrong_at(&[(5, 1, 5, "p0")]), Some(Some(3)), "overwritten");
    assert_eq!(wrong_at(&[(5, 2, 5, "p2")]), Some(Some(2)), "not yet moved");
    assert_eq!(wrong_at(&[(6, 1, 5, "p1")]), Some(Some(3)), "relabelled");
    assert_eq!(wrong_at(&[(7, 1, 2, "p0")]), Some(Some(1)), "no such label");
    assert_eq!(
        wrong_at(&[(5, 1, 3, "p0"), (5, 2, 5, "p1")]),
        Some(None),
        "overlap"
    );
    assert_eq!(
        wrong_at(&[(6, 1, 2, "p0"), (5, 1, 2, "p0")]),
        Some(None),
        "unsorted"
    );
    assert_eq!(wrong_at(&[(5, 1, 6, "p1")]), Some(None), "past the end");
}

/// Random functions with Ion's allocation, where it makes one that regalloc2's checker accepts.
fn ion_cases(quick: u64) -> impl Iterator<Item = (u64, Dice<'static>, Raw, Output)> {
    seeds(quick).filter_map(|seed| {
        let mut dice = Dice::seeded(seed);
        let raw = generate::function(&mut dice, Style::Plain, 16);
        let output = peer::ion(&raw).ok()?;
        peer::check(&raw, &output).ok()?;
        Some((seed, dice, raw, output))
    })
}

#[test]
fn what_ion_makes_passes() {
    let mut passed = 0;
    for (seed, _, raw, output) in ion_cases(1000) {
        if let Err(error) = check(&raw, &raw.env, &output) {
            let fails = |problem: &Problem| {
                // Ion may never return from a function that is malformed or has no allocation.
                let raw = Raw::of(problem);
                tracera::run(&raw, &raw.env, &Default::default()).is_ok()
                    && peer::ion(&raw).is_ok_and(|output| check(&raw, &raw.env, &output).is_err())
            };
            let raw = Raw::of(&tracera_reduce::shrink(&raw.problem(), fails));
            let output = peer::ion(&raw).unwrap();
            panic!(
                "seed {seed}: {error}\n{}\n{:?} {:?}",
                raw.problem(),
                output.allocs,
                output.edits
            );
        }
        passed += 1;
    }
    assert!(passed * 2 > seeds(1000).count(), "only {passed} functions");
}

#[test]
fn what_regalloc2s_checker_rejects_ours_rejects() {
    let mut rejected = 0;
    for (seed, mut dice, raw, output) in ion_cases(400) {
        for _ in 0..output.edits.len().min(8) {
            let mut output = output.clone();
            let at = dice.below(output.edits.len());
            let Edit::Move { to: other, .. } = output.edits[dice.below(output.edits.len())].1;
            let Edit::Move { from, to } = &mut output.edits[at].1;
            match dice.below(4) {
                0 => *from = other,
                1 => *to = other,
                2 => _ = output.edits.remove(at),
                _ => {
                    let at = dice.below(output.allocs.len());
                    output.allocs[at] = other;
                }
            }
            if check(&raw, &raw.env, &output).is_ok() {
                assert_eq!(peer::check(&raw, &output), Ok(()), "seed {seed}");
            } else {
                rejected += 1;
            }
        }
    }
    assert!(rejected > seeds(400).count(), "only {rejected} mutants");
}
