//! Random changes that usually make a function malformed.

use super::dice::Dice;
use super::raw::{CLASSES, Raw};
use tracera::regalloc2::OperandConstraint::{Any, FixedReg, Limit, Reg, Reuse, Stack};
use tracera::regalloc2::OperandKind::{Def, Use};
use tracera::regalloc2::OperandPos::{Early, Late};
use tracera::regalloc2::{Block, Inst, Operand, PReg, PRegSet, VReg};

/// Mostly below `count`, else at it or far beyond.
fn index(dice: &mut Dice, count: usize, greatest: usize) -> usize {
    match dice.below(8) {
        6 => count,
        7 => greatest - dice.below(2),
        _ => dice.below(count),
    }
}

fn change_list<T>(dice: &mut Dice, list: &mut Vec<T>, item: T) {
    let at = dice.below(list.len());
    match dice.below(3) {
        0 if !list.is_empty() => list[at] = item,
        1 if !list.is_empty() => _ = list.remove(at),
        _ => list.insert(at, item),
    }
}

pub fn damage(dice: &mut Dice, raw: &mut Raw) {
    let class = CLASSES[dice.small(3)];
    let value = VReg::new(index(dice, raw.num_vregs, VReg::MAX), class);
    let reg = PReg::new(dice.small(64), class);
    let target = Block(index(dice, raw.blocks.len(), u32::MAX as usize) as u32);
    // With debug assertions, an `InstRange` cannot hold the greatest number.
    let [from, to] = [(); 2].map(|()| index(dice, raw.insts.len(), u32::MAX as usize - 1) as u32);
    let (block, inst) = (dice.below(raw.blocks.len()), dice.below(raw.insts.len()));
    let (block, inst) = (&mut raw.blocks[block], &mut raw.insts[inst]);
    match dice.below(20) {
        0..=5 => {
            let (class, value) = match dice.pick_any(inst.operands.iter().copied()) {
                Some(old) if dice.one_in(2) => (old.class(), old.vreg()),
                _ => (class, value),
            };
            let fixed = FixedReg(PReg::new(reg.hw_enc(), class));
            let (reuse, limit) = (Reuse(dice.small(32)), Limit(1 << dice.below(7)));
            let constraint = dice.pick(&[Reg, Any, Stack, fixed, reuse, limit]);
            let (kind, pos) = (dice.pick(&[Use, Def]), dice.pick(&[Early, Late]));
            change_list(
                dice,
                &mut inst.operands,
                Operand::new(value, constraint, kind, pos),
            );
        }
        6 => inst.clobbers = PRegSet::from(&raw.env).with(reg),
        7 => (inst.is_branch, inst.is_ret) = (dice.one_in(2), dice.one_in(2)),
        8 => change_list(dice, &mut block.params, value),
        9 => change_list(dice, &mut block.preds, target),
        10 | 11 => {
            change_list(dice, &mut block.succs, target);
            block.args.resize(block.succs.len(), Vec::new());
            let mut succs = raw.blocks.iter().flat_map(|block| &block.succs);
            if succs.all(|to| (to.0 as usize) < raw.blocks.len()) && dice.one_in(2) {
                raw.derive_preds();
            }
        }
        12 => {
            if let Some(args) = block.args.first_mut() {
                change_list(dice, args, value);
            }
        }
        13 => block.insts = from.min(block.insts.end)..block.insts.end,
        14 => block.insts.end = to.max(block.insts.start),
        15 => raw.entry = target,
        16 => raw.num_vregs = dice.below(raw.num_vregs),
        17 => raw
            .labels
            .push((value, Inst(from), Inst(to), dice.below(3) as u32)),
        18 => block.weight = dice.pick(&[f64::NAN, -1.0, f64::INFINITY]),
        _ => {
            let (env, class) = (&mut raw.env, dice.small(3));
            match dice.below(6) {
                0 => env.preferred_regs_by_class[class] = PRegSet::empty(),
                1 => env.non_preferred_regs_by_class[class] = PRegSet::empty().with(reg),
                2 => env.scratch_by_class[class] = Some(reg),
                3 => env.fixed_stack_slots.push(reg),
                4 => raw.slot_sizes[class] = dice.pick(&[0, 3, usize::MAX]),
                _ => raw.multiple_defs ^= true,
            }
        }
    }
}
