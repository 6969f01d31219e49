//! Where each target's C convention puts scalar and vector arguments and results.

use super::{Type, Variable};
use crate::target::Target;
use alloc::string::String;
use alloc::{format, vec::Vec};
use regalloc2::{PReg, RegClass};

/// An argument's room on the stack, counted from the stack pointer at the call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    pub offset: u32,
    pub bytes: u8,
}

/// The arguments of one call, each with its place.
#[derive(Default)]
pub(super) struct Arguments {
    pub in_registers: Vec<(Variable, PReg)>,
    pub on_stack: Vec<(Variable, Room)>,
    /// The bytes of stack that they take.
    pub bytes: u32,
}

/// The bytes at the stack pointer that a callee may overwrite, whatever its arguments.
pub(super) fn shadow_space(target: Target) -> u32 {
    if target == Target::X86_64Windows {
        32
    } else {
        0
    }
}

pub(super) fn arguments(target: Target, variables: &[Variable]) -> Result<Arguments, String> {
    let is_windows = target == Target::X86_64Windows;
    let registers = [target.argument_regs(), target.float_argument_regs()];
    let mut taken = [0; 2];
    let mut all = Arguments {
        bytes: shadow_space(target),
        ..Arguments::default()
    };
    for (position, &variable) in variables.iter().enumerate() {
        let (ty, class) = (variable.ty, variable.ty.class() as usize);
        if is_windows && ty == Type::V128 {
            return Err(format!(
                "{variable} cannot be an argument: Windows passes a vector by its address"
            ));
        }
        let index = if is_windows { position } else { taken[class] };
        taken[class] += 1;
        if let Some(&reg) = registers[class].get(index) {
            all.in_registers.push((variable, reg));
            continue;
        }
        let bytes = match target {
            Target::Aarch64Apple => ty.bytes(),
            _ => ty.bytes().max(8),
        };
        let offset = all.bytes.next_multiple_of(bytes.into());
        all.on_stack.push((variable, Room { offset, bytes }));
        all.bytes = offset + u32::from(bytes);
    }
    Ok(all)
}

/// Each result takes the next result register of its class.
pub(super) fn results(
    target: Target,
    variables: &[Variable],
) -> Result<Vec<(Variable, PReg)>, String> {
    let (ints, floats): (&[usize], &[usize]) = match target {
        Target::X86_64SystemV => (&[0, 2], &[0, 1]),
        Target::X86_64Windows if variables.len() > 1 => (&[], &[]),
        Target::X86_64Windows => (&[0], &[0]),
        Target::Aarch64 | Target::Aarch64Apple => (&[0, 1], &[0, 1, 2, 3]),
        _ => (&[], &[]),
    };
    let (mut ints, mut floats) = (ints.iter(), floats.iter());
    let placed = variables.iter().map(|&variable| {
        let class = variable.ty.class();
        let free = if class == RegClass::Int {
            &mut ints
        } else {
            &mut floats
        };
        Some((variable, PReg::new(*free.next()?, class)))
    });
    let count = variables.len();
    (placed.collect::<Option<_>>())
        .ok_or_else(|| format!("{target} has too few result registers for these {count} results"))
}
