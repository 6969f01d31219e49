//! Lays out the slots, and writes the edits.

use super::place::Placer;
use super::sketch::{Bit, PerBit};
use crate::lir::op::CLASSES;
use crate::machine::Machine;
use crate::moves::Place;
use crate::resolve::SlotSizes;
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::{Allocation, Edit, Function, Inst, Output, ProgPoint};

#[derive(Debug, Default)]
pub(super) struct Writer {
    /// By the register whose slot it is.
    slots: PerBit<Option<Allocation>>,
    /// Each move's instruction and, in the lower half, its index.
    order: Vec<u64>,
}

impl Writer {
    #[inline]
    pub fn lay_out<F: Function + ?Sized>(
        &mut self,
        function: &F,
        machine: &Machine,
        placer: &Placer,
        output: &mut Output,
    ) -> Option<()> {
        output.num_spillslots = 0;
        if placer.slots.is_empty() {
            return Some(());
        }
        let has = |class| (placer.slots & machine.class(class)).any();
        let sizes = SlotSizes::of(function, [has(0), has(1), has(2)]);
        // The later classes have the larger slots, which waste less on alignment if they go first.
        for class in (0..CLASSES.len()).rev() {
            for home in (placer.slots & machine.class(class)).iter() {
                self.slots[Bit(home.0)] = Some(sizes.add(class, &mut output.num_spillslots).ok()?);
            }
        }
        Some(())
    }

    #[inline]
    pub fn allocation(&self, machine: &Machine, place: Place) -> Allocation {
        match place.as_home() {
            Some(home) => self.slots[Bit(home.0 as u8)].unwrap_or(Allocation::none()),
            None => machine.allocations[place.regs().first().index()],
        }
    }

    /// For each edit, the index of its move.
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.order.iter().map(|&key| key as u32 as usize)
    }

    #[inline(always)]
    pub fn write_edits(
        &mut self,
        machine: &Machine,
        placer: &Placer,
        edits: &mut Vec<(ProgPoint, Edit)>,
    ) {
        self.order.clear();
        for (index, step) in (0..).zip(&placer.moves) {
            self.order.push(u64::from(step.inst) << 32 | index);
        }
        self.order.sort_unstable();
        edits.restart(self.order.len());
        for index in self.order() {
            let step = placer.moves[index];
            let (from, to) = (
                self.allocation(machine, step.from),
                self.allocation(machine, step.to),
            );
            edits.push((ProgPoint::before(Inst(step.inst)), Edit::Move { from, to }));
        }
    }
}
