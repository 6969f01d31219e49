//! A merge's register file while it is being decided, as changes to the current one.

use crate::assign::inst::Step;
use crate::assign::registers::Registers;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::table::{Buffer, Table};

#[derive(Debug)]
pub(super) struct Draft {
    /// The registers whose value stays where it is, and those that get another.
    kept: RegSet,
    placed: RegSet,
    values: [Value; Reg::COUNT],
    /// Never cleared: an entry counts only if the register is placed and holds the value.
    places: Table<Value, Reg>,
    barred: RegSet,
}

impl Default for Draft {
    fn default() -> Self {
        Self {
            kept: RegSet::EMPTY,
            placed: RegSet::EMPTY,
            values: [Value::NOTHING; Reg::COUNT],
            places: Table::default(),
            barred: RegSet::EMPTY,
        }
    }
}

impl Draft {
    /// No value can arrive in the `barred` registers.
    #[inline]
    pub(super) fn start(&mut self, num_values: usize, barred: RegSet) {
        (self.kept, self.placed, self.barred) = (RegSet::EMPTY, RegSet::EMPTY, barred);
        self.places.cover(num_values, Reg::default());
    }

    #[inline]
    pub(super) fn barred(&self) -> RegSet {
        self.barred
    }

    #[inline]
    pub(super) fn kept(&self) -> RegSet {
        self.kept
    }

    #[inline]
    pub(super) fn placed(&self) -> impl Iterator<Item = (Reg, Value)> {
        (self.placed.iter()).map(|reg| (reg, self.values[reg.index()]))
    }

    #[inline]
    pub fn occupied(&self) -> RegSet {
        self.kept | self.placed
    }

    #[inline]
    pub(super) fn vacant(&self, regs: RegSet) -> RegSet {
        regs - self.occupied() - self.barred
    }

    #[inline]
    pub fn holder(&self, current: &Registers, reg: Reg) -> Value {
        debug_assert!(self.occupied().has(reg));
        if self.kept.has(reg) {
            current.holder(reg)
        } else {
            self.values[reg.index()]
        }
    }

    /// The register that `value` has been put in.
    #[inline]
    pub(super) fn place_of(&self, value: Value) -> Option<Reg> {
        let reg = self.places[value];
        (self.placed.has(reg) & (self.values[reg.index()] == value)).then_some(reg)
    }

    /// Leaves the current values of the vacant `regs` where they are.
    #[inline]
    pub(super) fn keep(&mut self, regs: RegSet) {
        debug_assert_eq!(self.vacant(regs), regs);
        self.kept |= regs;
    }

    /// Gives the vacant `reg` to `value`, which has no other.
    #[inline]
    pub(super) fn put(&mut self, reg: Reg, value: Value) {
        debug_assert!(self.vacant(reg.set()).any() && self.place_of(value).is_none());
        self.placed |= reg.set();
        self.values[reg.index()] = value;
        self.places[value] = reg;
    }

    #[inline]
    pub fn remove(&mut self, regs: RegSet) {
        self.kept -= regs;
        self.placed -= regs;
    }

    /// Puts `value` in a vacant callee-saved register, if it deserves one.
    pub(super) fn put_in_callee_saved(&mut self, step: &mut Step<'_>, value: Value) -> bool {
        let class = step.chooser.class(step.cx.code.values[value].class());
        let free = self.vacant(
            class
                & step
                    .chooser
                    .deserved(step.view(), step.ahead.preference(value)),
        );
        if free.any() {
            self.put(step.pick(value, free), value);
        }
        free.any()
    }
}
