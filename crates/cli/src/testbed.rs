//! The real programs that tests and benchmarks use. `scripts/fetch-testbed` makes them.

use crate::input::Input;
use crate::wasm::run::Call;
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::time::Duration;
use target_lexicon::Triple;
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
}

const fn tuning(name: &'static str, work: u32) -> Program {
    Program {
        name,
        work,
        held_out: false,
    }
}

const fn held_out(name: &'static str, work: u32) -> Program {
    Program {
        name,
        work,
        held_out: true,
    }
}

/// The run-time suite.
pub const SUITE: [Program; 18] = [
    tuning("sqlite", 24),
    tuning("quickjs", 13),
    tuning("zstd", 20),
    tuning("zlib", 10),
    tuning("ruby", 20),
    tuning("rust-collections", 64),
    tuning("float", 36),
    tuning("simd", 140),
    tuning("cipher", 80),
    tuning("recursion", 64),
    tuning("cold-call", 80),
    tuning("quickjs-epoch", 13),
    held_out("bzip2", 3),
    held_out("lua", 16),
    held_out("esbuild-wasi", 200),
    held_out("rust-parser", 120),
    held_out("hash", 280),
    held_out("zstd-epoch", 16),
];

/// The root of the checkout.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Where the module `name` is kept.
pub fn path(name: &str) -> PathBuf {
    root().join(format!("testbed/{name}.wasm"))
}

/// Reads the module `name`.
pub fn read(name: &str) -> Result<Input> {
    ensure!(
        path(name).exists(),
        "testbed/{name}.wasm is missing: run `scripts/fetch-testbed {name}`"
    );
    Input::read(&path(name))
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
        matches!(self.name, "ruby" | "esbuild-wasi")
    }

    /// The engine's settings for it, on `target` or this machine.
    pub fn config(&self, target: Option<&Triple>) -> Result<Config> {
        let mut config = crate::wasm::config(target)?;
        config.epoch_interruption(self.has_epochs());
        Ok(config)
    }

    /// Its arguments and input.
    pub fn call(&self) -> Call {
        let (work, mut stdin) = (self.work.to_string(), String::new());
        let args: &[&str] = match self.module() {
            "quickjs" => &[&work, include_str!("../../../programs/scripts/mixed.js")],
            "lua" => &[&work, include_str!("../../../programs/scripts/mixed.lua")],
            "esbuild-wasi" => {
                let sample = include_str!("../../../programs/scripts/sample.ts");
                stdin = format!("{{\n{sample}}}\n").repeat(self.work as usize);
                &["--loader=ts", "--minify", "--target=es2017"]
            }
            _ => &[&work],
        };
        let ruby = include_str!("../../../programs/scripts/mixed.rb");
        Call {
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

    /// Runs `module`, which was compiled from this program. Gives what it printed, and its time.
    pub fn run(&self, module: &Module) -> Result<(Vec<u8>, Duration)> {
        let (outcome, time) = crate::wasm::run::run(module, &self.call())?;
        if outcome.status != 0 || outcome.stdout.is_empty() {
            let message = String::from_utf8_lossy(&outcome.stderr);
            bail!(
                "{} ended with status {}: {message}",
                self.name,
                outcome.status
            );
        }
        Ok((outcome.stdout, time))
    }
}
