//! With any one phase broken, a real program still prints the right thing, and the report says what it cost.

use crate::{compile, suite};
use anyhow::Result;
use regalloc2::socket::Plug;
use std::process::Command;
use std::sync::Arc;
use tracera::Phase;
use tracera::cranelift::{totals, with_allocator};
use tracera_host::contender::Contender;
use wasmtime::{Engine, Module};

fn broken(phase: Phase) -> Plug {
    let plug = Contender::Trace(Default::default()).plug();
    Arc::new(move |request| {
        with_allocator(|allocator| allocator.break_phase(Some(phase)));
        plug(request)
    })
}

fn break_each_phase() -> Result<()> {
    std::panic::set_hook(Box::new(|_| {}));
    let program = suite().find(|program| program.name == "lua").unwrap();
    let config = program.config(None)?;
    let print = |plug| {
        let artifact = compile(program.module(), &config, plug)?;
        // SAFETY: the artifact has just been compiled with these settings.
        let module = unsafe { Module::deserialize(&Engine::new(&config)?, artifact) }?;
        anyhow::Ok(program.run(&module)?.0)
    };
    let expected = print(Contender::Ion.plug())?;
    for phase in Phase::ALL {
        let before = totals().second_tries;
        anyhow::ensure!(
            print(broken(phase))? == expected,
            "{phase:?} gives another output"
        );
        let second_tries = totals().second_tries - before;
        println!("{phase:?}: {second_tries} second tries");
        anyhow::ensure!(second_tries > 0, "{phase:?} did no harm");
    }
    println!(
        "expect second tries: {}, refusals: 0",
        totals().second_tries
    );
    Ok(())
}

/// The report and the broken allocators belong to a process, so the test starts one of its own.
#[test]
fn a_broken_phase_costs_second_tries_and_nothing_else() -> Result<()> {
    if std::env::var_os("BREAK_EACH_PHASE").is_some() {
        return break_each_phase();
    }
    let name = "faults::a_broken_phase_costs_second_tries_and_nothing_else";
    let child = Command::new(std::env::current_exe()?)
        .args([name, "--exact", "--nocapture"])
        .envs([("BREAK_EACH_PHASE", "1"), ("TRACERA_REPORT", "1")])
        .output()?;
    let (out, err) = (
        String::from_utf8(child.stdout)?,
        String::from_utf8(child.stderr)?,
    );
    let last = err.lines().rev().take(3).collect::<Vec<_>>().join("\n");
    println!("{out}");
    assert!(child.status.success(), "{last}");
    let expected = out
        .lines()
        .find_map(|line| line.strip_prefix("expect "))
        .unwrap();
    assert!(last.contains(expected), "{last}");
    Ok(())
}
