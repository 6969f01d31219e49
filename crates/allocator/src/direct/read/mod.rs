//! Reads a function backwards. A block is read once all that it dominates have been, so a value's uses,
//! and what happens while it lives, are known by the time that its definition is met.

mod constrained;
mod edges;
mod names;
mod order;

use super::Tolerance;
use super::sketch::{Bit, Def, Kind, Overwritten, PerBit, Sketch, Step};
use crate::analysis::calls::Calls;
use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Shape, Tally};
use crate::machine::Machine;
use crate::table::Buffer;
use alloc::vec::Vec;
use core::hint::select_unpredictable;
use names::{Names, Point, Scope};
use regalloc2::{Block, Function, Inst, Operand, PRegSet};

/// Bits are taken back from dead values when no more than this many are left.
const FEW_BITS: u32 = 24;

#[derive(Debug, Default)]
pub(super) struct Reader {
    names: Names,
    is_unfinished: bool,
    stack: Vec<(Block, bool)>,
    /// What each loop that is being read overwrites.
    loops: PerBit<Overwritten>,
}

struct Pass<'a> {
    blocks: &'a Blocks,
    machine: &'a Machine,
    tolerance: Tolerance,
    calls: &'a mut Calls,
    sketch: &'a mut Sketch,
    scope: Scope<'a>,
    loops: &'a mut PerBit<Overwritten>,
    /// The numbers of the loops that are being read, as a set.
    open_loops: u64,
    block: Block,
    at: Point,
}

impl Reader {
    /// Fills `sketch`, and puts the number of each instruction's operands in `counts`.
    #[inline]
    pub fn read<F: Function + ?Sized>(
        &mut self,
        function: &F,
        given: (&Blocks, &Machine, &mut Calls),
        tolerance: Tolerance,
        sketch: &mut Sketch,
        counts: &mut [u32],
    ) -> Option<()> {
        if core::mem::replace(&mut self.is_unfinished, true) {
            self.names.abandon();
        }
        self.read_blocks(function, given, tolerance, sketch, counts)?;
        self.is_unfinished = false;
        Some(())
    }

    #[inline]
    fn read_blocks<F: Function + ?Sized>(
        &mut self,
        function: &F,
        (blocks, machine, calls): (&Blocks, &Machine, &mut Calls),
        tolerance: Tolerance,
        sketch: &mut Sketch,
        counts: &mut [u32],
    ) -> Option<()> {
        order::search(blocks, sketch, &mut self.stack)?;
        sketch.steps.cover(blocks.num_insts, Step::default());
        sketch.constrained.clear();
        sketch.inputs.clear();
        sketch.results.clear();
        sketch.presets.clear();
        sketch.args.clear();
        sketch.links.clear();
        sketch.links.push((0, 0));
        sketch.params.clear();
        sketch.params.push(Def::default());
        let (scope, at) = self.names.start(function.num_vregs());
        let mut pass = Pass {
            blocks,
            machine,
            tolerance,
            calls,
            sketch,
            scope,
            loops: &mut self.loops,
            open_loops: 0,
            block: blocks.entry,
            at,
        };
        for index in 0..blocks.len() {
            pass.block = pass.sketch.postorder[index];
            pass.read_block(function, counts)?;
            if pass.at.retired != 0 && pass.at.free.count_ones() <= FEW_BITS {
                pass.take_back(index)?;
            }
        }
        // A loop that the entry leads into, other than by its header, is irreducible.
        let entry = &sketch.nodes[blocks.entry];
        ((entry.live_in == 0) & (entry.loops == entry.headed)).then_some(())
    }
}

impl Pass<'_> {
    #[inline(always)]
    fn read_block<F: Function + ?Sized>(&mut self, function: &F, counts: &mut [u32]) -> Option<()> {
        let data = &self.blocks[self.block];

        self.leave(function)?;
        let mut end = data.insts.end as usize;
        loop {
            let range = data.insts.start as usize..end;
            let own = (&mut self.sketch.steps[range.clone()], &mut counts[range]);
            let scope = self.scope.reborrow();
            let Some(other) = read_plain(function, data.insts.start, own, scope, &mut self.at)
            else {
                break;
            };
            self.constrained(&other)?;
            end = other.inst as usize;
        }
        if data.num_params != 0 {
            self.define_params(function.block_params(self.block))?;
        }
        let node = &mut self.sketch.nodes[self.block];
        (node.live_in, node.awaited, node.is_read) = (self.at.live, self.at.awaited, true);
        self.at.global |= self.at.live;
        if node.headed != 0 {
            self.close_loop()?;
        }
        let jump = data.insts.last() as usize;
        let is_busy = (counts[jump] != 0) | (self.sketch.steps[jump].kind == Kind::Constrained);
        let faults = self.at.faults | self.at.live & Bit::NONE.mask();
        ((faults == 0) & !(is_busy & data.merge_after().is_some())).then_some(())
    }

    /// Frees the retired bits, once the first `count` blocks and one more have been read.
    #[inline(never)]
    fn take_back(&mut self, count: usize) -> Option<()> {
        let nodes = &self.sketch.nodes;
        let is_open =
            |&&block: &&Block| (self.blocks.preds(block).iter()).any(|&pred| !nodes[pred].is_read);
        let mut open = self.sketch.postorder[..=count]
            .iter()
            .filter(|&&block| nodes[block].live_in & self.at.retired != 0);
        (!open.any(|block| is_open(&block))).then_some(())?;
        self.at.free |= self.at.retired;
        self.at.global &= !core::mem::take(&mut self.at.retired);
        Some(())
    }
}

/// An instruction that is not plain.
struct Other<'a> {
    inst: u32,
    operands: &'a [Operand],
    clobbers: PRegSet,
}

/// Reads the instructions that start at `first` from the last, up to one that is not plain.
#[inline(always)]
fn read_plain<'a, F: Function + ?Sized>(
    function: &'a F,
    first: u32,
    (steps, counts): (&mut [Step], &mut [u32]),
    mut scope: Scope<'_>,
    at: &mut Point,
) -> Option<Other<'a>> {
    let mut inst = first + steps.len() as u32;
    for (step, count) in steps.iter_mut().zip(counts).rev() {
        inst -= 1;
        let clobbers = function.inst_clobbers(Inst(inst));
        let operands = function.inst_operands(Inst(inst));
        *count = operands.len() as u32;
        let is_short = (operands.len() <= Shape::MAX_OPS) & (clobbers == PRegSet::empty());
        if !is_short || plain(operands, step, &mut scope, at).is_none() {
            step.kind = Kind::Constrained;
            return Some(Other {
                inst,
                operands,
                clobbers,
            });
        }
    }
    None
}

/// Reads a short instruction if it is plain. If not, it can be read again.
#[inline(always)]
fn plain(
    operands: &[Operand],
    step: &mut Step,
    scope: &mut Scope<'_>,
    at: &mut Point,
) -> Option<()> {
    (step.values, step.dying) = Default::default();
    let (mut tally, mut mentioned, mut def_at) = (Tally::default(), 0, 0);
    for (position, &operand) in operands.iter().enumerate() {
        let op = Op::new(operand, 0);
        let bit = scope.mention(at, (op.value.0 as usize, op.class()))?;
        tally = tally.add(op.tally());
        step.values[position] = bit;
        step.dying[position] = Bit(bit.0 & ((at.live >> bit.0) as u8 & 1).wrapping_sub(1));
        mentioned |= select_unpredictable(op.is_use(), bit.mask(), 0);
        def_at = select_unpredictable(op.is_use(), def_at, position);
    }
    let shape = tally.shape()?;
    step.kind = Kind::Uses;
    if shape.0 >= Shape::DEF {
        let (op, bit) = (
            Op::new(operands[def_at], 0),
            step.values[def_at % Shape::MAX_OPS],
        );
        step.dying[def_at % Shape::MAX_OPS] = Bit::NONE;
        step.kind = Kind::Def;
        let (mut reused, fulfilled) = (Bit::NONE, scope.preferences[bit].hint);
        if shape.0 >= Shape::REUSE {
            let input = Op::new(*operands.get(op.reused_input())?, 0);
            (input.is_use() & (input.class() == op.class())).then_some(())?;
            (step.kind, step.reused) = (Kind::Reuse, op.reused_input() as u8);
            reused = step.dying[op.reused_input() % Shape::MAX_OPS];
            let preference = scope.preferences[bit];
            scope.preferences[reused].inherit(&preference);
        }
        step.def = scope.define(at, (op.value.0 as usize, op.class()), bit);
        at.awaited -= fulfilled.set().when(reused == Bit::NONE);
        at.faults |= mentioned & bit.mask();
    }
    at.live |= mentioned;
    Some(())
}
