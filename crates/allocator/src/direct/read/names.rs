//! Gives values their bits as they are met, and checks the SSA form.
//!
//! A use that its definition does not dominate shows in one of two ways: it is met after the
//! definition, or its bit is still live at the entry.

use crate::direct::sketch::{Bit, Def, PerBit, Preference};
use crate::machine::RegSet;
use crate::table::Buffer;
use alloc::vec::Vec;
use core::hint::select_unpredictable;
use regalloc2::VReg;

/// A name is the function's stamp, the value's bit, whether it has been defined, and its class.
const DEFINED: u32 = 4;
const BIT_SHIFT: u32 = 3;
const STAMP: u32 = 64 << BIT_SHIFT;

#[derive(Debug, Default)]
pub(super) struct Names {
    /// By virtual register. Never cleared: those with an earlier stamp do not count.
    names: Vec<u32>,
    stamp: u32,
    /// Those of free bits are blank, but for what they shun.
    pub preferences: PerBit<Preference>,
}

/// The values at one point of the function.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub live: u64,
    /// The fixed registers of the uses ahead.
    pub awaited: RegSet,
    pub free: u64,
    /// The bits that have been live into a block. They are not free again until no edge could show
    /// them live where they are not defined.
    pub global: u64,
    pub retired: u64,
    /// Not zero if something is wrong. It is looked at once per block, which spares branches.
    pub faults: u64,
}

pub(super) struct Scope<'a> {
    names: &'a mut [u32],
    stamp: u32,
    pub preferences: &'a mut PerBit<Preference>,
}

/// The number and the class. The accessor panics on a fourth class.
#[inline]
pub(super) fn split(vreg: VReg) -> (usize, usize) {
    (vreg.vreg(), vreg.bits() & 3)
}

impl Names {
    /// Must follow a function that was given up half way.
    pub fn abandon(&mut self) {
        self.preferences = PerBit::default();
    }

    #[inline]
    pub fn start(&mut self, num_vregs: usize) -> (Scope<'_>, Point) {
        if self.stamp > u32::MAX / 2 {
            self.names.fill(0);
            self.stamp = 0;
        }
        self.stamp += STAMP;
        self.names.cover(num_vregs, 0);
        let scope = Scope {
            names: &mut self.names[..num_vregs],
            stamp: self.stamp,
            preferences: &mut self.preferences,
        };
        let point = Point {
            live: 0,
            awaited: RegSet::EMPTY,
            free: !Bit::NONE.mask(),
            global: 0,
            retired: 0,
            faults: 0,
        };
        (scope, point)
    }
}

impl Scope<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> Scope<'_> {
        Scope {
            names: self.names,
            stamp: self.stamp,
            preferences: self.preferences,
        }
    }

    /// The bit of a virtual register, unless that is out of range. If none is left it gets
    /// [`Bit::NONE`], which then shows in the live set.
    #[inline(always)]
    pub fn mention(&mut self, at: &mut Point, (vreg, class): (usize, usize)) -> Option<Bit> {
        let name = self.names.get_mut(vreg)?;
        // Whether the value is new is too hard to predict for a branch.
        let (is_new, next) = (*name < self.stamp, at.free.trailing_zeros() % 64);
        self.preferences[Bit(next as u8)].shunned = at.awaited;
        *name = select_unpredictable(is_new, self.stamp | next << BIT_SHIFT | class as u32, *name);
        at.free &= at.free.wrapping_sub(is_new.into());
        at.faults |= u64::from((*name ^ class as u32) % (1 << BIT_SHIFT));
        Some(Bit((*name >> BIT_SHIFT) as u8 % 64))
    }

    /// Ends the life of a value that has been mentioned, and got `bit`.
    #[inline(always)]
    pub fn define(&mut self, at: &mut Point, (vreg, class): (usize, usize), bit: Bit) -> Def {
        let (mask, name) = (bit.mask(), &mut self.names[vreg]);
        at.faults |= u64::from(*name & DEFINED) | u64::from(class == 3) | mask & Bit::NONE.mask();
        *name |= DEFINED;
        let is_used = at.live & mask != 0;
        at.live &= !mask;
        at.free |= mask & !at.global;
        at.retired |= mask & at.global;
        Def {
            preference: core::mem::take(&mut self.preferences[bit]),
            bit,
            class: class as u8,
            is_used,
        }
    }
}
