//! The bytes choose options and a function that only shuffles its values.

#![no_main]

use tracera_testing::{dice::Dice, judge, permute};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut dice = Dice::Bytes(bytes.iter());
    let (options, raw) = (judge::options(&mut dice), permute::function(&mut dice));
    let verdict = judge::judge(&raw, &options);
    assert_eq!(
        verdict,
        Ok(true),
        "\n; options: {options}\n{}",
        raw.problem()
    );
});
