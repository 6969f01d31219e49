//! What reading a function leaves for placing its values.
//!
//! A value has no number here. While it lives it has a [`Bit`] of the live sets, and goes by that.

use crate::lir::op::{Op, Shape};
use crate::machine::{MaybeReg, RegSet};
use crate::table::{Span, Table, bits};
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};
use regalloc2::{Block, PReg};

/// A bit of the live sets. The default is the first, which no value gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Bit(pub u8);

impl Bit {
    pub const NONE: Bit = Bit(0);

    #[inline]
    pub fn mask(self) -> u64 {
        1 << (self.0 % 64)
    }

    #[inline]
    pub fn all_in(set: u64) -> impl Iterator<Item = Bit> {
        bits(set).map(|index| Bit(index as u8))
    }
}

/// One entry per [`Bit`]. Those of dead values are stale.
#[derive(Debug)]
pub(super) struct PerBit<T>([T; 64]);

impl<T: Copy + Default> Default for PerBit<T> {
    fn default() -> Self {
        Self([T::default(); 64])
    }
}

impl<T> Index<Bit> for PerBit<T> {
    type Output = T;
    #[inline]
    fn index(&self, bit: Bit) -> &T {
        &self.0[usize::from(bit.0 % 64)]
    }
}

impl<T> IndexMut<Bit> for PerBit<T> {
    #[inline]
    fn index_mut(&mut self, bit: Bit) -> &mut T {
        &mut self.0[usize::from(bit.0 % 64)]
    }
}

/// What a value asks of its home.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Preference {
    /// The registers that are overwritten while it lives, outside cold blocks.
    pub lost: RegSet,
    /// The same for the values that would take over its register.
    pub unfit: RegSet,
    /// The registers that other values will want, or that a cold block overwrites.
    pub shunned: RegSet,
    /// The parameter that it is passed to, and the one that it ends up in, which stands for their
    /// whole web. The first parameter stands for none.
    pub param: u16,
    pub web: u16,
    /// The first link of the list of all the parameters that take over from it, or zero.
    pub params: u16,
    /// The fixed register that it is used in.
    pub hint: MaybeReg,
}

impl Preference {
    /// Takes on the preferences of `successor`, which will take over its register.
    #[inline]
    pub fn inherit(&mut self, successor: &Preference) {
        self.unfit |= successor.lost | successor.unfit;
        (self.hint, self.param, self.web) = (successor.hint, successor.param, successor.web);
    }

    #[inline]
    pub fn cross(&mut self, overwritten: Overwritten) {
        self.lost |= overwritten.often;
        self.shunned |= overwritten.rarely;
    }
}

/// The registers that some code overwrites, outside cold blocks and inside.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Overwritten {
    pub often: RegSet,
    pub rarely: RegSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    /// Plain, and without a def.
    #[default]
    Uses,
    Def,
    Reuse,
    /// Not plain. The rest of its [`Step`] is stale.
    Constrained,
}

/// An instruction.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    /// In the caller's order; then the same with only the uses that die, loops aside.
    pub values: [Bit; Shape::MAX_OPS],
    pub dying: [Bit; Shape::MAX_OPS],
    pub kind: Kind,
    /// The position of the use that the def reuses.
    pub reused: u8,
    pub def: Def,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Def {
    pub preference: Preference,
    pub bit: Bit,
    pub class: u8,
    pub is_used: bool,
}

/// An instruction that is not plain.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constrained {
    pub inst: u32,
    pub has_clobbers: bool,
    /// Its parts of [`Sketch::inputs`] and [`Sketch::results`].
    pub inputs: Span,
    pub results: Span,
    /// The registers of its fixed uses; and those of its fixed defs, with what it clobbers.
    pub fixed: RegSet,
    pub written: RegSet,
    /// The values that it uses more than once.
    pub repeated: u64,
}

/// A use of such an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Input {
    pub op: Op,
    pub bit: Bit,
    pub dies: bool,
    pub reg: MaybeReg,
}

/// A def of such an instruction. If it reuses an input, `op` has that one's index among the inputs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome {
    pub op: Op,
    pub def: Def,
    pub reg: MaybeReg,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Node {
    /// Without the values that are live only because a loop around the block comes round again.
    pub live_in: u64,
    /// The loops to whose back edges a path leads, other than through their header.
    pub loops: u64,
    /// The loop that it heads, as such a set.
    pub headed: u64,
    /// The fixed registers of the uses ahead.
    pub awaited: RegSet,
    /// Where its arguments start in [`Sketch::args`], and its parameters in [`Sketch::params`].
    pub first_arg: u32,
    pub first_param: u32,
    pub is_seen: bool,
    pub is_read: bool,
}

#[derive(Debug, Default)]
pub(super) struct Sketch {
    pub nodes: Table<Block, Node>,
    /// The blocks as a depth-first search leaves them. That is the order of the lists below.
    pub postorder: Vec<Block>,
    /// By instruction.
    pub steps: Vec<Step>,
    pub constrained: Vec<Constrained>,
    pub inputs: Vec<Input>,
    pub results: Vec<Outcome>,
    /// The operands that only name a register, by instruction and position.
    pub presets: Vec<(u32, usize, PReg)>,
    pub args: Vec<Bit>,
    pub params: Vec<Def>,
    /// A parameter, and the next link. The first is not in use.
    pub links: Vec<(u16, u16)>,
    pub num_traces: usize,
}
