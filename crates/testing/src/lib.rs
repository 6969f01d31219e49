//! What the tests, the fuzz targets and the benchmarks share.

pub mod case;
pub mod damage;
pub mod dice;
pub mod generate;
mod graph;
pub mod interpreter;
pub mod jit;
pub mod judge;
pub mod llvm;
pub mod marks;
pub mod mutate;
mod operands;
pub mod peer;
pub mod permute;
pub mod raw;
mod scope;
mod seeds;
pub mod shapes;
pub mod solver;
pub mod written;

pub use seeds::seeds;

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// Inside [`caught`]: what the panic said, if there was one.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Turns a panic into an error with its place and message, and keeps it quiet.
pub fn caught<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANIC.with_borrow_mut(|text| match text {
                Some(text) => *text = info.to_string(),
                None => usual(info),
            })
        }));
    });
    let outer = PANIC.replace(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let text = PANIC.replace(outer);
    result.unwrap_or_else(|_| Err(text.unwrap_or_default()))
}
