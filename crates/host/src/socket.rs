//! Borrows Cranelift's socket for one piece of work, and turns a failure inside it into an error.
//!
//! The socket is one per process, so users take turns. Cranelift has no way to report a failed
//! allocation but a panic, so a failure unwinds through it and is caught here.

use crate::names;
use anyhow::{Result, anyhow};
use regalloc2::RegAllocError;
use regalloc2::socket::{self, Plug, Request};
use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use tracera::lir::Problem;

static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    /// The function that this thread last [`refused`].
    static REFUSED: Cell<Option<Problem>> = const { Cell::new(None) };
}

/// A panic that began in the socket.
#[derive(Debug)]
pub struct Failure {
    /// The symbol of the function, if it is known.
    pub symbol: String,
    /// What went wrong.
    pub message: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.symbol.as_str() {
            "" => f.write_str(&self.message),
            symbol => write!(f, "in {symbol}: {}", self.message),
        }
    }
}

impl std::error::Error for Failure {}

/// Runs `work` with `plug` in the socket. `work` must not call this function or [`plug_of`].
pub fn with_plug<T>(plug: Plug, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let guarded: Plug = Arc::new(move |request| {
        if names::expects_refusal() {
            REFUSED.set(Some(Problem::capture(request.function, request.env)));
            return Err(RegAllocError::TooManyLiveRegs);
        }
        let message = match catch_unwind(AssertUnwindSafe(|| plug(request))) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => format!("register allocation failed: {error}"),
            Err(panic) => message_of(&*panic),
        };
        let symbol = names::current();
        resume_unwind(Box::new(Failure { symbol, message }))
    });
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let before = socket::replace(Some(guarded));
    let result = catch_unwind(AssertUnwindSafe(work));
    socket::replace(before);
    result.unwrap_or_else(|panic| {
        Err(match panic.downcast::<Failure>() {
            Ok(failure) => anyhow!(*failure),
            Err(panic) => anyhow!("the compiler gave up: {}", message_of(&*panic)),
        })
    })
}

/// From inside [`with_plug`] or its plug, runs `compile` as far as allocation, which is refused.
/// Returns Cranelift's text of the function, and the function. The logger must [`names::listen`].
pub fn refused(compile: impl FnOnce()) -> Option<(String, Problem)> {
    names::refused_code(compile).zip(REFUSED.take())
}

/// The plug that `install` puts into the socket. The socket is left as it was.
pub fn plug_of(install: impl FnOnce()) -> Plug {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let before = socket::current();
    install();
    socket::replace(before).expect("`install` fills the socket")
}

/// A plug that runs `plug`, then shows `observe` the result, unless the function was refused.
pub fn after(plug: Plug, observe: impl Fn(&Request<'_>) + Send + Sync + 'static) -> Plug {
    Arc::new(move |request| {
        plug(request)?;
        if !tracera::refusal::is(request.output) {
            observe(request);
        }
        Ok(())
    })
}

/// A plug that runs `plug`, then tracera's checker.
pub fn checked(plug: Plug) -> Plug {
    after(plug, |request| {
        if let Err(error) = tracera::check::check(request.function, request.env, request.output) {
            fail(format!("the checker rejects the allocation: {error}"));
        }
    })
}

/// From inside a plug, ends the work of [`with_plug`] with an error.
pub fn fail(message: String) -> ! {
    resume_unwind(Box::new(message))
}

/// The text of a panic.
pub fn message_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("a panic without a message").to_owned()
}
