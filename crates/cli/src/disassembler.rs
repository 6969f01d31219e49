//! Turns machine code into text.

use crate::artifact::Code;
use anyhow::{Result, anyhow, bail};
use capstone::Capstone;
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, arm64, riscv, sysz, x86};
use std::io::Write;
use target_lexicon::{Architecture, Triple};

/// The disassembler of one target.
pub struct Disassembler(Capstone);

impl Disassembler {
    /// A disassembler for `triple`.
    pub fn new(triple: &Triple) -> Result<Self> {
        let new = Capstone::new();
        let mut capstone = match triple.architecture {
            Architecture::X86_64 => new.x86().mode(x86::ArchMode::Mode64).build(),
            Architecture::Aarch64(_) => new.arm64().mode(arm64::ArchMode::Arm).build(),
            Architecture::Riscv64(_) => {
                let compressed = [riscv::ArchExtraMode::RiscVC].into_iter();
                new.riscv()
                    .mode(riscv::ArchMode::RiscV64)
                    .extra_mode(compressed)
                    .build()
            }
            Architecture::S390x => new.sysz().mode(sysz::ArchMode::Default).build(),
            other => bail!("there is no disassembler for {other}"),
        }
        .map_err(|error| anyhow!("{error}"))?;
        // Constants and jump tables lie among the instructions.
        capstone
            .set_skipdata(true)
            .map_err(|error| anyhow!("{error}"))?;
        Ok(Self(capstone))
    }

    /// Writes one line per instruction, with addresses counted from the function's start.
    pub fn write(&self, code: &Code<'_>, to: &mut dyn Write) -> Result<()> {
        let instructions = self
            .0
            .disasm_all(code.bytes, 0)
            .map_err(|error| anyhow!("{error}"))?;
        for instruction in instructions.iter() {
            let (mnemonic, operands) = (instruction.mnemonic(), instruction.op_str());
            let text = format!(
                "{:<7} {}",
                mnemonic.unwrap_or("?"),
                operands.unwrap_or_default()
            );
            writeln!(to, "{:>6x}:  {}", instruction.address(), text.trim_end())?;
        }
        Ok(())
    }
}
