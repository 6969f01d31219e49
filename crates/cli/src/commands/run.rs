//! `tracera run`.

use crate::args::Common;
use crate::clif::run::Verdict;
use crate::input::{Input, Kind, has_directive};
use crate::selection::Selection;
use crate::settings::Settings;
use crate::unit::{Source, Unit};
use crate::wasm::run::Call;
use crate::{clif, names, output, socket, wasm};
use anyhow::{Result, ensure};
use regalloc2::socket::Plug;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const EXAMPLES: &str = "\
Examples:
  tracera run app.wasm --dir . -- input.txt     a WASI program that may use this folder
  tracera run fib.wat --invoke fib -- 30        call one export and print its results
  tracera run simd.wast --check                 a specification script, with the strictest checks
  tracera run calls.clif -O TraceBuilding=BiDirectional";

/// Run a module, a component, a .wast script, or the `; run:` lines of a .clif file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    guest: Guest,
}

/// How a module is called.
#[derive(clap::Args)]
pub struct Guest {
    /// Call this export in place of `_start`, with ARGS as its parameters
    #[arg(long, value_name = "EXPORT")]
    invoke: Option<String>,

    /// Let the program use this folder, under the name GUEST if one is given; repeatable
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,

    /// The program's arguments
    #[arg(allow_negative_numbers = true)]
    args: Vec<String>,
}

impl Guest {
    /// The call that the flags describe.
    pub fn call(&self, program: &str) -> Call {
        Call {
            invoke: self.invoke.clone(),
            program: program.to_owned(),
            args: self.args.clone(),
            dirs: self.dir.clone(),
            ..Call::default()
        }
    }

    /// Whether any of the flags was given.
    pub fn is_given(&self) -> bool {
        self.invoke.is_some() || !self.dir.is_empty() || !self.args.is_empty()
    }
}

pub fn run(Args { common, guest }: Args) -> Result<ExitCode> {
    let plug = common.contender()?.plug_with_check(common.check);
    common.spare_input(None)?;
    let input = common.input()?;
    let function = common.function.as_deref();
    if input.kind == Kind::Wast {
        ensure!(
            function.is_none() && !guest.is_given(),
            "a script runs whole, and takes no arguments"
        );
        return run_script(&input, plug).map(|()| ExitCode::SUCCESS);
    }
    let unit = Unit::new(&input, &Settings::default())?;
    match &unit.source {
        Source::Wasm(_, engine) => {
            let artifact = unit.compile_named(plug, &unit.select(None))?;
            // SAFETY: this engine has just made the artifact.
            let program = unsafe { wasm::Program::load(engine, &artifact) }?;
            let mut call = guest.call(&input.name);
            call.invoke = call.invoke.or(common.function);
            let (outcome, _) = program.run(&call)?;
            output::write(None, |to| {
                Ok(outcome
                    .results
                    .iter()
                    .try_for_each(|value| writeln!(to, "{value}"))?)
            })?;
            Ok(u8::try_from(outcome.status).map_or(ExitCode::FAILURE, ExitCode::from))
        }
        Source::Clif(file, _) => {
            ensure!(
                guest.dir.is_empty() && guest.args.is_empty(),
                "a .clif file takes its arguments from its `; run:` lines"
            );
            let selection = unit.select(guest.invoke.as_deref().or(function));
            let names = file.functions.iter().map(clif::name_of);
            let found = names.filter(|name| selection.accepts(name)).count();
            selection.require(found, &input.name)?;
            let mut verdicts = Vec::new();
            file.assertions.warn();
            clif::trap::report_in(input.name.clone());
            for isa in clif::run::runnable_isas(file)? {
                let work = || clif::run::run(file, isa, &|name| selection.accepts(name));
                verdicts.extend(socket::with_plug(plug.clone(), work)?.0);
            }
            report(&input, &selection, &verdicts).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn run_script(input: &Input, plug: Plug) -> Result<()> {
    let compiled = Arc::new(AtomicBool::new(false));
    let flag = compiled.clone();
    let plug = socket::after(plug, move |_| flag.store(true, Ordering::Relaxed));
    names::listen();
    socket::with_plug(plug, || {
        wasm::script::run(&wasm::engine(None)?, &input.name, &input.bytes)
    })?;
    let asserts = has_directive(input.text()?, "assert_");
    ensure!(
        asserts || compiled.load(Ordering::Relaxed),
        "nothing to run: {} has no function and no assertion",
        input.name
    );
    output::write(None, |to| Ok(writeln!(to, "{}: passed", input.name)?))
}

fn report(input: &Input, selection: &Selection, verdicts: &[Verdict]) -> Result<()> {
    let passed = clif::run::count_passed(verdicts, &selection.describe(&input.name));
    let written = output::write(None, |to| {
        for verdict in verdicts {
            if let Verdict::Printed(text) = verdict {
                writeln!(to, "{text}")?;
            }
        }
        if let Ok(passed) = passed {
            writeln!(to, "{}: {passed} passed", input.name)?;
        }
        Ok(())
    });
    // A failed line matters more than a closed pipe.
    passed.and(written)
}
