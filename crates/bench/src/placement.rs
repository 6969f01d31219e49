//! Where code falls moves a program's time by 20% and more, the same way in every round. So each time
//! is a mean over four *placements*, with 0, 8, 16 and 24 bytes of no-ops before every prologue.
//! Functions are aligned to 32 bytes.

use anyhow::Result;
use wasmtime::{Config, Engine};

/// The number of placements.
pub const COUNT: usize = 4;

/// An engine for each placement. The Cranelift of `scripts/peer` takes it from a flag that is
/// otherwise for fuzzers, so Wasmtime's cache keys tell placements apart.
pub fn engines(config: &Config) -> Result<Vec<Engine>> {
    let engine = |placement: usize| {
        let mut config = config.clone();
        // SAFETY: padding changes no behaviour.
        unsafe { config.cranelift_flag_set("bb_padding_log2_minus_one", &placement.to_string()) };
        Ok(Engine::new(&config)?)
    };
    (0..COUNT).map(engine).collect()
}

/// The mean of each [`COUNT`] of `times`.
pub fn means(times: &[f64]) -> Vec<f64> {
    let mean = |times: &[f64]| times.iter().sum::<f64>() / COUNT as f64;
    times.chunks(COUNT).map(mean).collect()
}
