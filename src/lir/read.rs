//! Copies a caller's function into a [`Flat`], trusting nothing that it says.
//!
//! Afterwards every block and instruction index is in range, each block ends in its only
//! terminator, predecessors mirror successors, no edge is critical, argument counts match, and
//! every `Reuse` names a suitable input. Values are validated when they are numbered.

use super::flat::{BlockData, Call, Flat};
use super::op::{Constraint, Op, Shape, Tally, Value};
use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_BLOCKS, MAX_INST_OPERANDS, MAX_INSTS, MAX_OPERANDS, MAX_VALUES};
use crate::table::{Buffer, NONE, Span};
use core::hint::select_unpredictable;
use regalloc2::{Block, Function, Inst, Operand, PRegSet, VReg};

/// How many operands there is room for before plain instructions are read.
const ROOM_AHEAD: usize = 256;

#[inline]
fn within(what: &'static str, count: usize, limit: usize) -> Result<(), ErrorKind> {
    if count > limit {
        return Err(ErrorKind::TooLarge(what, limit));
    }
    Ok(())
}

impl Flat {
    pub fn read<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        self.num_vregs = function.num_vregs();
        self.allow_multiple_defs = function.allow_multiple_vreg_defs();
        within("instructions", function.num_insts(), MAX_INSTS)?;
        within("blocks", function.num_blocks(), MAX_BLOCKS)?;
        within("virtual registers", self.num_vregs, MAX_VALUES)?;
        self.read_blocks(function)?;
        self.read_insts(function)?;
        self.link_blocks(function)
    }

    fn read_blocks<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        let (num_blocks, num_insts) = (function.num_blocks(), function.num_insts());
        self.entry = function.entry_block();
        if self.entry.0 as usize >= num_blocks {
            return Err(ErrorKind::OutOfRange("entry block", self.entry.0 as usize).into());
        }
        self.blocks.clear();
        self.blocks.reserve_exact(num_blocks);
        self.arrivals.refill(num_blocks, 0);
        self.succs.clear();
        self.preds.clear();
        self.params.clear();
        let mut in_order = true;
        let mut previous_end = 0;
        for block in (0..num_blocks as u32).map(Block) {
            let insts = inst_span(function, block, num_insts)?;
            in_order &= insts.start >= previous_end;
            previous_end = insts.end;
            let succs = append(&mut self.succs, function.block_succs(block), "edges")?;
            let preds = append(&mut self.preds, function.block_preds(block), "edges")?;
            let params = append(&mut self.params, function.block_params(block), "parameters")?;
            self.blocks.push(BlockData {
                insts,
                succs,
                preds,
                params,
                is_merge: preds.len() + usize::from(block == self.entry) > 1,
                is_cold: function.is_block_cold(block),
                ..BlockData::default()
            });
        }
        if !self.blocks[self.entry].params.is_empty() {
            return Err(
                ErrorKind::EntryParameters.at(self.entry, self.blocks[self.entry].insts.start)
            );
        }
        self.layout.clear();
        self.layout.extend(self.all_blocks());
        if in_order { Ok(()) } else { self.sort_layout() }
    }

    fn sort_layout(&mut self) -> Result<(), Error> {
        let blocks = &self.blocks;
        self.layout
            .sort_unstable_by_key(|&block| (blocks[block].insts.start, block));
        for pair in self.layout.windows(2) {
            let start = blocks[pair[1]].insts.start;
            if start < blocks[pair[0]].insts.end {
                return Err(ErrorKind::OverlappingBlocks(pair[0]).at(pair[1], start));
            }
        }
        Ok(())
    }

    fn read_insts<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        let num_insts = function.num_insts();
        self.offsets.cover(num_insts + 1, 0);
        self.shapes.refill(num_insts, Shape::CONSTRAINED);
        self.calls.clear();
        self.fixed = [0; 3];
        let (mut inst, mut start) = (0, 0);
        while inst < num_insts {
            self.ops.cover(start + ROOM_AHEAD, Op::default());
            let tables = (
                &mut self.offsets[..num_insts],
                &mut self.shapes[..],
                &mut self.ops[..],
            );
            if let Some(other) = read_plain(function, tables, &mut inst, &mut start) {
                start = self
                    .read_other(other, inst, start)
                    .map_err(|kind| self.fault(inst as u32, kind))?;
                inst += 1;
            }
        }
        within("operands", start, MAX_OPERANDS)?;
        self.offsets[num_insts] = start as u32;
        self.ops.cover(start + 1, Op::default());
        Ok(())
    }

    /// Reads an instruction that is not plain. Returns where its operands end.
    fn read_other(
        &mut self,
        (operands, clobbers): (&[Operand], PRegSet),
        inst: usize,
        start: usize,
    ) -> Result<usize, ErrorKind> {
        let end = start + operands.len();
        within(
            "operands on one instruction",
            operands.len(),
            MAX_INST_OPERANDS,
        )?;
        within("operands", end, MAX_OPERANDS)?;
        self.ops.cover(end, Op::default());
        if clobbers != PRegSet::empty() {
            self.calls.push(Call {
                inst: inst as u32,
                clobbers,
            });
        }
        let ops = &mut self.ops[start..end];
        let (mut uses, mut first_def) = (0, ops.len());
        // The fixed registers of the defs, then of the uses, by class.
        let (mut taken, mut all_simply_fixed) = ([0u64; 8], true);
        for (position, &operand) in operands.iter().enumerate() {
            let mut op = Op::new(operand, position);
            let (taken, reg) = (
                &mut taken[usize::from(op.is_use()) * 4 + op.class()],
                u64::from(op.is_fixed()) << (op.fixed_index() % 64),
            );
            all_simply_fixed &= op.is_simply_fixed() & (*taken & reg == 0);
            *taken |= reg;
            if op.is_use() {
                if op.is_fixed() {
                    op.set_hints();
                }
                ops[uses] = op;
                uses += 1;
            } else {
                first_def -= 1;
                ops[first_def] = op;
            }
        }
        for (class, fixed) in self.fixed.iter_mut().enumerate() {
            *fixed |= taken[class] | taken[4 + class];
        }
        if all_simply_fixed {
            self.shapes[inst] = Shape::FIXED;
        } else {
            self.shapes[inst] = Shape::CONSTRAINED;
            link_reuses(ops)?;
        }
        Ok(end)
    }

    /// Finds each block's operands, calls and arguments, and validates its terminator and edges.
    fn link_blocks<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        self.args.clear();
        self.has_clobbering_jump = false;
        let (blocks, offsets) = (self.blocks.as_mut_slice(), &self.offsets[..]);
        let mut call = 0;
        for &block in &self.layout {
            let BlockData {
                insts,
                succs,
                params,
                ..
            } = blocks[block.index()];
            let at_branch = |kind: ErrorKind| kind.at(block, insts.last());
            check_terminator(
                function,
                block,
                insts,
                succs.is_empty(),
                self.trusts_terminators,
            )?;
            let mut calls_before = |inst| {
                while self.calls.get(call).is_some_and(|call| call.inst < inst) {
                    call += 1;
                }
                call
            };
            let calls = Span::new(calls_before(insts.start), calls_before(insts.end));
            let ops = Span {
                start: offsets[insts.start as usize],
                end: offsets[insts.end as usize],
            };
            let (first_arg, mut merge_after) = (self.args.len(), 0);
            for (index, &succ) in self.succs[succs.range()].iter().enumerate() {
                let target = (blocks.get(succ.0 as usize)).ok_or_else(|| {
                    at_branch(ErrorKind::OutOfRange("successor block", succ.0 as usize))
                })?;
                if target.is_merge {
                    if succs.len() > 1 {
                        return Err(at_branch(ErrorKind::CriticalEdge(succ)));
                    } else if offsets[insts.last() as usize] != ops.end {
                        return Err(at_branch(ErrorKind::OperandsOnJump(succ)));
                    }
                    self.has_clobbering_jump |=
                        !calls.is_empty() && self.calls[call - 1].inst == insts.last();
                    merge_after = succ.0 + 1;
                } else if self.preds[target.preds.range()] != [block] {
                    return Err(inconsistent(succ, target));
                }
                let args = function.branch_blockparams(block, Inst(insts.last()), index);
                if args.len() != target.params.len() {
                    return Err(at_branch(ErrorKind::ArgumentCount(
                        succ,
                        args.len(),
                        target.params.len(),
                    )));
                } else if !args.is_empty() {
                    within(
                        "branch arguments",
                        self.args.len() + args.len(),
                        MAX_OPERANDS,
                    )
                    .map_err(at_branch)?;
                    self.args
                        .extend(args.iter().map(|arg| Value(arg.bits() as u32)));
                }
                self.arrivals[succ] += 1;
            }
            let data = &mut blocks[block.index()];
            (data.calls, data.ops, data.merge_after) = (calls, ops, merge_after);
            data.args = Span::new(first_arg, self.args.len());
            data.is_trivial = (insts.len() == 1)
                & (succs.len() == 1)
                & ops.is_empty()
                & params.is_empty()
                & calls.is_empty();
        }
        self.check_predecessors()
    }

    /// A block that is no merge is known to list the source of any edge to it.
    fn check_predecessors(&mut self) -> Result<(), Error> {
        let (blocks, arrivals) = (self.blocks.as_slice(), self.arrivals.as_mut_slice());
        let mut counts = blocks.iter().zip(&*arrivals);
        if let Some(wrong) =
            counts.position(|(data, &arrivals)| arrivals as usize != data.preds.len())
        {
            return Err(inconsistent(Block(wrong as u32), &blocks[wrong]));
        }
        for (number, data) in (0..).zip(blocks).filter(|(_, data)| data.is_merge) {
            for pred in self.preds[data.preds.range()]
                .iter()
                .map(|pred| pred.0 as usize)
            {
                // The counts have served, so `NONE` can mark the blocks that have been listed.
                if blocks
                    .get(pred)
                    .is_none_or(|pred| pred.merge_after != number + 1)
                    || core::mem::replace(&mut arrivals[pred], NONE) == NONE
                {
                    return Err(inconsistent(Block(number), data));
                }
            }
        }
        Ok(())
    }
}

fn inconsistent(block: Block, data: &BlockData) -> Error {
    ErrorKind::InconsistentPredecessors.at(block, data.insts.start)
}

#[inline]
fn append<T: Copy>(
    all: &mut alloc::vec::Vec<T>,
    items: &[T],
    what: &'static str,
) -> Result<Span, ErrorKind> {
    let start = all.len();
    within(what, start + items.len(), MAX_OPERANDS)?;
    // Nearly always no more than two items, for which a call of `memcpy` costs more.
    for &item in items {
        all.push(item);
    }
    Ok(Span::new(start, all.len()))
}

#[inline]
fn inst_span<F: Function + ?Sized>(
    function: &F,
    block: Block,
    num_insts: usize,
) -> Result<Span, Error> {
    let mut insts = function.block_insns(block).iter();
    let Some(first) = insts.next() else {
        return Err(ErrorKind::EmptyBlock.in_block(block));
    };
    let last = insts.next_back().unwrap_or(first);
    if last.0 as usize >= num_insts {
        return Err(ErrorKind::OutOfRange("instruction", last.0 as usize).in_block(block));
    }
    Ok(Span {
        start: first.0,
        end: last.0 + 1,
    })
}

#[inline]
fn check_terminator<F: Function + ?Sized>(
    function: &F,
    block: Block,
    insts: Span,
    is_exit: bool,
    is_trusted: bool,
) -> Result<(), Error> {
    for inst in (insts.start..insts.last())
        .map(Inst)
        .take_while(|_| !is_trusted)
    {
        if function.is_branch(inst) || function.is_ret(inst) {
            return Err(ErrorKind::MisplacedTerminator.at(block, inst.0));
        }
    }
    let last = Inst(insts.last());
    if function.is_branch(last) {
        Ok(())
    } else if !function.is_ret(last) {
        Err(ErrorKind::MissingTerminator.at(block, last.0))
    } else if is_exit {
        Ok(())
    } else {
        Err(ErrorKind::ReturnWithSuccessors.at(block, last.0))
    }
}

/// Reads instructions from `inst` on, whose operands go to `start`, until the room for operands runs
/// out or an instruction is not plain. Returns the operands and clobbers of that one.
#[inline(never)]
fn read_plain<'a, F: Function + ?Sized>(
    function: &'a F,
    (offsets, shapes, ops): (&mut [u32], &mut [Shape], &mut [Op]),
    inst: &mut usize,
    start: &mut usize,
) -> Option<(&'a [Operand], PRegSet)> {
    let (mut next, mut end) = (*inst, *start);
    let mut other = None;
    while let (Some(offset), Some(shape)) = (offsets.get_mut(next), shapes.get_mut(next))
        && let Some(room) = ops.get_mut(end..).and_then(|room| room.first_chunk_mut())
    {
        *offset = end as u32;
        let clobbers = function.inst_clobbers(Inst(next as u32));
        let operands = function.inst_operands(Inst(next as u32));
        let plain = match operands.len() {
            0 => Some(Shape(0)),
            1 => copy_plain::<1>(operands, room),
            2 => copy_plain::<2>(operands, room),
            3 => copy_plain::<3>(operands, room),
            4 => copy_plain::<4>(operands, room),
            _ => None,
        };
        let Some(plain) = plain.filter(|_| clobbers == PRegSet::empty()) else {
            other = Some((operands, clobbers));
            break;
        };
        *shape = plain;
        end += operands.len();
        next += 1;
    }
    (*inst, *start) = (next, end);
    other
}

/// Copies `N` operands, the def last, if they are plain.
#[inline(always)]
fn copy_plain<const N: usize>(
    operands: &[Operand],
    ops: &mut [Op; Tally::MAX_OPS],
) -> Option<Shape> {
    let (mut tally, mut uses) = (Tally::default(), 0);
    for (position, &operand) in operands[..N].iter().enumerate() {
        let op = Op::new(operand, position);
        tally = tally.add(op.tally());
        ops[select_unpredictable(op.is_use(), uses, N - 1) % Tally::MAX_OPS] = op;
        uses += usize::from(op.is_use());
    }
    let shape = tally.shape()?;
    if shape.0 & Shape::REUSE != 0 {
        let def = ops[N - 1];
        let index = def.reused_input() - usize::from(def.position() < def.reused_input());
        let input = ops[..N - 1].get_mut(index)?;
        if input.position() != def.reused_input()
            || input.class() != def.class()
            || input.value.0 as usize == VReg::MAX
        {
            return None;
        }
        input.set_reused();
        ops[N - 1].set_constraint(Constraint::Reuse(index));
    }
    Some(shape)
}

/// Ties each `Reuse` to its input's new position.
fn link_reuses(ops: &mut [Op]) -> Result<(), ErrorKind> {
    for i in 0..ops.len() {
        let op = ops[i];
        let invalid = |why| Err(ErrorKind::InvalidOperand(op.position(), why));

        if !op.is_reuse() {
            continue;
        } else if op.is_use() {
            return invalid("is a use, and only a def can reuse an input");
        }
        let mut uses = ops.iter().take(op.reused_input() + 1);
        let Some(index) =
            uses.position(|input| input.is_use() && input.position() == op.reused_input())
        else {
            return invalid("reuses an operand that is not an input of the instruction");
        };
        let input = ops[index];
        if input.class() != op.class() {
            return invalid("reuses an input of another register class");
        } else if input.is_late() {
            return invalid("reuses an input that is still needed after the def is written");
        } else if input.constraint() == Constraint::Stack || input.value.0 as usize == VReg::MAX {
            return invalid("reuses an input that is not in an allocatable register");
        } else if input.is_reused() {
            let same = |other: &Op| {
                other.value == op.value && other.constraint() == Constraint::Reuse(index)
            };
            if !ops[..i].iter().any(same) {
                return invalid("reuses an input that another def reuses");
            }
        }
        ops[index].set_reused();
        ops[i].set_constraint(Constraint::Reuse(index));
    }
    Ok(())
}
