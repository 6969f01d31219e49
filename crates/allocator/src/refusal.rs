//! How a function is refused inside Cranelift without a panic.
//!
//! Cranelift panics at any error from `regalloc2::run_with_ctx`, which in a C or Python host ends the
//! process. But before it emits anything it holds the frame against its own limit of 1 GiB, and gives
//! an ordinary "implementation limit exceeded". So a refusal is an `Output` with a frame past that limit.
//! It puts no operand anywhere, so no code can be made from it.

use regalloc2::{Allocation, Function, Inst, Output};

/// Past 1 GiB with words of four bytes, and within Cranelift's 32-bit sum with words of eight.
const FRAME_SIZE: usize = 3 << 27;

/// Makes `output` the refusal of `function`.
#[cold]
pub fn write<F: Function + ?Sized>(function: &F, output: &mut Output) {
    *output = Output::default();
    output.num_spillslots = FRAME_SIZE;
    // Cranelift looks for the registers that are written before it looks at the frame.
    let operands = (0..function.num_insts()).map(|inst| function.inst_operands(Inst::new(inst)));
    (output.allocs).resize(operands.map(<[_]>::len).sum(), Allocation::none());
}

/// Whether `output` is a refusal, and no allocation.
pub fn is(output: &Output) -> bool {
    output.num_spillslots == FRAME_SIZE
}
