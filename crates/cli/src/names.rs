//! Tells which function the calling thread is compiling, which Cranelift does not pass to the
//! allocator.
//!
//! Wasmtime logs each function's symbol on the thread that is about to compile it, so the
//! program's logger listens for that line. It passes all else on to `env_logger`.

use log::{LevelFilter, Log, Metadata, Record};
use std::cell::RefCell;
use std::sync::Once;

const WASMTIME_COMPILER: &str = "wasmtime_internal_cranelift::compiler";
const ANNOUNCEMENT: &str = "finish compiling ";

thread_local! {
    static SYMBOL: RefCell<String> = const { RefCell::new(String::new()) };
}

struct Listener(env_logger::Logger);

impl Log for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.0.enabled(metadata)
    }

    fn log(&self, record: &Record<'_>) {
        if record.target() == WASMTIME_COMPILER
            && let Some(quoted) = record.args().to_string().strip_prefix(ANNOUNCEMENT)
        {
            announce(quoted.trim_matches('"'));
        }
        self.0.log(record);
    }

    fn flush(&self) {}
}

/// Installs the logger, which prints what the variable `RUST_LOG` asks for.
pub fn install_logger() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let printer =
            env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("off")).build();
        log::set_max_level(printer.filter());
        log::set_boxed_logger(Box::new(Listener(printer))).expect("no other logger is installed");
    });
}

/// Starts to follow Wasmtime's functions. That slows all logging code a little, so timings avoid it.
pub fn listen() {
    install_logger();
    log::set_max_level(LevelFilter::Trace);
}

/// Says what this thread compiles next.
pub fn announce(symbol: &str) {
    SYMBOL.with_borrow_mut(|current| symbol.clone_into(current));
}

/// The symbol last announced on this thread, or nothing.
pub fn current() -> String {
    SYMBOL.with_borrow(String::clone)
}
