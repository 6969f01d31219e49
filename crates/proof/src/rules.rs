//! The rules that one instruction or one move can break by itself.
//!
//! Once they hold, every index in the output is in range, and an instruction may be taken to read
//! all its uses first and write all its defs afterwards.

use super::graph::Graph;
use super::marks::Marks;
use super::{CheckError, Fault};
use alloc::vec::Vec;
use core::ops::Range;
use regalloc2::{
    Allocation, AllocationKind, Edit, Function, Inst, InstPosition, MachineEnv, Operand,
    OperandConstraint, OperandKind, OperandPos, Output, PReg, PRegSet, ProgPoint, RegClass,
    SpillSlot, VReg,
};

/// A *cell* is a register or one unit of the spill area. The units follow the registers.
const FIRST_UNIT: u32 = PReg::NUM_INDEX as u32;

pub(super) struct Rules<'a, F: ?Sized> {
    pub function: &'a F,
    pub output: &'a Output,
    pub marks: &'a dyn Marks,
    pub scratch: PRegSet,
    allocatable: PRegSet,
    fixed_stack: PRegSet,
}

impl<'a, F: Function + ?Sized> Rules<'a, F> {
    pub fn new(
        function: &'a F,
        env: &MachineEnv,
        output: &'a Output,
        marks: &'a dyn Marks,
    ) -> Self {
        Self {
            function,
            output,
            marks,
            scratch: env.scratch_by_class.iter().flatten().copied().collect(),
            allocatable: env.into(),
            fixed_stack: env.fixed_stack_slots.iter().copied().collect(),
        }
    }

    pub fn check(&self, graph: &Graph) -> Result<(), CheckError> {
        let (f, output) = (self.function, self.output);
        let insts = || (0..f.num_insts()).map(Inst::new);
        if output.inst_alloc_offsets.len() != f.num_insts() {
            return Err(Fault::Layout.anywhere());
        }
        let mut offset = 0;
        for inst in insts() {
            if output.inst_alloc_offsets[inst.index()] as usize != offset {
                return Err(Fault::Layout.anywhere());
            }
            offset += f.inst_operands(inst).len();
        }
        if offset != output.allocs.len() {
            return Err(Fault::Layout.anywhere());
        }

        // A move may also serve an operand that is fixed to a register outside these.
        let mut movable = self.allocatable | self.fixed_stack | self.scratch;
        let mut sorted = Vec::new();
        for inst in insts() {
            let Some(block) = graph.owner(inst) else {
                continue;
            };
            self.constraints(inst, &mut movable)
                .and_then(|()| match graph.rank(block) {
                    Some(_) => self
                        .overlaps(inst, &mut sorted)
                        .and_then(|()| self.free_constants(inst)),
                    None => Ok(()),
                })
                .map_err(|fault| fault.at(block, inst))?;
        }
        self.edits(graph, movable)
    }

    /// The operands of `inst` that name a value and have a place, each with its index and place.
    pub fn operands(
        &self,
        inst: Inst,
    ) -> impl Iterator<Item = (usize, Operand, Allocation)> + use<'a, F> {
        let operands = self.function.inst_operands(inst).iter();
        let pairs = operands.zip(self.output.inst_allocs(inst)).enumerate();
        pairs
            .map(|(index, (&operand, &place))| (index, operand, place))
            .filter(|(_, operand, place)| {
                place.is_some() && operand.as_fixed_nonallocatable().is_none()
            })
    }

    /// The cells that a value of `class` takes in `place`.
    pub fn cells(&self, place: Allocation, class: RegClass) -> Result<Range<u32>, Fault> {
        match place.kind() {
            AllocationKind::None => Err(Fault::NotAllocatable(place)),
            AllocationKind::Reg => match place.as_reg() {
                Some(reg) if reg.class() == class => Ok(reg.index() as u32..reg.index() as u32 + 1),
                _ => Err(Fault::Class(place)),
            },
            AllocationKind::Stack => {
                let size = self.function.spillslot_size(class).max(1);
                let end = match self.function.multi_spillslot_named_by_last_slot() {
                    true => place.index() + 1,
                    false => place.index().saturating_add(size),
                };
                if end % size != 0 {
                    Err(Fault::MisalignedSlot(place))
                } else if end > self.output.num_spillslots {
                    Err(Fault::SlotOutsideFrame(place))
                } else {
                    Ok(FIRST_UNIT + (end - size) as u32..FIRST_UNIT + end as u32)
                }
            }
        }
    }

    /// As [`Self::cells`], for a place that has passed [`Self::check`].
    pub fn checked_cells(&self, place: Allocation, class: RegClass) -> Range<u32> {
        self.cells(place, class).unwrap_or_default()
    }

    /// Whether the edit saves a register that is borrowed at the same point, or brings it back.
    /// That is harmless whatever the register holds.
    pub fn saves_or_restores(&self, edit: usize) -> bool {
        let edits = &self.output.edits;
        let (point, Edit::Move { from, to }) = edits[edit];
        let here = |&(at, Edit::Move { from, to }): &(ProgPoint, Edit)| {
            (at == point).then_some((from, to))
        };
        let mut earlier = edits[..edit].iter().rev().map_while(here);
        let mut later = edits[edit..].iter().map_while(here);
        match from.is_stack() {
            true => earlier.any(|other| other == (to, from)),
            false => to.is_stack() && later.any(|other| other.1 == from),
        }
    }

    pub fn on_stack(&self, place: Allocation) -> bool {
        place.is_stack() || is_among(place, self.fixed_stack)
    }

    /// Adds the registers that values are fixed to, to `fixed`.
    fn constraints(&self, inst: Inst, fixed: &mut PRegSet) -> Result<(), Fault> {
        let own = self
            .operands(inst)
            .filter_map(|(_, operand, _)| match operand.constraint() {
                OperandConstraint::FixedReg(reg) => Some(reg),
                _ => None,
            });
        let usable = self.allocatable | own.collect();
        fixed.union_from(usable);
        let places = self.output.inst_allocs(inst);
        for (&operand, &place) in self.function.inst_operands(inst).iter().zip(places) {
            let needs_none = operand.constraint() == OperandConstraint::Any
                || operand.kind() == OperandKind::Def;
            if place.is_none() && needs_none && self.marks.is_constant(operand.vreg()) {
                continue;
            }
            self.cells(place, operand.class())?;
            let in_register = !self.on_stack(place);
            let (met, chosen) = match operand.constraint() {
                OperandConstraint::Any => (true, true),
                OperandConstraint::Reg => (in_register, true),
                OperandConstraint::Stack => (!in_register, true),
                OperandConstraint::Limit(limit) => {
                    let below = place.as_reg().is_some_and(|reg| reg.hw_enc() < limit);
                    (in_register && below, true)
                }
                OperandConstraint::Reuse(input) => {
                    (place.is_reg() && places.get(input) == Some(&place), false)
                }
                OperandConstraint::FixedReg(reg) => (place == Allocation::reg(reg), false),
            };
            if !met {
                return Err(Fault::Constraint(operand, place));
            }
            if chosen && in_register && !is_among(place, usable) {
                return Err(Fault::NotAllocatable(place));
            }
        }
        Ok(())
    }

    /// A constant that may be anywhere must not be taken from the stack, unless a def reuses that.
    fn free_constants(&self, inst: Inst) -> Result<(), Fault> {
        let is_reused = |index| {
            self.operands(inst)
                .any(|def| def.1.constraint() == OperandConstraint::Reuse(index))
        };
        let found = self.operands(inst).find(|&(index, operand, place)| {
            self.marks.is_constant(operand.vreg())
                && operand.constraint() == OperandConstraint::Any
                && self.on_stack(place)
                && !is_reused(index)
        });
        found.map_or(Ok(()), |(_, operand, place)| {
            Err(Fault::ConstantOnStack(operand.vreg(), place))
        })
    }

    /// Inputs that share a register need no rule here: the data flow proves them the same value.
    fn overlaps(&self, inst: Inst, sorted: &mut Vec<(u32, usize)>) -> Result<(), Fault> {
        let operands = self.function.inst_operands(inst);
        let places = self.output.inst_allocs(inst);
        let is_def = |index: usize| operands[index].kind() == OperandKind::Def;
        let is_late = |index: usize| operands[index].pos() == OperandPos::Late;

        let clobbers = self.function.inst_clobbers(inst);
        sorted.clear();
        for (index, operand, place) in self.operands(inst) {
            if (is_def(index) || is_late(index)) && is_among(place, clobbers) {
                return Err(Fault::Clobbered(operand, place));
            }
            let cells = self.checked_cells(place, operand.class());
            sorted.extend(cells.map(|cell| (cell, index)));
        }
        sorted.sort_unstable();
        for sharers in sorted.chunk_by(|a, b| a.0 == b.0) {
            let sharers = sharers.iter().map(|sharer| sharer.1);
            let defs = sharers.clone().filter(|&index| is_def(index));
            let Some(def) = defs.min_by_key(|&index| is_late(index)) else {
                continue;
            };
            let harmless = |other: usize| match is_def(other) {
                true => operands[other].vreg() == operands[def].vreg(),
                false => {
                    (is_late(def) && !is_late(other))
                        || operands[def].constraint() == OperandConstraint::Reuse(other)
                }
            };
            if let Some(other) = sharers.clone().find(|&other| !harmless(other)) {
                return Err(Fault::Overlap(operands[def], operands[other], places[def]));
            }
        }

        sorted.clear();
        let defs = self.operands(inst).filter(|def| is_def(def.0));
        sorted.extend(defs.map(|(index, def, _)| (def.vreg().vreg() as u32, index)));
        sorted.sort_unstable();
        let split = |[a, b]: &&[(u32, usize); 2]| a.0 == b.0 && places[a.1] != places[b.1];
        match sorted.array_windows().find(split) {
            Some([def, _]) => Err(Fault::SplitDef(operands[def.1].vreg())),
            None => Ok(()),
        }
    }

    fn edits(&self, graph: &Graph, movable: PRegSet) -> Result<(), CheckError> {
        let mut previous = 0;
        for (index, &(point, Edit::Move { from, to })) in self.output.edits.iter().enumerate() {
            let inst = Inst(point.to_index() / 2);
            let block = graph.owner(inst).ok_or(Fault::EditOrder.anywhere())?;
            let is_last = inst == self.function.block_insns(block).last();
            let verdict = if point.to_index() < previous {
                Err(Fault::EditOrder)
            } else if is_last && point.pos() == InstPosition::After {
                Err(Fault::EditAfterTerminator)
            } else if let Some(constant) = self.marks.made_by(index) {
                self.making(constant, from, to, movable)
            } else {
                self.one_move(from, to, movable)
            };
            verdict.map_err(|fault| fault.at(block, inst))?;
            previous = point.to_index();
        }
        Ok(())
    }

    fn making(
        &self,
        constant: VReg,
        from: Allocation,
        to: Allocation,
        movable: PRegSet,
    ) -> Result<(), Fault> {
        if from.is_some() {
            return Err(Fault::Layout);
        }
        if self.on_stack(to) || !is_among(to, movable) {
            return Err(Fault::NotAllocatable(to));
        }
        self.cells(to, constant.class()).map(drop)
    }

    fn one_move(&self, from: Allocation, to: Allocation, movable: PRegSet) -> Result<(), Fault> {
        if self.on_stack(from) && self.on_stack(to) {
            return Err(Fault::StackToStack(from, to));
        }
        for place in [from, to] {
            self.cells(place, move_class(from, to))?;
            if place.is_reg() && !is_among(place, movable) {
                return Err(Fault::NotAllocatable(place));
            }
        }
        Ok(())
    }
}

/// The register or the unit of the spill area that `cell` stands for.
pub(super) fn place_of(cell: u32) -> Allocation {
    match cell.checked_sub(FIRST_UNIT) {
        Some(unit) => Allocation::stack(SpillSlot::new(unit as usize)),
        None => Allocation::reg(PReg::from_index(cell as usize)),
    }
}

/// A move has the class of its register.
pub(super) fn move_class(from: Allocation, to: Allocation) -> RegClass {
    let reg = from.as_reg().or(to.as_reg());
    reg.map_or(RegClass::Int, |reg| reg.class())
}

pub(super) fn is_among(place: Allocation, regs: PRegSet) -> bool {
    place.as_reg().is_some_and(|reg| regs.contains(reg))
}
