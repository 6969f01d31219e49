//! The real programs that tests and benchmarks use. `scripts/fetch-testbed` makes them.

pub mod cache;
pub mod capture;
pub mod counted;
pub mod counters;
pub mod figures;
pub mod placement;
pub mod sample;
pub mod shapes;

use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::time::Duration;
use target_lexicon::Triple;
use tracera_host::wasm::run::Call;
use wasmtime::{Config, Module};

/// The modules from npm on which allocation is timed, smallest first.
pub const NPM_MODULES: [&str; 5] = [
    "quickjs-emscripten",
    "sql-js",
    "esbuild",
    "ruby",
    "lightningcss",
];

/// The targets that the benchmarks cover.
pub const TARGETS: [&str; 2] = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"];

/// One program of the run-time suite.
#[derive(Clone, Copy)]
pub struct Program {
    /// Its name. One that ends in `-epoch` is the module before that with epoch interruption on,
    /// which puts a cold call into every loop.
    pub name: &'static str,
    /// How much work makes it run for 0.1 to 0.4 seconds. The least is 1.
    pub work: u32,
    /// Whether it is set aside: used to confirm results, never to tune.
    pub held_out: bool,
    /// Whether the quick tests run it. The others are slow to build or to compile.
    pub quick: bool,
}

const fn tuning(name: &'static str, work: u32) -> Program {
    Program {
        name,
        work,
        held_out: false,
        quick: false,
    }
}

const fn quick(name: &'static str, work: u32) -> Program {
    Program {
        quick: true,
        ..tuning(name, work)
    }
}

const fn held_out(name: &'static str, work: u32) -> Program {
    Program {
        held_out: true,
        ..tuning(name, work)
    }
}

/// The run-time suite.
pub const SUITE: [Program; 28] = [
    quick("sqlite", 24),
    quick("quickjs", 13),
    quick("quickjs-epoch", 13),
    quick("lua", 16),
    tuning("ruby", 20),
    tuning("esbuild-wasi", 200),
    quick("zstd", 20),
    quick("zlib", 10),
    quick("bzip2", 3),
    quick("rust-collections", 64),
    quick("rust-parser", 120),
    tuning("rust-regex", 24),
    tuning("rust-syn", 110),
    tuning("cpp-json", 64),
    tuning("cpp-box2d", 32),
    quick("float", 36),
    quick("simd", 140),
    quick("cipher", 80),
    quick("hash", 280),
    quick("recursion", 64),
    quick("cold-call", 80),
    held_out("rust-markdown", 64),
    held_out("rust-raster", 120),
    held_out("rust-jpeg-epoch", 22),
    held_out("cpp-clipper", 22),
    held_out("cpp-eigen", 64),
    held_out("lua-exceptions", 150),
    held_out("moonbit-library", 50),
];

/// Every module: those from npm, then those of the suite.
pub fn modules() -> Vec<&'static str> {
    let mut modules = NPM_MODULES.to_vec();
    for module in SUITE.iter().map(Program::module) {
        if !modules.contains(&module) {
            modules.push(module);
        }
    }
    modules
}

/// Whether the program or module `name` is held out.
pub fn is_held_out(name: &str) -> bool {
    let named = |program: &Program| [program.name, program.module()].contains(&name);
    SUITE
        .iter()
        .any(|program| program.held_out && named(program))
}

/// Whether Ion needs more than ten seconds to compile `module`.
pub fn is_large(module: &str) -> bool {
    matches!(module, "esbuild" | "esbuild-wasi" | "ruby" | "lightningcss")
}

/// The root of the checkout.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Where the module `name` is kept.
pub fn path(name: &str) -> PathBuf {
    root().join(format!("testbed/{name}.wasm"))
}

/// Reads the module `name`.
pub fn read(name: &str) -> Result<Vec<u8>> {
    ensure!(
        path(name).exists(),
        "testbed/{name}.wasm is missing: run `scripts/fetch-testbed {name}`"
    );
    Ok(std::fs::read(path(name))?)
}

impl Program {
    /// The name of its module.
    pub fn module(&self) -> &'static str {
        self.name.trim_end_matches("-epoch")
    }

    /// Whether it runs with epoch interruption on.
    pub fn has_epochs(&self) -> bool {
        self.name != self.module()
    }

    /// Whether Ion needs more than ten seconds to compile it.
    pub fn is_large(&self) -> bool {
        is_large(self.module())
    }

    /// The engine's settings for it, on `target` or this machine.
    pub fn config(&self, target: Option<&Triple>) -> Result<Config> {
        let mut config = tracera_host::wasm::config(target)?;
        config.epoch_interruption(self.has_epochs());
        Ok(config)
    }

    /// Its arguments and input.
    pub fn call(&self) -> Call {
        let (work, mut stdin) = (self.work.to_string(), String::new());
        let args: &[&str] = match self.module() {
            "quickjs" => &[&work, include_str!("../../../programs/scripts/mixed.js")],
            "lua" => &[&work, include_str!("../../../programs/scripts/mixed.lua")],
            "lua-exceptions" => &[&work, include_str!("../../../programs/scripts/errors.lua")],
            "esbuild-wasi" => {
                let sample = include_str!("../../../programs/scripts/sample.ts");
                stdin = format!("{{\n{sample}}}\n").repeat(self.work as usize);
                &["--loader=ts", "--minify", "--target=es2017"]
            }
            _ => &[&work],
        };
        let ruby = include_str!("../../../programs/scripts/mixed.rb");
        Call {
            // It imports nothing, so it cannot print: it returns its checksum.
            invoke: (self.module() == "moonbit-library").then(|| "run".to_owned()),
            ruby_script: (self.module() == "ruby").then(|| {
                format!(
                    "work = {work}
{ruby}"
                )
            }),
            program: self.module().to_owned(),
            args: args.iter().map(|arg| (*arg).to_owned()).collect(),
            stdin: Some(stdin.into()),
            ..Call::default()
        }
    }

    /// Runs `module`, which was compiled from this program. Gives what it printed or returned, and
    /// its time.
    pub fn run(&self, module: &Module) -> Result<(Vec<u8>, Duration)> {
        let call = self.call();
        let (outcome, time) = tracera_host::wasm::run::run(module, &call)?;
        let mut printed = outcome.stdout;
        if call.invoke.is_some() {
            printed.extend(outcome.results.join(" ").bytes());
        }
        if outcome.status != 0 || printed.is_empty() {
            let message = String::from_utf8_lossy(&outcome.stderr);
            bail!(
                "{} ended with status {}: {message}",
                self.name,
                outcome.status
            );
        }
        Ok((printed, time))
    }
}
