//! Tightens each instruction's operands until every allocation of them is safe to emit.
//!
//! Afterwards:
//! - a result that reuses an input is fixed if that input is, and the other way round;
//! - an input is in a clobbered register, or in that of a fixed result, only if it is fixed there;
//! - no operand of an exit is in a callee-saved register;
//! - every reference that a safepoint reads lasts until it has ended, and so is reported.

use super::draft::{Action, Callee, Draft};
use super::variable::{Operand, Role, Room, Type};
use crate::target::Target;
use alloc::string::String;
use alloc::{format, vec::Vec};
use regalloc2::{OperandPos, PReg, PRegSet};

pub(super) fn settle<I>(draft: &mut Draft<I>) -> Result<(), String> {
    for block in 0..draft.blocks.len() {
        let insts = draft.blocks[block].insts.clone();
        for index in insts.clone() {
            let is_exit = index + 1 == insts.end && draft.blocks[block].edges.is_empty();
            settle_inst(draft, index, is_exit).map_err(|why| format!("block{block}: {why}"))?;
        }
    }
    check_pinned_exits(draft)
}

/// A pinned register that the function writes is restored like any other.
fn check_pinned_exits<I>(draft: &Draft<I>) -> Result<(), String> {
    let restored = draft.pinned & draft.scratch & draft.callee_saved;
    if restored == PRegSet::empty() {
        return Ok(());
    }
    for (number, block) in draft.blocks.iter().enumerate() {
        let Some(last) = block
            .insts
            .clone()
            .last()
            .filter(|_| block.edges.is_empty())
        else {
            continue;
        };
        for operand in &draft.operands[draft.insts[last].operands.clone()] {
            if let Some(reg) = operand.variable.pinned
                && operand.role == Role::Plain
                && restored.contains(reg)
            {
                let why = "which is restored before the function is left; `copy` it first";
                let why = misplaced(draft.target, operand, reg, why);
                return Err(format!("block{number}: {why}"));
            }
        }
    }
    Ok(())
}

fn settle_inst<I>(draft: &mut Draft<I>, index: usize, is_exit: bool) -> Result<(), String> {
    let (inst, target) = (&draft.insts[index], draft.target);
    let callee = match inst.action {
        Action::Call(_, callee) => Some(&draft.callees[callee]),
        Action::Own(_) | Action::Arrive => None,
        _ => return Ok(()),
    };
    let operands = &mut draft.operands[inst.operands.clone()];
    let (mut named, mut written) = (PRegSet::empty(), PRegSet::empty());
    let (mut has_ties, mut writes_pinned) = (false, false);
    for operand in &mut *operands {
        has_ties |= operand.reuses.is_some();
        if let Some(reg) = operand.variable.pinned {
            if operand.is_write() {
                writes_pinned = true;
                draft.scratch.add(reg);
            }
        } else if let Some(reg) = operand.fixed {
            if draft.reserved.contains(reg) {
                return Err(misplaced(target, operand, reg, "which is reserved"));
            } else if is_exit && draft.callee_saved.contains(reg) {
                let why = "which is restored before the function is left; choose a register that is not callee-saved";
                return Err(misplaced(target, operand, reg, why));
            }
            named.add(reg);
            if operand.is_write() {
                written.add(reg);
            }
        }
    }
    if writes_pinned {
        check_pinned_state(operands)?;
    }
    let lost = callee.map_or(inst.clobbers, |it| {
        inst.clobbers | (it.clobbers & it.shared.invert())
    });
    if let Some(reg) = (lost & draft.pinned).into_iter().next() {
        return Err(format!(
            "{} is pinned, but a call or a clobber overwrites it; pin a callee-saved register",
            name(target, reg)
        ));
    }
    let tied = if has_ties { tie(target, operands)? } else { 0 };
    let has_clobbers = inst.clobbers != PRegSet::empty();
    let own = &mut operands[..inst.own];
    let free = (draft.reserved | named | inst.clobbers).invert();
    if is_exit {
        fix_exit(own, free & draft.callee_saved.invert())?;
        tie(target, own)?;
    } else if let Some(callee) = callee.filter(|_| has_clobbers) {
        // To last throughout a call, its address would need a callee-saved register.
        let mut spare = free & callee.clobbers;
        for input in loose_inputs(own, tied).filter(|input| !input.is_late()) {
            input.fixed = take(&mut spare, input);
        }
    }
    let writes_early = |it: &Operand| it.is_undone || (it.is_write() && it.fixed.is_some());
    if has_clobbers || (callee.is_none() && own.iter().any(writes_early)) {
        loose_inputs(own, tied).for_each(|input| input.pos = OperandPos::Late);
    }
    if inst.is_safepoint {
        let kept = report_inputs(operands, callee, inst.clobbers | written, tied)?;
        if !kept.is_empty() {
            draft.extend(index, kept);
        }
    }
    Ok(())
}

/// Makes each result and the input that it reuses agree. Returns a bit for each such input.
fn tie(target: Target, operands: &mut [Operand]) -> Result<u32, String> {
    let mut tied = 0;
    for index in 0..operands.len() {
        let Some(at) = operands[index].reuses else {
            continue;
        };
        let (result, input) = (operands[index], operands[at as usize]);
        let fault = match (result.fixed, input.fixed) {
            _ if tied >> at & 1 == 1 => "another result does".into(),
            _ if input.is_late() => "that lasts `throughout`; leave one of the two out".into(),
            _ if result.variable.pinned != input.variable.pinned => {
                "only one is pinned; `copy` it first".into()
            }
            (Some(a), Some(b)) if a != b => {
                format!(
                    "they are fixed to {} and {}",
                    name(target, a),
                    name(target, b)
                )
            }
            (a, b) => {
                tied |= 1 << at;
                let fixed = a.or(b);
                operands[at as usize] = Operand {
                    fixed,
                    room: Room::Register,
                    immediates: None,
                    ..input
                };
                if fixed.is_some() {
                    // One register serves both only if the read comes first.
                    operands[index] = Operand {
                        fixed,
                        pos: OperandPos::Late,
                        ..result
                    };
                }
                continue;
            }
        };
        return Err(format!(
            "{} cannot reuse operand {at}: {fault}",
            result.variable
        ));
    }
    Ok(tied)
}

fn is_tied(index: usize, tied: u32) -> bool {
    index < 32 && tied >> index & 1 == 1
}

/// The inputs whose places are the allocator's to choose.
fn loose_inputs(own: &mut [Operand], tied: u32) -> impl Iterator<Item = &mut Operand> {
    let untied = own
        .iter_mut()
        .enumerate()
        .filter(move |it| !is_tied(it.0, tied));
    untied
        .map(|it| it.1)
        .filter(|it| !it.is_write() && it.fixed.is_none())
}

/// Gives each operand one of the `spare` registers, or else the stack if it allows that.
fn fix_exit(own: &mut [Operand], mut spare: PRegSet) -> Result<(), String> {
    for room in [Room::Register, Room::Anywhere] {
        for operand in own.iter_mut().filter(|it| it.room == room) {
            if operand.fixed.or(operand.variable.pinned).is_some() || operand.reuses.is_some() {
                continue;
            }
            operand.fixed = take(&mut spare, operand);
            match (operand.fixed, room) {
                (Some(_), _) => {}
                (_, Room::Anywhere) => operand.room = Room::Stack,
                _ => {
                    return Err(format!(
                        "no register is left for {} that outlasts the restores; let it be `anywhere`, or name it as state",
                        operand.variable
                    ));
                }
            }
        }
    }
    Ok(())
}

fn take(spare: &mut PRegSet, operand: &Operand) -> Option<PReg> {
    let reg = spare
        .into_iter()
        .find(|reg| reg.class() == operand.variable.ty.class())?;
    spare.remove(reg);
    Some(reg)
}

/// Lets a safepoint's references last throughout. One whose register is `overwritten`, or that is
/// handed to a callee, needs a copy that does: returns the operands for those.
fn report_inputs(
    operands: &mut [Operand],
    callee: Option<&Callee>,
    overwritten: PRegSet,
    tied: u32,
) -> Result<Vec<Operand>, String> {
    let mut kept = Vec::new();
    for (index, operand) in operands
        .iter_mut()
        .enumerate()
        .filter(|it| it.1.variable.ty.moves())
    {
        let (variable, is_derived) = (operand.variable, operand.variable.ty == Type::Derived);
        let is_consumed =
            callee.is_some() || operand.fixed.is_some_and(|reg| overwritten.contains(reg));
        let fault = if operand.is_write() {
            is_derived.then_some("cannot be written by a safepoint; derive it afterwards")
        } else if operand.is_late() {
            None
        } else if is_tied(index, tied) {
            Some(
                "cannot be reused at a safepoint, where a collector may update it; give the result a register of its own",
            )
        } else if !is_consumed {
            operand.pos = OperandPos::Late;
            None
        } else {
            if callee.is_none_or(|callee| !callee.roots_arguments) {
                kept.push(variable.held(Role::Kept));
            }
            is_derived.then_some(
                "cannot be passed where a collector may run; pass its base, or say `no_safepoint`",
            )
        };
        if let Some(fault) = fault {
            return Err(format!("{variable} {fault}"));
        }
    }
    Ok(kept)
}

/// A pinned variable has one place, which cannot hold its old value and its new one.
fn check_pinned_state(operands: &[Operand]) -> Result<(), String> {
    let is_pinned_result =
        |it: &&Operand| it.is_write() && it.variable.pinned.is_some() && !it.is_undone;
    for result in operands.iter().filter(is_pinned_result) {
        if operands
            .iter()
            .any(|it| it.variable == result.variable && !it.is_write() && it.is_late())
        {
            return Err(format!(
                "{} is pinned and written, so its old value cannot last; `copy` it first",
                result.variable
            ));
        }
    }
    Ok(())
}

fn misplaced(target: Target, operand: &Operand, reg: PReg, why: &str) -> String {
    format!(
        "{} must be in {}, {why}",
        operand.variable,
        name(target, reg)
    )
}

fn name(target: Target, reg: PReg) -> &'static str {
    target.reg_name(reg).unwrap_or("an unknown register")
}
