//! Runs an allocation on concrete data, as a machine would. It shares nothing with the proof.
//!
//! Each execution of a def makes a number that no other makes. The function is run twice at once: on its
//! values, and on the places that the allocation gives them. Every use must find the same in both.

use super::dice::Dice;
use super::raw::Raw;
use std::collections::HashMap;
use tracera::regalloc2::OperandKind::{Def, Use};
use tracera::regalloc2::OperandPos::{Early, Late};
use tracera::regalloc2::{
    Allocation, Edit, Function, Inst, InstOrEdit, Operand, OperandConstraint, Output, PReg,
    PRegSet, RegClass, VReg,
};

/// A number, and which of its parts this is.
type Datum = (u64, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Reg(PReg),
    Unit(usize),
}

struct Machine<'a> {
    raw: &'a Raw,
    output: &'a Output,
    cells: HashMap<Cell, Vec<Option<Datum>>>,
    values: HashMap<VReg, u64>,
    made: u64,
}

/// Follows `paths` random paths of up to `length` blocks, and says what first goes wrong.
pub fn run(
    dice: &mut Dice,
    raw: &Raw,
    output: &Output,
    (paths, length): (usize, usize),
) -> Result<(), String> {
    for _ in 0..paths {
        let (cells, values) = Default::default();
        let mut machine = Machine {
            raw,
            output,
            cells,
            values,
            made: 0,
        };
        let mut block = raw.entry;
        for _ in 0..length {
            for step in output.block_insts_and_edits(raw, block) {
                match step {
                    InstOrEdit::Edit(&Edit::Move { from, to }) => machine.copy(from, to)?,
                    InstOrEdit::Inst(inst) => machine
                        .inst(inst)
                        .map_err(|why| format!("inst{}: {why}", inst.0))?,
                }
            }
            let data = &raw.blocks[block.index()];
            let choice = dice.below(data.succs.len());
            let Some(&next) = data.succs.get(choice) else {
                break;
            };
            let args: Vec<u64> = data.args[choice]
                .iter()
                .map(|arg| machine.values[arg])
                .collect();
            machine
                .values
                .extend(raw.block_params(next).iter().copied().zip(args));
            block = next;
        }
    }
    Ok(())
}

impl Machine<'_> {
    /// The cells of `place`, each with the number of parts that it holds.
    fn cells(&self, place: Allocation, class: RegClass) -> Result<Vec<(Cell, usize)>, String> {
        let size = self.raw.slot_sizes[class as usize];
        match (place.as_reg(), place.as_stack()) {
            (Some(reg), _) if reg.class() == class => Ok(vec![(Cell::Reg(reg), size)]),
            (_, Some(slot)) => {
                let back = if self.raw.slots_named_by_last {
                    size - 1
                } else {
                    0
                };
                let first = slot.index().checked_sub(back);
                let first = first.filter(|first| {
                    first % size == 0 && first + size <= self.output.num_spillslots
                });
                let first = first.ok_or(format!("{place} is no slot of the frame"))?;
                Ok((first..first + size)
                    .map(|unit| (Cell::Unit(unit), 1))
                    .collect())
            }
            _ => Err(format!("{place} is no place for a {class:?}")),
        }
    }

    fn read(&self, place: Allocation, class: RegClass) -> Result<Vec<Option<Datum>>, String> {
        let parts = |(cell, count)| self.cells.get(&cell).cloned().unwrap_or(vec![None; count]);
        Ok(self
            .cells(place, class)?
            .into_iter()
            .flat_map(parts)
            .collect())
    }

    fn write(
        &mut self,
        place: Allocation,
        class: RegClass,
        parts: Vec<Option<Datum>>,
    ) -> Result<(), String> {
        let mut parts = parts.into_iter();
        for (cell, count) in self.cells(place, class)? {
            self.cells
                .insert(cell, parts.by_ref().take(count).collect());
        }
        Ok(())
    }

    fn parts(&self, number: u64, class: RegClass) -> Vec<Option<Datum>> {
        (0..self.raw.slot_sizes[class as usize])
            .map(|part| Some((number, part)))
            .collect()
    }

    fn on_stack(&self, place: Allocation) -> bool {
        place
            .as_reg()
            .is_none_or(|reg| self.raw.env.fixed_stack_slots.contains(&reg))
    }

    fn copy(&mut self, from: Allocation, to: Allocation) -> Result<(), String> {
        let reg = [from, to].into_iter().find(|&place| !self.on_stack(place));
        let class = reg
            .and_then(Allocation::as_reg)
            .ok_or("a move has no register")?
            .class();
        self.write(to, class, self.read(from, class)?)
    }

    fn expect(&self, operand: Operand, place: Allocation, number: u64) -> Result<(), String> {
        match self.read(place, operand.class())? == self.parts(number, operand.class()) {
            true => Ok(()),
            false => Err(format!("`{operand}` is not in {place}")),
        }
    }

    fn meets(&self, operand: Operand, place: Allocation, places: &[Allocation]) -> bool {
        match operand.constraint() {
            OperandConstraint::Any => true,
            OperandConstraint::Reg => !self.on_stack(place),
            OperandConstraint::Stack => self.on_stack(place),
            OperandConstraint::Limit(limit) => !self.on_stack(place) && place.index() % 64 < limit,
            OperandConstraint::FixedReg(reg) => place.as_reg() == Some(reg),
            OperandConstraint::Reuse(input) => places[input] == place,
        }
    }

    /// Early defs are written before the uses are done with, and late uses are read after all defs.
    fn inst(&mut self, inst: Inst) -> Result<(), String> {
        let (operands, places) = (self.raw.inst_operands(inst), self.output.inst_allocs(inst));
        let all = || {
            operands
                .iter()
                .copied()
                .zip(places.iter().copied())
                .enumerate()
        };
        if let Some((_, (operand, _))) =
            all().find(|&(_, (op, place))| !self.meets(op, place, places))
        {
            return Err(format!("`{operand}` is not met"));
        }
        let of = |kind, pos| {
            all().filter(move |(_, (op, _))| {
                op.as_fixed_nonallocatable().is_none() && (op.kind(), op.pos()) == (kind, pos)
            })
        };
        let is_reused = |index| {
            operands
                .iter()
                .any(|op| op.constraint() == OperandConstraint::Reuse(index))
        };
        let read_uses = |machine: &Self, pos, again: bool| {
            let mut uses = of(Use, pos).filter(|&(index, _)| !(again && is_reused(index)));
            uses.try_for_each(|(_, (op, place))| {
                machine.expect(op, place, machine.values[&op.vreg()])
            })
        };
        read_uses(self, Early, false)?;
        read_uses(self, Late, false)?;
        let mut results = HashMap::new();
        for pos in [Early, Late] {
            if pos == Late {
                let scratch: PRegSet = self
                    .raw
                    .env
                    .scratch_by_class
                    .iter()
                    .flatten()
                    .copied()
                    .collect();
                let is_operand = |reg| places.contains(&Allocation::reg(reg));
                let lost = scratch.into_iter().filter(|&reg| !is_operand(reg));
                for reg in self.raw.inst_clobbers(inst).into_iter().chain(lost) {
                    self.cells.remove(&Cell::Reg(reg));
                }
            }
            for (_, (op, place)) in of(Def, pos) {
                self.made += 1;
                let number = *results.entry(op.vreg()).or_insert(self.made);
                self.write(place, op.class(), self.parts(number, op.class()))?;
            }
            read_uses(self, pos, true)?;
        }
        for (_, (op, place)) in of(Def, Early).chain(of(Def, Late)) {
            self.expect(op, place, results[&op.vreg()])?;
        }
        self.values.extend(results);
        Ok(())
    }
}
