//! The bytes choose a target and a function for `jit::Builder`, whose code must run rightly.

#![no_main]

#[path = "../../tests/support/mod.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(message) = support::jit::judge(&mut support::dice::Dice::Bytes(bytes.iter())) {
        panic!("{message}");
    }
});
