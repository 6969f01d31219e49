//! The instructions of aarch64.

// The assembler's macro converts each register number, whatever its type.
#![allow(clippy::useless_conversion)]

use crate::bytecode::{Binary, Test};
use crate::emit::Ins;
pub use dynasmrt::aarch64::Assembler;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, dynasm};
use tracera::jit::{Operand, Place, Variable};
use tracera::regalloc2::{PReg, RegClass};

/// x16. Like x17, it is never allocated anyway.
pub const SCRATCH: PReg = PReg::new(16, RegClass::Int);
/// x28.
pub const VM: PReg = PReg::new(28, RegClass::Int);
const SP: u8 = 31;

/// The operands and the clobber of `to = a op b`.
pub fn binary(op: Binary, to: Variable, a: Variable, b: Variable) -> ([Operand; 3], Option<PReg>) {
    let b = match op {
        Binary::Shr => b.read().or_immediate(|_| true),
        Binary::Add | Binary::Sub => b.read().or_immediate(is_immediate),
        _ => b.read(),
    };
    ([to.write(), a.read(), b], None)
}

/// Whether an addition, a subtraction or a comparison can hold `bits`.
pub fn is_immediate(bits: u64) -> bool {
    bits < 4096
}

pub fn enter(a: &mut Assembler, size: u32) {
    dynasm!(a; .arch aarch64; stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, size & 0xfff);
    if size > 0xfff {
        dynasm!(a; .arch aarch64; sub sp, sp, size >> 12, lsl 12);
    }
}

/// Undoes `enter`, and returns or else jumps to the address in a register.
pub fn leave(a: &mut Assembler, to: Option<u8>) {
    dynasm!(a; .arch aarch64; mov sp, x29; ldp x29, x30, [sp], 16);
    match to {
        Some(to) => dynasm!(a; .arch aarch64; br X(to)),
        None => dynasm!(a; .arch aarch64; ret),
    }
}

/// Returns with the stack pointer that is stored at `offset`.
pub fn leave_to_frame(a: &mut Assembler, offset: u32) {
    dynasm!(a; .arch aarch64; ldp x29, x30, [x29]; ldr x16, [sp, offset]; mov sp, x16; ret);
}

/// Every type of the language has 8 bytes, and so has every move here.
pub fn mov(a: &mut Assembler, from: Place, to: Place, _bytes: u8) {
    match (from, to) {
        (Place::Reg(from), Place::Reg(to)) => match (number(to), number(from)) {
            (x, y) if is_float(to) => dynasm!(a; .arch aarch64; fmov D(x), D(y)),
            (x, y) => dynasm!(a; .arch aarch64; mov X(x), X(y)),
        },
        (Place::Stack(offset), Place::Reg(to)) => load(a, to, SP, offset),
        (Place::Reg(from), Place::Stack(offset)) => store(a, from, SP, offset),
        (Place::Constant(bits), Place::Reg(to)) if is_float(to) => {
            constant(a, number(SCRATCH), bits);
            dynasm!(a; .arch aarch64; fmov D(number(to)), x16);
        }
        (Place::Constant(bits), Place::Reg(to)) => constant(a, number(to), bits),
        _ => unreachable!("a move has a register at one end"),
    }
}

/// A guard or a branch only sets the flags for [`jump_if`].
pub fn inst(a: &mut Assembler, op: Ins, places: &[Place]) {
    let reg = |index: usize| match places[index.min(places.len() - 1)] {
        Place::Reg(reg) => reg,
        _ => unreachable!("only the last operand can be an immediate"),
    };
    if let [.., Place::Constant(bits)] = *places {
        let [x, y] = [0, places.len() - 2].map(reg).map(number);
        return with_immediate(a, op, x, y, bits as u32);
    }
    let (first, [x, y, z]) = (reg(0), [0, 1, 2].map(reg).map(number));
    match op {
        Ins::Binary(Binary::Add) => dynasm!(a; .arch aarch64; add X(x), X(y), X(z)),
        Ins::Binary(Binary::Sub) => dynasm!(a; .arch aarch64; sub X(x), X(y), X(z)),
        Ins::Binary(Binary::Mul) => dynasm!(a; .arch aarch64; mul X(x), X(y), X(z)),
        Ins::Binary(Binary::Div) => dynasm!(a; .arch aarch64; sdiv X(x), X(y), X(z)),
        Ins::Binary(Binary::Xor) => dynasm!(a; .arch aarch64; eor X(x), X(y), X(z)),
        Ins::Binary(Binary::Shr) => dynasm!(a; .arch aarch64; lsr X(x), X(y), X(z)),
        Ins::Binary(Binary::FloatAdd) => dynasm!(a; .arch aarch64; fadd D(x), D(y), D(z)),
        Ins::Binary(Binary::FloatMul) => dynasm!(a; .arch aarch64; fmul D(x), D(y), D(z)),
        Ins::Binary(Binary::FloatDiv) => dynasm!(a; .arch aarch64; fdiv D(x), D(y), D(z)),
        Ins::AddOrExit(_) => dynasm!(a; .arch aarch64; adds X(x), X(y), X(z)),
        Ins::ToFloat => dynasm!(a; .arch aarch64; scvtf D(x), X(y)),
        Ins::Load(offset) => load(a, first, y, offset),
        Ins::Store(offset) => store(a, first, y, offset),
        Ins::ExitUnlessPositive(_) => dynasm!(a; .arch aarch64; tst X(x), X(x)),
        Ins::If(Test::Less | Test::Equal) => dynasm!(a; .arch aarch64; cmp X(x), X(y)),
        Ins::If(Test::FloatLess) => dynasm!(a; .arch aarch64; fcmp D(x), D(y)),
        Ins::Bump(bytes) => dynasm!(a; .arch aarch64
            ; ldp X(x), x17, [XSP(y)]
            ; add x16, XSP(x), bytes
            ; str x16, [XSP(y)]
            ; cmp x16, x17
        ),
        _ => unreachable!("{op:?} is the same on every machine"),
    }
}

fn with_immediate(a: &mut Assembler, op: Ins, x: u8, y: u8, value: u32) {
    match op {
        Ins::Binary(Binary::Add) => dynasm!(a; .arch aarch64; add XSP(x), XSP(y), value),
        Ins::Binary(Binary::Sub) => dynasm!(a; .arch aarch64; sub XSP(x), XSP(y), value),
        Ins::Binary(Binary::Shr) => dynasm!(a; .arch aarch64; lsr X(x), X(y), value & 63),
        Ins::AddOrExit(_) => dynasm!(a; .arch aarch64; adds X(x), XSP(y), value),
        Ins::If(_) => dynasm!(a; .arch aarch64; cmp XSP(x), value),
        _ => unreachable!("{op:?} takes no immediate"),
    }
}

/// Jumps if the condition of `op` `holds`, or if it does not.
pub fn jump_if(a: &mut Assembler, op: Ins, holds: bool, to: DynamicLabel) {
    match (op, holds) {
        (Ins::AddOrExit(_), true) => dynasm!(a; .arch aarch64; b.vs =>to),
        (Ins::ExitUnlessPositive(_), true) => dynasm!(a; .arch aarch64; b.le =>to),
        (Ins::If(Test::Equal), true) => dynasm!(a; .arch aarch64; b.eq =>to),
        (Ins::If(Test::Equal), false) => dynasm!(a; .arch aarch64; b.ne =>to),
        (Ins::If(Test::Less), true) => dynasm!(a; .arch aarch64; b.lt =>to),
        (Ins::If(Test::Less), false) => dynasm!(a; .arch aarch64; b.ge =>to),
        (Ins::If(Test::FloatLess), true) => dynasm!(a; .arch aarch64; b.mi =>to),
        (Ins::If(Test::FloatLess), false) => dynasm!(a; .arch aarch64; b.pl =>to),
        (Ins::Bump(_), true) => dynasm!(a; .arch aarch64; b.ls =>to),
        (Ins::Bump(_), false) => dynasm!(a; .arch aarch64; b.hi =>to),
        _ => unreachable!("{op:?} has no such condition"),
    }
}

pub fn jump(a: &mut Assembler, to: DynamicLabel) {
    dynasm!(a; .arch aarch64; b =>to);
}

pub fn call(a: &mut Assembler, to: u8) {
    dynasm!(a; .arch aarch64; blr X(to));
}

pub fn nop(a: &mut Assembler) {
    dynasm!(a; .arch aarch64; nop);
}

pub fn frame_pointer(a: &mut Assembler, to: u8) {
    dynasm!(a; .arch aarch64; mov X(to), x29);
}

fn constant(a: &mut Assembler, to: u8, bits: u64) {
    let part = |shift: u32| (bits >> shift) as u32 & 0xffff;
    dynasm!(a; .arch aarch64; movz X(to), part(0));
    for shift in [16, 32, 48].into_iter().filter(|&shift| part(shift) != 0) {
        dynasm!(a; .arch aarch64; movk X(to), part(shift), lsl shift);
    }
}

fn load(a: &mut Assembler, to: PReg, base: u8, offset: u32) {
    match is_float(to) {
        true => dynasm!(a; .arch aarch64; ldr D(number(to)), [XSP(base), offset]),
        false => dynasm!(a; .arch aarch64; ldr X(number(to)), [XSP(base), offset]),
    }
}

fn store(a: &mut Assembler, from: PReg, base: u8, offset: u32) {
    match is_float(from) {
        true => dynasm!(a; .arch aarch64; str D(number(from)), [XSP(base), offset]),
        false => dynasm!(a; .arch aarch64; str X(number(from)), [XSP(base), offset]),
    }
}

fn number(reg: PReg) -> u8 {
    reg.hw_enc() as u8
}

fn is_float(reg: PReg) -> bool {
    reg.class() == RegClass::Float
}
