//! Writes what a [`Listing`] holds as one JSON object.

use super::charges::{Charge, Position};
use super::listing::Listing;
use super::places::place_name;
use super::value_of;
use crate::demangle::demangle;
use anyhow::Result;
use regalloc2::{Block, Function, Inst, OperandKind, VReg};
use serde::Serialize;
use std::borrow::Cow;

#[derive(Serialize)]
struct Object<'a> {
    function: &'a str,
    demangled: Cow<'a, str>,
    allocator: &'a str,
    score: f64,
    frame_units: usize,
    strategies: &'a [String],
    moves: Vec<Move<'a>>,
    stack_operands: Vec<StackOperand<'a>>,
    blocks: Vec<BlockObject<'a>>,
}

#[derive(Serialize)]
struct Common<'a> {
    kind: &'static str,
    block: u32,
    inst: u32,
    value: Option<usize>,
    cost: f64,
    reason: Option<String>,
    cause: Option<Cause<'a>>,
}

#[derive(Serialize)]
struct Move<'a> {
    #[serde(flatten)]
    common: Common<'a>,
    position: Position,
    from: String,
    to: String,
    never_read: bool,
}

/// A reason, taken apart.
#[derive(Serialize)]
struct Cause<'a> {
    kind: &'static str,
    value: Option<usize>,
    inst: Option<u32>,
    block: Option<u32>,
    callee: Option<Cow<'a, str>>,
}

#[derive(Serialize)]
struct StackOperand<'a> {
    #[serde(flatten)]
    common: Common<'a>,
    place: String,
}

#[derive(Serialize)]
struct BlockObject<'a> {
    block: u32,
    trace: usize,
    frequency: f32,
    params: Vec<usize>,
    successors: Vec<Successor>,
    instructions: Vec<Instruction<'a>>,
}

#[derive(Serialize)]
struct Successor {
    block: u32,
    args: Vec<usize>,
}

#[derive(Serialize)]
struct Instruction<'a> {
    inst: u32,
    mnemonic: &'a str,
    callee: Option<Cow<'a, str>>,
    text: Option<String>,
    defs: Vec<Placed>,
    uses: Vec<Placed>,
}

#[derive(Serialize)]
struct Placed {
    value: Option<usize>,
    place: String,
}

impl Listing<'_> {
    /// The same facts as JSON, on one line.
    pub fn json(&self) -> Result<String> {
        let (problem, solution) = (self.outline.problem, self.solution);
        let (operands, moves): (Vec<_>, _) =
            (solution.charges.iter()).partition(|charge| charge.position == Position::Within);
        let stack_operand = |charge| StackOperand {
            common: self.common(charge),
            place: place_name(self.subject, charge.to),
        };
        let blocks = (self.outline.traces.iter()).flat_map(|trace| {
            trace
                .blocks()
                .map(|block| self.block_object(trace.index, block))
        });
        Ok(serde_json::to_string(&Object {
            function: problem.name(),
            demangled: demangle(problem.name()),
            allocator: &solution.allocator,
            score: solution.score,
            frame_units: solution.output.num_spillslots,
            strategies: &solution.strategies,
            moves: moves
                .into_iter()
                .map(|charge| self.inserted(charge))
                .collect(),
            stack_operands: operands.into_iter().map(stack_operand).collect(),
            blocks: blocks.collect(),
        })?)
    }

    fn inserted(&self, charge: &Charge) -> Move<'_> {
        Move {
            common: self.common(charge),
            position: charge.position,
            from: place_name(self.subject, charge.from),
            to: place_name(self.subject, charge.to),
            never_read: charge.is_dead,
        }
    }

    fn common(&self, charge: &Charge) -> Common<'_> {
        let code = &self.subject.code;
        Common {
            kind: charge.kind.name(),
            block: charge.block.0,
            inst: charge.inst.0,
            value: charge.value.map(VReg::vreg),
            cost: charge.cost,
            reason: charge.why(code),
            cause: charge.reason.map(|reason| Cause {
                kind: reason.kind(),
                value: reason.value().map(VReg::vreg),
                inst: reason.inst().map(|inst| inst.0),
                block: reason.block().map(|block| block.0),
                callee: charge.blamed_callee(code).map(demangle),
            }),
        }
    }

    fn block_object(&self, trace: usize, block: Block) -> BlockObject<'_> {
        let problem = self.outline.problem;
        let insts = problem.block_insns(block);
        let numbers = |values: &[VReg]| values.iter().map(|value| value.vreg()).collect();
        let successors = problem
            .block_succs(block)
            .iter()
            .enumerate()
            .map(|(index, to)| Successor {
                block: to.0,
                args: numbers(problem.branch_blockparams(block, insts.last(), index)),
            });
        BlockObject {
            block: block.0,
            trace,
            frequency: self.outline.frequencies[block.index()],
            params: numbers(problem.block_params(block)),
            successors: successors.collect(),
            instructions: insts.iter().map(|inst| self.instruction(inst)).collect(),
        }
    }

    fn instruction(&self, inst: Inst) -> Instruction<'_> {
        let (problem, form) = (self.outline.problem, self.subject.code.form(inst));
        let of_kind = |kind| {
            let operands = problem
                .inst_operands(inst)
                .iter()
                .zip(self.solution.output.inst_allocs(inst));
            let placed =
                operands
                    .filter(|(operand, _)| operand.kind() == kind)
                    .map(|(operand, &place)| Placed {
                        value: value_of(operand).map(VReg::vreg),
                        place: place_name(self.subject, place),
                    });
            placed.collect()
        };
        Instruction {
            inst: inst.0,
            mnemonic: &form.mnemonic,
            callee: form.callee.as_deref().map(demangle),
            text: self.subject.code.text(problem, inst),
            defs: of_kind(OperandKind::Def),
            uses: of_kind(OperandKind::Use),
        }
    }
}
