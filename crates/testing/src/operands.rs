//! Random operands for one instruction.
//!
//! Each operand is first given a place that suits the others, and then a constraint that this place
//! meets. So the instruction can be allocated, however tight it is, unless the style is `Wild`.

use super::dice::Dice;
use super::raw::RawInst;
use super::scope::Scope;
use super::solver::may_share;
use tracera::regalloc2::OperandConstraint::{Any, FixedReg, Limit, Reg, Reuse, Stack};
use tracera::regalloc2::OperandKind::{Def, Use};
use tracera::regalloc2::OperandPos::{Early, Late};
use tracera::regalloc2::{
    MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, VReg,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Only what Cranelift emits, in reverse postorder.
    Plain,
    /// Everything that the interface allows. An allocation exists.
    Tight,
    /// As `Tight`, but the constraints of an instruction may contradict each other.
    Wild,
}

/// How often the unusual turns up in one function, each as "once in so many", where 0 is never.
#[derive(Clone, Copy)]
pub struct Odds {
    pub style: Style,
    pub fixed: usize,
    pub limit: usize,
    pub stack: usize,
    pub any: usize,
    pub reuse: usize,
    /// A late use or an early def.
    pub spanning: usize,
    pub call: usize,
    /// An instruction with about as many operands as there are registers.
    pub crowded: usize,
    pub repeated_def: usize,
}

impl Odds {
    pub fn new(dice: &mut Dice, style: Style) -> Self {
        let mut odds = |usual: &[usize], tight: &[usize]| match style {
            Style::Plain => dice.pick(usual),
            _ => dice.pick(tight),
        };
        Self {
            style,
            fixed: odds(&[0, 8, 20], &[0, 2, 3, 6]),
            limit: odds(&[0], &[0, 0, 2, 6]),
            stack: odds(&[0], &[0, 0, 0, 8]),
            any: odds(&[0, 4, 12], &[0, 3, 8]),
            reuse: odds(&[0, 2, 4], &[0, 2, 4]),
            spanning: odds(&[0, 12], &[0, 2, 5]),
            call: odds(&[0, 4, 12, 30], &[0, 2, 6]),
            crowded: odds(&[0], &[0, 2, 10]),
            repeated_def: odds(&[0], &[0, 0, 0, 6]),
        }
    }
}

struct Maker<'a, 'b> {
    dice: &'a mut Dice<'b>,
    env: &'a MachineEnv,
    odds: Odds,
    /// Each operand with its place, where `None` is a slot.
    placed: Vec<(Operand, Option<PReg>)>,
}

pub fn generate(dice: &mut Dice, env: &MachineEnv, mut odds: Odds, scope: &mut Scope) -> RawInst {
    let registers = PRegSet::from(env);
    let is_call = dice.one_in(odds.call);
    let (uses, defs) = match dice.one_in(odds.crowded) {
        true => {
            let bound = registers.len().min(40) as usize + 3;
            (dice.below(bound), dice.below(bound))
        }
        false if is_call => (dice.small(8), dice.small(5)),
        false => (dice.pick(&[1, 2, 2, 0, 3]), dice.pick(&[1, 1, 1, 0, 0, 2])),
    };
    if is_call && odds.style == Style::Plain {
        (odds.fixed, odds.reuse) = (1, 0);
    }
    let mut kinds = [vec![Use; uses], vec![Def; defs]].concat();
    if odds.style != Style::Plain && dice.one_in(2) {
        dice.shuffle(&mut kinds);
    }
    let mut maker = Maker {
        dice,
        env,
        odds,
        placed: Vec::new(),
    };
    let mut made = Vec::new();
    for kind in kinds {
        if kind == Def {
            made.push(maker.def(scope));
        } else if let Some(value) = maker.input(scope) {
            maker.add(value, Use);
        }
    }
    made.into_iter().for_each(|value| scope.add(value));
    maker.finish(is_call)
}

/// Some or all of `registers`.
pub fn clobbers(dice: &mut Dice, registers: PRegSet) -> PRegSet {
    let spared = dice.pick(&[0, 2, 4]);
    let registers = registers.into_iter();
    match dice.one_in(2) {
        true => registers.filter(|_| !dice.one_in(spared)).collect(),
        false => registers.filter(|reg| reg.hw_enc() % 3 != 1).collect(),
    }
}

impl Maker<'_, '_> {
    /// Often one that the instruction reads already.
    fn input(&mut self, scope: &Scope) -> Option<VReg> {
        let uses = self.placed.iter().filter(|(op, _)| op.kind() == Use);
        match self.dice.one_in(6) {
            true => self.dice.pick_any(uses.map(|(op, _)| op.vreg())),
            false => scope.pick(self.dice, None),
        }
    }

    fn def(&mut self, scope: &mut Scope) -> VReg {
        if self.dice.one_in(self.odds.reuse) {
            let reusable = self.placed.iter().enumerate().take(32);
            let reusable = reusable.filter_map(|(index, &(input, place))| {
                let reg = place.filter(|reg| !self.env.fixed_stack_slots.contains(reg))?;
                let free = self.fits(input.vreg(), Def, Late, reg);
                (input.kind() == Use && free).then_some((index, reg))
            });
            let reusable: Vec<_> = reusable.collect();
            if let Some((index, reg)) = self.dice.pick_any(reusable) {
                let value = scope.fresh(self.dice, Some(reg.class()));
                let def = Operand::reg_reuse_def(value, index);
                self.placed.push((def, Some(reg)));
                return value;
            }
        }
        let value = scope.fresh(self.dice, None);
        self.add(value, Def);
        if self.dice.one_in(self.odds.repeated_def) {
            let (first, place) = self.placed[self.placed.len() - 1];
            let again = Operand::new(value, self.constraint(place), Def, first.pos());
            self.placed.push((again, place));
        }
        value
    }

    fn fits(&self, value: VReg, kind: OperandKind, pos: OperandPos, reg: PReg) -> bool {
        let mut there = self.placed.iter().filter(|placed| placed.1 == Some(reg));
        there.all(|other| may_share(Operand::new(value, Reg, kind, pos), other.0))
    }

    fn add(&mut self, value: VReg, kind: OperandKind) {
        let pos = match (kind, self.dice.one_in(self.odds.spanning)) {
            (Use, false) | (Def, true) => Early,
            _ => Late,
        };
        let mut regs = PRegSet::from(self.env);
        if self.dice.one_in(6) {
            regs.union_from(self.env.fixed_stack_slots.iter().copied().collect());
        }
        let is_wild = self.odds.style == Style::Wild && self.dice.one_in(3);
        let free = regs.into_iter().filter(|&reg| {
            reg.class() == value.class() && (is_wild || self.fits(value, kind, pos, reg))
        });
        // Low registers are likelier, so that instructions compete for them.
        let free: Vec<PReg> = free.collect();
        let place = free.get(self.dice.small(free.len())).copied();
        let place = place.filter(|_| !self.dice.one_in(self.odds.stack));
        let operand = Operand::new(value, self.constraint(place), kind, pos);
        self.placed.push((operand, place));
    }

    fn constraint(&mut self, place: Option<PReg>) -> OperandConstraint {
        let (dice, odds) = (&mut *self.dice, self.odds);
        match place {
            None if odds.stack != 0 && !dice.one_in(4) => Stack,
            None => Any,
            Some(reg) if self.env.fixed_stack_slots.contains(&reg) => FixedReg(reg),
            Some(_) if dice.one_in(odds.any) => Any,
            Some(reg) if dice.one_in(odds.fixed) => FixedReg(reg),
            Some(reg) if dice.one_in(odds.limit) => {
                Limit(((reg.hw_enc() + 1).next_power_of_two() << dice.small(2)).min(64))
            }
            Some(_) => Reg,
        }
    }

    fn finish(mut self, is_call: bool) -> RawInst {
        let mut inst = RawInst::default();
        if is_call {
            let mut regs = PRegSet::from(self.env);
            for &(operand, place) in &self.placed {
                let outlasts = operand.kind() == Def || operand.pos() == Late;
                if let Some(reg) = place.filter(|_| outlasts && operand.constraint() != Any) {
                    regs.remove(reg);
                }
            }
            inst.clobbers = clobbers(self.dice, regs);
        }
        let mut taken =
            PRegSet::from(self.env) | self.env.fixed_stack_slots.iter().copied().collect();
        taken.union_from(
            self.env
                .scratch_by_class
                .iter()
                .flatten()
                .copied()
                .collect(),
        );
        if self.odds.fixed != 0 && self.dice.one_in(20) {
            let reg = PReg::from_index(self.dice.below(3 * 64));
            let echoed = (Operand::fixed_nonallocatable(reg), None);
            self.placed.extend((!taken.contains(reg)).then_some(echoed));
        }

        // Only the first 32 operands can be reused.
        let mut order: Vec<usize> = (0..self.placed.len()).collect();
        self.dice.shuffle(&mut order[..self.placed.len().min(32)]);
        for &old in &order {
            let mut operand = self.placed[old].0;
            if let Reuse(input) = operand.constraint() {
                let input = order.iter().position(|&old| old == input).unwrap();
                operand = Operand::reg_reuse_def(operand.vreg(), input);
            }
            inst.operands.push(operand);
        }
        inst
    }
}
