//! Runs a compiled module with WASI preview 1.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};
use wasmtime::{Config, Func, FuncType, Instance, Linker, Module, Store, Val, ValType};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

/// The most that a program may print when its output is kept.
const MAX_OUTPUT: usize = 1 << 30;

const RUBY_INIT: &str = "ruby-init: func(args: list<string>) -> ()";
const RUBY_EVAL: &str =
    "rb-eval-string-protect: func(str: string) -> tuple<handle<rb-abi-value>, s32>";

/// Wasmtime's defaults, with every finished proposal on.
pub fn config() -> Config {
    let mut config = Config::new();
    config
        .wasm_custom_page_sizes(true)
        .wasm_exceptions(true)
        .wasm_function_references(true)
        .wasm_gc(true)
        .wasm_wide_arithmetic(true)
        .shared_memory(true);
    config
}

/// What to run, and what it may see.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Call {
    /// The exported function to call in place of `_start`. It takes `args` as its parameters.
    pub invoke: Option<String>,
    /// If set, the module is the test bed's Ruby, a library made for a JavaScript host, and this
    /// is the script for it to evaluate.
    pub ruby_script: Option<String>,
    /// What the program is told is its own name.
    pub program: String,
    /// The program's arguments.
    pub args: Vec<String>,
    /// Folders that it may use, each `HOST` or `HOST::GUEST`.
    pub dirs: Vec<String>,
    /// If set, the program reads this and its output is kept. If not, it uses this process's streams.
    pub stdin: Option<Vec<u8>>,
}

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The exit status.
    pub status: i32,
    /// The results of the invoked function.
    pub results: Vec<String>,
    /// Its standard output, if that was kept.
    pub stdout: Vec<u8>,
    /// Its standard error, if that was kept.
    pub stderr: Vec<u8>,
}

/// Where a program's output is kept.
pub struct Streams {
    stdout: MemoryOutputPipe,
    stderr: MemoryOutputPipe,
}

impl Streams {
    /// The end of a run that wrote here.
    pub fn outcome(&self, status: i32, results: Vec<String>) -> Outcome {
        Outcome {
            status,
            results,
            stdout: self.stdout.contents().into(),
            stderr: self.stderr.contents().into(),
        }
    }
}

/// What `call` lets a program see.
pub fn wasi(call: &Call) -> Result<(WasiCtxBuilder, Streams)> {
    let (stdout, stderr) = (
        MemoryOutputPipe::new(MAX_OUTPUT),
        MemoryOutputPipe::new(MAX_OUTPUT),
    );
    let mut wasi = WasiCtxBuilder::new();
    wasi.allow_blocking_current_thread(true)
        .arg(&call.program)
        .args(&call.args);
    match &call.stdin {
        Some(bytes) => wasi
            .stdin(MemoryInputPipe::new(bytes.clone()))
            .stdout(stdout.clone())
            .stderr(stderr.clone()),
        None => wasi.inherit_stdio(),
    };
    for dir in &call.dirs {
        let (host, guest) = dir.split_once("::").unwrap_or((dir, dir));
        let opened = wasi.preopened_dir(host, guest, FsPerms::ReadWrite);
        opened
            .map_err(anyhow::Error::from)
            .with_context(|| format!("cannot open the folder {host}"))?;
    }
    Ok((wasi, Streams { stdout, stderr }))
}

/// Instantiates `module` and makes the call. The time is that of the call alone. A trap is an error.
pub fn run(module: &Module, call: &Call) -> Result<(Outcome, Duration)> {
    let (mut wasi, streams) = wasi(call)?;
    let mut store = Store::new(module.engine(), wasi.build_p1());
    // With epochs or fuel on, the checks run but the end never comes.
    store.set_epoch_deadline(1);
    if module.engine().get_consume_fuel() {
        store.set_fuel(u64::MAX)?;
    }
    let mut linker = Linker::new(module.engine());
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    if call.ruby_script.is_some() {
        linker.define_unknown_imports_as_default_values(&mut store, module)?;
    }
    let instance = linker.instantiate(&mut store, module)?;

    let function = entry_point(&mut store, instance, call)?;
    let ty = function.ty(&store);
    let params = match &call.ruby_script {
        Some(script) => start_ruby(&mut store, instance, script)?,
        None => parameters(&ty, call)?,
    };
    let mut results = vec![Val::I32(0); ty.results().len()];

    let start = Instant::now();
    let ended = function.call(&mut store, &params, &mut results);
    let time = start.elapsed();
    let (status, results) = match ended {
        Ok(()) => (0, results.iter().map(show_value).collect()),
        Err(error) => match error.downcast_ref::<I32Exit>() {
            Some(exit) => (exit.0, Vec::new()),
            None => return Err(error.into()),
        },
    };
    Ok((streams.outcome(status, results), time))
}

fn entry_point(store: &mut Store<WasiP1Ctx>, instance: Instance, call: &Call) -> Result<Func> {
    let default = if call.ruby_script.is_some() {
        RUBY_EVAL
    } else {
        "_start"
    };
    let name = call.invoke.as_deref().unwrap_or(default);
    let Some(function) = instance.get_func(&mut *store, name) else {
        let exports = instance.module(&*store).exports();
        let functions = exports.filter(|export| export.ty().func().is_some());
        let names: Vec<_> = functions.map(|export| export.name()).take(20).collect();
        ensure!(
            !names.is_empty(),
            "nothing to run: the module exports no function"
        );
        bail!(
            "the module exports no function `{name}`; --invoke can call {}",
            names.join(", ")
        );
    };
    // A WASI reactor must be initialised before any other of its exports is called.
    if let Some(initialize) = instance.get_func(&mut *store, "_initialize")
        && name != "_initialize"
    {
        initialize.call(store, &[], &mut [])?;
    }
    Ok(function)
}

fn parameters(ty: &FuncType, call: &Call) -> Result<Vec<Val>> {
    let args = if call.invoke.is_some() {
        &call.args[..]
    } else {
        &[]
    };
    let wanted = ty.params().len();
    ensure!(
        args.len() == wanted,
        "the function takes {wanted} arguments, but {} were given",
        args.len()
    );
    let params = ty
        .params()
        .zip(args)
        .map(|(ty, text)| parse_value(&ty, text));
    params.collect()
}

/// Starts the interpreter, and gives the parameters with which [`RUBY_EVAL`] evaluates `script`.
fn start_ruby(store: &mut Store<WasiP1Ctx>, instance: Instance, script: &str) -> Result<Vec<Val>> {
    let allocate =
        instance.get_typed_func::<(u32, u32, u32, u32), u32>(&mut *store, "cabi_realloc")?;
    let memory = instance
        .get_memory(&mut *store, "memory")
        .context("the module exports no memory")?;
    let mut copy = |bytes: &[u8]| {
        let address = allocate.call(&mut *store, (0, 0, 4, bytes.len() as u32))?;
        memory.write(&mut *store, address as usize, bytes)?;
        anyhow::Ok(address)
    };
    let (words, mut list) = (["ruby\0", "--disable-gems\0", "-e_=0\0"], Vec::new());
    for word in words {
        list.extend(copy(word.as_bytes())?.to_le_bytes());
        list.extend((word.len() as u32).to_le_bytes());
    }
    let (list, text) = (copy(&list)?, copy(format!("{script}\0").as_bytes())?);
    let init = instance.get_typed_func::<(u32, u32), ()>(&mut *store, RUBY_INIT)?;
    init.call(store, (list, words.len() as u32))?;
    Ok(vec![
        Val::I32(text.cast_signed()),
        Val::I32(script.len() as i32),
    ])
}

fn parse_value(ty: &ValType, text: &str) -> Result<Val> {
    // Integers have no sign in WebAssembly, so both readings are taken.
    let value = match ty {
        ValType::I32 => text
            .parse()
            .or(text.parse().map(u32::cast_signed))
            .ok()
            .map(Val::I32),
        ValType::I64 => text
            .parse()
            .or(text.parse().map(u64::cast_signed))
            .ok()
            .map(Val::I64),
        ValType::F32 => text.parse::<f32>().ok().map(Val::from),
        ValType::F64 => text.parse::<f64>().ok().map(Val::from),
        ValType::V128 => text.parse::<u128>().ok().map(|bits| Val::V128(bits.into())),
        ValType::Ref(_) => bail!("a parameter of type {ty} cannot be given on the command line"),
    };
    value.with_context(|| format!("`{text}` is not a value of type {ty}"))
}

fn show_value(value: &Val) -> String {
    match value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(*bits).to_string(),
        Val::F64(bits) => f64::from_bits(*bits).to_string(),
        Val::V128(bits) => bits.as_u128().to_string(),
        _ if value.ref_().is_some_and(|reference| reference.is_null()) => "null".into(),
        _ => "<reference>".into(),
    }
}
