//! The instructions of x86-64.

// The assembler's macro converts each register number, whatever its type.
#![allow(clippy::useless_conversion)]

use crate::bytecode::{Binary, Test};
use crate::emit::Ins;
use crate::heap::OBJECT_BYTES;
pub use dynasmrt::x64::Assembler;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, dynasm};
use tracera::jit::{Instruction, Operand, Place, Variable};
use tracera::regalloc2::{PReg, RegClass};

/// r11.
pub const SCRATCH: PReg = PReg::new(11, RegClass::Int);
const RCX: PReg = PReg::new(1, RegClass::Int);

/// The result overwrites the first input, and a shift counts in rcx.
pub fn binary(op: Binary, to: Variable, a: Variable, b: Variable) -> [Operand; 3] {
    let b = if op == Binary::Shr {
        b.read().fixed(RCX)
    } else {
        b.read()
    };
    [to.write().reusing(1), a.read(), b]
}

pub fn enter(a: &mut Assembler, size: u32) {
    dynasm!(a; .arch x64; push rbp; mov rbp, rsp; sub rsp, size as i32);
}

pub fn leave(a: &mut Assembler) {
    dynasm!(a; .arch x64; leave; ret);
}

/// The 16 bytes of a saved xmm register, which only Windows asks for, are the one wide move here.
pub fn mov(a: &mut Assembler, from: Place, to: Place, bytes: u8) {
    match (from, to) {
        (Place::Reg(from), Place::Reg(to)) => match split(to) {
            (to, false) => dynasm!(a; .arch x64; mov Rq(to), Rq(split(from).0)),
            (to, true) => dynasm!(a; .arch x64; movaps Rx(to), Rx(split(from).0)),
        },
        (Place::Stack(at), Place::Reg(to)) => match split(to) {
            (to, false) => dynasm!(a; .arch x64; mov Rq(to), [rsp + at as i32]),
            (to, true) if bytes == 16 => dynasm!(a; .arch x64; movaps Rx(to), [rsp + at as i32]),
            (to, true) => dynasm!(a; .arch x64; movsd Rx(to), [rsp + at as i32]),
        },
        (Place::Reg(from), Place::Stack(at)) => match split(from) {
            (from, false) => dynasm!(a; .arch x64; mov [rsp + at as i32], Rq(from)),
            (from, true) if bytes == 16 => {
                dynasm!(a; .arch x64; movaps [rsp + at as i32], Rx(from))
            }
            (from, true) => dynasm!(a; .arch x64; movsd [rsp + at as i32], Rx(from)),
        },
        (Place::Constant(bits), Place::Reg(to)) => match (split(to), u32::try_from(bits)) {
            ((to, false), Ok(small)) => dynasm!(a; .arch x64; mov Rd(to), small as i32),
            ((to, false), Err(_)) => dynasm!(a; .arch x64; mov Rq(to), QWORD bits as i64),
            ((to, true), _) => dynasm!(a; .arch x64; mov r11, QWORD bits as i64; movq Rx(to), r11),
        },
        _ => unreachable!("a move has a register at one end"),
    }
}

/// A guard or a branch only sets the flags for [`jump_if`].
pub fn inst(a: &mut Assembler, inst: &Instruction<Ins>) {
    let is_float = matches!(inst.places[0], Place::Reg(reg) if split(reg).1);
    let (x, y) = (inst.reg(0), inst.reg(inst.places.len() - 1));
    match *inst.op {
        Ins::Binary(Binary::Add) | Ins::AddOrExit(_) => dynasm!(a; .arch x64; add Rq(x), Rq(y)),
        Ins::Binary(Binary::Sub) => dynasm!(a; .arch x64; sub Rq(x), Rq(y)),
        Ins::Binary(Binary::Mul) => dynasm!(a; .arch x64; imul Rq(x), Rq(y)),
        Ins::Binary(Binary::Xor) => dynasm!(a; .arch x64; xor Rq(x), Rq(y)),
        Ins::Binary(Binary::Shr) => dynasm!(a; .arch x64; shr Rq(x), cl),
        Ins::Binary(Binary::FloatAdd) => dynasm!(a; .arch x64; addsd Rx(x), Rx(y)),
        Ins::Binary(Binary::FloatMul) => dynasm!(a; .arch x64; mulsd Rx(x), Rx(y)),
        Ins::Binary(Binary::FloatDiv) => dynasm!(a; .arch x64; divsd Rx(x), Rx(y)),
        Ins::ToFloat => dynasm!(a; .arch x64; xorps Rx(x), Rx(x); cvtsi2sd Rx(x), Rq(y)),
        Ins::Load(at) if is_float => dynasm!(a; .arch x64; movsd Rx(x), [Rq(y) + at as i32]),
        Ins::Load(at) => dynasm!(a; .arch x64; mov Rq(x), [Rq(y) + at as i32]),
        Ins::Store(at) if is_float => dynasm!(a; .arch x64; movsd [Rq(y) + at as i32], Rx(x)),
        Ins::Store(at) => dynasm!(a; .arch x64; mov [Rq(y) + at as i32], Rq(x)),
        Ins::ExitIfNull(_) => dynasm!(a; .arch x64; test Rq(x), Rq(x)),
        Ins::FramePointer => frame_pointer(a, x),
        Ins::If(Test::Less | Test::Equal) => dynasm!(a; .arch x64; cmp Rq(x), Rq(y)),
        Ins::If(Test::FloatLess) => dynasm!(a; .arch x64; ucomisd Rx(y), Rx(x)),
        Ins::Bump => dynasm!(a; .arch x64
            ; mov Rq(x), [Rq(y)]
            ; add QWORD [Rq(y)], OBJECT_BYTES as i32
            ; cmp Rq(x), [Rq(y) + 8]
        ),
        Ins::Call(_) | Ins::Return => unreachable!("these are the same on every machine"),
    }
}

/// Jumps if the condition of `op` `holds`, or if it does not.
pub fn jump_if(a: &mut Assembler, op: Ins, holds: bool, to: DynamicLabel) {
    match (op, holds) {
        (Ins::AddOrExit(_), true) => dynasm!(a; .arch x64; jo =>to),
        (Ins::If(Test::Equal) | Ins::ExitIfNull(_), true) => dynasm!(a; .arch x64; je =>to),
        (Ins::If(Test::Equal), false) => dynasm!(a; .arch x64; jne =>to),
        (Ins::If(Test::Less), true) => dynasm!(a; .arch x64; jl =>to),
        (Ins::If(Test::Less), false) => dynasm!(a; .arch x64; jge =>to),
        (Ins::If(Test::FloatLess), true) => dynasm!(a; .arch x64; ja =>to),
        (Ins::If(Test::FloatLess), false) => dynasm!(a; .arch x64; jbe =>to),
        (Ins::Bump, true) => dynasm!(a; .arch x64; jb =>to),
        (Ins::Bump, false) => dynasm!(a; .arch x64; jae =>to),
        _ => unreachable!("{op:?} has no such condition"),
    }
}

pub fn jump(a: &mut Assembler, to: DynamicLabel) {
    dynasm!(a; .arch x64; jmp =>to);
}

pub fn call(a: &mut Assembler, cell: u64) {
    dynasm!(a; .arch x64; mov r11, QWORD cell as i64; call QWORD [r11]);
}

pub fn frame_pointer(a: &mut Assembler, to: u8) {
    dynasm!(a; .arch x64; mov Rq(to), rbp);
}

pub fn copy_result_to_float(a: &mut Assembler) {
    dynasm!(a; .arch x64; movq xmm0, rax);
}

/// A register's number, and whether it is for floats.
fn split(reg: PReg) -> (u8, bool) {
    (reg.hw_enc() as u8, reg.class() == RegClass::Float)
}
