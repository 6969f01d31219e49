//! Plain instructions: a few uses and at most one def, each in any register. Their moves can be
//! made one after the other.

use super::Step;
use crate::assign::Context;
use crate::assign::choose::Chooser;
use crate::assign::journal::Cause;
use crate::assign::lookahead::Lookahead;
use crate::assign::state::State;
use crate::lir::op::{Op, Shape};
use crate::machine::{Reg, RegSet};
use crate::moves::Place;

/// An instruction, with the indices of its first operand and of its first place.
#[derive(Clone, Copy)]
struct At {
    inst: u32,
    op: u32,
    shift: u32,
}

/// Allocates the instructions from `state.inst` up to `end`, or up to the first that is not plain,
/// and leaves `state.inst` there. Their operands start at `op`; the result is where they end.
#[inline(always)]
pub(in crate::assign) fn run(
    (cx, chooser): (&Context<'_>, &mut Chooser),
    state: &mut State,
    ahead: &mut Lookahead,
    (end, op, shift): (u32, usize, u32),
) -> usize {
    const DEF: u8 = Shape::DEF;
    const REUSE: u8 = Shape::REUSE;
    let mut at = At {
        inst: state.inst,
        op: op as u32,
        shift,
    };
    for shape in &cx.code.shapes[at.inst as usize..end as usize] {
        // The counts are constants, so that one jump on the shape replaces every branch on them.
        at.op += match shape.0 {
            0 => 0,
            1 => plain::<1, 0>(cx, state, ahead, chooser, at),
            2 => plain::<2, 0>(cx, state, ahead, chooser, at),
            3 => plain::<3, 0>(cx, state, ahead, chooser, at),
            4 => plain::<0, DEF>(cx, state, ahead, chooser, at),
            5 => plain::<1, DEF>(cx, state, ahead, chooser, at),
            6 => plain::<2, DEF>(cx, state, ahead, chooser, at),
            7 => plain::<3, DEF>(cx, state, ahead, chooser, at),
            9 => plain::<1, REUSE>(cx, state, ahead, chooser, at),
            10 => plain::<2, REUSE>(cx, state, ahead, chooser, at),
            11 => plain::<3, REUSE>(cx, state, ahead, chooser, at),
            _ => break,
        };
        at.inst += 1;
    }
    state.inst = at.inst;
    at.op as usize
}

/// Returns the number of operands.
#[inline(always)]
fn plain<const USES: usize, const DEF: u8>(
    cx: &Context<'_>,
    state: &mut State,
    ahead: &mut Lookahead,
    chooser: &mut Chooser,
    at: At,
) -> u32 {
    let count = USES + usize::from(DEF != 0);
    let range = at.op as usize..at.op as usize + count;
    let (ops, kills) = (&cx.code.ops[range.clone()], &cx.liveness.kills[range]);
    let mut regs = [Reg::default(); Shape::MAX_OPS];
    let (mut inputs, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
    for index in 0..USES {
        regs[index] = match state.regs.reg_of(ops[index].value) {
            Some(reg) => reg,
            None => reload(
                cx,
                state,
                ahead,
                chooser,
                (at.inst, at.op),
                (index as u8, USES as u8),
            ),
        };
        inputs |= regs[index].set();
        dying |= regs[index].set().when(kills[index]);
    }
    state.regs.note_read(inputs);
    ahead.pass(ops, at.op as usize);
    if DEF == Shape::REUSE {
        let input = if USES == 1 {
            0
        } else {
            ops[USES].reused_input() % Shape::MAX_OPS
        };
        if !dying.has(regs[input]) {
            let step = step_at(cx, state, ahead, chooser, (at.inst, at.op));
            regs[input] = copy_reused(step, regs[input], ops[USES], inputs);
        }
        regs[USES] = regs[input];
    }
    state.regs.free(dying);
    if DEF == Shape::DEF {
        let free = chooser.class(ops[USES].class()) - state.regs.occupied();
        regs[USES] = match chooser.pick_quickly(ahead, ops[USES].value, free) {
            Some(reg) => reg,
            None => obtain(cx, state, ahead, chooser, (at.inst, at.op), inputs),
        };
    }
    if DEF != 0 {
        state.regs.take(regs[USES], ops[USES].value, false);
        if kills[USES] {
            core::hint::cold_path();
            state.regs.free(regs[USES].set());
        }
    }
    let first = at.op.wrapping_add(at.shift) as usize;
    let allocs = &mut state.allocs[first..first + Shape::MAX_OPS];
    for (op, reg) in ops.iter().zip(regs) {
        let position = if count == 1 {
            0
        } else {
            op.position() % Shape::MAX_OPS
        };
        allocs[position] = cx.machine.allocations[reg.index()];
    }
    count as u32
}

/// Only the rarer paths need to know where they are, so only they pay for that.
#[inline(always)]
fn step_at<'a>(
    cx: &'a Context<'a>,
    state: &'a mut State,
    ahead: &'a mut Lookahead,
    chooser: &'a mut Chooser,
    (inst, op): (u32, u32),
) -> Step<'a> {
    state.inst = inst;
    ahead.move_to(op as usize);
    Step {
        cx,
        state,
        ahead,
        chooser,
    }
}

/// Finds a register for the def, whose instruction reads `inputs`.
#[inline(never)]
fn obtain(
    cx: &Context<'_>,
    state: &mut State,
    ahead: &mut Lookahead,
    chooser: &mut Chooser,
    at: (u32, u32),
    inputs: RegSet,
) -> Reg {
    let def = cx.code.ops[cx.code.inst_ops_from(at.1 as usize, at.0).last() as usize];
    let regs = chooser.class(def.class());
    let mut step = step_at(cx, state, ahead, chooser, at);
    step.vacate_hint(def.value, regs - inputs);
    step.obtain(def.value, regs)
}

/// Loads use `index` of `count` from its home slot, sparing the registers of the others.
#[inline(never)]
fn reload(
    cx: &Context<'_>,
    state: &mut State,
    ahead: &mut Lookahead,
    chooser: &mut Chooser,
    at: (u32, u32),
    (index, count): (u8, u8),
) -> Reg {
    let uses = &cx.code.ops[at.1 as usize..][..count.into()];
    let op = uses[usize::from(index)];
    let locked = (uses.iter()).fold(RegSet::EMPTY, |locked, op| {
        locked | state.regs.regs_of(op.value)
    });
    let regs = chooser.class(op.class()) - locked;
    let reg = step_at(cx, state, ahead, chooser, at).obtain(op.value, regs);
    let home = state.read_home(op.value);
    state.copy(home, reg, Cause::Reload(op.value));
    state.regs.take(reg, op.value, true);
    reg
}

/// The value in `reg` lives on, so it or the `def` that reuses it needs another register. Returns a
/// free register that holds the input.
#[inline(never)]
fn copy_reused(mut step: Step<'_>, reg: Reg, def: Op, inputs: RegSet) -> Reg {
    let regs = step.chooser.class(def.class());
    let free = regs - step.state.regs.occupied();
    if free.any() && step.ahead.preference(def.value).hint == reg.into() {
        let other = step.pick(step.state.regs.holder(reg), free);
        step.state.relocate(reg, other, Cause::Reused(def.value));
        return reg;
    }
    let copy = step.obtain(def.value, (regs - inputs) | reg.set());
    if copy != reg {
        step.state
            .copy(Place::reg(reg), copy, Cause::Reused(def.value));
    }
    copy
}
