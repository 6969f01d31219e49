//! The rules that one operand or one edit can break by itself.

use crate::error::{CheckError, Fault};
use crate::graph::LIMIT;
use alloc::vec::Vec;
use core::ops::Range;
use regalloc2::{
    Allocation, Function, Inst, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos,
    Output, PReg, PRegSet, RegClass, VReg,
};

/// A place that may hold a value of its class.
#[derive(Clone, Debug)]
pub(crate) enum Cells {
    Reg(PReg),
    /// Units of the frame.
    Slot(Range<u32>, RegClass),
}

pub(crate) struct Rules<'a, F: ?Sized> {
    pub function: &'a F,
    pub output: &'a Output,
    offsets: &'a [u32],
    allocs: &'a [Allocation],
    pub scratch: PRegSet,
    pub has_scratch: bool,
    /// Without the fixed stack slots.
    pub allocatable: PRegSet,
    fixed_stack: PRegSet,
    /// The registers that operands are fixed to, and those that edits name beyond the machine's.
    fixed: PRegSet,
    strays: PRegSet,
    /// By class, or 0 until needed: Cranelift panics when asked about a class that it lacks.
    slot_sizes: [usize; 3],
    slots_named_by_last: bool,
    sorted: &'a mut Vec<(u32, u32)>,
}

#[inline]
fn is_among(place: Allocation, regs: &PRegSet) -> bool {
    place.as_reg().is_some_and(|reg| regs.contains(reg))
}

/// The operands that name a value and have a place, each with its index and place.
pub(crate) fn placed(
    operands: &[Operand],
    places: &[Allocation],
) -> impl Iterator<Item = (usize, Operand, Allocation)> {
    let all = operands.iter().zip(places).enumerate();
    all.map(|(index, (&operand, &place))| (index, operand, place))
        .filter(|(_, operand, place)| {
            place.is_some() && operand.as_fixed_nonallocatable().is_none()
        })
}

impl<'a, F: Function + ?Sized> Rules<'a, F> {
    pub fn new(
        function: &'a F,
        env: &MachineEnv,
        output: &'a Output,
        sorted: &'a mut Vec<(u32, u32)>,
    ) -> Result<Self, CheckError> {
        let largest = output.allocs.len().max(output.edits.len());
        if output.inst_alloc_offsets.len() != function.num_insts()
            || largest.max(output.num_spillslots) >= LIMIT
        {
            return Err(Fault::Layout.anywhere());
        }
        let fixed_stack: PRegSet = env.fixed_stack_slots.iter().copied().collect();
        Ok(Self {
            function,
            output,
            offsets: &output.inst_alloc_offsets,
            allocs: &output.allocs,
            scratch: env.scratch_by_class.iter().flatten().copied().collect(),
            has_scratch: env.scratch_by_class != [None; 3],
            allocatable: PRegSet::from(env) & fixed_stack.invert(),
            fixed_stack,
            fixed: PRegSet::empty(),
            strays: PRegSet::empty(),
            slot_sizes: [0; 3],
            slots_named_by_last: function.multi_spillslot_named_by_last_slot(),
            sorted,
        })
    }

    /// The operands of `inst`, their places, and the index of the first in `Output::allocs`.
    #[inline]
    pub fn operands(&self, inst: Inst) -> Result<(&'a [Operand], &'a [Allocation], u32), Fault> {
        let (offsets, allocs) = (self.offsets, self.allocs);
        let (start, operands) = (offsets[inst.0 as usize], self.function.inst_operands(inst));
        let end = (offsets.get(inst.0 as usize + 1)).map_or(allocs.len(), |&end| end as usize);
        match allocs.get(start as usize..start as usize + operands.len()) {
            Some(places) if end == start as usize + operands.len() => Ok((operands, places, start)),
            _ => Err(Fault::Layout),
        }
    }

    #[inline]
    pub fn cells(&mut self, place: Allocation, class: RegClass) -> Result<Cells, Fault> {
        match place.as_reg() {
            Some(reg) if reg.class() == class => return Ok(Cells::Reg(reg)),
            Some(_) => return Err(Fault::Class(place)),
            None if place.is_none() => return Err(Fault::NotAllocatable(place)),
            None => {}
        }
        if self.slot_sizes[class as usize] == 0 {
            self.slot_sizes[class as usize] = self.function.spillslot_size(class).clamp(1, LIMIT);
        }
        let size = self.slot_sizes[class as usize];
        let end = place.index() + if self.slots_named_by_last { 1 } else { size };
        if size != 1 && !end.is_multiple_of(size) {
            Err(Fault::MisalignedSlot(place))
        } else if end > self.output.num_spillslots {
            Err(Fault::SlotOutsideFrame(place))
        } else {
            Ok(Cells::Slot((end - size) as u32..end as u32, class))
        }
    }

    #[inline]
    fn on_stack(&self, place: Allocation) -> bool {
        place.is_stack() || is_among(place, &self.fixed_stack)
    }

    /// The register that `place` is, if it is an allocatable one.
    #[inline(always)]
    pub fn allocatable(&self, place: Allocation) -> Option<PReg> {
        let index = place
            .bits()
            .wrapping_sub(Allocation::reg(PReg::from_index(0)).bits()) as usize;
        (index < 3 * (PReg::MAX + 1) && self.allocatable.contains(PReg::from_index(index)))
            .then(|| PReg::from_index(index))
    }

    /// The usual case of [`Self::constraints`]: an early use or a late def, whose constraint allows the
    /// allocatable `reg`. It guesses and compares, which is quicker than decoding.
    #[inline(always)]
    pub fn plain(
        operand: Operand,
        reg: PReg,
        places: &[Allocation],
    ) -> Option<(OperandKind, VReg)> {
        let number = operand.bits() as usize & VReg::MAX;
        let of_class = |class| {
            let value = VReg::new(number, class);
            if operand == Operand::reg_use(value) {
                return Some((OperandKind::Use, value));
            } else if operand == Operand::reg_def(value) {
                return Some((OperandKind::Def, value));
            }
            let reuses = |input: usize| {
                operand == Operand::reg_reuse_def(value, input)
                    && places.get(input) == Some(&Allocation::reg(reg))
            };
            let is_fixed = |fixed| operand == fixed && number != VReg::MAX;
            if reuses(0) || reuses(1) || is_fixed(Operand::reg_fixed_def(value, reg)) {
                return Some((OperandKind::Def, value));
            }
            is_fixed(Operand::reg_fixed_use(value, reg)).then_some((OperandKind::Use, value))
        };
        match reg.index() / (PReg::MAX + 1) {
            0 => of_class(RegClass::Int),
            _ => of_class(reg.class()),
        }
    }

    /// Tests the places of one instruction, but for the operands that `needs_no_place` and have none.
    pub fn constraints(
        &mut self,
        operands: &[Operand],
        places: &[Allocation],
        needs_no_place: impl Fn(Operand) -> bool,
    ) -> Result<(), Fault> {
        let own = operands
            .iter()
            .filter_map(|operand| match operand.constraint() {
                OperandConstraint::FixedReg(reg) if operand.as_fixed_nonallocatable().is_none() => {
                    Some(reg)
                }
                _ => None,
            });
        let usable = self.allocatable | own.collect();
        self.fixed.union_from(usable);
        for (&operand, &place) in operands.iter().zip(places) {
            if place.is_none() && needs_no_place(operand) {
                continue;
            }
            self.cells(place, operand.class())?;
            let in_register = !self.on_stack(place);
            let (is_met, is_chosen) = match operand.constraint() {
                OperandConstraint::Any => (true, true),
                OperandConstraint::Reg => (in_register, true),
                OperandConstraint::Stack => (!in_register, true),
                OperandConstraint::Limit(limit) => {
                    let is_below = place.as_reg().is_some_and(|reg| reg.hw_enc() < limit);
                    (in_register && is_below, true)
                }
                OperandConstraint::Reuse(input) => {
                    let has_value = |input: &Operand| input.as_fixed_nonallocatable().is_none();
                    let is_same = places.get(input) == Some(&place) && has_value(&operands[input]);
                    (place.is_reg() && is_same, true)
                }
                OperandConstraint::FixedReg(reg) => (place == Allocation::reg(reg), false),
            };
            if !is_met {
                return Err(Fault::Constraint(operand, place));
            } else if is_chosen && in_register && !is_among(place, &usable) {
                return Err(Fault::NotAllocatable(place));
            }
        }
        Ok(())
    }

    /// Tests that the defs and clobbers of one instruction spare what they must. Uses that share a
    /// place need no rule: their claims show them to be the same value.
    pub fn overlaps(
        &mut self,
        operands: &[Operand],
        places: &[Allocation],
        clobbers: &PRegSet,
    ) -> Result<(), Fault> {
        let operand = |index: u32| operands[index as usize];
        let is_def = |index: u32| operand(index).kind() == OperandKind::Def;
        let is_late = |index: u32| operand(index).pos() == OperandPos::Late;
        self.sorted.clear();
        for (index, operand, place) in placed(operands, places) {
            let index = index as u32;
            if (is_def(index) || is_late(index)) && is_among(place, clobbers) {
                return Err(Fault::Clobbered(operand, place));
            }
            match self.cells(place, operand.class())? {
                Cells::Reg(reg) => self.sorted.push((!(reg.index() as u32), index)),
                Cells::Slot(units, _) => self.sorted.extend(units.map(|unit| (unit, index))),
            }
        }
        self.sorted.sort_unstable();
        for sharers in self.sorted.chunk_by(|a, b| a.0 == b.0) {
            let mut sharers = sharers.iter().map(|sharer| sharer.1);
            let defs = sharers.clone().filter(|&index| is_def(index));
            let Some(def) = defs.min_by_key(|&index| is_late(index)) else {
                continue;
            };
            let is_harmless = |other: u32| match is_def(other) {
                true => operand(other).vreg() == operand(def).vreg(),
                false => {
                    (is_late(def) && !is_late(other))
                        || operand(def).constraint() == OperandConstraint::Reuse(other as usize)
                }
            };
            if let Some(other) = sharers.find(|&other| !is_harmless(other)) {
                return Err(Fault::Overlap(
                    operand(def),
                    operand(other),
                    places[def as usize],
                ));
            }
        }

        self.sorted.clear();
        let defs = placed(operands, places).filter(|def| is_def(def.0 as u32));
        (self.sorted).extend(defs.map(|(index, def, _)| (def.vreg().vreg() as u32, index as u32)));
        self.sorted.sort_unstable();
        let is_split =
            |[a, b]: &&[(u32, u32); 2]| a.0 == b.0 && places[a.1 as usize] != places[b.1 as usize];
        match self.sorted.array_windows().find(is_split) {
            Some([def, _]) => Err(Fault::SplitDef(operand(def.1).vreg())),
            None => Ok(()),
        }
    }

    /// The source and the target of a move, which has the class of its register.
    #[inline(always)]
    pub fn ends(&mut self, from: Allocation, to: Allocation) -> Result<[Cells; 2], Fault> {
        match (self.allocatable(from), self.allocatable(to)) {
            (Some(source), _) if to.is_stack() => {
                Ok([Cells::Reg(source), self.cells(to, source.class())?])
            }
            (_, Some(target)) if from.is_stack() => {
                Ok([self.cells(from, target.class())?, Cells::Reg(target)])
            }
            (Some(source), Some(target)) if source.class() == target.class() => {
                Ok([source, target].map(Cells::Reg))
            }
            _ => self.any_ends(from, to),
        }
    }

    #[cold]
    fn any_ends(&mut self, from: Allocation, to: Allocation) -> Result<[Cells; 2], Fault> {
        let class = from
            .as_reg()
            .or(to.as_reg())
            .map_or(RegClass::Int, |reg| reg.class());
        if self.on_stack(from) && self.on_stack(to) {
            return Err(Fault::StackToStack(from, to));
        }
        Ok([self.end(from, class)?, self.end(to, class)?])
    }

    /// The target of an edit that makes a constant of `class`.
    pub fn making(
        &mut self,
        from: Allocation,
        to: Allocation,
        class: RegClass,
    ) -> Result<Cells, Fault> {
        if from.is_some() {
            Err(Fault::Layout)
        } else if self.on_stack(to) {
            Err(Fault::NotAllocatable(to))
        } else {
            self.end(to, class)
        }
    }

    #[inline]
    fn end(&mut self, place: Allocation, class: RegClass) -> Result<Cells, Fault> {
        if let Some(reg) = place
            .as_reg()
            .filter(|&reg| !self.allocatable.contains(reg))
        {
            self.strays.add(reg);
        }
        self.cells(place, class)
    }

    /// Once all operands and edits have been seen: a register that an edit had no right to. An edit may
    /// serve an operand that is fixed to a register outside the machine's.
    pub fn stray(&self) -> Option<Allocation> {
        let strays = self.strays & (self.fixed | self.fixed_stack | self.scratch).invert();
        strays.into_iter().next().map(Allocation::reg)
    }
}
