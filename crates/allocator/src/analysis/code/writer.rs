//! What reading appends to, and the records that it makes. The arrays have room for the whole function.

use super::names::Scoped;
use crate::error::ErrorKind;
use crate::lir::op::{Op, Shape, Value};
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block, PReg, PRegSet};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueInfo {
    pub block: Block,
    /// The operand that defines it, or for a parameter the head of its block.
    pub def: u32,
    /// Its last use in rank order, or else `def`.
    pub last: u32,
    /// Two bits of class, whether it is a parameter, and how many calls of its block come before it.
    bits: u32,
}

impl ValueInfo {
    const PARAM: u32 = 4;
    const CALL: u32 = 8;
    pub(super) const UNUSED: ValueInfo = ValueInfo {
        block: Block(0),
        def: 0,
        last: 0,
        bits: 3,
    };

    #[inline]
    pub fn class(&self) -> usize {
        (self.bits & 3) as usize
    }

    #[inline]
    pub fn is_param(&self) -> bool {
        self.bits & Self::PARAM != 0
    }

    #[inline]
    pub fn is_used(&self) -> bool {
        self.last != self.def
    }

    #[inline]
    pub fn calls_before(&self) -> u32 {
        self.bits / Self::CALL
    }
}

/// An instruction that clobbers registers. Nearly always that is a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub inst: u32,
    /// Where its defs start and end, and the first mention after its uses.
    pub defs: [u32; 2],
    pub next_mention: u32,
    /// An index into [`Lists::clobber_sets`].
    pub clobbers: u32,
}

/// A use that asks for a register: a fixed one, or else that of the def which reuses it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tie {
    pub block: Block,
    pub op: u32,
    /// That def, or [`Value::NOTHING`].
    pub def: Value,
}

/// An operand whose place is given, by its instruction and the caller's position.
#[derive(Clone, Copy, Debug)]
pub(super) struct Preset {
    pub block: Block,
    pub inst: u32,
    pub position: u32,
    pub is_def: bool,
    /// A register that is not allocated, or else the position of the def that it repeats.
    pub source: Result<PReg, u32>,
}

impl Preset {
    pub fn place(&self, offsets: &[u32], allocs: &mut [Allocation]) {
        let allocs = &mut allocs[offsets[self.inst as usize] as usize..];
        allocs[self.position as usize] =
            (self.source).map_or_else(|position| allocs[position as usize], Allocation::reg);
    }
}

/// The lists that grow as they are read, in rank order.
#[derive(Debug, Default)]
pub(crate) struct Lists {
    /// The reachable blocks, each followed by the edge blocks that it leads to.
    pub order: Vec<Block>,
    pub calls: Vec<Call>,
    /// Calls near each other share theirs.
    pub clobber_sets: Vec<PRegSet>,
    pub ties: Vec<Tie>,
    pub merges_with_params: Vec<Block>,
    /// Per class, the hardware encodings that fixed operands name.
    pub fixed: [u64; 3],
    /// Those of them that an instruction other than a call wants an input in, to compute a result.
    pub contested: [u64; 3],
    /// Whether some jump to a merge clobbers registers.
    pub has_clobbering_jump: bool,
    pub(super) presets: Vec<Preset>,
    /// The virtual registers that are parameters of a block with one predecessor, with that block.
    pub(super) aliases: Vec<(usize, Block)>,
    /// Scratch: the arguments for such parameters, and where each block's start.
    pub(super) passed: Vec<Value>,
    pub(super) first_passed: Table<Block, u32>,
}

impl Lists {
    /// A convention has a set for each kind of result.
    #[inline]
    pub(super) fn index_of(&mut self, clobbers: &PRegSet) -> u32 {
        let sets = &mut self.clobber_sets;
        let known = (0..sets.len())
            .rev()
            .take(8)
            .find(|&index| sets[index] == *clobbers);
        known.unwrap_or_else(|| {
            sets.add(*clobbers);
            sets.len() - 1
        }) as u32
    }

    pub(super) fn clear(&mut self, num_blocks: usize) {
        self.order.restart(num_blocks);
        self.calls.clear();
        self.clobber_sets.clear();
        self.ties.clear();
        self.merges_with_params.clear();
        (self.fixed, self.contested, self.has_clobbering_jump) = Default::default();
        self.presets.clear();
        self.aliases.clear();
        self.passed.clear();
    }
}

/// What one reading covers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scope {
    /// The only class to be allocated. The operands of the others become inert.
    pub only_class: Option<usize>,
    /// Per class, the hardware encodings that name fixed stack slots.
    pub stack_regs: [u64; 3],
}

impl Scope {
    #[inline]
    pub(super) fn hides(&self, class: usize) -> bool {
        self.only_class.is_some_and(|only| only != class)
    }
}

/// How much of each array is filled.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fill {
    pub ops: u32,
    pub values: u32,
    pub mentions: u32,
    pub shapes: u32,
}

pub(super) struct Writer<'a> {
    pub names: Scoped<'a>,
    pub ops: &'a mut [Op],
    pub values: &'a mut [ValueInfo],
    pub mentions: &'a mut [u32],
    pub shapes: &'a mut [Shape],
    pub fill: Fill,
    pub lists: &'a mut Lists,
    pub scope: Scope,
    pub allows_multiple_defs: bool,
    pub is_reachable: bool,
    pub block: Block,
    /// The first value that the block has defined since its parameters and its last call.
    pub first_young: u32,
    /// What a new value's record says besides its class.
    pub bits: u32,
}

impl Writer<'_> {
    /// Adds the head of `block`. The values that follow are parameters, until [`Writer::end_params`].
    #[inline(always)]
    pub fn start_block(&mut self, block: Block) {
        (self.block, self.bits) = (block, ValueInfo::PARAM);
        self.add_op(Op::default());
    }

    #[inline(always)]
    pub fn end_params(&mut self) {
        (self.first_young, self.bits) = (self.fill.values, 0);
    }

    #[inline(always)]
    pub fn pass_call(&mut self) {
        (self.first_young, self.bits) = (self.fill.values, self.bits + ValueInfo::CALL);
    }

    #[inline(always)]
    pub fn add_op(&mut self, op: Op) {
        self.ops[self.fill.ops as usize] = op;
        self.fill.ops += 1;
    }

    #[inline(always)]
    pub fn add_shape(&mut self, shape: Shape) {
        self.shapes[self.fill.shapes as usize] = shape;
        self.fill.shapes += 1;
    }

    /// Adds a value that the operand with index `def` defines.
    #[inline(always)]
    pub fn add_value(&mut self, class: usize, def: u32) -> Value {
        self.values[self.fill.values as usize] = ValueInfo {
            block: self.block,
            def,
            last: def,
            bits: self.bits | class as u32,
        };
        self.fill.values += 1;
        Value(self.fill.values - 1)
    }

    #[inline(always)]
    pub fn name(&mut self, vreg: usize, class: usize, value: Value) -> Result<(), ErrorKind> {
        match self.names.define(vreg, class, value) {
            true => Ok(()),
            false => Err(self.names.def_fault(vreg, class)),
        }
    }

    /// The value that `vreg` names, if it is in force and of this class. Notes that the operand with
    /// index `at` uses it.
    #[inline(always)]
    pub fn use_value(&mut self, vreg: usize, class: usize, at: u32) -> Option<Value> {
        let value = self.names.guess(vreg, class);
        self.values.get_mut(value)?.last = at;
        // Whether this is a mention is too hard to predict for a branch.
        self.mentions[self.fill.mentions as usize] = at;
        self.fill.mentions += u32::from((value as u32) < self.first_young);
        Some(Value(value as u32))
    }
}
