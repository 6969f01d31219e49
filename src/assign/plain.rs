//! Plain instructions: a few uses and at most one def, each in any register. Their moves can be
//! made one after the other.

use super::Walker;
use super::regs::{Place, Reg, RegSet};
use super::state::Track;
use crate::lir::op::{Op, Shape, Value};

impl Walker<'_> {
    /// Allocates the instruction whose operands start at `first`. Returns where they end. The
    /// parameters are constants so that one jump on the shape replaces every branch on counts and kinds.
    #[inline(always)]
    pub(super) fn plain<const USES: usize, const DEF: u8>(&mut self, first: usize) -> usize {
        let count = USES + usize::from(DEF != 0);
        let ops = &self.facts.code.ops[first..first + count];
        let next_uses = &self.next_uses[first..first + count];
        let next_uses: [u32; Shape::MAX_USES + 1] =
            core::array::from_fn(|index| next_uses.get(index).copied().unwrap_or(0));
        self.now = self.base.wrapping_add(first as u32);
        let (mut inputs, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        for op in &ops[..USES] {
            let reg = match self.reg_of(op.value) {
                Some(reg) => reg,
                None => self.reload(op.value, &ops[..USES]),
            };
            inputs |= reg.set();
            dying |= reg.set().when(op.is_kill());
            self.place(first, op, reg);
        }
        self.read(inputs);
        if self.sees_ahead {
            for (op, &next) in ops.iter().zip(&next_uses) {
                self.tracks[op.value.0 as usize].next = next;
            }
        }
        if DEF == 0 {
            self.free(dying);
            return first + count;
        }
        let def = &ops[count - 1];
        let reg = if DEF == Shape::REUSE {
            let input = &ops[def.reused_input()];
            let reg = self.reuse(input.value, def.value, inputs, dying);
            self.place(first, input, reg);
            self.free(dying);
            reg
        } else {
            self.free(dying);
            self.obtain(*self.track(def.value), RegSet::EMPTY)
        };
        self.define(first, def, reg);
        first + count
    }

    #[inline(always)]
    pub(super) fn define(&mut self, first: usize, def: &Op, reg: Reg) {
        self.place(first, def, reg);
        self.assign(reg, def.value, false);
        self.free(reg.set().when(def.is_kill()));
    }

    #[inline(always)]
    pub(super) fn place(&mut self, first: usize, op: &Op, reg: Reg) {
        self.allocs[first + op.position()] = self.facts.machine.allocations[reg.index()];
    }

    /// Loads `value` from its home slot, sparing the registers of the other `uses`.
    #[inline(never)]
    fn reload(&mut self, value: Value, uses: &[Op]) -> Reg {
        let locked = uses
            .iter()
            .fold(RegSet::EMPTY, |locked, op| locked | self.regs_of(op.value));
        let reg = self.obtain(*self.track(value), locked);
        self.copy(Place::home(value), reg);
        self.assign(reg, value, true);
        reg
    }

    /// A register that holds `input` and that `def` may overwrite.
    #[inline(always)]
    fn reuse(&mut self, input: Value, def: Value, inputs: RegSet, dying: RegSet) -> Reg {
        let reg = Reg(self.track(input).reg.index() as u8);
        if dying.has(reg) {
            reg
        } else {
            self.reuse_with_copy(reg, *self.track(def), inputs)
        }
    }

    /// The value in `reg` lives on, so it or the def needs another register.
    #[inline(never)]
    fn reuse_with_copy(&mut self, reg: Reg, def: Track, inputs: RegSet) -> Reg {
        let regs = self.preferences.class(def.class.into());
        let free = regs - self.state.occupied;
        if free.any() && def.hint == reg {
            let other = self.pick(*self.track(self.holder(reg)), free);
            self.relocate(reg, other);
            return reg;
        }
        let copy = if free.any() {
            self.pick(def, free)
        } else {
            self.evict_one((regs - inputs) | reg.set())
        };
        if copy != reg {
            self.copy(Place::reg(reg), copy);
        }
        copy
    }
}
