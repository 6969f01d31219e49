//! Any option string is refused with a message, or survives print and parse and can be used.

#![no_main]

use std::sync::LazyLock;
use tracera::Options;
use tracera::lir::Problem;

static LOOP: LazyLock<Problem> = LazyLock::new(|| {
    let text = "registers p0-p2
        block0:\n v0, v1 = args\n jump block1(v0)
        block1(v2):\n branch v2, block2, block3
        block2:\n v3@p0 = call v1@p0 clobbers(p1 p2)\n jump block1(v3)
        block3:\n ret v0, v1";
    text.parse().unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<Options>() {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(options) => {
            assert_eq!(options.to_string().parse().ok(), Some(options.clone()));
            let verdict = tracera_testing::judge::judge_any(&*LOOP, LOOP.env(), None, &options);
            assert_eq!(verdict, Ok(true));
        }
    }
});
