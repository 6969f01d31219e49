//! Any text is refused with a message, or survives print and parse. The allocator then refuses it
//! or allocates it rightly, and so with its marks.

#![no_main]

use tracera::lir::Problem;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<Problem>() {
        Err(error) => assert!(error.to_string().contains(error.message())),
        Ok(problem) => {
            // As text, because a profile may hold a NaN.
            let printed = problem.to_string();
            let again = printed.parse::<Problem>().map(|again| again.to_string());
            assert_eq!(again, Ok(printed));
            let (env, profile) = (problem.env(), problem.profile());
            tracera_testing::judge::judge_any(&problem, env, profile, &Default::default()).unwrap();
            let mut dice = tracera_testing::dice::Dice::seeded(0);
            tracera_testing::marks::judge(&mut dice, &problem, &Default::default()).unwrap();
        }
    }
});
