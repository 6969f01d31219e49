//! Tells which function the calling thread is compiling, and what its instructions are, neither of
//! which Cranelift passes to the allocator.
//!
//! Wasmtime logs each function's symbol on the thread that is about to compile it, so the
//! program's logger listens for that line. On request it also keeps the IR that Wasmtime logs, and
//! Cranelift's print of a function that cannot be allocated. It passes all on to `env_logger`.

use log::{Level, LevelFilter, Log, Metadata, Record};
use std::cell::{Cell, RefCell};
use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

const WASMTIME_COMPILER: &str = "wasmtime_internal_cranelift::compiler";
const ANNOUNCEMENT: &str = "finish compiling ";
const WASMTIME_TRANSLATOR: &str = "wasmtime_internal_cranelift::translate::func_translator";
const TRANSLATED: &str = "translated Wasm to CLIF:\n";
const CRANELIFT_COMPILER: &str = "cranelift_codegen::machinst::compile";

static KEEPS_TRANSLATIONS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static TRANSLATION: Cell<Option<String>> = const { Cell::new(None) };
    static SYMBOL: RefCell<String> = const { RefCell::new(String::new()) };
    static POSITION: Cell<Option<usize>> = const { Cell::new(None) };
    static EXPECTS_REFUSAL: Cell<bool> = const { Cell::new(false) };
}

/// Takes text up to the end of the first function in it.
struct Printed(String);

impl Write for Printed {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.ends_with("\n}\n") {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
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
            announce(quoted.trim_matches('"'), None);
        }
        if KEEPS_TRANSLATIONS.load(Ordering::Relaxed) && record.target() == WASMTIME_TRANSLATOR {
            TRANSLATION.set(
                record
                    .args()
                    .to_string()
                    .strip_prefix(TRANSLATED)
                    .map(String::from),
            );
        }
        if record.level() == Level::Error
            && record.target() == CRANELIFT_COMPILER
            && EXPECTS_REFUSAL.get()
        {
            let mut printed = Printed(String::new());
            _ = printed.write_fmt(*record.args());
            // Cranelift would panic next. Leaving from here keeps the panic hook out of it.
            resume_unwind(Box::new(printed));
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
            env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("tracera=warn"))
                .build();
        log::set_max_level(printer.filter());
        log::set_boxed_logger(Box::new(Listener(printer))).expect("no other logger is installed");
    });
}

/// Starts to follow Wasmtime's functions. That slows all logging code a little, so timings avoid it.
pub fn listen() {
    install_logger();
    log::set_max_level(LevelFilter::Trace);
}

/// Says what this thread compiles next, and where that stands in its `.clif` file.
pub fn announce(symbol: &str, position: Option<usize>) {
    POSITION.set(position);
    SYMBOL.with_borrow_mut(|current| symbol.clone_into(current));
}

/// The symbol last announced on this thread, or nothing.
pub fn current() -> String {
    SYMBOL.with_borrow(String::clone)
}

/// The position last announced on this thread.
pub fn position() -> Option<usize> {
    POSITION.get()
}

/// From now on, has each thread keep the IR of the WebAssembly function that it last translated.
pub fn keep_translations() {
    KEEPS_TRANSLATIONS.store(true, Ordering::Relaxed);
}

/// The IR that this thread has kept.
pub fn take_translation() -> Option<String> {
    TRANSLATION.take()
}

/// Whether this thread is inside [`refused_code`].
pub fn expects_refusal() -> bool {
    EXPECTS_REFUSAL.get()
}

/// Runs `compile`, whose allocator must refuse the function, and returns Cranelift's text of that
/// function after lowering. The logger must [`listen`].
pub fn refused_code(compile: impl FnOnce()) -> Option<String> {
    EXPECTS_REFUSAL.set(true);
    let ended = catch_unwind(AssertUnwindSafe(compile));
    EXPECTS_REFUSAL.set(false);
    Some(ended.err()?.downcast::<Printed>().ok()?.0)
}
