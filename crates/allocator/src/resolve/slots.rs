//! Gives each spilled value its home slot. Values, and groups of them, whose live intervals do not
//! overlap take turns in one.

use super::coalesce::{Groups, Member};
use super::stores::{Spill, Stores};
use crate::analysis::Facts;
use crate::lir::op::Value;
use crate::moves::Place;
use crate::table::{Buffer, Table, index_type};
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use cranelift_entity::packed_option::PackedOption;

index_type! {
    /// One slot of the frame.
    Slot
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SlotData {
    pub class: u8,
    /// One of the values that live in it.
    owner: Value,
}

/// The operands between which a slot is needed, and the first spill that needs it.
#[derive(Clone, Copy, Debug)]
struct Interval {
    start: u32,
    end: u32,
    spill: Spill,
}

#[derive(Debug, Default)]
pub(super) struct Slots {
    pub slots: Table<Slot, SlotData>,
    pub of: Table<Spill, Slot>,
    intervals: Vec<Interval>,
    /// Scratch: each group's first spill, and the index of its interval.
    groups: Table<Member, (PackedOption<Spill>, u32)>,
    /// Scratch: per class, the slots by when they come free.
    taken: [BinaryHeap<Reverse<(u32, Slot)>>; 3],
}

impl Slots {
    /// The one name of the home slot of `value`, which must have one.
    #[inline]
    pub fn place(&self, stores: &Stores, value: Value) -> Place {
        debug_assert!(stores.of(value).is_some(), "{value:?} has no slot");
        Place::home(
            stores
                .of(value)
                .map_or(value, |spill| self.slots[self.of[spill]].owner),
        )
    }

    #[inline]
    pub fn assign(&mut self, facts: &Facts, stores: &Stores, groups: &Groups) {
        self.slots.clear();
        self.of.refill(stores.spills.len(), Slot::default());
        if !stores.spills.is_empty() {
            self.find_intervals(facts, stores, groups);
            self.take_turns(facts, stores, groups);
        }
    }

    fn find_intervals(&mut self, facts: &Facts, stores: &Stores, groups: &Groups) {
        self.intervals.restart(stores.spills.len());
        self.groups.refill(groups.len(), (None.into(), 0));
        for spill in stores.spills.keys() {
            let (value, start) = (stores.spills[spill].value, stores.spills[spill].start);
            let end = facts.live().last_op(value).max(start);
            if let Some(group) = groups.of(value) {
                let (first, index) = &mut self.groups[group];
                if first.is_some() {
                    let shared = &mut self.intervals[*index as usize];
                    (shared.start, shared.end) = (shared.start.min(start), shared.end.max(end));
                    continue;
                }
                (*first, *index) = (spill.into(), self.intervals.len() as u32);
            }
            self.intervals.push(Interval { start, end, spill });
        }
        (self.intervals).sort_unstable_by_key(|interval| {
            u64::from(interval.start) << 32 | u64::from(interval.spill.0)
        });
    }

    fn take_turns(&mut self, facts: &Facts, stores: &Stores, groups: &Groups) {
        self.taken.iter_mut().for_each(BinaryHeap::clear);
        for &Interval { start, end, spill } in &self.intervals {
            let owner = stores.spills[spill].value;
            let class = facts.code.values[owner].class();
            if let Some(mut first) = self.taken[class]
                .peek_mut()
                .filter(|first| first.0.0 < start)
            {
                (first.0.0, self.of[spill]) = (end, first.0.1);
                continue;
            }
            self.of[spill] = self.slots.next_key();
            self.taken[class].push(Reverse((end, self.of[spill])));
            self.slots.add(SlotData {
                class: class as u8,
                owner,
            });
        }
        for spill in stores.spills.keys().filter(|_| groups.len() > 0) {
            let group = groups.of(stores.spills[spill].value);
            if let Some(first) = group.and_then(|group| self.groups[group].0.expand()) {
                self.of[spill] = self.of[first];
            }
        }
    }
}
