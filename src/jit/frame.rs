//! Lays out a function's stack frame.

use super::lowered::Lowered;
use super::place::{Move, Place};
use crate::target::Target;
use alloc::{vec, vec::Vec};
use regalloc2::{
    Edit, Function as _, Inst, OperandKind, Output, PReg, PRegSet, RegClass, SpillSlot,
};

/// The bytes of one unit of the spill area.
const UNIT: u32 = 8;
/// Every target keeps the stack pointer aligned to this.
const ALIGNMENT: u32 = 16;
/// The frame pointer and the return address.
const RECORD: u32 = 16;
/// The smallest guard page below a stack.
const PAGE: u32 = 4096;

/// A function's stack frame.
///
/// The prologue pushes the frame pointer beside the return address, lowers the stack pointer by
/// [`size`](Self::size), and makes the [`saves`](Self::saves). The stack pointer then stays where
/// it is, and every [`Place::Stack`] counts from it.
///
/// | From the top | Holds |
/// |---|---|
/// | `size() + 16` and up | the function's stack arguments |
/// | `size()` | the frame pointer and the return address |
/// | [`space()`](Self::space) | what [`Builder::stack_space`](super::Builder::stack_space) asked for |
/// | | the callee-saved registers |
/// | [`slots()`](Self::slots) | spilled values |
/// | 0 | the stack arguments of calls, and on Windows always 32 bytes for a callee |
#[derive(Clone, Debug)]
pub struct Frame {
    /// By unit of the allocator's spill area: its offset, if a slot starts there.
    offsets: Vec<Option<u32>>,
    saves: Vec<Move>,
    space: u32,
    size: u32,
}

impl Frame {
    /// The bytes between the stack pointer and the saved frame pointer: a multiple of 16.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The moves of the prologue: the [`probes`](Self::probes), and then those that save the
    /// callee-saved registers which the function writes. For v8 to v15 of aarch64 they move the low
    /// half.
    pub fn saves(&self) -> impl Iterator<Item = Move> {
        self.probes().chain(self.saves.iter().copied())
    }

    /// The stores with which [`saves`](Self::saves) starts. They touch each page of a frame of 4096
    /// bytes or more from the top down, so that it cannot reach past the stack's guard page.
    pub fn probes(&self) -> impl Iterator<Item = Move> {
        let pages = if self.size < PAGE {
            0
        } else {
            self.size.div_ceil(PAGE)
        };
        (1..=pages).map(|page| Move {
            from: Place::Reg(PReg::new(0, RegClass::Int)),
            to: Place::Stack(self.size.saturating_sub(page * PAGE)),
            bytes: 8,
        })
    }

    /// The moves that bring the saved registers back, before any way out of the function.
    pub fn restores(&self) -> impl Iterator<Item = Move> {
        self.saves.iter().map(|&save| Move {
            from: save.to,
            to: save.from,
            ..save
        })
    }

    /// The offset of each spill slot, in rising order.
    pub fn slots(&self) -> impl Iterator<Item = u32> {
        self.offsets.iter().flatten().copied()
    }

    /// The offset of your own space, which is rounded up to 16 bytes and ends at `size()`.
    pub fn space(&self) -> u32 {
        self.space
    }

    pub(super) fn slot(&self, slot: SpillSlot) -> u32 {
        self.offsets[slot.index()].expect("every slot of the output has an offset")
    }

    pub(super) fn incoming(&self, offset: u32) -> u32 {
        self.size + RECORD + offset
    }

    pub(super) fn new<I>(function: &Lowered<I>, output: &Output) -> Self {
        let mut offsets = vec![None; output.num_spillslots];
        let moved = (output.edits.iter()).flat_map(|&(_, Edit::Move { from, to })| [from, to]);
        for slot in moved
            .chain(output.allocs.iter().copied())
            .filter_map(|p| p.as_stack())
        {
            offsets[slot.index()] = Some(0);
        }
        // Slots that held only constants are gone. The units of a vector's slot stay together.
        let widest = u32::from(function.float_bytes);
        let mut end = function.outgoing.next_multiple_of(widest);
        for units in offsets.chunks_mut((widest / UNIT) as usize) {
            for (index, unit) in (0..).zip(&mut *units) {
                *unit = unit.map(|_| end + index * UNIT);
            }
            end += if units.iter().any(Option::is_some) {
                widest
            } else {
                0
            };
        }

        let target = function.target;
        let mut saves = Vec::new();
        for reg in written(function, output) & function.callee_saved {
            let is_whole = reg.class() == RegClass::Float && target == Target::X86_64Windows;
            let bytes: u8 = if is_whole { 16 } else { 8 };
            let offset = end.next_multiple_of(bytes.into());
            saves.push(Move {
                from: Place::Reg(reg),
                to: Place::Stack(offset),
                bytes,
            });
            end = offset + u32::from(bytes);
        }
        let space = end.next_multiple_of(ALIGNMENT);
        Self {
            offsets,
            saves,
            space,
            size: space + function.space.next_multiple_of(ALIGNMENT),
        }
    }
}

/// The registers that the function itself writes. Its callees look after their own.
fn written<I>(function: &Lowered<I>, output: &Output) -> PRegSet {
    let problem = &function.problem;
    let operands = (0..problem.num_insts()).flat_map(|inst| problem.inst_operands(Inst::new(inst)));
    let defs = operands
        .zip(&output.allocs)
        .filter(|pair| pair.0.kind() == OperandKind::Def);
    let moved = output.edits.iter().map(|(_, Edit::Move { to, .. })| to);
    let places = defs.map(|pair| pair.1).chain(moved);
    function.clobbered | places.filter_map(|place| place.as_reg()).collect()
}
