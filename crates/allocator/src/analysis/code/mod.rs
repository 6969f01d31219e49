//! The instructions, read once in rank order, with their values numbered and the SSA form validated.
//!
//! Afterwards each operand and branch argument names a [`Value`] whose single definition dominates
//! it, argument counts match, and every `Reuse` names a suitable input. Operands lie in rank order,
//! so the index of one is also a point in the function.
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

use presets::Preset;
pub(crate) use presets::names_register;
pub(crate) use read::{Reader, Scope};

use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Shape, Value};
use crate::table::{Span, Table};
use alloc::vec::Vec;
use regalloc2::{Block, PRegSet};

/// The index of an operand that belongs to no instruction. It stands for the head of any block.
pub(super) const BLOCK_HEAD: u32 = 0;

/// Where a block's parts are in the arrays of [`Code`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Body {
    /// The operands of its instructions. The arguments of a jump to a merge follow them.
    pub ops: Span,
    pub args_end: u32,
    pub calls: Span,
    /// The first value that it defines. A merge's parameters come first.
    pub first_value: Value,
    /// Whether it does nothing but jump, and so needs no allocator.
    pub is_trivial: bool,
}

impl Body {
    #[inline]
    pub fn args(&self) -> Span {
        Span {
            start: self.ops.end,
            end: self.args_end,
        }
    }
}

/// An operand, with its block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub block: Block,
    pub op: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueInfo {
    pub def: Site,
    /// Its last mention in rank order, which is `def` if it has no use.
    pub last: Site,
    /// The virtual register's number, then two bits of class.
    vreg: u32,
    /// The index of the first call after its definition.
    pub next_call: u32,
    /// How many blocks mention it, besides its own.
    pub later_blocks: u32,
}

impl Site {
    const NOWHERE: Site = Site {
        block: Block(0),
        op: BLOCK_HEAD,
    };
}

impl Mention {
    const UNUSED: Mention = Mention {
        value: Value::NOTHING,
        site: Site::NOWHERE,
    };
}

impl ValueInfo {
    const UNUSED: ValueInfo = ValueInfo {
        def: Site::NOWHERE,
        last: Site::NOWHERE,
        vreg: 0,
        next_call: 0,
        later_blocks: 0,
    };

    #[inline]
    pub fn class(&self) -> usize {
        (self.vreg & 3) as usize
    }

    pub fn vreg(&self) -> usize {
        (self.vreg >> 2) as usize
    }

    #[inline]
    pub fn is_param(&self) -> bool {
        self.def.op == BLOCK_HEAD
    }

    #[inline]
    pub fn is_used(&self) -> bool {
        self.last.op != self.def.op
    }

    /// Whether only its own block mentions it.
    #[inline]
    pub fn is_local(&self) -> bool {
        self.last.block == self.def.block
    }
}

/// The last mention, within one block, of a value that several blocks mention.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mention {
    pub value: Value,
    pub site: Site,
}

/// An instruction that clobbers registers. Nearly always that is a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub block: Block,
    pub inst: u32,
    /// The index just past its uses, where its defs start.
    pub op: u32,
    pub num_defs: u32,
    pub clobbers: PRegSet,
}

/// Most of these arrays have stale entries after the last of this function.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub bodies: Table<Block, Body>,
    pub values: Table<Value, ValueInfo>,
    pub ops: Vec<Op>,
    /// By instruction.
    pub shapes: Vec<Shape>,
    /// Where each instruction's places start in `Output::allocs`, and lastly where they all end.
    pub offsets: Vec<u32>,
    pub calls: Vec<Call>,
    globals: Vec<Value>,
    num_globals: usize,
    mentions: Vec<Mention>,
    presets: Vec<Preset>,
    /// Which classes occur.
    pub classes: [bool; 3],
    /// Per class, the hardware encodings that fixed operands name.
    pub fixed: [u64; 3],
    /// By rank.
    pub merges_with_params: Vec<Block>,
    /// Whether some jump to a merge clobbers registers.
    pub has_clobbering_jump: bool,
    fill: plain::Fill,
}

impl Code {
    /// The instructions, operands and branch arguments. Budgets are in proportion to this.
    #[inline]
    pub fn size(&self) -> usize {
        self.offsets.len() + self.num_ops()
    }

    #[inline]
    pub fn num_ops(&self) -> usize {
        self.fill.ops as usize
    }

    #[inline]
    pub fn num_values(&self) -> usize {
        self.fill.values as usize
    }

    #[inline]
    pub fn all_values(&self) -> &[ValueInfo] {
        &self.values.as_slice()[..self.num_values()]
    }

    /// The values that several blocks mention, in order of definition.
    #[inline]
    pub fn globals(&self) -> &[Value] {
        &self.globals[..self.num_globals]
    }

    #[inline]
    pub fn mentions(&self) -> &[Mention] {
        &self.mentions[..self.fill.mentions as usize]
    }

    /// What `block` passes to the merge that it jumps to.
    #[inline]
    pub fn args(&self, block: Block) -> &[Op] {
        &self.ops[self.bodies[block].args().range()]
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
    pub fn passed_by(&self, from: &Body, merge: Block) -> impl Fn(Value) -> Value + use<'_> {
        let (args, first) = (
            &self.ops[from.args().range()],
            self.bodies[merge].first_value,
        );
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

    /// The instruction that has the operand; the jump for an argument.
    #[inline]
    pub fn inst_of(&self, blocks: &Blocks, Site { block, op }: Site) -> u32 {
        let (insts, index) = (
            blocks[block].insts,
            op.wrapping_add(self.alloc_shift(blocks, block)),
        );
        let before = self.offsets[insts.range()].partition_point(|&start| start <= index);
        insts.start + before as u32 - 1
    }
}
