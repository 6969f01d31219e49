//! The generated shapes of the benchmarks give under tracera what they give under Ion.

use crate::{checked, is_long};
use anyhow::{Context, Result};
use testbed::shapes::{self, FAMILIES, SEEDS_PER_CYCLE};
use tracera_host::contender::Contender;
use tracera_host::{socket, wasm};
use wasmtime::Module;

#[test]
fn shapes_return_what_they_return_under_ion() -> Result<()> {
    let engine = wasm::engine(None)?;
    let step = if is_long() { 1 } else { 6 };
    for family in FAMILIES {
        let mut zeros = 0;
        for seed in (0..SEEDS_PER_CYCLE).step_by(step) {
            let shape = family.shape(seed);
            let results = |plug| {
                let module = socket::with_plug(plug, || Ok(Module::new(&engine, &shape.text)?))?;
                let ran = wasm::run::run(&module, &shapes::call(50));
                anyhow::Ok(ran.context(shape.name.clone())?.0.results)
            };
            let expected = results(Contender::Ion.plug())?;
            zeros += usize::from(expected == ["0"]);
            for options in ["", "TraceRAPolicy=BottomUpOnly"] {
                assert_eq!(results(checked(options))?, expected, "{}", shape.name);
            }
        }
        // A checksum of 0 compares little. One shape of `short-loops` comes to that, under Ion too.
        assert!(zeros <= 1, "{zeros} shapes of {} return 0", family.name);
    }
    Ok(())
}
