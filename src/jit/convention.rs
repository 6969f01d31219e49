//! Where a call puts scalar and vector arguments and results, and what it leaves alone.

use super::variable::{Type, Variable};
use crate::target::Target;
use alloc::borrow::Cow;
use alloc::string::String;
use alloc::{format, vec::Vec};
use regalloc2::{PReg, PRegSet, RegClass};

/// The most that a convention may set aside for stack arguments.
const MAX_STACK_ARGUMENTS: u32 = 1 << 20;

/// A calling convention: a target's C convention, or one of your own that starts from it.
#[derive(Clone, Debug)]
pub struct Convention {
    pub(super) target: Target,
    /// For integers and for floats.
    arguments: [Cow<'static, [PReg]>; 2],
    results: [Cow<'static, [PReg]>; 2],
    /// Whether arguments and results still follow C's rules.
    has_c_arguments: bool,
    has_c_results: bool,
    preserved: PRegSet,
    pub(super) shared: PRegSet,
    /// How many arguments come before the `...`.
    named: Option<usize>,
    least_stack: u32,
    pub(super) roots_arguments: bool,
}

/// An argument's room on the stack, counted from the stack pointer at the call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub offset: u32,
    pub bytes: u8,
}

/// The arguments of one call, each with its place.
#[derive(Default)]
pub(super) struct Arguments {
    pub in_registers: Vec<(Variable, PReg)>,
    pub on_stack: Vec<(Variable, Slot)>,
    /// Floats that are also wanted in an integer register, each with a slot to pass through.
    pub doubled: Vec<(Variable, Slot, PReg)>,
    /// A register that is to hold a number: that of the float registers in use.
    pub count: Option<(PReg, u64)>,
    /// The bytes of stack that they take.
    pub bytes: u32,
}

const fn first_four(class: RegClass) -> [PReg; 4] {
    [
        PReg::new(0, class),
        PReg::new(1, class),
        PReg::new(2, class),
        PReg::new(3, class),
    ]
}

static INTS: [PReg; 4] = first_four(RegClass::Int);
static FLOATS: [PReg; 4] = first_four(RegClass::Float);
static RAX_AND_RDX: [PReg; 2] = [INTS[0], INTS[2]];

fn by_class(regs: &[PReg]) -> [Cow<'static, [PReg]>; 2] {
    let of = |is_int| {
        regs.iter()
            .copied()
            .filter(move |reg| (reg.class() == RegClass::Int) == is_int)
    };
    [of(true).collect(), of(false).collect()]
}

impl Convention {
    /// The C convention of `target`.
    pub fn c(target: Target) -> Self {
        let results = match target {
            Target::X86_64SystemV => [&RAX_AND_RDX[..], &FLOATS[..2]],
            Target::X86_64Windows => [&INTS[..1], &FLOATS[..1]],
            _ => [&INTS[..2], &FLOATS[..]],
        };
        Self {
            target,
            arguments: [target.argument_regs(), target.float_argument_regs()].map(Cow::Borrowed),
            results: results.map(Cow::Borrowed),
            has_c_arguments: true,
            has_c_results: true,
            preserved: target.callee_saved(),
            shared: PRegSet::empty(),
            named: None,
            least_stack: 0,
            roots_arguments: false,
        }
    }

    /// Each argument takes the next of `regs` in its class, and then the stack.
    pub fn arguments(mut self, regs: &[PReg]) -> Self {
        (self.arguments, self.has_c_arguments) = (by_class(regs), false);
        self
    }

    /// Each result takes the next of `regs` in its class.
    pub fn results(mut self, regs: &[PReg]) -> Self {
        (self.results, self.has_c_results) = (by_class(regs), false);
        self
    }

    /// The callee-saved registers are `regs`, but for those of arguments and results. Of a float
    /// register that is the low 64 bits, except on Windows.
    pub fn preserving(mut self, regs: impl IntoIterator<Item = PReg>) -> Self {
        self.preserved = regs.into_iter().collect();
        self
    }

    /// Caller and callee share `regs`, as they might a heap pointer. These are neither allocated nor
    /// saved, and [`Builder::pinned`](super::Builder::pinned) names them.
    pub fn sharing(mut self, regs: impl IntoIterator<Item = PReg>) -> Self {
        self.shared = regs.into_iter().collect();
        self
    }

    /// The arguments after the first `named` are those of a C function's `...`.
    pub fn variadic(mut self, named: usize) -> Self {
        self.named = Some(named);
        self
    }

    /// Every call sets at least `bytes` aside for stack arguments, so any function of this
    /// convention can make a tail call that passes so many.
    pub fn stack_arguments(mut self, bytes: u32) -> Self {
        self.least_stack = bytes;
        self
    }

    /// The callee reports the references among its arguments for as long as it needs them, as code
    /// from this builder does. So the caller need not keep them.
    pub fn rooting_arguments(mut self) -> Self {
        self.roots_arguments = true;
        self
    }

    /// The registers that a callee gives back as it found them.
    pub fn callee_saved(&self) -> PRegSet {
        if self.has_c_arguments
            && self.has_c_results
            && self.preserved == self.target.callee_saved()
        {
            return self.preserved & self.shared.invert();
        }
        let passing = self.arguments.iter().chain(&self.results);
        let passing: PRegSet = passing.flat_map(|regs| regs.iter().copied()).collect();
        self.preserved & (passing | self.shared).invert()
    }

    /// The registers that a callee may change.
    pub(super) fn clobbers(&self) -> PRegSet {
        (self.target.call_clobbers() | self.target.callee_saved()) & self.callee_saved().invert()
    }

    /// Refuses a convention that code for `target` cannot follow.
    pub(super) fn check(&self, target: Target) -> Result<(), String> {
        let usable = target.call_clobbers() | target.callee_saved();
        if self.target != target {
            Err(format!(
                "the convention is for {}, not for {target}",
                self.target
            ))
        } else if self.least_stack > MAX_STACK_ARGUMENTS {
            Err(format!(
                "at most {MAX_STACK_ARGUMENTS} bytes can be set aside for stack arguments"
            ))
        } else if let Some(reg) = (self.preserved & usable.invert()).into_iter().next() {
            let name = target
                .reg_name(reg)
                .unwrap_or("a register that the target lacks");
            Err(format!("a convention cannot preserve {name}"))
        } else {
            Ok(())
        }
    }

    /// Refuses a tail call from a function of this convention to one of `callee`'s.
    pub(super) fn check_tail_call(&self, callee: &Self) -> Result<(), String> {
        let lost = self.callee_saved() & callee.callee_saved().invert();
        match lost.into_iter().find_map(|reg| self.target.reg_name(reg)) {
            Some(name) => Err(format!(
                "the tail call's convention does not preserve {name}; use `call_by`"
            )),
            None if self.results != callee.results => {
                Err("the tail call's convention has other result registers; use `call_by`".into())
            }
            None => Ok(()),
        }
    }

    /// The bytes at the stack pointer that a callee may overwrite, whatever its arguments.
    pub(super) fn least_stack(&self) -> u32 {
        self.least_stack
            .min(MAX_STACK_ARGUMENTS)
            .max(self.shadow_space())
    }

    fn shadow_space(&self) -> u32 {
        if self.is_c(Target::X86_64Windows) {
            32
        } else {
            0
        }
    }

    fn is_c(&self, target: Target) -> bool {
        self.has_c_arguments && self.target == target
    }

    pub(super) fn place_arguments(&self, variables: &[Variable]) -> Result<Arguments, String> {
        let (is_windows, is_apple) = (
            self.is_c(Target::X86_64Windows),
            self.is_c(Target::Aarch64Apple),
        );
        let mut taken = [0; 2];
        let mut all = Arguments {
            bytes: self.shadow_space(),
            ..Arguments::default()
        };
        for (position, &variable) in variables.iter().enumerate() {
            let (ty, class) = (variable.ty, variable.ty.class() as usize);
            let is_extra = self.named.is_some_and(|named| position >= named);
            if is_windows && ty == Type::V128 {
                return Err(format!(
                    "{variable} cannot be an argument: Windows passes a vector by its address"
                ));
            } else if is_extra && matches!(ty, Type::I8 | Type::I16 | Type::F32) {
                return Err(format!(
                    "{variable} cannot be a variadic argument: convert it to an I32 or an F64, as C does"
                ));
            }
            let index = if is_windows { position } else { taken[class] };
            if let Some(&reg) = self.arguments[class]
                .get(index)
                .filter(|_| !(is_apple && is_extra))
            {
                taken[class] += 1;
                all.in_registers.push((variable, reg));
                if is_windows && self.named.is_some() && ty.class() == RegClass::Float {
                    let slot = Slot {
                        offset: 8 * index as u32,
                        bytes: 8,
                    };
                    all.doubled.push((variable, slot, self.arguments[0][index]));
                }
                continue;
            }
            let bytes = if is_apple && !is_extra {
                ty.bytes()
            } else {
                ty.bytes().max(8)
            };
            let offset = all.bytes.next_multiple_of(bytes.into());
            all.on_stack.push((variable, Slot { offset, bytes }));
            all.bytes = offset + u32::from(bytes);
        }
        if self.named.is_some() && self.is_c(Target::X86_64SystemV) {
            all.count = Some((INTS[0], taken[1] as u64));
        }
        all.bytes = all.bytes.max(self.least_stack());
        Ok(all)
    }

    /// Each result takes the next result register of its class.
    pub(super) fn place_results(
        &self,
        variables: &[Variable],
    ) -> Result<Vec<(Variable, PReg)>, String> {
        let mut free = self.results.each_ref().map(|regs| regs.iter());
        let placed =
            (variables.iter()).map(|&it| Some((it, *free[it.ty.class() as usize].next()?)));
        let (target, count) = (self.target, variables.len());
        let has_one = self.has_c_results && target == Target::X86_64Windows;
        (placed
            .collect::<Option<_>>()
            .filter(|_| !has_one || count < 2))
        .ok_or_else(|| format!("{target} has too few result registers for these {count} results"))
    }

    /// Apple's convention has a narrow argument in a register extended to 32 bits, and code from
    /// LLVM counts on the same under System V.
    pub(super) fn check_passed(&self, arguments: &[(Variable, PReg)]) -> Result<(), String> {
        let extends = self.is_c(Target::Aarch64Apple) || self.is_c(Target::X86_64SystemV);
        self.refuse_narrow(if extends { arguments } else { &[] })
    }

    /// Apple's convention asks that of results too.
    pub(super) fn check_returned(&self, results: &[(Variable, PReg)]) -> Result<(), String> {
        let extends = self.has_c_results && self.target == Target::Aarch64Apple;
        self.refuse_narrow(if extends { results } else { &[] })
    }

    /// A type does not say whether it has a sign, so only the author can extend it.
    fn refuse_narrow(&self, placed: &[(Variable, PReg)]) -> Result<(), String> {
        match placed.iter().find(|(variable, _)| variable.ty.bytes() < 4) {
            Some((variable, _)) => Err(format!(
                "{variable} must be extended to 32 bits on {}: extend it into an I32, and pass that",
                self.target
            )),
            None => Ok(()),
        }
    }
}
