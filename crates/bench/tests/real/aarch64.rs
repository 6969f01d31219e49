//! aarch64 code from tracera runs under qemu, and does what Ion's code does on this machine.

use crate::{checked, compile, is_long, settings, suite};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::io::Seek;
use std::process::{Command, Stdio};
use target_lexicon::Triple;
use tempfile::TempDir;
use testbed::TARGETS;
use tracera_host::contender::Contender;
use tracera_host::wasm::run::Call;
use tracera_host::{socket, wasm};
use tracera_runner::job::{Ending, Job};
use wasmtime::{Engine, Module};

/// qemu's memory grows with each instance that it has run, by gigabytes over a few hundred.
const JOBS_PER_PROCESS: usize = 20;

fn aarch64() -> Triple {
    TARGETS[1].parse().expect("a valid triple")
}

/// Runs `jobs` in one qemu process.
fn emulate(jobs: &[Job]) -> Result<Vec<Vec<Ending>>> {
    let runner = testbed::root().join("target/runner/tracera-runner");
    ensure!(
        runner.exists(),
        "the runner is missing: run `scripts/build-runner`"
    );
    let mut input = tempfile::tempfile()?;
    serde_json::to_writer(&mut input, jobs)?;
    input.rewind()?;
    let mut qemu = Command::new("qemu-aarch64");
    // The C library of the cross compiler, and not one of another version that multiarch holds.
    qemu.args([
        "-L",
        "/usr/aarch64-linux-gnu",
        "-E",
        "LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib",
    ]);
    let output = qemu
        .arg(runner)
        .stdin(input)
        .stderr(Stdio::inherit())
        .output()
        .context("qemu-aarch64")?;
    ensure!(
        output.status.success(),
        "the runner ended with {}",
        output.status
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Jobs for qemu, each with its name and the endings that it must have.
struct Batch {
    folder: TempDir,
    jobs: Vec<Job>,
    expected: Vec<(String, Vec<Ending>)>,
}

impl Batch {
    fn new() -> Result<Self> {
        Ok(Self {
            folder: tempfile::tempdir()?,
            jobs: Vec::new(),
            expected: Vec::new(),
        })
    }

    /// Runs the `native` artifact now, and queues the `foreign` one.
    fn add(
        &mut self,
        name: String,
        native: &[u8],
        foreign: &[u8],
        epochs: bool,
        calls: Vec<Call>,
    ) -> Result<()> {
        let job = Job {
            artifact: self.folder.path().join(self.jobs.len().to_string()),
            epochs,
            calls,
        };
        fs::write(&job.artifact, native)?;
        self.expected
            .push((name.clone(), job.execute().context(name)?));
        fs::write(&job.artifact, foreign)?;
        self.jobs.push(job);
        Ok(())
    }

    /// Runs the queue, and returns how many calls ended without a trap or an error status.
    fn run(self) -> Result<usize> {
        let mut endings = Vec::new();
        for jobs in self.jobs.chunks(JOBS_PER_PROCESS) {
            endings.extend(emulate(jobs)?);
        }
        assert_eq!(endings.len(), self.expected.len());
        for (endings, (name, expected)) in endings.iter().zip(&self.expected) {
            assert_eq!(endings, expected, "{name}");
        }
        Ok(endings
            .iter()
            .flatten()
            .flatten()
            .filter(|outcome| outcome.status == 0)
            .count())
    }
}

#[test]
fn programs_print_what_they_print_here() -> Result<()> {
    let (mut batch, settings) = (Batch::new()?, settings());
    for (position, program) in suite().enumerate() {
        let native = compile(
            program.module(),
            &program.config(None)?,
            Contender::Ion.plug(),
        )?;
        // Each program gets the default settings, and in the quick form one of the others.
        let turn = 1 + position % (settings.len() - 1);
        for (_, options) in settings
            .iter()
            .enumerate()
            .filter(|&(index, _)| is_long() || index == 0 || index == turn)
        {
            let foreign = compile(
                program.module(),
                &program.config(Some(&aarch64()))?,
                checked(options),
            )?;
            let name = format!("{} with {options}", program.name);
            batch.add(
                name,
                &native,
                &foreign,
                program.has_epochs(),
                vec![program.call()],
            )?;
        }
    }
    let jobs = batch.jobs.len();
    assert_eq!(batch.run()?, jobs);
    Ok(())
}

/// A call to each exported function whose parameters can be written down.
fn calls_into(module: &Module, seed: usize) -> Vec<Call> {
    let calls = module.exports().filter_map(|export| {
        let ty = export.ty().func()?.clone();
        let args = ty
            .params()
            .enumerate()
            .map(|(position, ty)| (!ty.is_ref()).then(|| ((seed + 5 * position) % 23).to_string()));
        let args = args.collect::<Option<_>>()?;
        Some(Call {
            invoke: Some(export.name().to_owned()),
            args,
            stdin: Some(Vec::new()),
            ..Call::default()
        })
    });
    calls.take(4).collect()
}

#[test]
fn generated_modules_give_the_same_results_and_traps() -> Result<()> {
    let (count, folder) = (if is_long() { 1000 } else { 80 }, tempfile::tempdir()?);
    let mut smith = Command::new(env!("CARGO"));
    smith
        .current_dir(testbed::root())
        .args(["run", "--quiet", "--package", "tracera-smith", "--"]);
    ensure!(
        smith
            .arg(folder.path())
            .args(["0", &count.to_string()])
            .status()?
            .success(),
        "tracera-smith failed"
    );

    let (mut batch, settings) = (Batch::new()?, settings());
    let (here, there) = (wasm::engine(None)?, wasm::engine(Some(&aarch64()))?);
    for seed in 0..count {
        let bytes = fs::read(folder.path().join(format!("{seed}.wasm")))?;
        let options = &settings[seed % settings.len()];
        let name = format!("seed {seed} with {options}");
        let compile = |engine: &Engine, plug| {
            socket::with_plug(plug, || Ok(engine.precompile_module(&bytes)?))
        };
        let native = compile(&here, Contender::Ion.plug()).context(name.clone())?;
        let foreign = compile(&there, checked(options)).context(name.clone())?;
        // SAFETY: this engine has just made the artifact.
        let calls = calls_into(&unsafe { Module::deserialize(&here, &native) }?, seed);
        batch.add(name, &native, &foreign, false, calls)?;
    }
    let returned = batch.run()?;
    assert!(returned > count / 4, "only {returned} calls returned");
    Ok(())
}
