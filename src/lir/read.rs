//! Copies a caller's function into a [`Flat`], trusting nothing that it says.
//!
//! Afterwards every block and instruction index is in range, each block ends in its only
//! terminator, predecessors mirror successors, no edge is critical, argument counts match, and
//! every `Reuse` names a suitable input. Values are validated when they are numbered.

use super::flat::{Call, Flat};
use super::op::{Constraint, Op, REUSABLE, Shape, Tally, Value};
use super::read_blocks::inst_span;
use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_BLOCKS, MAX_INST_OPERANDS, MAX_INSTS, MAX_OPERANDS, MAX_VALUES};
use crate::table::Buffer;
use core::hint::select_unpredictable;
use regalloc2::{Block, Function, Inst, Operand, PRegSet, VReg};

/// How many operands there is room for before plain instructions are read.
const ROOM_AHEAD: usize = 256;

#[inline]
pub(super) fn within(what: &'static str, count: usize, limit: usize) -> Result<(), ErrorKind> {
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
        self.read_insts(function)
            .map_err(|(inst, kind)| kind.placed(holder_of(function, inst), Some(inst)))?;
        self.read_blocks(function)?;
        if self.link_merges() {
            Ok(())
        } else {
            self.check_edges(function)
        }
    }

    fn read_insts<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), (Inst, ErrorKind)> {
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
                    .map_err(|kind| (Inst(inst as u32), kind))?;
                inst += 1;
            }
        }
        within("operands", start, MAX_OPERANDS).map_err(|kind| (Inst(inst as u32 - 1), kind))?;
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
            self.calls.add(Call {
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
        input.set_reused_by(def);
        ops[N - 1].set_constraint(Constraint::Reuse(index));
    }
    Some(shape)
}

/// Ties each `Reuse` to its input's new position.
fn link_reuses(ops: &mut [Op]) -> Result<(), ErrorKind> {
    // By input, the value that reuses it. It may be defined more than once.
    let mut heirs = [Value::NOTHING; REUSABLE];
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
        } else if input.is_reused() && heirs[index] != op.value {
            return invalid("reuses an input that another def reuses");
        }
        heirs[index] = op.value;
        ops[index].set_reused_by(op);
        ops[i].set_constraint(Constraint::Reuse(index));
    }
    Ok(())
}

#[cold]
fn holder_of<F: Function + ?Sized>(function: &F, inst: Inst) -> Option<Block> {
    let holds = |&block: &Block| {
        inst_span(function, block).is_some_and(|insts| insts.range().contains(&inst.index()))
    };
    (0..function.num_blocks() as u32).map(Block).find(holds)
}
