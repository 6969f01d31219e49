//! Copies a caller's function into a [`Flat`], trusting nothing that it says.
//!
//! Afterwards every block and instruction index is in range, each block ends in its only
//! terminator, predecessors mirror successors, no edge is critical, argument counts match, and
//! every `Reuse` names a suitable input. Values are validated when they are numbered.

use super::flat::{BlockData, Call, Flat};
use super::op::{Constraint, Op, Shape, Value};
use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_BLOCKS, MAX_INST_OPERANDS, MAX_INSTS, MAX_OPERANDS, MAX_VALUES};
use crate::table::{Buffer, Span};
use core::hint::select_unpredictable;
use regalloc2::{Block, Function, Inst, PRegSet, VReg};

#[inline]
fn within(what: &'static str, count: usize, limit: usize) -> Result<(), ErrorKind> {
    if count > limit {
        return Err(ErrorKind::TooLarge(what, limit));
    }
    Ok(())
}

impl Flat {
    pub fn read<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        assert!(
            Op::layout_is_known(),
            "this version of regalloc2 is not supported"
        );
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
        let mut start = 0;
        for inst in (0..num_insts as u32).map(Inst) {
            let operands = function.inst_operands(inst);
            let end = start + operands.len();
            within(
                "operands on one instruction",
                operands.len(),
                MAX_INST_OPERANDS,
            )
            .and(within("operands", end, MAX_OPERANDS))
            .map_err(|kind| self.fault(inst.0, kind))?;
            self.offsets[inst.0 as usize] = start as u32;
            self.ops.cover(end + 1, Op::default());

            // Uses fill the instruction's part from the front and defs from the back.
            let ops = &mut self.ops[start..end];
            let (mut uses, mut first_def, mut plain_uses) = (0, ops.len(), 0);
            let mut def = Op::default();
            for (position, &operand) in operands.iter().enumerate() {
                let op = Op::new(operand, position);
                first_def -= usize::from(!op.is_use());
                ops[select_unpredictable(op.is_use(), uses, first_def)] = op;
                def = select_unpredictable(op.is_use(), def, op);
                uses += usize::from(op.is_use());
                plain_uses += usize::from(op.is_plain_use());
            }

            let clobbers = function.inst_clobbers(inst);
            let mut shape = plain_shape(ops, plain_uses, def);
            if clobbers != PRegSet::empty() {
                self.calls.push(Call {
                    inst: inst.0,
                    clobbers,
                });
                shape = Shape::CONSTRAINED;
            }
            if shape == Shape::CONSTRAINED || shape.0 & Shape::REUSE != 0 {
                link_constraints(ops, &mut self.fixed).map_err(|kind| self.fault(inst.0, kind))?;
            }
            self.shapes[inst.0 as usize] = shape;
            start = end;
        }
        self.offsets[num_insts] = start as u32;
        self.ops.cover(start + 1, Op::default());
        Ok(())
    }

    /// Finds each block's operands, calls and arguments, and validates its terminator and edges.
    fn link_blocks<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        self.args.clear();
        self.has_clobbering_jump = false;
        let mut call = 0;
        for position in 0..self.layout.len() {
            let block = self.layout[position];
            let BlockData { insts, succs, .. } = self.blocks[block];
            check_terminator(function, block, insts, succs.is_empty())?;
            let mut calls_before = |inst| {
                while self.calls.get(call).is_some_and(|call| call.inst < inst) {
                    call += 1;
                }
                call
            };
            let calls = Span::new(calls_before(insts.start), calls_before(insts.end));
            let first_arg = self.args.len();
            for (index, edge) in succs.range().enumerate() {
                let args = function.branch_blockparams(block, Inst(insts.last()), index);
                self.link_edge(block, self.succs[edge], args, calls)
                    .map_err(|kind| kind.at(block, insts.last()))?;
            }
            let data = &mut self.blocks[block];
            data.calls = calls;
            data.args = Span::new(first_arg, self.args.len());
            data.ops.start = self.offsets[insts.start as usize];
            data.ops.end = self.offsets[insts.end as usize];
        }
        self.check_predecessors()
    }

    #[inline]
    fn link_edge(
        &mut self,
        from: Block,
        to: Block,
        args: &[VReg],
        calls: Span,
    ) -> Result<(), ErrorKind> {
        let Some(target) = self.blocks.get(to.0 as usize) else {
            return Err(ErrorKind::OutOfRange("successor block", to.0 as usize));
        };
        let source = &self.blocks[from];
        self.arrivals[to] += 1;
        if target.is_merge {
            let jump = source.insts.last();
            if source.succs.len() > 1 {
                return Err(ErrorKind::CriticalEdge(to));
            } else if !self.inst_ops(jump).is_empty() {
                return Err(ErrorKind::OperandsOnJump(to));
            }
            self.has_clobbering_jump |= self.calls[calls.range()]
                .last()
                .is_some_and(|call| call.inst == jump);
        }
        if args.len() != target.params.len() {
            return Err(ErrorKind::ArgumentCount(
                to,
                args.len(),
                target.params.len(),
            ));
        }
        if !args.is_empty() {
            within(
                "branch arguments",
                self.args.len() + args.len(),
                MAX_OPERANDS,
            )?;
            self.args
                .extend(args.iter().map(|arg| Value(arg.bits() as u32)));
        }
        Ok(())
    }

    /// Each edge is known to be the only one out of its source or the only one into its target.
    fn check_predecessors(&mut self) -> Result<(), Error> {
        /// Marks, in `arrivals`, a block that has been listed as the predecessor of a merge.
        const LISTED: u32 = 1 << 31;
        let wrong = |code: &Self, block| {
            Err(ErrorKind::InconsistentPredecessors.at(block, code.blocks[block].insts.start))
        };
        for block in self.all_blocks() {
            let data = self.blocks[block];
            if self.arrivals[block] & !LISTED != data.preds.len() as u32 {
                return wrong(self, block);
            }
            for &succ in self.succs(block) {
                let target = &self.blocks[succ];
                if !target.is_merge && self.preds[target.preds.range()] != [block] {
                    return wrong(self, succ);
                }
            }
            if data.is_merge {
                for &pred in &self.preds[data.preds.range()] {
                    if pred.0 as usize >= self.num_blocks()
                        || self.succs(pred) != [block]
                        || self.arrivals[pred] & LISTED != 0
                    {
                        return wrong(self, block);
                    }
                    self.arrivals[pred] |= LISTED;
                }
            }
        }
        Ok(())
    }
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
) -> Result<(), Error> {
    for inst in (insts.start..insts.last()).map(Inst) {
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

/// The shape of an instruction without clobbers. `def` is one of its defs, if it has any.
#[inline]
fn plain_shape(ops: &[Op], plain_uses: usize, def: Op) -> Shape {
    let def_kind =
        u8::from(def.is_plain_def()) * Shape::DEF + u8::from(def.is_reuse()) * Shape::REUSE;
    let is_plain =
        (plain_uses <= Shape::MAX_USES) & (plain_uses + usize::from(def_kind != 0) == ops.len());
    select_unpredictable(
        is_plain,
        Shape(plain_uses as u8 | def_kind),
        Shape::CONSTRAINED,
    )
}

/// Notes the fixed registers, and ties each `Reuse` to its input's new position.
#[inline]
fn link_constraints(ops: &mut [Op], fixed: &mut [u64; 3]) -> Result<(), ErrorKind> {
    for i in 0..ops.len() {
        let op = ops[i];
        let invalid = |why| Err(ErrorKind::InvalidOperand(op.position(), why));
        let Some(fixed) = fixed.get_mut(op.class()) else {
            return invalid("has no valid register class");
        };
        *fixed |= u64::from(op.is_fixed()) << (op.fixed_index() & 63);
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
