//! Writes an allocation as text, trace by trace, with the inserted moves among the instructions.

use super::charges::{self, Charge, Kind, Position};
use super::figures::{Notation, figure};
use super::places::place_name;
use super::{Outline, Solution, title};
use crate::demangle::printable;
use crate::subjects::Subject;
use regalloc2::{Allocation, Block, Function, Inst, Operand, OperandKind, PRegSet, VReg};
use std::fmt::{self, Display, Formatter};

/// How many charges the listing opens with.
const COSTLIEST: usize = 5;

/// The listing of one function.
pub struct Listing<'a> {
    /// The function.
    pub subject: &'a Subject,
    /// Its traces.
    pub outline: &'a Outline<'a>,
    /// Its allocation.
    pub solution: &'a Solution,
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self {
            outline, solution, ..
        } = self;
        write!(f, "{} by {}:", title(outline.problem), solution.allocator)?;
        if solution.placement.is_none() {
            let counts = solution.counts;
            write!(
                f,
                " moves {}, spills {}, reloads {}, stack operands {}, frame units {}, score {}",
                counts.moves,
                counts.spills,
                counts.reloads,
                counts.stack_uses + counts.stack_defs,
                solution.output.num_spillslots,
                figure(solution.score),
            )?;
        }
        writeln!(f)?;
        self.costliest(f)?;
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
    /// Points into a listing that has too many charges to take in at a glance.
    fn costliest(&self, f: &mut Formatter) -> fmt::Result {
        let mut charges: Vec<_> = self.solution.charges.iter().collect();
        if charges.len() <= COSTLIEST {
            return Ok(());
        }
        charges.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        writeln!(f, "\ncostliest:")?;
        let notation = Notation::of([charges[0].cost]);
        let width = notation.write(charges[0].cost).len().max(8);
        charges[..COSTLIEST].iter().try_for_each(|charge| {
            let (cost, block, inst) = (notation.write(charge.cost), charge.block.0, charge.inst.0);
            write!(f, "{cost:>width$}  block{block}, inst{inst}: ")?;
            self.charge(f, charge)
        })
    }

    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        let problem = self.outline.problem;
        let frequency = figure(self.outline.frequencies[block.index()]);
        let label = with_values(block, problem.block_params(block));
        writeln!(f, "  {label}:  ; frequency {frequency}")?;
        for inst in problem.block_insns(block).iter() {
            self.charges(f, inst, Position::Before)?;
            self.inst(f, block, inst)?;
            self.charges(f, inst, Position::Within)?;
            self.charges(f, inst, Position::After)?;
        }
        Ok(())
    }

    fn inst(&self, f: &mut Formatter, block: Block, inst: Inst) -> fmt::Result {
        let (problem, form) = (self.outline.problem, self.subject.code.form(inst));
        let (operands, places) = (
            problem.inst_operands(inst),
            self.solution.output.inst_allocs(inst),
        );
        let (own, state) = operands.split_at(operands.len() - problem.state(inst).len());
        let of_kind = |kind| -> Vec<_> {
            let fitting = own
                .iter()
                .zip(places)
                .filter(|(operand, _)| operand.kind() == kind);
            fitting.map(|pair| self.operand(pair)).collect()
        };
        let (defs, mut rest) = (of_kind(OperandKind::Def), of_kind(OperandKind::Use));
        if problem.is_branch(inst) {
            let succs = problem.block_succs(block).iter().enumerate();
            rest.extend(succs.map(|(index, &to)| {
                with_values(to, problem.branch_blockparams(block, inst, index))
            }));
        }
        write!(f, "{:>8}  ", inst.0)?;
        if !defs.is_empty() {
            write!(f, "{} = ", defs.join(", "))?;
        }
        write!(f, "{}", form.mnemonic.escape_debug())?;
        if let Some(callee) = &form.callee {
            write!(f, " <{}>", printable(callee))?;
        }
        if !rest.is_empty() {
            write!(f, " {}", rest.join(", "))?;
        }
        if !state.is_empty() {
            let state = state.iter().zip(&places[own.len()..]);
            mark(f, "state", state.map(|pair| self.operand(pair)))?;
        }
        if let Some(placement) = self
            .solution
            .placement
            .as_ref()
            .filter(|_| problem.is_safepoint(inst))
        {
            let references = placement.references_at(inst);
            mark(
                f,
                "references",
                references.map(|place| place_name(self.subject, place)),
            )?;
        }
        if let Some(text) = self.subject.code.text(problem, inst) {
            write!(f, "  ; {text}")?;
        }
        match problem.inst_clobbers(inst) {
            none if none == PRegSet::empty() => writeln!(f),
            clobbers => writeln!(f, "  ; clobbers {}", clobbers.len()),
        }
    }

    fn operand(&self, (operand, &place): (&Operand, &Allocation)) -> String {
        let place = place_name(self.subject, place);
        match operand.as_fixed_nonallocatable() {
            Some(_) => place,
            None => format!("{}@{place}", operand.vreg()),
        }
    }

    /// An operand on the stack shows in its instruction, so it has a line only for its reason.
    fn charges(&self, f: &mut Formatter, inst: Inst, position: Position) -> fmt::Result {
        let is_move = position != Position::Within;
        charges::at(&self.solution.charges, inst, position)
            .iter()
            .filter(|charge| is_move || charge.reason.is_some())
            .try_for_each(|charge| {
                write!(f, "{:>8}  ", if is_move { "+" } else { "^" })?;
                self.charge(f, charge)
            })
    }

    fn charge(&self, f: &mut Formatter, charge: &Charge) -> fmt::Result {
        let [from, to] = [charge.from, charge.to].map(|place| place_name(self.subject, place));
        let kind = charge.kind.name();
        match charge.kind {
            Kind::Edit(_) => write!(f, "{kind} {from} -> {to}")?,
            Kind::Make(bits) => write!(f, "{kind} {bits:#x} -> {to}")?,
            Kind::StackUse | Kind::StackDef => write!(f, "{kind} {to}")?,
        }
        match (charge.value, charge.is_dead) {
            (Some(value), false) => write!(f, "  ; {value}")?,
            (Some(value), true) => write!(f, "  ; {value}, never read")?,
            (None, _) => write!(f, "  ; no value")?,
        }
        match charge.why(&self.subject.code) {
            Some(why) => writeln!(f, ": {why}"),
            None => writeln!(f),
        }
    }
}

fn mark(f: &mut Formatter, name: &str, mut items: impl Iterator<Item = String>) -> fmt::Result {
    write!(f, " {name}(")?;
    items.try_for_each(|item| write!(f, " {item}"))?;
    write!(f, " )")
}

/// A block with its parameters or arguments.
fn with_values(block: Block, values: &[VReg]) -> String {
    let values: Vec<_> = values.iter().map(VReg::to_string).collect();
    match values[..] {
        [] => format!("block{}", block.0),
        _ => format!("block{}({})", block.0, values.join(", ")),
    }
}
