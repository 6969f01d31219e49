//! The register files and calling conventions of x86-64 and aarch64.
//!
//! Register numbers, register files and clobber sets equal Cranelift's, without a pinned register.
//! For another machine, give the allocator a [`MachineEnv`] directly.
//!
//! ```
//! use tracera::target::Target;
//!
//! let target: Target = "x86_64-pc-windows-msvc".parse()?;
//! let rsi = target.reg("rsi").unwrap();
//! assert!(!target.call_clobbers().contains(rsi));
//! assert_eq!(target.reg_name(target.argument_regs()[0]), Some("rcx"));
//! # Ok::<(), tracera::target::TargetError>(())
//! ```

mod machines;
#[cfg(test)]
mod tests;

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;
use machines::{AAPCS64, AARCH64, Convention, Machine, SYSTEM_V, WINDOWS, X86_64};
use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};
pub use target_lexicon::Triple;
use target_lexicon::{Architecture, OperatingSystem, Vendor};

/// A machine and its C calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// x86-64 with the System V convention: Linux, macOS and the BSDs.
    X86_64SystemV,
    /// x86-64 with the Windows convention.
    X86_64Windows,
    /// aarch64 with AAPCS64.
    Aarch64,
    /// aarch64 with Apple's variant of AAPCS64, which uses registers in the same way.
    Aarch64Apple,
}

/// A triple names no known [`Target`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "unknown target `{}`: the built-in targets are x86_64 and aarch64 triples, such as \
     x86_64-unknown-linux-gnu; for another machine, list its registers instead",
    .0.escape_debug()
)]
pub struct TargetError(String);

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[
        Self::X86_64SystemV,
        Self::X86_64Windows,
        Self::Aarch64,
        Self::Aarch64Apple,
    ];

    /// The target that this program was compiled for.
    pub fn host() -> Result<Self, TargetError> {
        Self::from_triple(&Triple::host())
    }

    /// The target of `triple`.
    pub fn from_triple(triple: &Triple) -> Result<Self, TargetError> {
        let system = triple.operating_system;
        let windows = matches!(
            system,
            OperatingSystem::Windows | OperatingSystem::Uefi | OperatingSystem::Cygwin
        );
        let apple = triple.vendor == Vendor::Apple || system.is_like_darwin();
        match triple.architecture {
            Architecture::X86_64 | Architecture::X86_64h if windows => Ok(Self::X86_64Windows),
            Architecture::X86_64 | Architecture::X86_64h => Ok(Self::X86_64SystemV),
            Architecture::Aarch64(_) if apple => Ok(Self::Aarch64Apple),
            Architecture::Aarch64(_) => Ok(Self::Aarch64),
            _ => Err(TargetError(triple.to_string())),
        }
    }

    /// The first target whose registers `env` holds, with or without Cranelift's pinned register.
    /// A register file does not reveal the calling convention.
    pub fn recognise(env: &MachineEnv) -> Option<Self> {
        Self::ALL.iter().copied().find(|target| {
            let machine = target.machine();
            let [int, float, vector] = env.non_preferred_regs_by_class;
            env.preferred_regs_by_class == machine.preferred
                && [int.with(machine.pinned), float, vector] == machine.non_preferred
        })
    }

    /// The allocatable registers. Floats and vectors share the class [`RegClass::Float`].
    pub fn machine_env(self) -> MachineEnv {
        MachineEnv {
            preferred_regs_by_class: self.machine().preferred,
            non_preferred_regs_by_class: self.machine().non_preferred,
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        }
    }

    /// The registers that a call may overwrite. A call's clobbers must leave out those in which
    /// it defines a result. On aarch64 they include v8 to v15, of which a callee keeps only half.
    pub fn call_clobbers(self) -> PRegSet {
        self.convention().clobbers
    }

    /// The allocatable registers that a function must give back as it found them. On aarch64 they
    /// include v8 to v15, of which that is the low half.
    pub fn callee_saved(self) -> PRegSet {
        let mut saved = PRegSet::from(&self.machine_env()) & self.call_clobbers().invert();
        saved.union_from(self.convention().half_saved);
        saved
    }

    /// The registers of integer arguments, in order.
    pub fn argument_regs(self) -> &'static [PReg] {
        self.convention().arguments
    }

    /// The registers of floating-point arguments, in order. On Windows, an argument's position
    /// among all arguments picks its register from this list or from [`Self::argument_regs`].
    pub fn float_argument_regs(self) -> &'static [PReg] {
        self.convention().float_arguments
    }

    /// The register of a function's result.
    pub fn result_reg(self, class: RegClass) -> Option<PReg> {
        (class != RegClass::Vector).then(|| PReg::new(0, class))
    }

    /// How many 8-byte units a spilled value takes.
    pub fn spillslot_size(self, class: RegClass) -> usize {
        if class == RegClass::Float { 2 } else { 1 }
    }

    /// The assembler's name for `reg`, if the machine has it.
    pub fn reg_name(self, reg: PReg) -> Option<&'static str> {
        let names = self.machine().names.get(reg.index() >> PReg::MAX_BITS)?;
        names.get(reg.hw_enc()).copied()
    }

    /// The register called `name`, in any letter case.
    pub fn reg(self, name: &str) -> Option<PReg> {
        let classes = [RegClass::Int, RegClass::Float];
        (self.machine().names.iter().zip(classes)).find_map(|(names, class)| {
            let number = names.iter().position(|n| n.eq_ignore_ascii_case(name))?;
            Some(PReg::new(number, class))
        })
    }

    fn machine(self) -> &'static Machine {
        match self {
            Self::X86_64SystemV | Self::X86_64Windows => &X86_64,
            Self::Aarch64 | Self::Aarch64Apple => &AARCH64,
        }
    }

    fn convention(self) -> &'static Convention {
        match self {
            Self::X86_64SystemV => &SYSTEM_V,
            Self::X86_64Windows => &WINDOWS,
            Self::Aarch64 | Self::Aarch64Apple => &AAPCS64,
        }
    }
}

/// Reads a triple, or a leading part of one such as `aarch64`, in any letter case.
impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let triple = text.trim().to_ascii_lowercase().parse().ok();
        let target = triple.and_then(|triple| Self::from_triple(&triple).ok());
        target.ok_or_else(|| TargetError(text.into()))
    }
}

/// Writes the shortest triple that reads back as this target.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::X86_64SystemV => "x86_64",
            Self::X86_64Windows => "x86_64-windows",
            Self::Aarch64 => "aarch64",
            Self::Aarch64Apple => "aarch64-apple",
        })
    }
}
