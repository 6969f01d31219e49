//! Writes a placement as text, for people.

use super::placement::Placement;
use crate::lir::Problem;
use core::fmt::{self, Display, Formatter};
use regalloc2::{Allocation, Block, Edit, Function, Inst, Operand, OperandKind, ProgPoint};

impl Placement {
    /// Shows `blocks` of `problem`, which this must be a placement of. `v3@rax` is a value in its
    /// place, and a line marked `+` is an inserted move.
    pub fn listing<'a>(&'a self, problem: &'a Problem, blocks: &'a [Block]) -> impl Display {
        let listing = Listing(self, problem);
        fmt::from_fn(move |f| blocks.iter().try_for_each(|&block| listing.block(f, block)))
    }
}

struct Listing<'a>(&'a Placement, &'a Problem);

impl Listing<'_> {
    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        let Self(placement, problem) = self;
        writeln!(f, "  block{}:", block.0)?;
        let (insts, edits) = (problem.block_insns(block), &placement.output.edits);
        let mut next = edits.partition_point(|edit| edit.0 < ProgPoint::before(insts.first()));
        for inst in insts.iter() {
            while let Some(&(point, Edit::Move { from, to })) = edits.get(next)
                && point <= ProgPoint::before(inst)
            {
                let made = placement.remade.get(&next);
                match made.and_then(|&value| problem.constant(value)) {
                    Some(bits) => write!(f, "{:>8}  make {bits:#x}", "+")?,
                    None => write!(f, "{:>8}  move {}", "+", self.place(from))?,
                }
                writeln!(f, " -> {}", self.place(to))?;
                next += 1;
            }
            self.inst(f, inst)?;
            if inst == insts.last() {
                for succ in problem.block_succs(block) {
                    write!(f, " block{}", succ.0)?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn inst(&self, f: &mut Formatter, inst: Inst) -> fmt::Result {
        let Self(placement, problem) = self;
        let (operands, places) = (
            problem.inst_operands(inst),
            placement.output.inst_allocs(inst),
        );
        let (own, state) = operands.split_at(operands.len() - problem.state(inst).len());
        let of_kind = |kind| {
            own.iter()
                .zip(places)
                .filter(move |pair| pair.0.kind() == kind)
        };
        write!(f, "{:>8} ", inst.0)?;
        self.operands(f, of_kind(OperandKind::Def))?;
        if of_kind(OperandKind::Def).next().is_some() {
            f.write_str(" =")?;
        }
        write!(f, " {}", problem.opcode(inst).escape_debug())?;
        self.operands(f, of_kind(OperandKind::Use))?;
        if !state.is_empty() {
            f.write_str(" state(")?;
            self.operands(f, state.iter().zip(&places[own.len()..]))?;
            f.write_str(" )")?;
        }
        if problem.is_safepoint(inst) {
            f.write_str(" references(")?;
            for place in placement.references_at(inst) {
                write!(f, " {}", self.place(place))?;
            }
            f.write_str(" )")?;
        }
        Ok(())
    }

    fn operands<'a>(
        &self,
        f: &mut Formatter,
        mut operands: impl Iterator<Item = (&'a Operand, &'a Allocation)>,
    ) -> fmt::Result {
        operands.try_for_each(
            |(operand, &place)| match operand.as_fixed_nonallocatable() {
                Some(_) => write!(f, " {}", self.place(place)),
                None => write!(f, " {}@{}", operand.vreg(), self.place(place)),
            },
        )
    }

    fn place(&self, place: Allocation) -> impl Display {
        fmt::from_fn(move |f| match (place.as_reg(), place.as_stack()) {
            (Some(reg), _) => self.1.show_reg(reg).fmt(f),
            (_, Some(slot)) => write!(f, "slot{}", slot.index()),
            _ => f.write_str("nowhere"),
        })
    }
}
