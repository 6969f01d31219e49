//! What the tests, the fuzz targets and the scaling benchmark share.

// Each of them uses only a part.
#![allow(dead_code)]

pub mod dice;
pub mod generate;
mod graph;
pub mod judge;
mod operands;
pub mod peer;
pub mod raw;
pub mod shrink;
pub mod solver;

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// The seeds to try: `TRACERA_SEEDS` (`N` or `FROM..TO`), else the first `quick`, or a hundred
/// times as many with `TRACERA_LONG=1`.
pub fn seeds(quick: u64) -> Range<u64> {
    let number = |text: &str| text.parse().expect("TRACERA_SEEDS is N or FROM..TO");
    match std::env::var("TRACERA_SEEDS") {
        Ok(text) => match text.split_once("..") {
            Some((from, to)) => number(from)..number(to),
            None => number(&text)..number(&text) + 1,
        },
        Err(_) if std::env::var("TRACERA_LONG").is_ok_and(|long| long == "1") => 0..quick * 100,
        Err(_) => 0..quick,
    }
}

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
