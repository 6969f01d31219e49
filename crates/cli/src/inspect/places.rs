//! The names of registers and slots, as each machine's assembler has them.

use crate::subjects::Subject;
use regalloc2::{Allocation, PReg, RegClass};
use target_lexicon::Architecture;

const RISCV_INTEGERS: &str = "zero ra sp gp tp t0 t1 t2 fp s1 a0 a1 a2 a3 a4 a5 \
    a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6";
const RISCV_FLOATS: &str = "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 \
    fa6 fa7 fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11";

/// A register of an unknown machine is written as in `.lir` text.
pub fn reg_name(subject: &Subject, reg: PReg) -> String {
    let name = match (subject.problem.target(), subject.architecture) {
        (Some(target), _) => target.reg_name(reg).map(String::from),
        (None, architecture) => architecture.and_then(|machine| name_on(machine, reg)),
    };
    name.unwrap_or_else(|| reg.to_string().trim_end_matches('i').into())
}

/// For the machines that Cranelift compiles for, but for which the library has no target.
fn name_on(machine: Architecture, reg: PReg) -> Option<String> {
    let number = reg.hw_enc();
    let among = |names: &str| names.split(' ').nth(number).map(String::from);
    match (machine, reg.class()) {
        (Architecture::Riscv64(_), RegClass::Int) => among(RISCV_INTEGERS),
        (Architecture::Riscv64(_), RegClass::Float) => among(RISCV_FLOATS),
        (Architecture::S390x, RegClass::Int) => Some(format!("r{number}")),
        (Architecture::Riscv64(_) | Architecture::S390x, _) => Some(format!("v{number}")),
        _ => None,
    }
}

pub fn place_name(subject: &Subject, place: Allocation) -> String {
    match (place.as_reg(), place.as_stack()) {
        (Some(reg), _) => reg_name(subject, reg),
        (_, Some(slot)) => format!("slot{}", slot.index()),
        _ => "nowhere".into(),
    }
}
