//! The instructions, read once in rank order, with their values numbered and the SSA form validated.
//!
//! Afterwards each operand and branch argument names a [`Value`] whose single definition dominates
//! it, argument counts match, and every `Reuse` names a suitable input. Operands lie in rank order,
//! so the index of one is also a point in the function. Each block starts with a blank one, its *head*.
//!
//! Most uses are of a value that their own block has defined since its last call. The others are
//! listed as *mentions*, and only those concern the analyses.
//!
//! The parameter of a block with one predecessor is just another name for its argument, so only
//! merges have parameters from here on.

mod constrained;
mod names;
mod params;
mod plain;
mod presets;
mod read;
mod unreachable;
mod writer;

pub(crate) use writer::{Scope, ValueInfo};

use crate::lir::blocks::Blocks;
use crate::lir::op::{CLASSES, Op, Shape, Value};
use crate::table::{Span, Table};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block, VReg};

/// Where a block's parts are in the arrays of [`Code`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Body {
    /// The operands of its instructions. An edge block has none, at the end of its predecessor's.
    pub ops: Span,
    /// What it passes to the merge that it jumps to.
    pub args: Span,
    /// Where those end, or the arguments of its edge blocks.
    pub end: u32,
    pub calls: Span,
    /// Those of its instructions, and where those of the arguments end.
    pub mentions: Span,
    pub mentions_end: u32,
    pub first_shape: u32,
    /// Its index in `order`, which breaks ties.
    pub place: u32,
    /// The first value that it defines. A merge's parameters come first.
    pub first_value: Value,
}

impl Body {
    #[inline]
    pub fn head(&self) -> u32 {
        self.ops.start - 1
    }
}

/// `ops`, `values`, `mentions` and `shapes` have stale entries after the last of this function.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub bodies: Table<Block, Body>,
    pub values: Table<Value, ValueInfo>,
    pub ops: Vec<Op>,
    /// Indices into `ops`.
    pub mentions: Vec<u32>,
    /// Each block's, up to an `END`. That stands for a terminator which has nothing to allocate.
    pub shapes: Vec<Shape>,
    /// Where each instruction's places start in `Output::allocs`, and lastly where they all end.
    pub offsets: Vec<u32>,
    /// Which classes occur.
    pub classes: [bool; 3],
    pub num_ops: usize,
    pub num_values: usize,
    pub num_mentions: usize,
    names: names::Names,
    lists: writer::Lists,
}

impl core::ops::Deref for Code {
    type Target = writer::Lists;
    #[inline]
    fn deref(&self) -> &writer::Lists {
        &self.lists
    }
}

impl Code {
    pub fn forget(&mut self) {
        self.lists.clear(0);
    }

    /// The blocks, instructions, operands and branch arguments. Budgets are in proportion to this.
    #[inline]
    pub fn size(&self) -> usize {
        self.offsets.len() + self.num_ops
    }

    /// What `block` passes to the merge that it jumps to.
    #[inline]
    pub fn args(&self, block: Block) -> &[Op] {
        &self.ops[self.bodies[block].args.range()]
    }

    #[inline]
    pub fn params(
        &self,
        blocks: &Blocks,
        merge: Block,
    ) -> impl Iterator<Item = Value> + Clone + use<> {
        let first = self.bodies[merge].first_value.0;
        (first..first + blocks[merge].num_params).map(Value)
    }

    /// Maps a value that is live into `merge`, or a parameter of it, to what `from` passes for it.
    #[inline]
    pub fn passed_by(&self, from: Block, merge: Block) -> impl Fn(Value) -> Value + use<'_> {
        let (args, first) = (self.args(from), self.bodies[merge].first_value);
        move |value| {
            (args.get(value.0.wrapping_sub(first.0) as usize)).map_or(value, |arg| arg.value)
        }
    }

    /// What to add to the index of an operand of `block` for its index in `Output::allocs`, were it
    /// in the caller's position. The sum wraps.
    #[inline]
    pub fn alloc_shift(&self, blocks: &Blocks, block: Block) -> u32 {
        self.offsets[blocks[block].insts.start as usize].wrapping_sub(self.bodies[block].ops.start)
    }

    /// The operands of `inst`, which is in `block`.
    #[inline]
    pub fn inst_ops(&self, blocks: &Blocks, block: Block, inst: u32) -> Span {
        let shift = self.alloc_shift(blocks, block);
        Span {
            start: self.offsets[inst as usize].wrapping_sub(shift),
            end: self.offsets[inst as usize + 1].wrapping_sub(shift),
        }
    }

    /// The operands of `inst`, given that they start at `first`.
    #[inline]
    pub fn inst_ops_from(&self, first: usize, inst: u32) -> Span {
        let count = self.offsets[inst as usize + 1] - self.offsets[inst as usize];
        Span::new(first, first + count as usize)
    }

    /// The length of `Output::allocs`.
    #[inline]
    pub fn num_places(&self) -> usize {
        self.offsets.last().map_or(0, |&end| end as usize)
    }

    /// The instruction that defines a value which is no parameter.
    #[inline]
    pub fn def_inst(&self, blocks: &Blocks, info: &ValueInfo) -> u32 {
        let insts = blocks[info.block].insts;
        let index = info.def.wrapping_add(self.alloc_shift(blocks, info.block));
        let before = self.offsets[insts.range()].partition_point(|&start| start <= index);
        insts.start + before as u32 - 1
    }

    /// Whether `value` is a result of its block's terminator.
    pub fn is_from_terminator(&self, blocks: &Blocks, value: Value) -> bool {
        let info = &self.values[value];
        !info.is_param() && self.def_inst(blocks, info) == blocks[info.block].insts.last()
    }

    /// The index in `calls` of the terminator of `block`, if that is a call.
    #[inline]
    pub fn final_call(&self, blocks: &Blocks, block: Block) -> Option<usize> {
        let latest = self.bodies[block].calls.end.wrapping_sub(1) as usize;
        (self.calls.get(latest)?.inst == blocks[block].insts.last()).then_some(latest)
    }

    /// Completes `allocs`, in which all other operands have their places.
    #[inline]
    pub fn place_presets(&self, allocs: &mut [Allocation]) {
        (self.lists.presets.iter()).for_each(|preset| preset.place(&self.offsets, allocs));
    }

    /// The value that a virtual register stands for.
    pub fn find(&self, vreg: usize) -> Option<Value> {
        (self.names.find(vreg)).filter(|&value| value != Value::NOTHING)
    }

    /// The block of which `vreg` is a parameter, if that is only another name for its argument.
    pub fn alias_block(&self, vreg: usize) -> Option<Block> {
        let aliases = &self.lists.aliases;
        Some(aliases[aliases.binary_search_by_key(&vreg, |alias| alias.0).ok()?].1)
    }

    /// The virtual register that defines each value.
    #[cold]
    pub fn vregs(&self) -> Table<Value, VReg> {
        let mut vregs = Table::<Value, VReg>::default();
        vregs.resize(self.num_values, VReg::invalid());
        for vreg in (0..self.names.len()).filter(|&vreg| self.alias_block(vreg).is_none()) {
            if let Some(value) = self.find(vreg) {
                vregs[value] = VReg::new(vreg, CLASSES[self.values[value].class()]);
            }
        }
        vregs
    }
}
