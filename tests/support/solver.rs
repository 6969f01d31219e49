//! Decides by search whether one instruction can be allocated.
//!
//! It judges refusals. Ion cannot, because it may never return from an impossible function, and
//! this is the stricter judge: whatever Ion allocates validly has a solution here.

use super::raw::{CLASSES, RawInst};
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
    groups.sort_by_key(|group| group.regs.len());
    let mut budget = BUDGET;
    CLASSES.iter().try_fold(true, |feasible, &class| {
        let of_class = |group: &&Group| inst.operands[group.members[0]].class() == class;
        let groups: Vec<&Group> = groups.iter().filter(of_class).collect();
        Some(feasible && place(inst, &groups, &mut Vec::new(), &mut budget)?)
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

fn place(
    inst: &RawInst,
    groups: &[&Group],
    placed: &mut Vec<(Operand, PReg)>,
    budget: &mut usize,
) -> Option<bool> {
    let Some((group, rest)) = groups.split_first() else {
        return Some(true);
    };
    let before = placed.len();
    for reg in group.regs {
        *budget = budget.checked_sub(1)?;
        let fits = group.members.iter().all(|&index| {
            let operand = inst.operands[index];
            let fits = (placed.iter()).all(|other| other.1 != reg || may_share(operand, other.0));
            placed.push((operand, reg));
            fits
        });
        if fits && place(inst, rest, placed, budget)? {
            return Some(true);
        }
        placed.truncate(before);
    }
    Some(false)
}
