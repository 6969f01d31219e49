//! Writes a problem, leaving out whatever the parser would assume.

use super::body::{is_bare_opcode, usual_pos};
use super::cursor::{Cursor, is_word_byte};
use super::registers::Names;
use super::{CLASS_NAMES, CLASS_SUFFIXES, NEWEST_VERSION, implied_by};
use crate::Profile;
use crate::lir::problem::{Problem, Span, default_slot_sizes, same_env};
use alloc::vec::Vec;
use core::fmt::{self, Display, Formatter, Result};
use regalloc2::{
    Block, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, VReg,
};

/// Writes the `.lir` text, which ends in a newline.
impl Display for Problem {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let printer = Printer::new(self);
        printer.header(f)?;
        printer.body(f)?;
        for &(value, from, to, label) in &self.debug_labels {
            writeln!(
                f,
                "debug_label {label} {} {}..{}",
                show_value(value),
                from.0,
                to.0
            )?;
        }
        Ok(())
    }
}

impl Problem {
    /// A register as this problem's text names it.
    #[doc(hidden)]
    pub fn show_reg(&self, reg: PReg) -> impl Display {
        Names(self.target).show(reg)
    }
}

struct Printer<'a> {
    problem: &'a Problem,
    names: Names,
    /// The profile, where it has one number per block or per edge and so can stand beside them.
    counts: Option<&'a [f64]>,
    probabilities: Option<&'a [f64]>,
    /// By block, where its edges start in `probabilities`.
    first_edges: Vec<usize>,
    implied_preds: (Vec<Span>, Vec<Block>),
}

impl<'a> Printer<'a> {
    fn new(problem: &'a Problem) -> Self {
        let mut edges = 0;
        let mut first_edges = Vec::new();
        for block in &problem.blocks {
            first_edges.push(edges);
            edges += block.edges.of(&problem.succs).len();
        }
        let fitting =
            |numbers: &'a [f64], len| (len > 0 && numbers.len() == len).then_some(numbers);
        let (counts, probabilities) = match &problem.profile {
            Some(Profile::BlockCounts(counts)) => (fitting(counts, problem.blocks.len()), None),
            Some(Profile::EdgeProbabilities(numbers)) => (None, fitting(numbers, edges)),
            None => (None, None),
        };
        Self {
            problem,
            names: Names(problem.target),
            counts,
            probabilities,
            first_edges,
            implied_preds: problem.implied_preds(),
        }
    }

    fn header(&self, f: &mut Formatter) -> Result {
        let problem = self.problem;
        let version = if problem.has_marks() {
            NEWEST_VERSION
        } else {
            1
        };
        writeln!(f, "lir {version}")?;
        if !problem.name.is_empty() {
            writeln!(f, "name {:?}", problem.name)?;
        }
        if let Some(target) = problem.target {
            writeln!(f, "target {target}")?;
        }
        if !(problem.target).is_some_and(|target| same_env(&target.machine_env(), &problem.env)) {
            self.registers(f)?;
        }
        if problem.slot_sizes != default_slot_sizes(problem.target) {
            let sizes = CLASS_NAMES.iter().zip(problem.slot_sizes);
            let sizes =
                sizes.map(|(class, size)| fmt::from_fn(move |f| write!(f, "{class}={size}")));
            writeln!(f, "slot_size {}", joined(sizes, " "))?;
        }
        if problem.slots_named_by_last {
            writeln!(f, "slots_named_by_last")?;
        }
        if problem.multiple_defs {
            writeln!(f, "multiple_defs")?;
        }
        if problem.num_values != problem.implied_num_values() {
            writeln!(f, "values {}", problem.num_values)?;
        }
        if problem.entry != Block(0) {
            writeln!(f, "entry block{}", problem.entry.0)?;
        }
        self.marked_values(f)?;
        match &problem.profile {
            Some(Profile::BlockCounts(numbers)) if self.counts.is_none() => {
                writeln!(f, "block_counts {}", joined(numbers.iter(), " "))
            }
            Some(Profile::EdgeProbabilities(numbers)) if self.probabilities.is_none() => {
                writeln!(f, "edge_probabilities {}", joined(numbers.iter(), " "))
            }
            _ => Ok(()),
        }
    }

    fn marked_values(&self, f: &mut Formatter) -> Result {
        let marks = &self.problem.marks;
        if !marks.references.is_empty() {
            let values = marks.references.iter().copied().map(show_value);
            writeln!(f, "references {}", joined(values, " "))?;
        }
        if !marks.constants.is_empty() {
            let constants = marks.constants.iter().map(|(&value, &bits)| {
                fmt::from_fn(move |f| match bits.cast_signed() {
                    small @ -0xffff..=0xffff => write!(f, "{}={small}", show_value(value)),
                    _ => write!(f, "{}={bits:#x}", show_value(value)),
                })
            });
            writeln!(f, "constants {}", joined(constants, " "))?;
        }
        Ok(())
    }

    fn registers(&self, f: &mut Formatter) -> Result {
        let env = &self.problem.env;
        writeln!(
            f,
            "registers{}",
            self.names.show_by_class(env.preferred_regs_by_class)
        )?;
        let scratch = env.scratch_by_class.map(PRegSet::from_iter);
        for (word, sets) in [
            ("non_preferred", env.non_preferred_regs_by_class),
            ("scratch", scratch),
        ] {
            if sets != [PRegSet::empty(); 3] {
                writeln!(f, "{word}{}", self.names.show_by_class(sets))?;
            }
        }
        if !env.fixed_stack_slots.is_empty() {
            let regs = env
                .fixed_stack_slots
                .iter()
                .map(|&reg| self.names.show(reg));
            writeln!(f, "stack_registers {}", joined(regs, " "))?;
        }
        Ok(())
    }

    /// The blocks in instruction order, if every instruction is in exactly one.
    fn layout(&self) -> Option<Vec<Block>> {
        let blocks = &self.problem.blocks;
        let mut order: Vec<_> = (0..blocks.len()).map(Block::new).collect();
        order.sort_by_key(|block| blocks[block.index()].insts.start);
        let mut next = 0;
        for span in order.iter().map(|block| blocks[block.index()].insts) {
            if !span.is_empty() {
                next = (span.start == next).then_some(span.end)?;
            }
        }
        (next as usize == self.problem.insts.len()).then_some(order)
    }

    fn body(&self, f: &mut Formatter) -> Result {
        let problem = self.problem;
        writeln!(f)?;
        let Some(layout) = self.layout() else {
            for (block, data) in problem.blocks.iter().enumerate() {
                self.label(f, Block::new(block), true)?;
                writeln!(f, " insts({}..{}):", data.insts.start, data.insts.end)?;
            }
            writeln!(f, "unowned:")?;
            return (0..problem.insts.len())
                .try_for_each(|inst| self.inst(f, Inst::new(inst), None));
        };
        for block in layout {
            let insts = problem.block_insns(block);
            let branch = insts
                .iter()
                .next_back()
                .filter(|&last| problem.is_branch(last));
            self.label(f, block, branch.is_none())?;
            writeln!(f, ":")?;
            let has_succs = !problem.block_succs(block).is_empty();
            for inst in insts.iter() {
                self.inst(
                    f,
                    inst,
                    (has_succs && Some(inst) == branch).then_some(block),
                )?;
            }
        }
        Ok(())
    }

    /// Writes a block's first line up to the colon.
    fn label(&self, f: &mut Formatter, block: Block, with_succs: bool) -> Result {
        let problem = self.problem;
        write!(
            f,
            "block{}{}",
            block.0,
            show_values(problem.block_params(block))
        )?;
        if problem.is_block_cold(block) {
            f.write_str(" cold")?;
        }
        if let Some(counts) = self.counts {
            write!(f, " count={}", counts[block.index()])?;
        }
        let (spans, implied) = &self.implied_preds;
        let preds = problem.block_preds(block);
        if preds != spans[block.index()].of(implied) {
            let preds = preds
                .iter()
                .map(|pred| fmt::from_fn(|f| write!(f, "block{}", pred.0)));
            write!(f, " preds({})", joined(preds, ", "))?;
        }
        if with_succs && !problem.block_succs(block).is_empty() {
            f.write_str(" succs(")?;
            self.edges(f, block)?;
            f.write_str(")")?;
        }
        Ok(())
    }

    fn edges(&self, f: &mut Formatter, block: Block) -> Result {
        let problem = self.problem;
        let args = problem.blocks[block.index()].edges.of(&problem.args);
        for (index, (succ, args)) in problem.block_succs(block).iter().zip(args).enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            write!(
                f,
                "{comma}block{}{}",
                succ.0,
                show_values(args.of(&problem.values))
            )?;
            if let Some(probabilities) = self.probabilities {
                write!(
                    f,
                    "@{}",
                    probabilities[self.first_edges[block.index()] + index]
                )?;
            }
        }
        Ok(())
    }

    /// Writes an instruction, with the successors of `ends` if it is given.
    fn inst(&self, f: &mut Formatter, inst: Inst, ends: Option<Block>) -> Result {
        let problem = self.problem;
        let (operands, state) = (problem.inst_operands(inst), problem.state(inst));
        let operands = &operands[..operands.len() - state.len()];
        let defs = operands
            .iter()
            .take_while(|operand| operand.kind() == OperandKind::Def);
        let (defs, rest) = operands.split_at(defs.count());
        f.write_str("  ")?;
        if !defs.is_empty() {
            let defs = defs.iter().map(|&def| self.show_operand(def, false));
            write!(f, "{} = ", joined(defs, ", "))?;
        }
        let (says_branch, says_ret) = self.opcode(f, inst)?;
        if !rest.is_empty() {
            let rest = rest.iter().map(|&operand| self.show_operand(operand, true));
            write!(f, " {}", joined(rest, ", "))?;
        }
        if let Some(block) = ends {
            f.write_str(if rest.is_empty() { " " } else { ", " })?;
            self.edges(f, block)?;
        }
        let clobbers = problem.inst_clobbers(inst);
        if clobbers != PRegSet::empty() {
            write!(f, " clobbers({})", self.names.show_clobbers(clobbers))?;
        }
        if !state.is_empty() {
            let values = state.iter().map(|operand| show_value(operand.vreg()));
            write!(f, " state({})", joined(values, ", "))?;
        }
        if problem.is_safepoint(inst) {
            f.write_str(" safepoint")?;
        }
        if problem.is_branch(inst) && !says_branch && ends.is_none() {
            f.write_str(" is_branch")?;
        }
        if problem.is_ret(inst) && !says_ret {
            f.write_str(" is_ret")?;
        }
        f.write_str("\n")
    }

    /// Writes the opcode, in quotes where it would otherwise be misread, and returns what it
    /// implies.
    fn opcode(
        &self,
        f: &mut Formatter,
        inst: Inst,
    ) -> core::result::Result<(bool, bool), fmt::Error> {
        let opcode = self.problem.opcode(inst);
        let (branch, ret) = implied_by(opcode);
        let bare = opcode
            .bytes()
            .all(|byte| is_word_byte(byte) && !byte.is_ascii_uppercase())
            && is_bare_opcode(Cursor::new(opcode))
            && (!branch || self.problem.is_branch(inst))
            && (!ret || self.problem.is_ret(inst));
        if bare {
            f.write_str(opcode).map(|()| (branch, ret))
        } else {
            write!(f, "{opcode:?}").map(|()| (false, false))
        }
    }

    fn show_operand(&self, operand: Operand, mark_def: bool) -> impl Display {
        let names = self.names;
        fmt::from_fn(move |f| {
            if operand.pos() != usual_pos(operand.kind()) {
                f.write_str(if operand.pos() == OperandPos::Early {
                    "early "
                } else {
                    "late "
                })?;
            }
            if mark_def && operand.kind() == OperandKind::Def {
                f.write_str("def ")?;
            }
            if let Some(reg) = operand.as_fixed_nonallocatable() {
                return write!(f, "fixed({})", names.show(reg));
            }
            show_value(operand.vreg()).fmt(f)?;
            match operand.constraint() {
                OperandConstraint::Reg => Ok(()),
                OperandConstraint::Any => f.write_str("@any"),
                OperandConstraint::Stack => f.write_str("@stack"),
                OperandConstraint::FixedReg(reg) => write!(f, "@{}", names.show(reg)),
                OperandConstraint::Reuse(index) => write!(f, "@reuse({index})"),
                OperandConstraint::Limit(limit) => write!(f, "@limit({limit})"),
            }
        })
    }
}

fn show_value(value: VReg) -> impl Display {
    fmt::from_fn(move |f| {
        write!(
            f,
            "v{}{}",
            value.vreg(),
            CLASS_SUFFIXES[value.class() as usize]
        )
    })
}

/// Shows values in parentheses, or nothing if there are none.
fn show_values(values: &[VReg]) -> impl Display {
    fmt::from_fn(move |f| match values {
        [] => Ok(()),
        _ => write!(
            f,
            "({})",
            joined(values.iter().copied().map(show_value), ", ")
        ),
    })
}

fn joined(items: impl Iterator<Item: Display> + Clone, separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        for (index, item) in items.clone().enumerate() {
            if index > 0 {
                f.write_str(separator)?;
            }
            item.fmt(f)?;
        }
        Ok(())
    })
}
