//! The bytes choose options and a function with references, safepoints, state and constants.

#![no_main]

use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::{judge, marks};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (seed, bytes) = bytes.split_first().unwrap_or((&0, bytes));
    let (mut marker, mut dice) = (Dice::seeded((*seed).into()), Dice::Bytes(bytes.iter()));
    let options = judge::options(&mut dice);
    let style = dice.pick(&[Style::Plain, Style::Tight]);
    let problem = marks::mark(&mut marker, &mut generate::function(&mut dice, style, 16));
    let verdict = marks::judge(&mut marker, &problem, &options);
    if let Err(message) = verdict.and_then(|placement| placement.ok_or("refused".into())) {
        panic!("{message}\n; options: {options}\n{problem}");
    }
});
