//! What the page's script gets to know about a function.
//!
//! Whatever occurs once per instruction is a tuple, to keep the page small. A place is a register's
//! index, or `FIRST_SLOT` plus a slot's. Time is as in [`Stay`](crate::inspect::contents::Stay).

use super::layout;
use crate::inspect::{Outline, Solution, reg_name};
use anyhow::Result;
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, InstPosition, OperandKind, PReg, PRegSet, VReg,
};
use serde::Serialize;
use tracera::cost::MoveKind;

const FIRST_SLOT: usize = PReg::NUM_INDEX;

#[derive(Serialize)]
pub struct Data<'a> {
    first_slot: usize,
    /// Index and name of each register that is allocatable or used.
    registers: Vec<(usize, String)>,
    /// How many registers of each class are allocatable.
    capacity: [usize; 3],
    traces: Vec<TraceData<'a>>,
    blocks: Vec<BlockData>,
    insts: Vec<InstData<'a>>,
    pressure: &'a [[u32; 3]],
    sides: Vec<Side<'a>>,
    /// Why the second side is missing.
    note: Option<String>,
}

#[derive(Serialize)]
struct TraceData<'a> {
    blocks: &'a [u32],
    column: usize,
    frequency: f32,
    strategy: Option<&'a str>,
}

#[derive(Serialize)]
struct BlockData {
    row: usize,
    first: usize,
    count: usize,
    frequency: f32,
    params: Vec<usize>,
    /// Target, frequency and arguments.
    edges: Vec<(u32, f32, Vec<usize>)>,
}

/// Opcode, each operand's value and whether it is a def, and how many registers are clobbered.
#[derive(Serialize)]
struct InstData<'a>(&'a str, Vec<(Option<usize>, u8)>, u32);

/// Instruction, whether after it, kind, weight, source, target and value.
#[derive(Serialize)]
struct EditData(u32, u8, String, f64, usize, usize, Option<usize>);

/// One allocator's result.
#[derive(Serialize)]
struct Side<'a> {
    name: &'a str,
    /// Moves, spills, reloads, stack operands and frame units.
    counts: [u64; 5],
    score: f64,
    /// By instruction and operand.
    places: Vec<Vec<usize>>,
    edits: Vec<EditData>,
    /// By block: register, value, start and end.
    stays: Vec<Vec<[usize; 4]>>,
}

impl<'a> Data<'a> {
    pub fn new(outline: &'a Outline, first: &'a Solution, second: &'a Result<Solution>) -> Self {
        let problem = outline.problem;
        let solutions = || std::iter::once(first).chain(second);
        let allocatable = PRegSet::from(problem.env());
        let places = solutions().flat_map(|solution| {
            let moved = solution
                .output
                .edits
                .iter()
                .map(|&(_, Edit::Move { to, .. })| to);
            moved.chain(solution.output.allocs.iter().copied())
        });
        let shown = allocatable | places.filter_map(Allocation::as_reg).collect();
        let rows = layout::rows(outline);
        let traces = outline.traces.iter().zip(layout::columns(outline, &rows));
        let traces = traces.map(|(trace, column)| TraceData {
            blocks: &trace.blocks,
            column,
            frequency: trace.total_frequency,
            strategy: solutions()
                .find_map(|s| s.strategies.get(trace.index))
                .map(String::as_str),
        });
        let blocks = rows
            .iter()
            .enumerate()
            .map(|(block, &row)| BlockData::new(outline, Block::new(block), row));
        let insts = (0..problem.num_insts()).map(Inst::new).map(|inst| {
            let operands = problem.inst_operands(inst).iter().map(|operand| {
                let value = operand
                    .as_fixed_nonallocatable()
                    .is_none()
                    .then(|| operand.vreg().vreg());
                (value, u8::from(operand.kind() == OperandKind::Def))
            });
            InstData(
                problem.opcode(inst),
                operands.collect(),
                problem.inst_clobbers(inst).len(),
            )
        });
        Self {
            first_slot: FIRST_SLOT,
            registers: shown
                .into_iter()
                .map(|reg| (reg.index(), reg_name(problem, reg)))
                .collect(),
            capacity: [0, 1, 2].map(|class| {
                allocatable
                    .into_iter()
                    .filter(|reg| reg.class() as u8 == class)
                    .count()
            }),
            traces: traces.collect(),
            blocks: blocks.collect(),
            insts: insts.collect(),
            pressure: &first.contents.pressure,
            sides: solutions()
                .map(|solution| Side::new(outline, solution))
                .collect(),
            note: second.as_ref().err().map(|error| format!("{error:#}")),
        }
    }
}

impl BlockData {
    fn new(outline: &Outline, block: Block, row: usize) -> Self {
        let problem = outline.problem;
        let insts = problem.block_insns(block);
        let numbers = |values: &[VReg]| values.iter().map(|value| value.vreg()).collect();
        let edges = problem
            .block_succs(block)
            .iter()
            .enumerate()
            .map(|(index, &to)| {
                let args = problem.branch_blockparams(block, insts.last(), index);
                (to.0, outline.edge_frequency(block, to), numbers(args))
            });
        Self {
            row,
            first: insts.iter().next().map_or(0, Inst::index),
            count: insts.len(),
            frequency: outline.frequencies[block.index()],
            params: numbers(problem.block_params(block)),
            edges: edges.collect(),
        }
    }
}

impl<'a> Side<'a> {
    fn new(outline: &Outline, solution: &'a Solution) -> Self {
        let (output, counts) = (&solution.output, solution.counts);
        let place =
            |place: Allocation| place.index() + if place.is_stack() { FIRST_SLOT } else { 0 };
        let insts = (0..outline.problem.num_insts()).map(Inst::new);
        let edits = output
            .edits
            .iter()
            .zip(&solution.contents.moved)
            .map(|((at, edit), value)| {
                let (&Edit::Move { from, to }, kind) =
                    (edit, MoveKind::of(edit, outline.problem.env()));
                let after = u8::from(at.pos() == InstPosition::After);
                let value = value.map(VReg::vreg);
                EditData(
                    at.inst().0,
                    after,
                    kind.to_string(),
                    kind.weight(),
                    place(from),
                    place(to),
                    value,
                )
            });
        let stays = solution.contents.stays.iter().map(|stays| {
            let stays = stays.iter();
            stays
                .map(|stay| {
                    [
                        stay.reg.index(),
                        stay.value.vreg(),
                        stay.time.start,
                        stay.time.end,
                    ]
                })
                .collect()
        });
        let (stack, frame) = (
            counts.stack_uses + counts.stack_defs,
            output.num_spillslots as u64,
        );
        Self {
            name: &solution.allocator,
            counts: [counts.moves, counts.spills, counts.reloads, stack, frame],
            score: solution.score,
            places: insts
                .map(|inst| {
                    output
                        .inst_allocs(inst)
                        .iter()
                        .copied()
                        .map(place)
                        .collect()
                })
                .collect(),
            edits: edits.collect(),
            stays: stays.collect(),
        }
    }
}
