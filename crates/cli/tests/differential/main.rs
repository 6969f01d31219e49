//! Generated programs give the same results and traps under tracera as under Ion.

mod clif;
mod wasm;

use anyhow::Result;
use std::fmt::Debug;
use tracera::{PolicyKind, TraceBuilding};
use tracera_cli::contender::Contender;
use tracera_cli::socket::with_plug;
use tracera_testing::dice::Dice;

/// Runs `work` under Ion, under tracera's defaults, and under the seed's own builder and policy
/// with stress. The checker is on for tracera. Returns what they all gave.
fn agreed<T: PartialEq + Debug>(seed: u64, work: impl Fn() -> Result<Vec<T>>) -> Vec<T> {
    let expected = with_plug(Contender::Ion.plug(), &work);
    let expected = expected.unwrap_or_else(|error| panic!("seed {seed}, Ion: {error:?}"));
    let mut dice = Dice::seeded(seed);
    let (builder, policy) = (dice.pick(TraceBuilding::ALL), dice.pick(PolicyKind::ALL));
    let stressed = format!(
        "TraceBuilding={builder},TraceRAPolicy={policy},Stress={}",
        seed + 1
    );
    for options in ["", &stressed] {
        let plug = Contender::Trace(options.parse().unwrap()).plug_with_check(true);
        let found = with_plug(plug, &work);
        let found = found.unwrap_or_else(|error| panic!("seed {seed}, `{options}`: {error:?}"));
        assert_eq!(found.len(), expected.len(), "seed {seed}, `{options}`");
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "seed {seed}, `{options}`");
        }
    }
    expected
}
