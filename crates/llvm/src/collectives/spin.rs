//! Finds the tests of MPI that a loop repeats until they succeed, and does nothing else.
//!
//! Such a loop is a wait, as in `while (!done) MPI_Test(...)`. Any other may give up of its own accord,
//! so the runtime cannot be certain that a rank in it is stuck.

use inkwell::llvm_sys::LLVMIntPredicate::{LLVMIntEQ, LLVMIntNE};
use inkwell::llvm_sys::LLVMOpcode::*;
use inkwell::llvm_sys::core::*;
use rustc_hash::FxHashMap;

use crate::ir::Value;

/// The longest turn that is followed, in instructions.
const MAX_TURN: usize = 64;
const NAPS: [&str; 4] = ["sched_yield", "sleep", "usleep", "nanosleep"];

/// The index of the argument through which the test `name` says whether it has succeeded.
fn flag_of(name: &str) -> Option<usize> {
    match name.strip_prefix("MPI_")? {
        "Test" | "Request_get_status" => Some(1),
        "Testall" | "Testsome" => Some(2),
        "Testany" | "Iprobe" | "Improbe" => Some(3),
        _ => None,
    }
}

/// Whether `test`, a call of `name`, is reached again with nothing changed whenever it fails.
pub fn spins(test: Value, name: &str) -> bool {
    let flag = flag_of(name).and_then(|index| test.arguments().get(index).copied());
    flag.is_some_and(|flag| follow_failure(test, flag).is_some())
}

fn follow_failure(test: Value, flag: Value) -> Option<()> {
    let mut known = FxHashMap::from_iter([(test, 0)]);
    let mut memory = FxHashMap::from_iter([(flag, 0)]);
    let mut inst = test;
    for _ in 0..MAX_TURN {
        let value = |index| {
            let operand = inst.operand(index);
            // A true `i1` reads as -1, and is 1 once it is widened.
            let is_bit = || unsafe { LLVMGetIntTypeWidth(operand.ty()) } == 1;
            let constant = operand.as_int().map(|n| if is_bit() { -n } else { n });
            constant.or_else(|| known.get(&operand).copied())
        };
        let mut arm = 0;
        // SAFETY, for the blocks of this function: each call follows a test for the kind that it needs.
        let result = match inst.opcode()? {
            _ if inst == test || inst.is_lifetime_marker() => None,
            LLVMCall | LLVMInvoke if NAPS.contains(&&*inst.callee_name()?) => None,
            LLVMLoad if inst.is_plain_access() => memory.get(&inst.operand(0)).copied(),
            LLVMStore if inst.operand(1).opcode() == Some(LLVMAlloca) => {
                memory.insert(inst.operand(1), value(0)?);
                None
            }
            LLVMGetElementPtr | LLVMSExt | LLVMTrunc => None,
            LLVMZExt => value(0),
            LLVMXor => Some(value(0)? ^ value(1)?),
            LLVMICmp => match unsafe { LLVMGetICmpPredicate(inst.raw()) } {
                LLVMIntEQ => Some((value(0)? == value(1)?).into()),
                LLVMIntNE => Some((value(0)? != value(1)?).into()),
                _ => return None,
            },
            LLVMBr if inst.successors().len() == 1 => None,
            LLVMBr | LLVMSwitch => {
                arm = inst.arm_for(value(0)?);
                None
            }
            _ => return None,
        };
        known.extend(result.map(|result| (inst, result)));
        inst = match inst.successors().get(arm) {
            Some(block) => block.contents().next()?,
            None => unsafe { Value::new(LLVMGetNextInstruction(inst.raw())) }?,
        };
        if inst == test {
            return Some(());
        }
    }
    None
}
