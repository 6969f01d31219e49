//! Every function of real modules is allocated and checked.

use crate::{builders, checked, compile, is_long, policies};
use anyhow::{Context, Result};
use regalloc2::socket::{Plug, Request};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use testbed::{NPM_MODULES, TARGETS};
use tracera::cranelift::with_allocator;
use tracera_cli::{input::Input, wasm::Binary};
use tracera_host::contender::{Contender, expect_first_try};
use tracera_host::{socket, wasm};
use wasmtime::Config;

const SMALL: &[&str] = NPM_MODULES.split_at(2).0;
const LARGE: &[&str] = NPM_MODULES.split_at(2).1;
const OTHER_ARCHITECTURES: [&str; 3] = [
    "riscv64gc-unknown-linux-gnu",
    "s390x-unknown-linux-gnu",
    "pulley64",
];

fn config(target: &str) -> Result<Config> {
    wasm::config(Some(&target.parse().expect("a valid triple")))
}

fn with_regalloc2_checker(mut config: Config) -> Config {
    // SAFETY: the flag adds a check and leaves the code as it is.
    unsafe { config.cranelift_flag_enable("regalloc_checker") };
    config
}

/// Compiles `module`, and sums `measure` over its functions.
fn sum(
    module: &str,
    config: &Config,
    plug: Plug,
    measure: fn(&Request<'_>) -> usize,
) -> Result<usize> {
    let sum = Arc::new(AtomicUsize::new(0));
    let shared = sum.clone();
    compile(
        module,
        config,
        socket::after(plug, move |request| {
            _ = shared.fetch_add(measure(request), Relaxed)
        }),
    )?;
    Ok(sum.load(Relaxed))
}

/// Compiles `module`, and makes sure that each of its functions went through `plug`.
fn allocate_all(module: &str, config: &Config, plug: Plug) -> Result<()> {
    let bodies = Binary::parse(&Input::read(&testbed::path(module))?)?.bodies as usize;
    let allocated = sum(module, config, plug, |_| 1)?;
    assert!(
        bodies > 1000 && allocated >= bodies,
        "{module}: {allocated} of {bodies} functions"
    );
    Ok(())
}

/// Allocates and checks each function with each of `settings`, in one compilation.
fn each_of(settings: Vec<String>) -> Plug {
    let plugs: Vec<_> = settings.iter().map(|options| checked(options)).collect();
    Arc::new(move |request| plugs.iter().try_for_each(|plug| plug(request)))
}

#[test]
fn small_modules_pass_both_checkers_with_each_builder() -> Result<()> {
    for target in TARGETS {
        let config = with_regalloc2_checker(config(target)?);
        for (module, options) in SMALL
            .iter()
            .flat_map(|module| builders().into_iter().map(move |options| (module, options)))
        {
            allocate_all(module, &config, checked(&options))
                .with_context(|| format!("{target}, {options}"))?;
        }
    }
    Ok(())
}

#[test]
fn small_modules_pass_the_checker_with_each_policy_and_under_stress() -> Result<()> {
    let plug = each_of([policies(), vec!["Stress=1".into(), "Stress=2".into()]].concat());
    for target in TARGETS {
        for module in SMALL {
            allocate_all(module, &config(target)?, plug.clone()).context(target)?;
        }
    }
    Ok(())
}

#[test]
fn other_targets_pass_the_checker() -> Result<()> {
    let other_systems = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
    for target in OTHER_ARCHITECTURES.into_iter().chain(other_systems) {
        for module in if is_long() { SMALL } else { &SMALL[..1] } {
            allocate_all(module, &config(target)?, each_of(builders())).context(target)?;
        }
    }
    Ok(())
}

#[test]
fn large_modules_pass_the_checker() -> Result<()> {
    let (modules, targets) = if is_long() {
        (LARGE, &TARGETS[..])
    } else {
        (&LARGE[..1], &TARGETS[..1])
    };
    let settings = if is_long() {
        builders()
    } else {
        vec![String::new()]
    };
    for &target in targets {
        for module in modules {
            allocate_all(module, &config(target)?, each_of(settings.clone())).context(target)?;
        }
    }
    Ok(())
}

/// The proof alone is quick enough for the whole test bed.
#[test]
fn no_function_needs_a_second_try_on_any_target_builder_or_policy() -> Result<()> {
    let contenders = [builders(), policies()].concat().into_iter();
    let plugs =
        Vec::from_iter(contenders.map(|options| Contender::Trace(options.parse().unwrap()).plug()));
    let plug: Plug = Arc::new(move |request| {
        plugs.iter().try_for_each(|plug| {
            plug(request)?;
            with_allocator(|allocator| expect_first_try(allocator)).unwrap();
            Ok(())
        })
    });
    let modules = match is_long() {
        true => testbed::modules(),
        false => vec!["zlib"],
    };
    for target in TARGETS.iter().chain(&OTHER_ARCHITECTURES) {
        for module in &modules {
            let functions = sum(module, &config(target)?, plug.clone(), |_| 1).context(*target)?;
            assert!(functions > 0, "{module} on {target}");
        }
    }
    Ok(())
}

#[test]
fn debug_locations_pass_the_checker() -> Result<()> {
    for target in TARGETS {
        let mut config = config(target)?;
        config.debug_info(true);
        for module in if is_long() { &NPM_MODULES } else { &SMALL[..1] } {
            let locations = sum(module, &config, each_of(builders()), |request| {
                request.output.debug_locations.len()
            });
            let locations = locations.context(target)?;
            assert!(
                locations > 10_000,
                "{module} on {target} has only {locations} value locations"
            );
        }
    }
    Ok(())
}
