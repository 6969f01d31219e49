//! The settings of Wasmtime and Cranelift that change the code, and so the allocator's task.

use crate::wasm;
use anyhow::{Result, anyhow, bail, ensure};
use cranelift_codegen::isa;
use cranelift_codegen::settings::{self, Configurable, Flags, SettingKind};
use target_lexicon::{Aarch64Architecture, Architecture, Triple};
use wasmtime::Config;

/// What to compile for, and with which checks.
#[derive(clap::Args, Default)]
pub struct Settings {
    /// The machine to compile for, such as aarch64-unknown-linux-gnu [default: a .clif file's
    /// `target` line, else this machine]
    #[arg(long, value_name = "TRIPLE", value_parser = parse_triple)]
    pub target: Option<Triple>,

    /// Turn CPU features on or off, as in `avx2,-bmi2`, or turn on those of a CPU, as in `skylake`
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub cpu_features: Vec<String>,

    /// Count Wasmtime's fuel
    #[arg(long)]
    pub fuel: bool,

    /// Check for Wasmtime's epoch interruption
    #[arg(long)]
    pub epochs: bool,

    /// Make native debug information, which has the allocator track where variables are
    #[arg(long)]
    pub debug_info: bool,
}

/// Reads a triple that Cranelift compiles for. The architecture may go by a common other name.
pub fn parse_triple(text: &str) -> Result<Triple, String> {
    const SPELLINGS: [(&str, &str); 5] = [
        ("x86-64", "x86_64"),
        ("x8664", "x86_64"),
        ("amd64", "x86_64"),
        ("x64", "x86_64"),
        ("pulley", "pulley64"),
    ];
    let text = text.trim().to_ascii_lowercase();
    let respelt = SPELLINGS.iter().find_map(|(other, name)| {
        let rest = text.strip_prefix(other)?;
        (rest.is_empty() || rest.starts_with('-')).then(|| format!("{name}{rest}"))
    });
    let text = respelt.unwrap_or(text);
    let architecture = text.split('-').next().unwrap_or_default();
    let is_supported = match architecture.parse() {
        // Cranelift finds a back end for every kind of aarch64, which then panics on the others.
        Ok(Architecture::Aarch64(kind)) => kind == Aarch64Architecture::Aarch64,
        _ => architecture
            .parse()
            .is_ok_and(|triple| isa::lookup(triple).is_ok()),
    };
    if !is_supported {
        return Err(format!(
            "Cranelift does not compile for `{architecture}`, but for x86_64, aarch64, riscv64, s390x and pulley64"
        ));
    }
    text.parse().map_err(|error| {
        format!("{error}; a triple is written like {architecture}-unknown-linux-gnu")
    })
}

impl Settings {
    /// Adds all but the target to `config`.
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        config
            .consume_fuel(self.fuel)
            .epoch_interruption(self.epochs)
            .debug_info(self.debug_info);
        if self.cpu_features.is_empty() {
            return Ok(());
        }
        // Wasmtime applies flags in no set order, so it is given only the outcome.
        for flag in self.machine()?.isa_flags() {
            // SAFETY: Wasmtime refuses to load code on a machine that lacks one of its features.
            unsafe { config.cranelift_flag_set(flag.name, &flag.value_string()) };
        }
        Ok(())
    }

    /// The machine that WebAssembly is compiled for, with its features.
    pub fn machine(&self) -> Result<isa::OwnedTargetIsa> {
        let mut machine = match &self.target {
            Some(triple) => isa::lookup(triple.clone())?,
            None => cranelift_native::builder().map_err(|message| anyhow!(message))?,
        };
        if wasm::needs_vectors(machine.triple()) {
            machine.enable("has_v")?;
        }
        self.choose_features(&mut machine)?;
        Ok(machine.finish(Flags::new(settings::builder()))?)
    }

    /// Applies `--cpu-features` to `machine`, in order.
    pub fn choose_features(&self, machine: &mut isa::Builder) -> Result<()> {
        let words = self.cpu_features.iter().map(|word| word.trim());
        for word in words.filter(|word| !word.is_empty()) {
            let is_off = word.starts_with('-');
            let wanted = plain(word.trim_start_matches(['+', '-']));
            let Some(setting) = machine.iter().find(|setting| plain(setting.name) == wanted) else {
                let features = machine
                    .iter()
                    .filter_map(|setting| setting.name.strip_prefix("has_"));
                bail!(
                    "`{word}` is neither a CPU nor a feature that Cranelift knows for {}; the features are: {}",
                    machine.triple().architecture,
                    features.collect::<Vec<_>>().join(", ")
                );
            };
            // A feature and a CPU can share a name. Then the feature comes first.
            match (setting.kind, is_off) {
                (SettingKind::Bool, true) => machine.set(setting.name, "false")?,
                (SettingKind::Bool | SettingKind::Preset, false) => machine.enable(setting.name)?,
                _ => bail!("`{word}`: only a single feature can be turned off"),
            }
        }
        Ok(())
    }

    /// An error if a setting was given that only WebAssembly has.
    pub fn refuse_for_clif(&self) -> Result<()> {
        ensure!(
            !(self.fuel || self.epochs || self.debug_info),
            "--fuel, --epochs and --debug-info apply only to WebAssembly"
        );
        Ok(())
    }

    /// An error if any setting was given.
    pub fn refuse_for_lir(&self) -> Result<()> {
        ensure!(
            self.target.is_none() && self.cpu_features.is_empty(),
            "a .lir file names its own registers, so --target does not apply, nor --cpu-features"
        );
        self.refuse_for_clif()
    }
}

/// Whether `machine` needs an extension for vectors, and has it turned off.
pub fn lacks_vectors(machine: &dyn isa::TargetIsa) -> bool {
    let is_off = |flag: &settings::Value| flag.name == "has_v" && flag.as_bool() == Some(false);
    wasm::needs_vectors(machine.triple()) && machine.isa_flags().iter().any(is_off)
}

/// A name without what people spell differently: `has_sse41` is also `SSE4.1`.
fn plain(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    name.trim_start_matches("has_").replace(['_', '-', '.'], "")
}
