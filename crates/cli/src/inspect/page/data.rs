//! What the page's script gets to know about a function. `load.js` unpacks it.
//!
//! Whatever occurs once per block, instruction or move is a column of small numbers, mostly
//! differences from the one before, because those compress well. A place is a register's index, or
//! `FIRST_SLOT` plus a slot's.

use super::layout;
use crate::code::Code;
use crate::demangle::demangle;
use crate::inspect::charges::Kind;
use crate::inspect::outline::TraceRow;
use crate::inspect::places::reg_name;
use crate::inspect::{Outline, Solution, value_of};
use crate::subjects::Subject;
use anyhow::Result;
use regalloc2::{
    Allocation, Block, Function, Inst, OperandKind, OperandPos, PReg, PRegSet, RegClass, VReg,
};
use serde::Serialize;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use tracera::lir::Problem;

const FIRST_SLOT: usize = PReg::NUM_INDEX;

/// Numbers, each stored as its difference from the last.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Deltas {
    differences: Vec<i64>,
    #[serde(skip)]
    last: i64,
}

impl Deltas {
    fn push(&mut self, number: usize) {
        self.differences.push(number as i64 - self.last);
        self.last = number as i64;
    }
}

impl FromIterator<usize> for Deltas {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        let mut deltas = Self::default();
        numbers.into_iter().for_each(|number| deltas.push(number));
        deltas
    }
}

/// A column of items, each stored once. `uses` is 0 for the next new one, else its number from 1.
#[derive(Serialize)]
struct Interned<T> {
    items: Vec<T>,
    uses: Vec<usize>,
}

impl<T: Clone + Eq + Hash> FromIterator<T> for Interned<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let (mut items, mut known) = (Vec::new(), HashMap::new());
        let uses = all.into_iter().map(|item| {
            known.get(&item).copied().unwrap_or_else(|| {
                items.push(item.clone());
                known.insert(item, items.len());
                0
            })
        });
        Self {
            uses: uses.collect(),
            items,
        }
    }
}

/// Mnemonic, callee, text, how many registers are clobbered, and a letter per operand: `d` for a
/// def, `e` for an early one, `u` for a use and `l` for a late one, in capitals if it has no value.
type FormData<'a> = (&'a str, Option<Cow<'a, str>>, Option<&'a str>, u32, String);

#[derive(Serialize)]
pub struct Data<'a> {
    first_slot: usize,
    /// Index and name of each register that is allocatable or used.
    registers: Vec<(usize, String)>,
    /// How many registers of each class are allocatable.
    capacity: [usize; 3],
    traces: Traces<'a>,
    blocks: Blocks,
    forms: Interned<FormData<'a>>,
    /// Of the operands that have one.
    values: Deltas,
    /// The values of the float class and of the vector class.
    classes: [Deltas; 2],
    sides: Vec<Side<'a>>,
    /// Why the second side is missing.
    note: Option<String>,
}

#[derive(Serialize)]
struct Traces<'a> {
    lengths: Vec<usize>,
    blocks: Deltas,
    columns: Vec<usize>,
    strategies: Interned<&'a str>,
}

#[derive(Default, Serialize)]
struct Blocks {
    /// How far each block starts from the end of the one before.
    gaps: Vec<i64>,
    counts: Vec<usize>,
    rows: Deltas,
    frequencies: Vec<f32>,
    param_counts: Vec<usize>,
    params: Deltas,
    edge_counts: Vec<usize>,
    /// Each edge's target minus its source.
    targets: Vec<i64>,
    arg_counts: Vec<usize>,
    args: Deltas,
}

/// One allocator's result.
#[derive(Serialize)]
struct Side<'a> {
    name: &'a str,
    /// Moves, spills, reloads, stack operands and frame units.
    counts: [u64; 5],
    score: f64,
    /// By operand.
    places: Vec<usize>,
    charges: Charges,
}

#[derive(Serialize)]
struct Charges {
    insts: Deltas,
    /// Kind, weight, and whether before, within or after the instruction.
    kinds: Interned<(&'static str, String, u8)>,
    from: Vec<usize>,
    to: Vec<usize>,
    /// One more than the value, or 0 for none.
    values: Deltas,
    reasons: Interned<Option<String>>,
    /// The positions of the moves whose result nothing reads.
    dead: Deltas,
}

impl<'a> Data<'a> {
    pub fn new(
        subject: &'a Subject,
        outline: &'a Outline,
        first: &'a Solution,
        second: &'a Result<Solution>,
    ) -> Self {
        let (problem, code) = (outline.problem, &subject.code);
        let solutions = || std::iter::once(first).chain(second);
        let allocatable = PRegSet::from(problem.env());
        let places = solutions().flat_map(|solution| {
            let moved = solution
                .charges
                .iter()
                .flat_map(|charge| [charge.from, charge.to]);
            moved.chain(solution.output.allocs.iter().copied())
        });
        let shown = allocatable | places.filter_map(Allocation::as_reg).collect();
        let rows = layout::rows(outline);
        let insts = || (0..problem.num_insts()).map(Inst::new);
        let operands = insts().flat_map(|inst| problem.inst_operands(inst));
        let strategies = solutions().flat_map(|solution| &solution.strategies);
        Self {
            first_slot: FIRST_SLOT,
            registers: shown
                .into_iter()
                .map(|reg| (reg.index(), reg_name(subject, reg)))
                .collect(),
            capacity: [0, 1, 2].map(|class| {
                allocatable
                    .into_iter()
                    .filter(|reg| reg.class() as u8 == class)
                    .count()
            }),
            traces: Traces {
                lengths: outline
                    .traces
                    .iter()
                    .map(|trace| trace.blocks.len())
                    .collect(),
                blocks: outline
                    .traces
                    .iter()
                    .flat_map(TraceRow::blocks)
                    .map(Block::index)
                    .collect(),
                columns: layout::columns(outline, &rows),
                strategies: strategies.map(String::as_str).collect(),
            },
            blocks: Blocks::new(outline, &rows),
            forms: insts().map(|inst| form(outline, code, inst)).collect(),
            values: operands.filter_map(value_of).map(VReg::vreg).collect(),
            classes: [RegClass::Float, RegClass::Vector].map(|class| values_of(problem, class)),
            sides: solutions()
                .map(|solution| Side::new(outline, solution))
                .collect(),
            note: second.as_ref().err().map(|error| format!("{error:#}")),
        }
    }
}

fn form<'a>(outline: &Outline, code: &'a Code, inst: Inst) -> FormData<'a> {
    let (problem, form) = (outline.problem, code.form(inst));
    let letters = problem.inst_operands(inst).iter().map(|operand| {
        let letter = match (operand.kind(), operand.pos()) {
            (OperandKind::Def, OperandPos::Late) => 'd',
            (OperandKind::Def, OperandPos::Early) => 'e',
            (OperandKind::Use, OperandPos::Early) => 'u',
            (OperandKind::Use, OperandPos::Late) => 'l',
        };
        match operand.as_fixed_nonallocatable() {
            Some(_) => letter.to_ascii_uppercase(),
            None => letter,
        }
    });
    let (callee, clobbers) = (
        form.callee.as_deref().map(demangle),
        problem.inst_clobbers(inst).len(),
    );
    (
        &form.mnemonic,
        callee,
        form.text.as_deref(),
        clobbers,
        letters.collect(),
    )
}

fn values_of(problem: &Problem, class: RegClass) -> Deltas {
    let params = (0..problem.num_blocks()).flat_map(|at| problem.block_params(Block::new(at)));
    let operands = (0..problem.num_insts()).flat_map(|at| problem.inst_operands(Inst::new(at)));
    let values = params.copied().chain(operands.filter_map(value_of));
    let values: BTreeSet<_> = values.filter(|value| value.class() == class).collect();
    values.into_iter().map(VReg::vreg).collect()
}

fn place(place: Allocation) -> usize {
    place.index() + if place.is_stack() { FIRST_SLOT } else { 0 }
}

impl Blocks {
    fn new(outline: &Outline, rows: &[usize]) -> Self {
        let problem = outline.problem;
        let mut blocks = Self {
            rows: rows.iter().copied().collect(),
            frequencies: outline.frequencies.clone(),
            ..Self::default()
        };
        let mut end = 0;
        for block in (0..problem.num_blocks()).map(Block::new) {
            let (insts, params, succs) = (
                problem.block_insns(block),
                problem.block_params(block),
                problem.block_succs(block),
            );
            let first = insts.iter().next().map_or(0, Inst::index);
            blocks.gaps.push(first as i64 - end);
            end = (first + insts.len()) as i64;
            blocks.counts.push(insts.len());
            blocks.param_counts.push(params.len());
            params
                .iter()
                .for_each(|param| blocks.params.push(param.vreg()));
            blocks.edge_counts.push(succs.len());
            for (index, to) in succs.iter().enumerate() {
                blocks.targets.push(i64::from(to.0) - i64::from(block.0));
                let args = problem.branch_blockparams(block, insts.last(), index);
                blocks.arg_counts.push(args.len());
                args.iter().for_each(|arg| blocks.args.push(arg.vreg()));
            }
        }
        blocks
    }
}

impl<'a> Side<'a> {
    fn new(outline: &Outline, solution: &'a Solution) -> Self {
        let (output, counts) = (&solution.output, solution.counts);
        let insts = (0..outline.problem.num_insts()).map(Inst::new);
        let charges = || solution.charges.iter();
        let kind = |kind: Kind, position| (kind.name(), kind.weight().to_string(), position);
        let (stack, frame) = (
            counts.stack_uses + counts.stack_defs,
            output.num_spillslots as u64,
        );
        Self {
            name: &solution.allocator,
            counts: [counts.moves, counts.spills, counts.reloads, stack, frame],
            score: solution.score,
            places: insts
                .flat_map(|inst| output.inst_allocs(inst))
                .copied()
                .map(place)
                .collect(),
            charges: Charges {
                insts: charges().map(|charge| charge.inst.index()).collect(),
                kinds: charges()
                    .map(|charge| kind(charge.kind, charge.position as u8))
                    .collect(),
                from: charges().map(|charge| place(charge.from)).collect(),
                to: charges().map(|charge| place(charge.to)).collect(),
                values: charges()
                    .map(|charge| charge.value.map_or(0, |value: VReg| value.vreg() + 1))
                    .collect(),
                reasons: charges()
                    .map(|charge| charge.reason.map(|reason| reason.to_string()))
                    .collect(),
                dead: (charges().enumerate())
                    .filter_map(|(position, charge)| charge.is_dead.then_some(position))
                    .collect(),
            },
        }
    }
}
