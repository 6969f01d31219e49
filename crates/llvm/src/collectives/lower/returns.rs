//! Finds the early returns of `main`, each of which is an `exit` with its own status.
//!
//! Clang sends all returns through one `ret`, by way of the cleanups of the scopes that they leave. The
//! status, and where to go after each cleanup, travel in phis.

use inkwell::llvm_sys::LLVMOpcode::*;
use inkwell::llvm_sys::core::*;
use rustc_hash::FxHashMap;

use crate::ir::Value;

/// The longest way out that is followed, in instructions.
const MAX_WAY_OUT: usize = 256;

pub struct EarlyReturn {
    pub status: Value,
    /// The calls on the way out. They use no value that is made on that way.
    pub destructors: Vec<Value>,
}

/// The return that the edge between two blocks starts.
pub fn along(
    from: Value,
    to: Value,
    phi_inputs: &FxHashMap<(Value, Value), Vec<Value>>,
) -> Option<EarlyReturn> {
    let is_phi = |value: &Value| value.opcode() == Some(LLVMPHI);
    // Each phi on the way, with its value and whether the first edge has picked that.
    let mut phis = FxHashMap::<Value, (Value, bool)>::default();
    let (mut edge, mut destructors, mut steps) = ((from, to), Vec::new(), 0..MAX_WAY_OUT);
    loop {
        let mut inputs = Vec::new();
        for (phi, &input) in edge
            .1
            .contents()
            .zip(phi_inputs.get(&edge).into_iter().flatten())
        {
            steps.next()?;
            let known = phis.get(&input).copied();
            inputs.push((phi, known.unwrap_or((input, edge == (from, to)))));
        }
        phis.extend(inputs);

        for inst in edge.1.contents().skip_while(is_phi) {
            steps.next()?;
            let arm = match inst.opcode()? {
                _ if inst.is_lifetime_marker() => continue,
                LLVMCall if is_destructor(&inst.callee_name()?) => {
                    let is_ready = inst.arguments().iter().all(|arg| !phis.contains_key(arg));
                    destructors.push((is_ready && !inst.is_used()).then_some(inst)?);
                    continue;
                }
                LLVMRet => {
                    let result = inst.operands().next()?;
                    let (status, is_picked) = phis.get(&result).copied().unwrap_or((result, false));
                    let is_early = match (status.as_int(), is_picked) {
                        (Some(..=-1 | 1..), true) => true,
                        _ if falls(from, to) => false,
                        (_, true) => !is_phi(&status),
                        // Returns of one constant need no phi.
                        (Some(_), false) => from.contents().last()?.successors().len() == 1,
                        (None, false) => false,
                    };
                    return is_early.then_some(EarlyReturn {
                        status,
                        destructors,
                    });
                }
                LLVMBr if inst.successors().len() == 1 => 0,
                LLVMBr | LLVMSwitch => inst.arm_for(phis.get(&inst.operand(0))?.0.as_int()?),
                _ => return None,
            };
            edge = (edge.1, inst.successors()[arm]);
        }
    }
}

/// Whether `to` comes right after `from`, as it does for the return at the end of a function.
fn falls(from: Value, to: Value) -> bool {
    // SAFETY: both are blocks.
    unsafe {
        LLVMGetNextBasicBlock(LLVMValueAsBasicBlock(from.raw())) == LLVMValueAsBasicBlock(to.raw())
    }
}

fn is_destructor(symbol: &str) -> bool {
    symbol.starts_with("_Z") && (symbol.ends_with("D1Ev") || symbol.ends_with("D2Ev"))
}
