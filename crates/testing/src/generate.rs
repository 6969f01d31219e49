//! Random well-formed functions, each with a random machine.
//!
//! Every function draws its own odds for each feature, often "never", so that features turn up both
//! alone and together.

use super::dice::Dice;
use super::graph;
use super::operands::{self, Odds};
use super::raw::{CLASSES, Raw, RawInst, Weights};
use super::scope::Scope;
use tracera::regalloc2::{Inst, MachineEnv, Operand, PReg, PRegSet, RegClass, VReg};

pub use super::operands::Style;

/// From this size on, some functions have hundreds of values live throughout.
const LARGE: usize = 20;

/// A function of up to `size` blocks, not counting those that split edges.
pub fn function(dice: &mut Dice, style: Style, size: usize) -> Raw {
    let plain = style == Style::Plain;
    let mut classes = CLASSES.to_vec();
    if dice.one_in(4) {
        dice.shuffle(&mut classes);
    }
    classes.truncate(1 + dice.small(3));
    let mut raw = Raw::new(machine(dice, &classes, plain));
    raw.slot_sizes = dice.pick(&[[1, 1, 1], [1, 2, 2], [1, 2, 4], [2, 1, 8]]);
    raw.slots_named_by_last = !plain && dice.one_in(4);
    let unreachable = !plain && dice.one_in(5);
    graph::generate(dice, &mut raw, size, unreachable);

    let odds = Odds::new(dice, style);
    raw.multiple_defs = odds.repeated_def != 0;
    let scope = Scope {
        values: Vec::new(),
        classes,
        next: dice.pick(&[0, 0, 192]),
        holes: dice.pick(&[0, 2]),
        old: dice.pick(&[1, 2, 4, 10]),
    };
    fill(dice, &mut raw, odds, scope);
    if size >= LARGE && dice.one_in(4) {
        burden(dice, &mut raw);
    }
    weigh(dice, &mut raw);

    let mut order = raw.reverse_postorder();
    if !plain && (unreachable || dice.one_in(2)) {
        order = (0..raw.blocks.len()).collect();
        dice.shuffle(&mut order);
    }
    let mut layout = order.clone();
    if !plain && dice.one_in(5) {
        dice.shuffle(&mut layout);
    }
    let mut raw = raw.rearranged(&order, &layout);
    for block in raw.blocks.iter_mut().filter(|_| !plain) {
        dice.shuffle(&mut block.preds);
    }
    if dice.one_in(4) {
        label(dice, &mut raw);
    }
    raw
}

/// From 2 to 64 registers in each of `classes`.
pub fn machine(dice: &mut Dice, classes: &[RegClass], plain: bool) -> MachineEnv {
    let mut env = MachineEnv {
        preferred_regs_by_class: Default::default(),
        non_preferred_regs_by_class: Default::default(),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    for &class in classes {
        let mut regs: Vec<PReg> = (0..64).map(|number| PReg::new(number, class)).collect();
        let count = match plain {
            true => dice.pick(&[4, 3, 6, 8, 14, 28]),
            false if dice.one_in(6) => 2 + dice.below(63),
            false => dice.pick(&[2, 2, 3, 3, 4, 5, 8, 16, 64]),
        };
        if dice.one_in(3) {
            dice.shuffle(&mut regs[..(2 * count).min(64)]);
        }
        let (allocatable, rest) = regs.split_at(count);
        let (preferred, others) = allocatable.split_at(count - dice.small(count + 1));
        env.preferred_regs_by_class[class as usize] = preferred.iter().copied().collect();
        env.non_preferred_regs_by_class[class as usize] = others.iter().copied().collect();
        let mut rest = rest.iter().copied();
        if !plain && dice.one_in(3) {
            env.scratch_by_class[class as usize] = rest.next();
        }
        if !plain && dice.one_in(4) {
            env.fixed_stack_slots.extend(rest.take(1 + dice.below(4)));
        }
    }
    env
}

/// Adds parameters, instructions and arguments, to each block after its dominators.
fn fill(dice: &mut Dice, raw: &mut Raw, odds: Odds, mut scope: Scope) {
    let (max_params, max_insts) = (
        dice.pick(&[1, 3, 6, 14]),
        dice.pick(&[2, 2, 4, 4, 8, 8, 20, 60]),
    );
    for block in &mut raw.blocks[1..] {
        if block.preds.len() > 1 || dice.one_in(6) {
            block.params = (0..dice.below(max_params))
                .map(|_| scope.fresh(dice, None))
                .collect();
        }
    }
    let idoms = graph::dominators(raw);
    let mut order = raw.reverse_postorder();
    order.extend((1..raw.blocks.len()).filter(|&block| idoms[block].is_none()));
    let mut defined = vec![Vec::new(); raw.blocks.len()];
    for block in order {
        scope.values = defined[idoms[block].unwrap_or(0)].clone();
        scope.values.extend(&raw.blocks[block].params);
        let (start, succs) = (raw.insts.len(), raw.blocks[block].succs.clone());
        let length = match succs.len() == 1 && dice.one_in(2) {
            true => 0,
            false => dice.below(max_insts) + usize::from(block == 0) * dice.small(20),
        };
        for _ in 0..length {
            let inst = operands::generate(dice, &raw.env, odds, &mut scope);
            raw.insts.push(inst);
        }
        for param in succs.iter().flat_map(|to| &raw.blocks[to.index()].params) {
            if !scope.values.iter().any(|v| v.class() == param.class()) || dice.one_in(10) {
                let value = scope.fresh(dice, Some(param.class()));
                scope.add(value);
                raw.insts.push(RawInst {
                    operands: vec![Operand::reg_def(value)],
                    ..RawInst::default()
                });
            }
        }
        let last = terminator(dice, raw, block, odds, &mut scope);
        raw.insts.push(last);
        let args = |params: &[VReg]| arguments(dice, &scope, params);
        let targets = succs.iter().map(|to| &raw.blocks[to.index()].params[..]);
        raw.blocks[block].args = targets.map(args).collect();
        raw.blocks[block].insts = start as u32..raw.insts.len() as u32;
        defined[block] = scope.values.clone();
    }
    raw.num_vregs = scope.next;
}

fn terminator(dice: &mut Dice, raw: &Raw, block: usize, odds: Odds, scope: &mut Scope) -> RawInst {
    let succs = &raw.blocks[block].succs;
    let merges = matches!(succs[..], [to] if to.0 == 0 || raw.blocks[to.index()].preds.len() > 1);
    let mut inst = RawInst::default();
    if merges {
        if odds.style != Style::Plain && odds.call != 0 && dice.one_in(20) {
            inst.clobbers = operands::clobbers(dice, PRegSet::from(&raw.env));
        }
    } else if dice.one_in(3) {
        inst = operands::generate(dice, &raw.env, odds, scope);
    } else if succs.len() != 1 {
        let condition = scope.pick(dice, None);
        inst.operands.extend(condition.map(Operand::reg_use));
    }
    (inst.is_branch, inst.is_ret) = (!succs.is_empty(), succs.is_empty());
    inst
}

/// Around a loop, often the parameters themselves, in place or permuted.
fn arguments(dice: &mut Dice, scope: &Scope, params: &[VReg]) -> Vec<VReg> {
    let loops = params.first().is_some_and(|p| scope.values.contains(p));
    let argument = |param: &VReg| {
        let alike = params.iter().filter(|other| other.class() == param.class());
        match dice.below(3) {
            0 if loops => *param,
            1 if loops => *dice.pick_any(alike).unwrap(),
            _ => scope.pick(dice, Some(param.class())).unwrap(),
        }
    };
    params.iter().map(argument).collect()
}

/// Adds about as many long-lived values as the allocator's exact liveness can hold, so that some or
/// all of the others get the approximate kind.
fn burden(dice: &mut Dice, raw: &mut Raw) {
    let Some(reg) = PRegSet::from(&raw.env).into_iter().next() else {
        return;
    };
    let first = raw.num_vregs;
    raw.num_vregs += 490 + dice.below(30);
    let values = (first..raw.num_vregs).map(|number| VReg::new(number, reg.class()));
    let order = raw.reverse_postorder();
    for (block, operand) in [
        (
            order[order.len() - 1],
            Operand::any_use as fn(VReg) -> Operand,
        ),
        (dice.pick(&order), Operand::any_use),
        (0, Operand::any_def),
    ] {
        let at = raw.blocks[block].insts.start;
        let inst = RawInst {
            operands: values.clone().map(operand).collect(),
            ..RawInst::default()
        };
        raw.insts.insert(at as usize, inst);
        for insts in raw.blocks.iter_mut().map(|block| &mut block.insts) {
            insts.start += u32::from(insts.start > at);
            insts.end += u32::from(insts.end > at);
        }
    }
}

fn weigh(dice: &mut Dice, raw: &mut Raw) {
    raw.weights = dice.pick(&[
        Weights::Unused,
        Weights::Unused,
        Weights::Counts,
        Weights::Edges,
    ]);
    let (cold, extreme) = (dice.pick(&[0, 2, 8]), dice.pick(&[0, 0, 1, 5]));
    for block in &mut raw.blocks {
        block.cold = dice.one_in(cold);
        block.weight = match dice.one_in(extreme) {
            true => dice.pick(&[0.0, -0.0, 5e-324, 1e-40, 1.0, 1e39, f64::MAX]),
            false => f64::from(1 << dice.below(12)),
        };
    }
}

/// The ranges of one label follow each other, and sometimes overlap.
fn label(dice: &mut Dice, raw: &mut Raw) {
    let operands = raw.insts.iter().flat_map(|inst| &inst.operands);
    let operands = operands.filter(|operand| operand.as_fixed_nonallocatable().is_none());
    let mut values: Vec<VReg> = operands.map(|operand| operand.vreg()).collect();
    values.extend(raw.blocks.iter().flat_map(|block| &block.params));
    let (count, overlap) = (raw.insts.len(), dice.pick(&[0, 0, 3]));
    for label in 0..dice.below(12).min(values.len()) as u32 {
        let mut from = dice.small(count);
        while from < count && !dice.one_in(8) {
            let to = count - dice.below(count - from);
            let range = (dice.pick(&values), Inst::new(from), Inst::new(to), label);
            raw.labels.push(range);
            from = if dice.one_in(overlap) { from + 1 } else { to };
        }
    }
    raw.labels.sort_unstable();
}
