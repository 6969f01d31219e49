use super::*;
use crate::checker::Checker;
use crate::fuzzing::func::{Func, Options, machine_env};
use crate::{Algorithm, Output};
use arbitrary::Unstructured;

fn generate(seed: u64, algorithm: Algorithm) -> Func {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = [0; 40_000];
    let options = Options {
        reused_inputs: true,
        fixed_regs: true,
        fixed_nonallocatable: true,
        clobbers: true,
        callsite_ish_constraints: true,
        // This also turns on debug labels.
        reftypes: matches!(algorithm, Algorithm::Ion),
        num_blocks: 1..=12,
        num_vregs_per_block: 5..=60,
        num_uses_per_inst: 1..=1 + seed as usize % 6,
        ..Options::DEFAULT
    };
    // The generator gives up on some inputs.
    loop {
        random.fill(&mut bytes);
        if let Ok(func) = Func::arbitrary_with_options(&mut Unstructured::new(&bytes), &options) {
            return func;
        }
    }
}

/// The checker sees each value under its own number, so it would notice two that were confused.
#[test]
fn values_that_take_turns_with_a_number_are_allocated_correctly() {
    let seeds = if option_env!("TRACERA_LONG").is_some() {
        5000
    } else {
        30
    };
    let (env, mut tables) = (machine_env(), Tables::default());
    let mut shared = 0;
    for seed in 0..seeds {
        for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
            let func = generate(seed, algorithm);
            let fits = |&room: &usize| Numbering::new(&func, room).is_some();
            let least = (0..).step_by(4).find(fits).unwrap();
            let narrow = Narrow::within(least, &func, &mut tables).unwrap();
            assert!(published::Function::num_vregs(&narrow) <= least);
            shared += u64::from(!narrow.is_faithful());

            let options = RegallocOptions {
                algorithm,
                validate_ssa: true,
                ..Default::default()
            };
            let (mut ctx, mut output) = (published::Ctx::default(), Output::default());
            narrow.allocate(&env, &options, &mut ctx).unwrap();
            output.swap_with(&mut ctx.output);
            let mut checker = Checker::new(&func, &env);
            checker.prepare(&output);
            let verdict = checker.run();
            assert!(verdict.is_ok(), "seed {seed}, {algorithm:?}: {verdict:?}");
        }
    }
    assert!(shared > seeds, "only {shared} functions shared numbers");
}

#[test]
fn a_function_that_cannot_fit_is_refused() {
    let (func, mut tables) = (generate(0, Algorithm::Ion), Tables::default());
    let refusal = Narrow::within(1, &func, &mut tables).err();
    assert!(matches!(refusal, Some(RegAllocError::TooManyLiveRegs)));
}
