//! No change to an allocation or to its hint makes a wrong one pass.

use tracera::Allocator;
use tracera::regalloc2::Output;
use tracera_proof::{Fault, Prover};
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::raw::Raw;
use tracera_testing::{interpreter, judge, mutate, seeds};

/// Random functions with few registers, and so with many slots, each with its allocation.
fn cases(quick: u64) -> impl Iterator<Item = (u64, Dice<'static>, Raw, Output)> {
    seeds(quick).map(|seed| {
        let mut dice = Dice::seeded(seed);
        let (style, size) = (
            dice.pick(&[Style::Plain, Style::Tight]),
            dice.pick(&[3, 6, 12]),
        );
        let raw = generate::function(&mut dice, style, size);
        let mut options = judge::options(&mut dice);
        (options.stress, options.check) = (seed % 4, false);
        let output = judge::allocate(&mut Allocator::new(options), &raw)
            .unwrap()
            .clone();
        (seed, dice, raw, output)
    })
}

#[test]
fn what_passes_runs_rightly() {
    let (mut prover, mut passed, mut rejected, mut seen_wrong) = (Prover::default(), 0, 0, 0);
    for (seed, mut dice, raw, right) in cases(400) {
        let hint = tracera::check::hint(&raw);
        assert_eq!(
            prover.prove(&raw, &raw.env, &right, &mut (), &hint),
            Ok(()),
            "TRACERA_SEEDS={seed}"
        );
        for _ in 0..12 {
            let mut output = right.clone();
            (0..1 + dice.small(2)).for_each(|_| mutate::output(&mut dice, &mut output));
            let verdict = prover.prove(&raw, &raw.env, &output, &mut (), &hint);
            let mut run = || interpreter::run(&mut dice, &raw, &output, (6, 20));
            match verdict.as_ref().map_err(|error| error.fault()) {
                Ok(()) => {
                    assert_eq!(run(), Ok(()), "TRACERA_SEEDS={seed}");
                    passed += 1;
                }
                Err(Fault::WrongValue(..)) => {
                    rejected += 1;
                    seen_wrong += usize::from(run().is_err());
                }
                Err(_) => {}
            }
        }
    }
    println!("{passed} mutants pass; of {rejected} with a wrong value, a run shows {seen_wrong}");
    // Otherwise the interpreter, or the mutations, would test nothing.
    assert!(seeds(400).count() < 100 || (passed * 4 > rejected && seen_wrong * 4 > rejected * 3));
}

#[test]
fn no_hint_changes_a_verdict() {
    let (mut prover, mut wrong, mut tried) = (Prover::default(), 0, 0);
    for (seed, mut dice, raw, right) in cases(1200).filter(|case| case.3.num_spillslots > 0) {
        let right_hint = tracera::check::hint(&raw);
        for round in 0..8 {
            let (mut output, mut hint) = (right.clone(), right_hint.clone());
            (0..round.min(1)).for_each(|_| mutate::output(&mut dice, &mut output));
            let mut passes =
                |hint: &[_]| prover.prove(&raw, &raw.env, &output, &mut (), hint).is_ok();
            let is_right = passes(&[]);
            for _ in 0..4 {
                assert_eq!(passes(&hint), is_right, "TRACERA_SEEDS={seed} {hint:?}");
                mutate::hint(&mut dice, &mut hint);
                (wrong, tried) = (wrong + usize::from(!is_right), tried + 1);
            }
        }
    }
    println!("{tried} hints, {wrong} of them for a wrong allocation");
    assert!(seeds(1200).count() < 100 || wrong * 4 > tried);
}
