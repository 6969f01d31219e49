//! Lays the slots out in the spill area, and translates places into allocations.

use super::slots::{Slot, Slots};
use super::stores::Stores;
use crate::analysis::Facts;
use crate::error::ErrorKind;
use crate::limits::{MAX_FRAME_SIZE, MAX_SLOT_SIZE};
use crate::lir::op::CLASSES;
use crate::machine::Reg;
use crate::moves::{Place, Spares};
use crate::table::{Buffer, Table};
use crate::tuning;
use alloc::format;
use alloc::vec::Vec;
use regalloc2::{Allocation, Function, SpillSlot};

/// How the caller measures slots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotSizes {
    /// Per class; only those of the classes in use are meaningful.
    units: [usize; 3],
    named_by_last_unit: bool,
}

impl SlotSizes {
    /// Asks only about the `classes` in use: Cranelift panics on a class that its target lacks.
    #[inline]
    pub fn of<F: Function + ?Sized>(function: &F, classes: [bool; 3]) -> Self {
        let units = |class: usize| {
            if classes[class] {
                function.spillslot_size(CLASSES[class])
            } else {
                0
            }
        };
        Self {
            units: [units(0), units(1), units(2)],
            named_by_last_unit: function.multi_spillslot_named_by_last_slot(),
        }
    }

    /// Adds a slot, aligned to its size, to a spill area of `size` units.
    #[inline]
    pub fn add(&self, class: usize, size: &mut usize) -> Result<Allocation, ErrorKind> {
        let units = self.units[class];
        if !(1..=MAX_SLOT_SIZE).contains(&units) {
            let text = format!(
                "a {:?} slot takes {units} units, but must take 1 to {MAX_SLOT_SIZE}",
                CLASSES[class]
            );
            return Err(ErrorKind::InvalidMachine(text));
        }
        let start = if units == 1 {
            *size
        } else {
            size.next_multiple_of(units)
        };
        *size = start + units;
        if *size > MAX_FRAME_SIZE {
            return Err(ErrorKind::TooLarge("units of spill area", MAX_FRAME_SIZE));
        }
        Ok(Allocation::stack(SpillSlot::new(
            if self.named_by_last_unit {
                *size - 1
            } else {
                start
            },
        )))
    }
}

#[derive(Debug, Default)]
pub(super) struct Frame {
    /// By place. The homes of values that have no slot are stale.
    places: Vec<Allocation>,
    slots: Table<Slot, Allocation>,
    by_usage: Vec<(f32, Slot)>,
}

impl Frame {
    /// Grows a spill area of `size` units by the slots, and by the spare ones in use.
    /// Small slots go first, and of those the most used, as a small offset can make a shorter instruction.
    pub fn lay_out(
        &mut self,
        facts: &Facts,
        (stores, slots, spares): (&Stores, &Slots, Spares),
        sizes: SlotSizes,
        size: &mut usize,
    ) -> Result<(), ErrorKind> {
        self.places.cover(
            Place::FIRST_HOME + facts.code.num_values,
            Allocation::none(),
        );
        self.places[..Reg::COUNT].copy_from_slice(&facts.machine.allocations);
        if slots.slots.is_empty() && spares == Spares::default() {
            return Ok(());
        }
        self.slots.cover(slots.slots.len(), Allocation::none());
        self.rank_slots(facts, stores, slots);
        let mut classes = [0, 1, 2];
        classes.sort_unstable_by_key(|&class| (sizes.units[class], class));
        for class in classes
            .into_iter()
            .filter(|&class| facts.code.classes[class])
        {
            for &(_, slot) in &self.by_usage {
                if usize::from(slots.slots[slot].class) == class {
                    self.slots[slot] = sizes.add(class, size)?;
                }
            }
            for spare in spares.of_class(class) {
                self.places[spare.index()] = sizes.add(class, size)?;
            }
        }
        for (spill, &slot) in stores.spills.iter().zip(slots.of.iter()) {
            self.places[Place::home(spill.value).index()] = self.slots[slot];
        }
        Ok(())
    }

    fn rank_slots(&mut self, facts: &Facts, stores: &Stores, slots: &Slots) {
        self.by_usage.restart(slots.slots.len());
        self.by_usage
            .extend(slots.slots.keys().map(|slot| (0.0, slot)));
        if self.by_usage.len() > tuning::NEAR_SLOTS as usize {
            for (spill, slot) in stores.spills.iter().zip(slots.of.iter()) {
                self.by_usage[slot.0 as usize].0 += facts.preferences[spill.value].usage;
            }
            (self.by_usage).sort_unstable_by_key(|&(usage, slot)| (!usage.to_bits(), slot));
        }
    }

    #[inline]
    pub fn allocation(&self, place: Place) -> Allocation {
        self.places[place.index()]
    }
}
