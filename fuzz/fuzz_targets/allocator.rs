//! The bytes choose options and a function, which is well formed or then damaged.

#![no_main]

use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::{damage::damage, judge};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (wounds, bytes) = bytes.split_at(bytes.len().min(16));
    let (mut wounds, mut dice) = (Dice::Bytes(wounds.iter()), Dice::Bytes(bytes.iter()));
    let options = judge::options(&mut dice);
    let style = dice.pick(&[Style::Plain, Style::Tight, Style::Wild]);
    let mut raw = generate::function(&mut dice, style, 24);
    let verdict = if wounds.one_in(4) {
        damage(&mut wounds, &mut raw);
        judge::judge_any(&raw, &raw.env, raw.profile().as_ref(), &options)
    } else {
        judge::judge(&raw, &options)
    };
    if let Err(message) = verdict {
        panic!("{message}\n; options: {options}\n{}", raw.problem());
    }
});
