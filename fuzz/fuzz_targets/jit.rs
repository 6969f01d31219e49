//! The bytes choose a target and a function for `jit::Builder`, whose code must run rightly.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(message) =
        tracera_testing::jit::judge(&mut tracera_testing::dice::Dice::Bytes(bytes.iter()))
    {
        panic!("{message}");
    }
});
