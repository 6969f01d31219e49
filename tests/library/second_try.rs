//! A broken phase costs a second try, and never gives a wrong allocation.

use tracera::regalloc2::Function;
use tracera::{Allocator, ErrorKind, Phase, Reason};
use tracera_testing::case::parse;
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::judge::{self, contents};
use tracera_testing::shapes::SHAPES;
use tracera_testing::{caught, interpreter, jit, peer, permute, seeds};

const CHAIN: &str = "registers p0 p1\nblock0:\n v0@p0 = args\n call clobbers(all)\n ret v0@p1";

fn broken(phase: Phase, options: &str) -> Allocator {
    let mut allocator = Allocator::new(options.parse().unwrap());
    allocator.break_phase(Some(phase));
    allocator
}

#[test]
fn the_second_try_takes_whatever_the_first_does() {
    let mut allocator = broken(Phase::Blocks, "");
    for seed in seeds(3000) {
        let mut dice = Dice::seeded(seed);
        let raw = match dice.below(4) {
            0 => permute::function(&mut dice),
            style => {
                let style = [Style::Plain, Style::Tight, Style::Wild][style - 1];
                generate::function(&mut dice, style, if style == Style::Wild { 2 } else { 12 })
            }
        };
        let is_possible = judge::allocate(&mut Allocator::default(), &raw).is_ok();
        let verdict = caught(|| {
            let output = allocator.run(&raw, &raw.env);
            let output = output.map_err(|error| error.to_string())?;
            peer::check_both(&raw, output)?;
            interpreter::run(&mut dice, &raw, output, (2, 20))
        });
        assert_eq!(
            verdict.is_ok(),
            is_possible,
            "TRACERA_SEEDS={seed} {verdict:?}"
        );
        assert!(!is_possible || allocator.second_try().is_some());
    }
}

#[test]
fn the_second_try_of_large_functions_is_proved_in_linear_time() {
    let mut allocator = broken(Phase::Blocks, "");
    crate::resources::for_each_large_function(20_000, |name, problem| {
        let result = caught(|| Ok(allocator.run(problem, problem.env()).map(drop)));
        assert!(matches!(result, Ok(Ok(()))), "{name}: {result:?}");
        let each = allocator.proof_steps() / tracera_testing::shapes::elements(problem);
        assert!(
            each < crate::resources::FEW_STEPS,
            "{name}: {each} steps per element"
        );
    });
}

#[test]
fn damage_in_any_phase_is_caught_or_harmless() {
    for phase in Phase::ALL {
        let (mut allocator, mut second_tries) = (broken(phase, ""), 0);
        for seed in seeds(300) {
            let mut dice = Dice::seeded(seed);
            let raw = generate::function(&mut dice, Style::Plain, [3, 20][seed as usize % 2]);
            let verdict = caught(|| {
                let output = allocator.run(&raw, &raw.env);
                let output = output.map_err(|error| error.to_string())?;
                peer::check(&raw, output)?;
                interpreter::run(&mut dice, &raw, output, (2, 20))
            });
            // Swapped values can make a function look impossible, which is an error and no wrong code.
            let looks_impossible = |text: &String| text.contains("two values are fixed");
            if !(phase == Phase::Values && verdict.as_ref().is_err_and(looks_impossible)) {
                assert_eq!(verdict, Ok(()), "TRACERA_SEEDS={seed} {phase:?}");
            }
            second_tries += usize::from(allocator.second_try().is_some());
        }
        assert!(second_tries > 0 || seeds(300).count() < 100, "{phase:?}");
    }
}

#[test]
fn a_second_try_tells_its_cause_and_leaves_no_trace_on_the_next_function() {
    let problem = parse(CHAIN);
    let mut allocator = broken(Phase::Resolution, "TraceRAPolicy=LinearScanOnly");
    allocator.record_reasons(true);
    let edits = allocator.run(&problem, problem.env()).unwrap().edits.len();
    let cause = allocator.second_try().unwrap().to_string();
    assert!(cause.contains("inst2: p1i does not hold v0"), "{cause}");
    assert_eq!(allocator.reasons(), vec![Reason::SecondTry; edits]);
    assert_eq!(allocator.traces().len(), problem.num_blocks());

    allocator.break_phase(None);
    let fresh = tracera::run(&problem, problem.env(), allocator.options()).unwrap();
    let again = judge::run(&mut allocator, &problem).unwrap();
    assert_eq!(contents(again), contents(&fresh));
}

#[test]
fn a_panic_is_a_cause() {
    let (problem, mut allocator) = (parse(CHAIN), broken(Phase::Blocks, ""));
    caught(|| Ok(allocator.run(&problem, problem.env()).is_ok())).unwrap();
    let cause = allocator.second_try().unwrap().kind();
    assert!(matches!(cause, ErrorKind::Panic(text) if text.contains("broken on purpose")));
}

#[test]
fn if_the_second_try_fails_too_there_is_an_error_and_no_output() {
    let problem = parse("registers p0\nblock0:\n v0, v1 = args\n ret");
    let mut allocator = broken(Phase::Blocks, "");
    let error = caught(|| Ok(allocator.run(&problem, problem.env()).unwrap_err())).unwrap();
    assert!(
        matches!(error.kind(), ErrorKind::TooFewRegisters(_)),
        "{error}"
    );
    assert!(allocator.second_try().is_some() && allocator.output().allocs.is_empty());
}

#[test]
fn nothing_is_broken_while_the_proof_is_off() {
    let problem = SHAPES[0].problem(tracera::target::Target::Aarch64, 500);
    let right = tracera::run(&problem, problem.env(), &Default::default()).unwrap();
    for phase in Phase::ALL {
        let mut allocator = broken(phase, "Check=false");
        let output = judge::run(&mut allocator, &problem).unwrap();
        assert_eq!(contents(output), contents(&right), "{phase:?}");
    }
}

#[test]
fn code_from_the_jit_layer_runs_rightly_after_a_second_try() {
    for seed in seeds(300) {
        let phase = [Phase::Blocks, Phase::Assignment, Phase::Resolution][seed as usize % 3];
        let verdict = jit::judge_with(&mut Dice::seeded(seed), Some(phase));
        assert!(
            verdict.is_ok(),
            "TRACERA_SEEDS={seed} {}",
            verdict.unwrap_err()
        );
    }
}
