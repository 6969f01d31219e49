//! Functions with more than 2^21 value numbers, which stock Wasmtime compiles. The patch must not
//! take that away, whichever allocator runs. And a function that is too large for anyone must be an
//! ordinary error. With `--nocapture` this prints what each one took.

use anyhow::Result;
use regalloc2::{Inst, OperandKind};
use std::sync::{Arc, mpsc};
use std::time::Instant;
use tracera_cli::contender::Contender;
use tracera_cli::socket;
use wasmtime::{Config, Engine, Instance, Module, Store};

const MODULUS: i64 = 1_000_000_007;
/// Fastalloc gives a slot to every value that it spills.
const STACK: usize = 32 << 20;

/// What allocating the function took.
struct Taken {
    /// Its values, not counting unused numbers.
    values: usize,
    peak_heap: u64,
}

/// Compiles `steps` squarings under the checker, and makes sure of their result. On a new thread
/// the allocator finds none of its buffers.
fn square_repeatedly(steps: usize, contender: Contender) -> Result<Taken> {
    let thread = std::thread::Builder::new().stack_size(2 * STACK);
    thread
        .spawn(move || on_this_thread(steps, contender))?
        .join()
        .unwrap()
}

fn on_this_thread(steps: usize, contender: Contender) -> Result<Taken> {
    let step = "local.get 0 local.get 0 i64.mul local.get 1 i64.rem_s local.set 0\n";
    let body = step.repeat(steps);
    let text =
        format!("(module (func (export \"f\") (param i64 i64) (result i64) {body} local.get 0))");

    let (sender, receiver) = mpsc::channel();
    let inner = contender.plug();
    let plug = socket::checked(Arc::new(move |request| {
        let (start, mut result) = (Instant::now(), Ok(()));
        let peak_heap = allocation_counter::measure(|| result = inner(request)).bytes_max;
        let (time, function) = (start.elapsed(), request.function);
        if function.num_vregs() > 1 << 21 {
            let operands =
                (0..function.num_insts()).flat_map(|inst| function.inst_operands(Inst::new(inst)));
            let values = operands.filter(|op| op.kind() == OperandKind::Def).count();
            println!(
                "{contender}: {values} values, {time:.2?}, {} MB",
                peak_heap / 1_000_000
            );
            sender.send(Taken { values, peak_heap }).unwrap();
        }
        result
    }));
    let mut config = Config::new();
    config
        .parallel_compilation(false)
        .max_wasm_stack(STACK)
        .async_stack_size(STACK);
    let engine = Engine::new(&config)?;
    let module = socket::with_plug(plug, || Ok(Module::new(&engine, &text)?))?;

    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &module, &[])?;
    let function = instance.get_typed_func::<(i64, i64), i64>(&mut store, "f")?;
    let expected = (0..steps).fold(3, |value, _| value * value % MODULUS);
    assert_eq!(function.call(&mut store, (3, MODULUS))?, expected);
    Ok(receiver.try_recv()?)
}

#[test]
fn tracera_takes_half_the_memory_of_ion() -> Result<()> {
    let ours = square_repeatedly(400_000, Contender::Trace(Default::default()))?;
    let ion = square_repeatedly(400_000, Contender::Ion)?;
    assert!(ours.peak_heap <= ion.peak_heap / 2);
    Ok(())
}

/// The long form takes nearly the largest body that WebAssembly allows. That has more values than
/// Ion and Fastalloc 0.14 have numbers for.
#[test]
fn every_allocator_takes_the_largest_functions() -> Result<()> {
    if std::env::var_os("TRACERA_LONG").is_none_or(|value| value != "1") {
        return square_repeatedly(400_000, Contender::Fastalloc).map(drop);
    }
    for contender in [
        Contender::Trace(Default::default()),
        Contender::Ion,
        Contender::Fastalloc,
    ] {
        assert!(square_repeatedly(750_000, contender)?.values > 1 << 21);
    }
    Ok(())
}

/// A module of 8 KB whose calls leave 1,100,000 vectors live at once. Each takes 16 units of a frame on riscv64.
#[test]
fn a_frame_past_the_limit_is_an_ordinary_error() -> Result<()> {
    let (vectors, zeros) = (" v128".repeat(1000), "(local.get 0)".repeat(1000));
    let (makes, takes) = ("(call 0)".repeat(1100), "(call 1)".repeat(1100));
    let text = format!(
        "(module (func (result{vectors}) (local v128) {zeros}) (func (param{vectors}))
            (func (export \"f\") {makes} {takes}))"
    );
    let mut config = Config::new();
    config.target("riscv64gc-unknown-linux-gnu")?;
    // SAFETY: the code is never run.
    unsafe { config.cranelift_flag_enable("has_v") };
    let engine = Engine::new(&config)?;
    let plug = Contender::Trace(Default::default()).plug();
    let compiled = socket::with_plug(plug, || Ok(engine.precompile_module(text.as_bytes())))?;
    let message = format!("{:#}", compiled.unwrap_err());
    assert!(
        message.contains("Implementation limit exceeded"),
        "{message}"
    );
    assert_eq!(tracera::cranelift::totals().refusals, 1);
    Ok(())
}
