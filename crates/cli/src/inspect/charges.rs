//! Everything that an allocation pays for: its inserted moves, and the operands that it leaves on
//! the stack.

use super::{Outline, value_of};
use crate::code::Code;
use crate::demangle::printable;
use regalloc2::{Allocation, Block, Edit, Function, Inst, InstPosition, OperandKind, Output, VReg};
use tracera::cost::MoveKind;
use tracera::jit::Placement;
use tracera::{Reason, check};

/// Where a charge stands in relation to its instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Position {
    Before,
    Within,
    After,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Edit(MoveKind),
    /// A move that makes this constant again.
    Make(u64),
    StackUse,
    StackDef,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Edit(MoveKind::Move) => "move",
            Self::Edit(MoveKind::Spill) => "spill",
            Self::Edit(MoveKind::Reload) => "reload",
            Self::Make(_) => "make",
            Self::StackUse => "stack use",
            Self::StackDef => "stack def",
        }
    }

    pub fn weight(self) -> f64 {
        match self {
            Self::Edit(kind) => kind.weight(),
            Self::Make(_) => MoveKind::Move.weight(),
            Self::StackUse => MoveKind::Reload.weight(),
            Self::StackDef => MoveKind::Spill.weight(),
        }
    }

    fn cost(self, outline: &Outline, block: Block) -> f64 {
        self.weight() * f64::from(outline.frequencies[block.index()])
    }
}

pub struct Charge {
    pub block: Block,
    pub inst: Inst,
    pub position: Position,
    pub kind: Kind,
    /// For an operand, both are its place.
    pub from: Allocation,
    pub to: Allocation,
    /// `None` if the place holds no one value, as when a borrowed register is saved.
    pub value: Option<VReg>,
    /// Whether it is a move whose result nothing reads.
    pub is_dead: bool,
    /// Only tracera gives reasons.
    pub reason: Option<Reason>,
    /// Its weight times its block's frequency.
    pub cost: f64,
}

impl Charge {
    /// The callee of the instruction that the reason blames.
    pub fn blamed_callee<'a>(&self, code: &'a Code) -> Option<&'a str> {
        code.form(self.reason?.inst()?).callee.as_deref()
    }

    /// The reason in words, with the callee of a call that it names.
    pub fn why(&self, code: &Code) -> Option<String> {
        let callee = self.blamed_callee(code);
        let callee = callee.map_or_else(String::new, |name| format!(" ({})", printable(name)));
        let reason = self.reason.map(|reason| format!("{reason}{callee}"));
        match (self.kind, reason) {
            (Kind::Make(_), Some(reason)) => Some(format!("a constant, made again: {reason}")),
            (Kind::Make(_), None) => Some("a constant, made again".into()),
            (_, reason) => reason,
        }
    }
}

/// An allocation before any placement, with the reasons that its allocator gives.
pub struct Grounds<'a> {
    pub output: &'a Output,
    /// By edit.
    pub reasons: &'a [Reason],
    /// Sorted by the index in `output.allocs`.
    pub operand_reasons: &'a [(usize, Reason)],
}

/// The charges of the reachable blocks in the order of their instructions. With a `placement`,
/// they are those that it leaves.
pub fn of(outline: &Outline, grounds: &Grounds, placement: Option<&Placement>) -> Vec<Charge> {
    let output = placement.map_or(grounds.output, |placement| &placement.output);
    let mut charges = stack_operands(outline, output, grounds.operand_reasons);
    charges.extend(moves(outline, grounds, placement));
    charges.sort_by_key(|charge| (charge.inst, charge.position));
    charges
}

fn stack_operands(outline: &Outline, output: &Output, reasons: &[(usize, Reason)]) -> Vec<Charge> {
    let problem = outline.problem;
    let is_memory = |place: Allocation| {
        let fixed = &problem.env().fixed_stack_slots;
        place.is_stack() || place.as_reg().is_some_and(|reg| fixed.contains(&reg))
    };
    let mut charges = Vec::new();
    for (block, inst) in outline.insts() {
        let places = output.inst_allocs(inst);
        let operands = problem.inst_operands(inst).iter().zip(places);
        let operands = operands.zip(output.inst_alloc_offsets[inst.index()] as usize..);
        for ((operand, &place), index) in operands.filter(|((_, place), _)| is_memory(**place)) {
            let explained = reasons.binary_search_by_key(&index, |&(operand, _)| operand);
            let kind = match operand.kind() {
                OperandKind::Use => Kind::StackUse,
                OperandKind::Def => Kind::StackDef,
            };
            charges.push(Charge {
                block,
                inst,
                position: Position::Within,
                kind,
                from: place,
                to: place,
                value: value_of(operand),
                is_dead: false,
                reason: explained.ok().map(|found| reasons[found].1),
                cost: kind.cost(outline, block),
            });
        }
    }
    charges
}

fn moves(outline: &Outline, grounds: &Grounds, placement: Option<&Placement>) -> Vec<Charge> {
    let problem = outline.problem;
    let output = placement.map_or(grounds.output, |placement| &placement.output);
    let moved = check::moved_values(problem, problem.env(), grounds.output);
    let mut block_of = vec![None; problem.num_insts()];
    for (block, inst) in outline.insts() {
        block_of[inst.index()] = Some(block);
    }
    let mut charges = Vec::new();
    let mut originals = grounds.output.edits.iter();
    for (index, &(at, ref edit @ Edit::Move { from, to })) in output.edits.iter().enumerate() {
        // A placement only drops edits, or takes their source away.
        let found = originals.any(
            |&(
                point,
                Edit::Move {
                    from: old,
                    to: target,
                },
            )| { (point, target) == (at, to) && (from.is_none() || old == from) },
        );
        assert!(found, "a placement adds no edit");
        let original = grounds.output.edits.len() - originals.len() - 1;
        let Some(block) = block_of[at.inst().index()] else {
            continue;
        };
        let remade = placement.and_then(|placement| placement.remade.get(&index).copied());
        let kind = match remade.and_then(|value| problem.constant(value)) {
            Some(bits) => Kind::Make(bits),
            None => Kind::Edit(MoveKind::of(edit, problem.env())),
        };
        charges.push(Charge {
            block,
            inst: at.inst(),
            position: match at.pos() {
                InstPosition::Before => Position::Before,
                InstPosition::After => Position::After,
            },
            kind,
            from,
            to,
            value: remade.or(moved[original].value),
            is_dead: remade.is_none() && !moved[original].is_read,
            reason: grounds.reasons.get(original).copied(),
            cost: kind.cost(outline, block),
        });
    }
    charges
}

/// Those of `charges` that stand at one position.
pub fn at(charges: &[Charge], inst: Inst, position: Position) -> &[Charge] {
    let key = |charge: &Charge| (charge.inst, charge.position);
    let rest = &charges[charges.partition_point(|charge| key(charge) < (inst, position))..];
    &rest[..rest.partition_point(|charge| key(charge) == (inst, position))]
}
