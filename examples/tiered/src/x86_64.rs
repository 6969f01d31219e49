//! The instructions of x86-64.

// The assembler's macro converts each register number, whatever its type.
#![allow(clippy::useless_conversion)]

use crate::bytecode::{Binary, Test};
use crate::emit::Ins;
pub use dynasmrt::x64::Assembler;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, dynasm};
use tracera::jit::{Operand, Place, Variable};
use tracera::regalloc2::{PReg, RegClass};

/// r11.
pub const SCRATCH: PReg = PReg::new(11, RegClass::Int);
/// r15.
pub const VM: PReg = PReg::new(15, RegClass::Int);
const RAX: PReg = PReg::new(0, RegClass::Int);
const RCX: PReg = PReg::new(1, RegClass::Int);
const RDX: PReg = PReg::new(2, RegClass::Int);

/// The operands and the clobber of `to = a op b`. The result overwrites the first input.
pub fn binary(op: Binary, to: Variable, a: Variable, b: Variable) -> ([Operand; 3], Option<PReg>) {
    let (to, a) = (to.write().reusing(1), a.read());
    match op {
        Binary::Div => ([to.fixed(RAX), a, b.read()], Some(RDX)),
        Binary::Shr => ([to, a, b.read().fixed(RCX).or_immediate(|_| true)], None),
        Binary::Add | Binary::Sub => ([to, a, b.read().or_immediate(is_immediate)], None),
        _ => ([to, a, b.read()], None),
    }
}

/// Whether an addition, a subtraction or a comparison can hold `bits`.
pub fn is_immediate(bits: u64) -> bool {
    i32::try_from(bits as i64).is_ok()
}

pub fn enter(a: &mut Assembler, size: u32) {
    dynasm!(a; .arch x64; push rbp; mov rbp, rsp; sub rsp, size as i32);
}

/// Undoes `enter`, and returns or else jumps to the address in a register.
pub fn leave(a: &mut Assembler, to: Option<u8>) {
    match to {
        Some(to) => dynasm!(a; .arch x64; leave; jmp Rq(to)),
        None => dynasm!(a; .arch x64; leave; ret),
    }
}

/// Returns with the stack pointer that is stored at `offset`.
pub fn leave_to_frame(a: &mut Assembler, offset: u32) {
    dynasm!(a; .arch x64
        ; mov r11, [rbp + 8]
        ; mov rbp, [rbp]
        ; mov rsp, [rsp + offset as i32]
        ; push r11
        ; ret
    );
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
pub fn inst(a: &mut Assembler, op: Ins, places: &[Place]) {
    let Place::Reg(first) = places[0] else {
        unreachable!("only the last operand can be an immediate");
    };
    let (x, is_float) = split(first);
    let y = match places[places.len() - 1] {
        Place::Reg(last) => split(last).0,
        Place::Constant(bits) => return with_immediate(a, op, x, bits as i32),
        Place::Stack(_) => unreachable!("no operand may be on the stack"),
    };
    match op {
        Ins::Binary(Binary::Add) | Ins::AddOrExit(_) => dynasm!(a; .arch x64; add Rq(x), Rq(y)),
        Ins::Binary(Binary::Sub) => dynasm!(a; .arch x64; sub Rq(x), Rq(y)),
        Ins::Binary(Binary::Mul) => dynasm!(a; .arch x64; imul Rq(x), Rq(y)),
        Ins::Binary(Binary::Div) => dynasm!(a; .arch x64; cqo; idiv Rq(y)),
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
        Ins::ExitUnlessPositive(_) => dynasm!(a; .arch x64; test Rq(x), Rq(x)),
        Ins::If(Test::Less | Test::Equal) => dynasm!(a; .arch x64; cmp Rq(x), Rq(y)),
        Ins::If(Test::FloatLess) => dynasm!(a; .arch x64; ucomisd Rx(y), Rx(x)),
        Ins::Bump(bytes) => dynasm!(a; .arch x64
            ; mov Rq(x), [Rq(y)]
            ; lea r11, [Rq(x) + bytes as i32]
            ; mov [Rq(y)], r11
            ; cmp r11, [Rq(y) + 8]
        ),
        _ => unreachable!("{op:?} is the same on every machine"),
    }
}

fn with_immediate(a: &mut Assembler, op: Ins, x: u8, value: i32) {
    match op {
        Ins::Binary(Binary::Add) | Ins::AddOrExit(_) => dynasm!(a; .arch x64; add Rq(x), value),
        Ins::Binary(Binary::Sub) => dynasm!(a; .arch x64; sub Rq(x), value),
        Ins::Binary(Binary::Shr) => dynasm!(a; .arch x64; shr Rq(x), value as i8 & 63),
        Ins::If(_) => dynasm!(a; .arch x64; cmp Rq(x), value),
        _ => unreachable!("{op:?} takes no immediate"),
    }
}

/// Jumps if the condition of `op` `holds`, or if it does not.
pub fn jump_if(a: &mut Assembler, op: Ins, holds: bool, to: DynamicLabel) {
    match (op, holds) {
        (Ins::AddOrExit(_), true) => dynasm!(a; .arch x64; jo =>to),
        (Ins::ExitUnlessPositive(_), true) => dynasm!(a; .arch x64; jle =>to),
        (Ins::If(Test::Equal), true) => dynasm!(a; .arch x64; je =>to),
        (Ins::If(Test::Equal), false) => dynasm!(a; .arch x64; jne =>to),
        (Ins::If(Test::Less), true) => dynasm!(a; .arch x64; jl =>to),
        (Ins::If(Test::Less), false) => dynasm!(a; .arch x64; jge =>to),
        (Ins::If(Test::FloatLess), true) => dynasm!(a; .arch x64; ja =>to),
        (Ins::If(Test::FloatLess), false) => dynasm!(a; .arch x64; jbe =>to),
        (Ins::Bump(_), true) => dynasm!(a; .arch x64; jbe =>to),
        (Ins::Bump(_), false) => dynasm!(a; .arch x64; ja =>to),
        _ => unreachable!("{op:?} has no such condition"),
    }
}

pub fn jump(a: &mut Assembler, to: DynamicLabel) {
    dynasm!(a; .arch x64; jmp =>to);
}

pub fn call(a: &mut Assembler, to: u8) {
    dynasm!(a; .arch x64; call Rq(to));
}

pub fn nop(a: &mut Assembler) {
    dynasm!(a; .arch x64; nop);
}

pub fn frame_pointer(a: &mut Assembler, to: u8) {
    dynasm!(a; .arch x64; mov Rq(to), rbp);
}

/// A register's number, and whether it is for floats.
fn split(reg: PReg) -> (u8, bool) {
    (reg.hw_enc() as u8, reg.class() == RegClass::Float)
}
