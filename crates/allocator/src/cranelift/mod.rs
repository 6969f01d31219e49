//! tracera inside Cranelift. The crate `tracera` has the documentation, in its module of this name.
//!
//! The stand-in calls [`serve`] for each function. `choice` says who allocates it, `worker` does the
//! allocation, and `totals`, `report` and `incident` tell of it.

mod choice;
mod environment;
mod identity;
mod incident;
mod lock;
mod report;
mod threads;
mod totals;
mod verify;
mod worker;

use crate::Options;
use choice::Choice;
pub use identity::{VERSION, cache_key};
use regalloc2::flat::Flat;
use regalloc2::socket::{self, Plug};
use regalloc2::{Function, MachineEnv, Output};
use std::string::String;
use std::sync::Arc;
pub use threads::{set_thread_options, with_options_and_helpers};
pub use totals::{Totals, reset_totals, totals};
pub use verify::{VerifyError, verify};
pub use worker::with_allocator;

/// Makes Cranelift use tracera with `options` on every thread, whatever the environment says. A later
/// call replaces them.
pub fn install(options: Options) {
    socket::replace(Some(plug(Choice::Tracera(options))));
}

/// Switches tracera off, whatever the environment says: threads without options of their own use the
/// algorithm that Cranelift's flag names, which is Ion by default.
pub fn uninstall() {
    socket::replace(Some(plug(Choice::Ion)));
}

/// Reads the environment now, so that a wrong value ends the process at its start, and the report
/// comes even if nothing is compiled. Otherwise that waits for the first function. The report names
/// `host`, such as `Wasmtime 48.0.8`.
pub fn start(host: &str) {
    environment::choice();
    report::start(host);
}

/// The [`cache_key`] of what the environment asks for. Ion has one too.
pub fn environment_cache_key() -> String {
    match environment::choice() {
        Choice::Tracera(options) => cache_key(options),
        Choice::Ion => identity::ion_cache_key(),
    }
}

/// What the stand-in calls while the socket is empty. If this gives `false`, Ion is to allocate.
#[doc(hidden)]
#[must_use]
pub fn serve(function: &impl Function, env: &MachineEnv, output: &mut Output) -> bool {
    let flatten = |spare| Flat::new(function, spare);
    serve_under(&|| environment::choice(), (function, &flatten), env, output)
}

fn plug(choice: Choice) -> Plug {
    Arc::new(move |request| {
        let function = (request.function, request.flatten);
        if serve_under(&|| &choice, function, request.env, request.output) {
            return Ok(());
        }
        (request.builtin)(request.algorithm, request.output)
    })
}

/// `process` gives the choice for threads that have no options.
fn serve_under<'a>(
    process: &dyn Fn() -> &'a Choice,
    function: worker::Source<'_>,
    env: &MachineEnv,
    output: &mut Output,
) -> bool {
    let Choice::Tracera(options) = threads::choice(process) else {
        verify::note_ion();
        report::ion_allocates();
        return false;
    };
    report::tracera_allocates(&options);
    let done = worker::allocate(function, env, output, &options);
    totals::add(&done);
    report::add(&done);
    true
}
