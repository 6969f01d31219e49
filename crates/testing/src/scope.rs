//! The values that a random instruction chooses from.

use super::dice::Dice;
use tracera::regalloc2::{RegClass, VReg};

pub struct Scope {
    /// In order of definition.
    pub values: Vec<VReg>,
    pub classes: Vec<RegClass>,
    pub next: usize,
    /// Numbers are skipped once in so many times.
    pub holes: usize,
    /// An old value is used once in so many times, which sets the pressure.
    pub old: usize,
}

impl Scope {
    pub fn fresh(&mut self, dice: &mut Dice, class: Option<RegClass>) -> VReg {
        self.next += 1 + usize::from(dice.one_in(self.holes));
        let class = class.unwrap_or_else(|| self.classes[dice.small(self.classes.len())]);
        VReg::new(self.next - 1, class)
    }

    pub fn add(&mut self, value: VReg) {
        self.values.push(value);
    }

    pub fn pick(&self, dice: &mut Dice, class: Option<RegClass>) -> Option<VReg> {
        let window = if dice.one_in(self.old) { usize::MAX } else { 4 };
        let values = self.values.iter().rev().copied();
        let values = values.filter(|value| class.is_none_or(|class| class == value.class()));
        dice.pick_any(values.take(window))
    }
}
