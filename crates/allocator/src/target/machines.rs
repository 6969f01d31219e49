//! The facts about each machine. `.lir` files that name a target depend on them, so they never
//! change.

use regalloc2::RegClass::{self, Float, Int};
use regalloc2::{PReg, PRegSet};

pub(super) struct Machine {
    /// Integer and float register names, by hardware encoding.
    pub names: [&'static [&'static str]; 2],
    pub preferred: [PRegSet; 3],
    pub non_preferred: [PRegSet; 3],
    /// The register that Cranelift's `enable_pinned_reg` withholds.
    pub pinned: PReg,
}

pub(super) struct Convention {
    pub clobbers: PRegSet,
    /// Those among the clobbers whose low 64 bits a callee keeps.
    pub half_saved: PRegSet,
    pub arguments: &'static [PReg],
    pub float_arguments: &'static [PReg],
}

const NONE: PRegSet = PRegSet::empty();

/// `set` with the registers of each inclusive range of encodings.
const fn with(mut set: PRegSet, class: RegClass, ranges: &[(usize, usize)]) -> PRegSet {
    let mut range = 0;
    while range < ranges.len() {
        let (mut number, last) = ranges[range];
        while number <= last {
            set.add(PReg::new(number, class));
            number += 1;
        }
        range += 1;
    }
    set
}

const fn by_class(ints: &[(usize, usize)], floats: &[(usize, usize)]) -> [PRegSet; 3] {
    [with(NONE, Int, ints), with(NONE, Float, floats), NONE]
}

const fn together(ints: &[(usize, usize)], floats: &[(usize, usize)]) -> PRegSet {
    with(with(NONE, Int, ints), Float, floats)
}

macro_rules! regs {
    ($class:ident: $($number:literal)*) => { &[$(PReg::new($number, $class)),*] };
}

macro_rules! names {
    ($($name:ident)*) => { &[$(stringify!($name)),*] };
}

/// rsp and rbp hold the frame. xmm8 and above have longer encodings.
pub(super) static X86_64: Machine = Machine {
    names: [
        names!(rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15),
        names!(xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15),
    ],
    preferred: by_class(&[(0, 2), (6, 11)], &[(0, 7)]),
    non_preferred: by_class(&[(3, 3), (12, 15)], &[(8, 15)]),
    pinned: PReg::new(15, Int),
};

pub(super) static SYSTEM_V: Convention = Convention {
    clobbers: together(&[(0, 2), (6, 11)], &[(0, 15)]),
    half_saved: NONE,
    arguments: regs!(Int: 7 6 2 1 8 9),
    float_arguments: regs!(Float: 0 1 2 3 4 5 6 7),
};

pub(super) static WINDOWS: Convention = Convention {
    clobbers: together(&[(0, 2), (8, 11)], &[(0, 5)]),
    half_saved: NONE,
    arguments: regs!(Int: 1 2 8 9),
    float_arguments: regs!(Float: 0 1 2 3),
};

/// x16 and x17 are the assembler's temporaries, x18 is the platform's, and x29 and above hold the
/// frame and the return address.
pub(super) static AARCH64: Machine = Machine {
    names: [
        names!(x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15
            x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 xzr),
        names!(v0 v1 v2 v3 v4 v5 v6 v7 v8 v9 v10 v11 v12 v13 v14 v15
            v16 v17 v18 v19 v20 v21 v22 v23 v24 v25 v26 v27 v28 v29 v30 v31),
    ],
    preferred: by_class(&[(0, 15)], &[(0, 7), (16, 31)]),
    non_preferred: by_class(&[(19, 28)], &[(8, 15)]),
    pinned: PReg::new(21, Int),
};

pub(super) static AAPCS64: Convention = Convention {
    clobbers: together(&[(0, 17)], &[(0, 31)]),
    half_saved: together(&[], &[(8, 15)]),
    arguments: regs!(Int: 0 1 2 3 4 5 6 7),
    float_arguments: regs!(Float: 0 1 2 3 4 5 6 7),
};
