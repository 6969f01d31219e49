//! Writes an allocation as text, trace by trace, with the inserted moves among the instructions.

use super::contents::edits_at;
use super::{Outline, Solution, figure, place_name, title};
use regalloc2::{Block, Edit, Function, Inst, OperandKind, PRegSet, ProgPoint, VReg};
use std::fmt::{self, Display, Formatter};
use tracera::cost::MoveKind;

/// The listing of one function.
pub struct Listing<'a>(pub &'a Outline<'a>, pub &'a Solution);

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self(outline, solution) = self;
        if let Some(placement) = &solution.placement {
            writeln!(f, "{} by {}:", title(outline.problem), solution.allocator)?;
            return outline.traces.iter().try_for_each(|trace| {
                let blocks: Vec<_> = trace.blocks().collect();
                let listing = placement.listing(outline.problem, &blocks);
                write!(f, "\ntrace {}\n{listing}", trace.index)
            });
        }
        let counts = solution.counts;
        writeln!(
            f,
            "{} by {}: moves {}, spills {}, reloads {}, stack operands {}, frame units {}, score {}",
            title(outline.problem),
            solution.allocator,
            counts.moves,
            counts.spills,
            counts.reloads,
            counts.stack_uses + counts.stack_defs,
            solution.output.num_spillslots,
            figure(solution.score),
        )?;
        for trace in &outline.traces {
            match solution.strategies.get(trace.index) {
                Some(strategy) => writeln!(f, "\ntrace {}: {strategy}", trace.index)?,
                None => writeln!(f, "\ntrace {}", trace.index)?,
            }
            trace.blocks().try_for_each(|block| self.block(f, block))?;
        }
        let unreachable = outline.problem.num_blocks() - outline.order.len();
        if unreachable > 0 {
            writeln!(f, "\nunreachable blocks, not shown: {unreachable}")?;
        }
        Ok(())
    }
}

impl Listing<'_> {
    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        let problem = self.0.problem;
        let frequency = figure(self.0.frequencies[block.index()]);
        writeln!(
            f,
            "  {}:  ; frequency {frequency}",
            call(block, problem.block_params(block))
        )?;
        for inst in problem.block_insns(block).iter() {
            self.edits(f, ProgPoint::before(inst))?;
            self.inst(f, block, inst)?;
            self.edits(f, ProgPoint::after(inst))?;
        }
        Ok(())
    }

    fn inst(&self, f: &mut Formatter, block: Block, inst: Inst) -> fmt::Result {
        let problem = self.0.problem;
        let (mut defs, mut rest) = (Vec::new(), Vec::new());
        for (operand, &place) in problem
            .inst_operands(inst)
            .iter()
            .zip(self.1.output.inst_allocs(inst))
        {
            let place = place_name(problem, place);
            let side = if operand.kind() == OperandKind::Def {
                &mut defs
            } else {
                &mut rest
            };
            side.push(match operand.as_fixed_nonallocatable() {
                Some(_) => place,
                None => format!("{}@{place}", operand.vreg()),
            });
        }
        if problem.is_branch(inst) {
            let succs = problem.block_succs(block).iter().enumerate();
            rest.extend(
                succs.map(|(index, &to)| call(to, problem.branch_blockparams(block, inst, index))),
            );
        }
        let sign = if defs.is_empty() { "" } else { " = " };
        let space = if rest.is_empty() { "" } else { " " };
        let (defs, opcode, rest) = (
            defs.join(", "),
            problem.opcode(inst).escape_debug(),
            rest.join(", "),
        );
        write!(f, "{:>8}  {defs}{sign}{opcode}{space}{rest}", inst.0)?;
        match problem.inst_clobbers(inst) {
            none if none == PRegSet::empty() => writeln!(f),
            clobbers => writeln!(f, "  ; clobbers {}", clobbers.len()),
        }
    }

    fn edits(&self, f: &mut Formatter, at: ProgPoint) -> fmt::Result {
        let (problem, solution) = (self.0.problem, self.1);
        for index in edits_at(&solution.output, at) {
            let edit @ &Edit::Move { from, to } = &solution.output.edits[index].1;
            let kind = MoveKind::of(edit, problem.env());
            let (from, to) = (place_name(problem, from), place_name(problem, to));
            match solution.contents.moved[index] {
                Some(value) => writeln!(f, "{:>8}  {kind} {from} -> {to}  ; {value}", "+")?,
                None => writeln!(f, "{:>8}  {kind} {from} -> {to}  ; never read", "+")?,
            }
        }
        Ok(())
    }
}

/// A block with its parameters or arguments.
fn call(block: Block, values: &[VReg]) -> String {
    let values: Vec<_> = values.iter().map(VReg::to_string).collect();
    match values[..] {
        [] => format!("block{}", block.0),
        _ => format!("block{}({})", block.0, values.join(", ")),
    }
}
