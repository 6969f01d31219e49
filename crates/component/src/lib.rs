//! Runs a compiled component with WASI 0.2.
//!
//! This is a crate of its own because WASI's generic bindings are slow to build. Here they are built
//! once and unoptimised, not again with each change to tracera.

use std::time::{Duration, Instant};
use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Result, Store};
use wasmtime_wasi::p2::bindings::sync::Command;
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};

struct Host(WasiCtx, ResourceTable);

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Host(ctx, table) = self;
        WasiCtxView { ctx, table }
    }
}

/// Calls the export `wasi:cli/run`, and gives the exit status and the time of that call. Fuel and
/// epochs, if they are on, never run out. A trap is an error.
pub fn run(component: &Component, wasi: WasiCtx) -> Result<(i32, Duration)> {
    let engine = component.engine();
    let mut store = Store::new(engine, Host(wasi, ResourceTable::new()));
    store.set_epoch_deadline(1);
    if engine.get_consume_fuel() {
        store.set_fuel(u64::MAX)?;
    }
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    let command = Command::instantiate(&mut store, component, &linker)?;

    let start = Instant::now();
    let status = match command.wasi_cli_run().call_run(&mut store) {
        Ok(result) => i32::from(result.is_err()),
        Err(error) => error.downcast::<I32Exit>()?.0,
    };
    Ok((status, start.elapsed()))
}
