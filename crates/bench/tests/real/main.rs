//! Real programs and the specification's scripts, compiled through tracera.
//!
//! They need `scripts/fetch-testbed` and `scripts/build-runner`, which `scripts/test` calls. The
//! variable `TRACERA_LONG=1` selects the long form.

mod aarch64;
mod faults;
mod modules;
mod programs;
mod shapes;
mod spec;

use anyhow::{Context, Result};
use regalloc2::socket::Plug;
use testbed::{Program, SUITE};
use tracera::{Options, PolicyKind, TraceBuilding};
use tracera_host::contender::Contender;
use tracera_host::{names, socket};
use wasmtime::{Config, Engine};

fn is_long() -> bool {
    std::env::var_os("TRACERA_LONG").is_some_and(|value| value == "1")
}

/// The options that choose each trace builder, the default first.
fn builders() -> Vec<String> {
    TraceBuilding::ALL
        .iter()
        .map(|builder| format!("TraceBuilding={builder}"))
        .collect()
}

/// The options that choose each policy but the default.
fn policies() -> Vec<String> {
    let others = PolicyKind::ALL
        .iter()
        .filter(|&&policy| policy != Options::default().policy);
    others
        .map(|policy| format!("TraceRAPolicy={policy}"))
        .collect()
}

/// Each builder, the bottom-up strategy and stress; in the long form, every policy too.
fn settings() -> Vec<String> {
    let policies = if is_long() {
        policies()
    } else {
        vec!["TraceRAPolicy=BottomUpOnly".into()]
    };
    [builders(), policies, vec!["Stress=1".into()]].concat()
}

/// tracera with `options`, under its checker.
fn checked(options: &str) -> Plug {
    Contender::Trace(options.parse().expect("valid options")).plug_with_check(true)
}

/// The suite with the least work. The quick form leaves out the programs that are slow to build or compile.
fn suite() -> impl Iterator<Item = Program> {
    let chosen = SUITE
        .into_iter()
        .filter(|program| is_long() || program.quick);
    chosen.map(|program| Program { work: 1, ..program })
}

/// The artifact of the test bed's `module`.
fn compile(module: &str, config: &Config, plug: Plug) -> Result<Vec<u8>> {
    let (engine, bytes) = (Engine::new(config)?, testbed::read(module)?);
    names::listen();
    let compiled = socket::with_plug(plug, || Ok(engine.precompile_module(&bytes)?));
    compiled.with_context(|| format!("compiling {module}"))
}
