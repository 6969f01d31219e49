//! Turns tracera's steps into machine code, and enters its calls and guards in the runtime's table.

use crate::bytecode::{Binary, Test};
use crate::machine::{self, Assembler, SCRATCH, VM};
use dynasmrt::{DynasmApi, DynasmLabelApi, ExecutableBuffer};
use tracera::jit::{Code, Instruction, Place, Step, Table, Type};
use tracera::regalloc2::{PReg, PRegSet, RegClass};
use tracera::target::Target;

/// What the compiler attaches to each instruction. A result is the first operand.
#[derive(Clone, Copy, Debug)]
pub enum Ins {
    Binary(Binary),
    ToFloat,
    /// At this offset from the second operand.
    Load(u32),
    Store(u32),
    /// A guard, with the op at which the interpreter takes over if it fails.
    AddOrExit(usize),
    /// The same. Every reference but null is positive.
    ExitUnlessPositive(usize),
    /// Goes to the first target if the test holds.
    If(Test),
    /// Makes an object of so many bytes, and goes to the second target if there was no room for it.
    Bump(u32),
    /// Has the runtime make that object.
    Allocate(u32),
    /// To the address in the operand.
    Call,
    TailCall,
    Return,
    Throw,
}

/// What the table holds for each call, and for each way into the runtime.
#[derive(Clone, Copy)]
pub struct Stop {
    pub function: usize,
    pub op: Ins,
    /// The address of the code that catches.
    pub handler: Option<u64>,
}

pub fn host() -> Target {
    Target::host().expect("this example is built for x86-64 and aarch64 only")
}

pub fn result_reg(ty: Type) -> PReg {
    PReg::new(
        0,
        if ty == Type::F64 {
            RegClass::Float
        } else {
            RegClass::Int
        },
    )
}

/// `code` was compiled from `function`, and `stub` is the address of the [`stub`].
pub fn emit(
    code: &Code<Ins>,
    function: usize,
    stub: u64,
    table: &mut Table<Stop>,
) -> ExecutableBuffer {
    let mut assembler = Assembler::new().expect("memory for code");
    let (a, frame) = (&mut assembler, code.frame());
    let labels: Vec<_> = (0..code.num_blocks())
        .map(|_| a.new_dynamic_label())
        .collect();
    let (mut sites, mut exits) = (Vec::new(), Vec::new());
    machine::enter(a, frame.size());
    for step in frame.saves().map(Step::Move).chain(code.steps()) {
        match step {
            Step::Label(block) => {
                while code.is_loop_header(block) && !code.is_cold(block) && a.offset().0 % 16 != 0 {
                    machine::nop(a);
                }
                a.dynamic_label(labels[block.index()]);
            }
            Step::Move(copy) => machine::mov(a, copy.from, copy.to, copy.bytes),
            Step::Jump(block) => machine::jump(a, labels[block.index()]),
            Step::Inst(inst) => match *inst.op {
                Ins::Call => {
                    machine::call(a, inst.reg(0));
                    sites.push((a.offset(), inst));
                }
                Ins::Allocate(_) | Ins::Throw => {
                    call(a, stub);
                    sites.push((a.offset(), inst));
                }
                Ins::Return | Ins::TailCall => {
                    frame
                        .restores()
                        .for_each(|it| machine::mov(a, it.from, it.to, it.bytes));
                    machine::leave(a, matches!(inst.op, Ins::TailCall).then(|| inst.reg(0)));
                }
                op @ (Ins::AddOrExit(_) | Ins::ExitUnlessPositive(_)) => {
                    let exit = a.new_dynamic_label();
                    machine::inst(a, op, inst.places);
                    machine::jump_if(a, op, true, exit);
                    exits.push((exit, inst));
                }
                op => {
                    machine::inst(a, op, inst.places);
                    if let [yes, no] = *inst.targets {
                        let holds = inst.next != Some(yes);
                        let (first, second) = if holds { (yes, no) } else { (no, yes) };
                        machine::jump_if(a, op, holds, labels[first.index()]);
                        if inst.next != Some(second) {
                            machine::jump(a, labels[second.index()]);
                        }
                    }
                }
            },
        }
    }
    for (exit, inst) in exits {
        a.dynamic_label(exit);
        if let Ins::AddOrExit(_) = inst.op {
            machine::inst(a, Ins::Binary(Binary::Sub), inst.places);
        }
        call(a, stub);
        sites.push((a.offset(), inst));
    }
    let handler = |inst: &Instruction<Ins>| {
        a.labels()
            .resolve_dynamic(labels[inst.handler?.index()])
            .ok()
    };
    let handlers: Vec<_> = sites.iter().map(|site| &site.1).map(handler).collect();
    let buffer = assembler
        .finalize()
        .expect("nothing else uses the code yet");
    let start = buffer.as_ptr() as u64;
    for ((offset, inst), handler) in sites.into_iter().zip(handlers) {
        let (op, handler) = (*inst.op, handler.map(|offset| start + offset.0 as u64));
        table.insert(
            start + offset.0 as u64,
            frame,
            &inst,
            Stop {
                function,
                op,
                handler,
            },
        );
    }
    buffer
}

/// The stub's frame: 32 bytes for a callee on Windows, and a word for each of 64 registers.
pub const STUB_BYTES: u32 = 32 + 8 * 64;
/// The word of the stack pointer, which is that of an integer register that neither machine has.
pub const STACK_POINTER: u32 = 32 + 8 * 31;

/// The offset of `reg` in the stub's frame.
pub fn slot(reg: PReg) -> u32 {
    32 + 8 * (reg.hw_enc() as u32 + 32 * reg.class() as u32)
}

/// Those that may hold a value.
pub fn registers() -> PRegSet {
    PRegSet::from(&host().machine_env())
}

/// The one way into the runtime. It stores all registers, calls `serve` with the machine and its own
/// frame pointer, and goes on with whatever registers, stack and return address that has left there.
pub fn stub(serve: u64) -> ExecutableBuffer {
    let mut assembler = Assembler::new().expect("memory for code");
    let (a, arguments) = (&mut assembler, host().argument_regs());
    let pairs = || {
        registers()
            .into_iter()
            .map(|reg| (Place::Reg(reg), Place::Stack(slot(reg))))
    };
    machine::enter(a, STUB_BYTES);
    pairs().for_each(|(reg, slot)| machine::mov(a, reg, slot, 8));
    machine::mov(a, Place::Reg(VM), Place::Reg(arguments[0]), 8);
    machine::frame_pointer(a, arguments[1].hw_enc() as u8);
    call(a, serve);
    pairs().for_each(|(reg, slot)| machine::mov(a, slot, reg, 8));
    machine::leave_to_frame(a, STACK_POINTER);
    assembler
        .finalize()
        .expect("nothing else uses the code yet")
}

fn call(a: &mut Assembler, address: u64) {
    machine::mov(a, Place::Constant(address), Place::Reg(SCRATCH), 8);
    machine::call(a, SCRATCH.hw_enc() as u8);
}
