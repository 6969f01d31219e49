//! Functions that are nothing but parallel moves: a loop that shuffles its parameters, and
//! instructions that each want the values in other places.

use super::dice::Dice;
use super::generate::machine;
use super::raw::{CLASSES, Raw, RawBlock, RawInst};
use tracera::regalloc2::OperandConstraint::{Any, FixedReg, Stack};
use tracera::regalloc2::OperandKind::{self, Def, Use};
use tracera::regalloc2::{Block, MachineEnv, Operand, OperandPos, PReg, PRegSet, VReg};

pub fn function(dice: &mut Dice) -> Raw {
    let classes = &CLASSES[..1 + dice.small(3)];
    let mut raw = Raw::new(machine(dice, classes, false));
    raw.slot_sizes = dice.pick(&[[1, 1, 1], [1, 2, 4]]);
    let count = 1 + dice.small(80);
    let first: Vec<VReg> = (0..count)
        .map(|n| VReg::new(n, dice.pick(classes)))
        .collect();
    let params: Vec<VReg> = first
        .iter()
        .map(|v| VReg::new(count + v.vreg(), v.class()))
        .collect();
    raw.num_vregs = 2 * count;

    let jump = RawInst {
        is_branch: true,
        ..RawInst::default()
    };
    raw.insts = vec![demand(dice, &raw.env, &first, Def), jump.clone()];
    for _ in 0..1 + dice.below(3) {
        let mut values = params.clone();
        values.extend((0..dice.small(count)).map(|_| dice.pick(&params)));
        values.extend(first.iter().filter(|_| dice.one_in(8)));
        raw.insts.push(demand(dice, &raw.env, &values, Use));
    }
    raw.insts.push(jump);

    let mut pool = params.clone();
    dice.shuffle(&mut pool);
    let argument = |(param, first): (&VReg, &VReg)| {
        let at = pool
            .iter()
            .position(|v| v.class() == param.class())
            .unwrap();
        match dice.below(8) {
            6 => pool[at],
            7 => *first,
            _ => pool.remove(at),
        }
    };
    let again = params.iter().zip(&first).map(argument).collect();
    let block = |insts, params, args| RawBlock {
        insts,
        params,
        succs: vec![Block(1)],
        args: vec![args],
        ..RawBlock::default()
    };
    let end = raw.insts.len() as u32;
    raw.blocks = vec![block(0..2, vec![], first), block(2..end, params, again)];
    raw.derive_preds();
    raw
}

/// An instruction that wants each of `values` in a register of its own, or else in memory.
fn demand(dice: &mut Dice, env: &MachineEnv, values: &[VReg], kind: OperandKind) -> RawInst {
    let mut regs: Vec<PReg> = PRegSet::from(env).into_iter().collect();
    regs.extend(&env.fixed_stack_slots);
    dice.shuffle(&mut regs);
    let loose = dice.pick(&[0, 2, 8]);
    let operand = |&value: &VReg| {
        let constraint = match regs.iter().position(|reg| reg.class() == value.class()) {
            Some(at) if !dice.one_in(loose) => FixedReg(regs.remove(at)),
            _ => dice.pick(&[Any, Stack]),
        };
        let pos = if kind == Def {
            OperandPos::Late
        } else {
            OperandPos::Early
        };
        Operand::new(value, constraint, kind, pos)
    };
    RawInst {
        operands: values.iter().map(operand).collect(),
        ..RawInst::default()
    }
}
