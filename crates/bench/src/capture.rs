//! The allocation problems of a module.

use anyhow::{Context, Result};
use std::sync::mpsc;
use tracera::lir::Problem;
use tracera_host::contender::Contender;
use tracera_host::{names, socket};
use wasmtime::Engine;

/// The functions of `wasm` as `engine` lowers them, in no order. Each is named by its symbol.
pub fn functions(engine: &Engine, wasm: &[u8]) -> Result<Vec<Problem>> {
    let (sender, receiver) = mpsc::channel();
    let plug = socket::after(Contender::Fastalloc.plug(), move |request| {
        let mut problem = Problem::capture(request.function, request.env);
        problem.set_name(names::current());
        let sent = sender.send(problem);
        sent.expect("the receiver outlives the compilation");
    });
    names::listen();
    socket::with_plug(plug, || Ok(engine.precompile_module(wasm)?))?;
    Ok(receiver.try_iter().collect())
}

/// The one of [`functions`] whose symbol `is_wanted`.
pub fn function(engine: &Engine, wasm: &[u8], is_wanted: impl Fn(&str) -> bool) -> Result<Problem> {
    let mut all = functions(engine, wasm)?.into_iter();
    (all.find(|problem| is_wanted(problem.name()))).context("the module lacks that function")
}
