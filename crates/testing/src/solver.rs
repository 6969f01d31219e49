//! Decides by search whether one instruction can be allocated.
//!
//! It judges refusals. Ion cannot, because it may never return from an impossible function, and
//! this is the stricter judge: whatever Ion allocates validly has a solution here.

use super::raw::{CLASSES, RawInst};
use std::collections::BTreeSet;
use tracera::regalloc2::OperandConstraint::{Any, FixedReg, Limit, Reg, Reuse, Stack};
use tracera::regalloc2::OperandKind::{Def, Use};
use tracera::regalloc2::OperandPos::{Early, Late};
use tracera::regalloc2::{MachineEnv, Operand, PReg, PRegSet};

/// How many placements the search may try.
const BUDGET: usize = 100_000;

/// Whether the two operands may have one register.
pub fn may_share(a: Operand, b: Operand) -> bool {
    match (a.kind(), b.kind()) {
        (Use, Use) | (Def, Def) => a.vreg() == b.vreg(),
        (Use, Def) => a.pos() == Early && b.pos() == Late,
        (Def, Use) => may_share(b, a),
    }
}

fn get_on(a: &[Operand], b: &[Operand]) -> bool {
    a.iter().all(|&a| b.iter().all(|&b| may_share(a, b)))
}

/// Whether `inst` can be allocated, or `None` if the search was too long.
pub fn is_feasible(inst: &RawInst, env: &MachineEnv) -> Option<bool> {
    let mut groups: Vec<Group> = Vec::new();
    for (index, &operand) in inst.operands.iter().enumerate() {
        let mut group = Group {
            members: vec![index],
            regs: choices(inst, env, operand),
        };
        let tied = |other: &usize| {
            let (other_index, other) = (*other, inst.operands[*other]);
            operand.constraint() == Reuse(other_index)
                || other.constraint() == Reuse(index)
                || (operand.kind(), other.kind(), other.vreg()) == (Def, Def, operand.vreg())
        };
        for other in groups.extract_if(.., |other| other.members.iter().any(tied)) {
            group.regs.intersect_from(other.regs);
            group.members.extend(other.members);
        }
        groups.push(group);
    }
    groups.retain(|group| {
        let mut members = group.members.iter().map(|&index| inst.operands[index]);
        members.any(|op| {
            !matches!(op.constraint(), Any | Stack) && op.as_fixed_nonallocatable().is_none()
        })
    });
    let members = |group: &Group| -> Vec<Operand> {
        group.members.iter().map(|&at| inst.operands[at]).collect()
    };
    let groups: Vec<_> = groups.iter().map(|g| (members(g), g.regs)).collect();
    let is_torn = |ops: &[Operand]| (1..ops.len()).any(|at| !get_on(&ops[..at], &ops[at..=at]));
    if groups.iter().any(|group| is_torn(&group.0)) {
        return Some(false);
    }
    let mut budget = BUDGET;
    CLASSES.iter().try_fold(true, |feasible, &class| {
        let of_class = groups.iter().filter(|group| group.0[0].class() == class);
        let open = of_class.map(|(members, regs)| (&members[..], *regs));
        Some(feasible && place(open.collect(), &mut budget)?)
    })
}

/// Operands that must have one register, and the registers that suit them all.
struct Group {
    members: Vec<usize>,
    regs: PRegSet,
}

fn choices(inst: &RawInst, env: &MachineEnv, operand: Operand) -> PRegSet {
    let outlasts = operand.kind() == Def || operand.pos() == Late;
    let regs = match operand.constraint() {
        FixedReg(reg) => PRegSet::empty().with(reg),
        Stack => PRegSet::empty(),
        Any | Reg | Limit(_) | Reuse(_) => PRegSet::from(env),
    };
    let suits = |reg: &PReg| {
        reg.class() == operand.class()
            && !(outlasts && inst.clobbers.contains(*reg))
            && !matches!(operand.constraint(), Limit(limit) if reg.hw_enc() >= limit)
    };
    regs.into_iter().filter(suits).collect()
}

/// Whether each of the `open` groups can have one of its registers.
fn place(mut open: Vec<(&[Operand], PRegSet)>, budget: &mut usize) -> Option<bool> {
    // Groups that pairwise cannot share need as many registers as they are.
    for half in [Early, Late] {
        let holds = |op: &Operand| op.pos() == half || (op.kind() == Use) == (half == Early);
        let mut rivals: Vec<&(&[Operand], PRegSet)> = Vec::new();
        open.sort_by_key(|group| group.1.len());
        let mut regs = PRegSet::empty();
        for group in open.iter().filter(|group| group.0.iter().any(holds)) {
            if rivals.iter().all(|rival| !get_on(rival.0, group.0)) {
                rivals.push(group);
                regs.union_from(group.1);
            }
            if rivals.len() > regs.len() as usize {
                return Some(false);
            }
        }
    }
    let Some((&(members, regs), rest)) = open.split_first() else {
        return Some(true);
    };
    // Registers that the same groups could still take are alike, so one stands for all.
    let mut tried = BTreeSet::new();
    for reg in regs {
        let takers: Vec<bool> = rest.iter().map(|other| other.1.contains(reg)).collect();
        if !tried.insert(takers) {
            continue;
        }
        *budget = budget.checked_sub(1)?;
        let mut rest = rest.to_vec();
        for other in rest.iter_mut().filter(|other| !get_on(members, other.0)) {
            other.1.remove(reg);
        }
        if place(rest, budget)? {
            return Some(true);
        }
    }
    Some(false)
}
