//! Options for one thread, and for one call with the threads that help it.
//!
//! Wasmtime hands its functions to a pool of threads, and nothing tells the allocator for whom one of
//! them works. So while a call is open, its options are lent to every helper that has none of its own.

use super::choice::Choice;
use super::lock::lock;
use crate::Options;
use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, Ordering};
use std::io::{self, Write};
use std::sync::{Mutex, Once};
use std::thread::{self, ThreadId};
use std::vec::Vec;

std::thread_local! {
    static OWN: RefCell<Option<Options>> = const { RefCell::new(None) };
}

/// The innermost open call of one thread.
struct Loan {
    lender: ThreadId,
    options: Options,
    is_helper: fn() -> bool,
}

static LOANS: Mutex<Vec<Loan>> = Mutex::new(Vec::new());
/// Whether there are any, so that most programs never take the lock.
static IS_LENDING: AtomicBool = AtomicBool::new(false);

/// Makes Cranelift use tracera with `options` on this thread alone, and returns the thread's former
/// options. `None` goes back to the process-wide choice.
///
/// Wasmtime compiles on the threads of a rayon pool unless `parallel_compilation` is off. To give one
/// pool its own options, call this from the pool's `start_handler`.
pub fn set_thread_options(options: Option<Options>) -> Option<Options> {
    OWN.replace(options)
}

/// Uses `options` during `compile`, on this thread and on those for which `is_helper` holds.
#[doc(hidden)]
pub fn with_options_and_helpers<R>(
    options: Options,
    is_helper: fn() -> bool,
    compile: impl FnOnce() -> R,
) -> R {
    struct Restore(Option<Options>, Option<Loan>);
    impl Drop for Restore {
        fn drop(&mut self) {
            OWN.set(self.0.take());
            replace_loan(self.1.take());
        }
    }
    let loan = Loan {
        lender: thread::current().id(),
        options: options.clone(),
        is_helper,
    };
    let _restore = Restore(OWN.replace(Some(options)), replace_loan(Some(loan)));
    compile()
}

fn replace_loan(loan: Option<Loan>) -> Option<Loan> {
    let (mut loans, this) = (lock(&LOANS), thread::current().id());
    let former = loans.extract_if(.., |loan| loan.lender == this).next();
    loans.extend(loan);
    IS_LENDING.store(!loans.is_empty(), Ordering::Release);
    former
}

/// Who allocates on this thread.
pub(super) fn choice<'a>(process: impl FnOnce() -> &'a Choice) -> Choice {
    if let Some(own) = OWN.with_borrow(Option::clone) {
        return Choice::Tracera(own);
    }
    let process = process();
    let is_lending = IS_LENDING.load(Ordering::Acquire);
    let borrowed = is_lending.then(|| borrow(process)).flatten();
    borrowed.map_or_else(|| process.clone(), Choice::Tracera)
}

fn borrow(process: &Choice) -> Option<Options> {
    let (options, is_disputed) = {
        let loans = lock(&LOANS);
        let mut offers = loans.iter().filter(|loan| (loan.is_helper)());
        let options = offers.next()?.options.clone();
        let is_disputed = offers.any(|other| other.options != options);
        (options, is_disputed)
    };
    // The function may be a stranger's, which a caller that knows nothing of this loan is compiling.
    let drops_proof = !options.check && !matches!(process, Choice::Tracera(usual) if !usual.check);
    if is_disputed {
        warn("calls with different options are open at once");
    } else if drops_proof {
        warn("they turn the proof off, which only `install` or the environment can do there");
    }
    (!is_disputed && !drops_proof).then_some(options)
}

#[cold]
fn warn(reason: &str) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        let message = std::format!(
            "the options of `with_options` are not used on rayon's threads, because {reason}. \
             Compile in a pool whose threads call `set_thread_options`."
        );
        log::warn!(target: "tracera", "{message}");
        _ = writeln!(io::stderr(), "tracera: warning: {message}");
    });
}
