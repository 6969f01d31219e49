//! Marks random functions, and runs their placements under a collector that moves everything.
//!
//! The run shares nothing with the checker, so each is a second opinion on the other.

use super::dice::Dice;
use super::raw::Raw;
use super::{caught, judge};
use std::collections::{BTreeMap, BTreeSet};
use tracera::check::check_placement;
use tracera::jit::Placement;
use tracera::lir::Problem;
use tracera::regalloc2::{
    Allocation, Block, Edit, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos,
    Output, PRegSet, ProgPoint, RegClass, VReg,
};
use tracera::{Allocator, Options};

/// Adds state to some instructions of `raw`, turns others into constants, and marks the problem.
pub fn mark(dice: &mut Dice, raw: &mut Raw) -> Problem {
    raw.labels.clear();
    let [constant, safepoint, state] = [(); 3].map(|()| dice.pick(&[3, 0, 2, 8]));
    let (mut constants, mut safepoints, mut states) = (BTreeSet::new(), Vec::new(), Vec::new());
    let mut values = BTreeSet::new();
    for block in &raw.blocks {
        let mut seen = block.params.clone();
        for index in block.insts.clone() {
            let inst = &mut raw.insts[index as usize];
            let of_kind = |kind| {
                let named = inst
                    .operands
                    .iter()
                    .filter(|op| op.as_fixed_nonallocatable().is_none());
                named
                    .filter(|op| op.kind() == kind)
                    .map(|op| op.vreg())
                    .collect::<Vec<_>>()
            };
            let (uses, defs) = (of_kind(OperandKind::Use), of_kind(OperandKind::Def));
            let is_last = index + 1 == block.insts.end;
            seen.extend(uses);
            if defs.len() == 1 && !is_last && dice.one_in(constant) {
                inst.operands = vec![Operand::reg_def(defs[0])];
                inst.clobbers = PRegSet::empty();
                constants.insert(defs[0]);
            } else {
                safepoints.extend(dice.one_in(safepoint).then_some(Inst(index)));
                if !seen.is_empty() && !inst.operands.is_empty() && dice.one_in(state) {
                    let count = 1 + dice.small(8);
                    let named = (0..count).map(|_| late_use(dice.pick(&seen)));
                    inst.operands.extend(named);
                    states.push((Inst(index), count));
                }
            }
            values.extend(&defs);
            seen.extend(defs);
        }
        values.extend(&block.params);
    }

    let mut problem = raw.problem();
    let share = dice.pick(&[2, 1, 4]);
    values.retain(|value: &VReg| value.class() == RegClass::Int && dice.one_in(share));
    spread(raw, &constants, &mut values);
    values
        .into_iter()
        .for_each(|value| problem.mark_reference(value));
    for value in constants {
        problem.mark_constant(value, dice.pick(&[0, 7, u64::MAX, 1 << 63, 1 << 20]));
    }
    for inst in safepoints {
        problem.mark_safepoint(inst).unwrap();
    }
    for (inst, count) in states {
        problem.mark_state(inst, count).unwrap();
    }
    problem
}

fn late_use(value: VReg) -> Operand {
    Operand::new(
        value,
        OperandConstraint::Any,
        OperandKind::Use,
        OperandPos::Late,
    )
}

/// Makes both or neither of each parameter and its argument a reference.
fn spread(raw: &Raw, constants: &BTreeSet<VReg>, references: &mut BTreeSet<VReg>) {
    let edges = raw
        .blocks
        .iter()
        .flat_map(|block| block.succs.iter().zip(&block.args));
    let pairs = edges.flat_map(|(to, args)| args.iter().zip(&raw.blocks[to.index()].params));
    let pairs = pairs.filter(|(arg, _)| !constants.contains(arg));
    loop {
        let before = references.len();
        for (arg, param) in pairs.clone() {
            if references.contains(arg) || references.contains(param) {
                references.extend([arg, param]);
            }
        }
        if references.len() == before {
            return;
        }
    }
}

/// Allocates `problem`, which may misuse its marks or be malformed. If it is not refused, the
/// placement must satisfy [`judge_output`].
pub fn judge(
    dice: &mut Dice,
    problem: &Problem,
    options: &Options,
) -> Result<Option<Placement>, String> {
    caught(|| {
        let mut allocator = Allocator::new(options.clone());
        match judge::run(&mut allocator, problem) {
            Ok(output) => judge_output(dice, problem, output.clone()),
            Err(_) => Ok(None),
        }
    })
}

/// `output` is valid. Unless the marks are misused, its placement must pass the checker and run.
pub fn judge_output(
    dice: &mut Dice,
    problem: &Problem,
    output: Output,
) -> Result<Option<Placement>, String> {
    let Ok(placement) = Placement::new(problem, output) else {
        return Ok(None);
    };
    check_placement(problem, &placement).map_err(|error| format!("checker: {error}"))?;
    (0..3).try_for_each(|_| run(dice, problem, &placement))?;
    Ok(Some(placement))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Datum {
    Constant(VReg),
    /// The result of an instruction, by the step that made it and by its name.
    Number(usize, VReg),
    /// The same for a reference, and the number of collections that its address has seen.
    Object(usize, VReg, usize),
}

struct Machine<'a> {
    problem: &'a Problem,
    placement: &'a Placement,
    places: BTreeMap<Allocation, Datum>,
    /// What each value should be, but for the count in an `Object`.
    values: BTreeMap<VReg, Datum>,
    /// The constants that have become the value of a parameter.
    passed: BTreeSet<VReg>,
    collections: usize,
    steps: usize,
}

/// Follows one random path.
fn run(dice: &mut Dice, problem: &Problem, placement: &Placement) -> Result<(), String> {
    let mut machine = Machine {
        problem,
        placement,
        places: BTreeMap::new(),
        values: BTreeMap::new(),
        passed: BTreeSet::new(),
        collections: 0,
        steps: 0,
    };
    for block in (0..problem.num_blocks()).map(Block::new) {
        for succ in 0..problem.block_succs(block).len() {
            let branch = problem.block_insns(block).last();
            machine
                .passed
                .extend(problem.branch_blockparams(block, branch, succ));
        }
    }
    let mut block = problem.entry_block();
    for _ in 0..40 {
        machine.block(block)?;
        let (succs, branch) = (
            problem.block_succs(block),
            problem.block_insns(block).last(),
        );
        let choice = dice.below(succs.len());
        let Some(&next) = succs.get(choice) else {
            break;
        };
        let args = problem.branch_blockparams(block, branch, choice).iter();
        let args: Vec<Datum> = args.map(|arg| machine.values[arg]).collect();
        machine
            .values
            .extend(problem.block_params(next).iter().copied().zip(args));
        block = next;
    }
    Ok(())
}

impl Machine<'_> {
    fn block(&mut self, block: Block) -> Result<(), String> {
        let (insts, edits) = (
            self.problem.block_insns(block),
            &self.placement.output.edits,
        );
        let mut next = edits.partition_point(|edit| edit.0 < ProgPoint::before(insts.first()));
        insts.iter().try_for_each(|inst| {
            while let Some(&(point, Edit::Move { from, to })) = edits.get(next)
                && point <= ProgPoint::before(inst)
            {
                let made = self
                    .placement
                    .remade
                    .get(&next)
                    .map(|&value| Datum::Constant(value));
                match made.or(self.places.get(&from).copied()) {
                    Some(Datum::Constant(value))
                        if from.is_stack() && !self.passed.contains(&value) =>
                    {
                        return Err(format!("inst{}: the constant {value} is reloaded", inst.0));
                    }
                    Some(datum) => self.places.insert(to, datum),
                    None => self.places.remove(&to),
                };
                next += 1;
            }
            self.inst(inst)
                .map_err(|why| format!("inst{}: {why}", inst.0))
        })
    }

    fn inst(&mut self, inst: Inst) -> Result<(), String> {
        let operands = self.problem.inst_operands(inst).iter().copied();
        let operands = operands.zip(self.placement.output.inst_allocs(inst).iter().copied());
        let operands = operands.filter(|(op, _)| op.as_fixed_nonallocatable().is_none());
        let (uses, defs): (Vec<_>, Vec<_>) =
            operands.partition(|(op, _)| op.kind() == OperandKind::Use);
        uses.iter()
            .try_for_each(|&(op, place)| self.read(op.vreg(), place))?;
        for reg in self.problem.inst_clobbers(inst) {
            self.places.remove(&Allocation::reg(reg));
        }
        if self.problem.is_safepoint(inst) {
            self.collect(inst)?;
        }
        let mut late = uses.iter().filter(|(op, _)| op.pos() == OperandPos::Late);
        late.try_for_each(|&(op, place)| self.read(op.vreg(), place))?;
        self.steps += 1;
        for (op, place) in defs {
            let datum = match op.vreg() {
                value if self.problem.constant(value).is_some() => Datum::Constant(value),
                value if self.problem.is_reference(value) => {
                    Datum::Object(self.steps, value, self.collections)
                }
                value => Datum::Number(self.steps, value),
            };
            self.values.insert(op.vreg(), datum);
            self.places
                .extend(place.is_some().then_some((place, datum)));
        }
        Ok(())
    }

    fn collect(&mut self, inst: Inst) -> Result<(), String> {
        for place in self.placement.references_at(inst) {
            match self.places.get_mut(&place) {
                Some(Datum::Object(.., seen)) if *seen == self.collections => *seen += 1,
                Some(Datum::Constant(_)) => {}
                other => return Err(format!("the collector finds {other:?} in {place}")),
            }
        }
        self.collections += 1;
        Ok(())
    }

    fn read(&self, value: VReg, place: Allocation) -> Result<(), String> {
        let wanted = match self.values[&value] {
            Datum::Object(step, name, _) => Datum::Object(step, name, self.collections),
            other => other,
        };
        match self.places.get(&place) {
            None if place.is_none() && wanted == Datum::Constant(value) => Ok(()),
            Some(&found) if found == wanted => Ok(()),
            found => Err(format!(
                "{value} is {wanted:?}, but {place} holds {found:?}"
            )),
        }
    }
}
