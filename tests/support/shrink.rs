//! Makes a failing function small. Every step takes something away and keeps the function well
//! formed, so one that had an allocation still has one.

use super::raw::{Raw, Weights};
use tracera::regalloc2::{Block, Operand, OperandConstraint, OperandKind, PRegSet, VReg};

/// Tries one change at one position. `None` if it does not apply there.
type Step = fn(Raw, usize) -> Option<Raw>;

/// How many places a step can be tried at.
type Count = fn(&Raw) -> usize;

/// The smallest function found that still `fails`.
pub fn shrink(mut raw: Raw, fails: impl Fn(&Raw) -> bool) -> Raw {
    let blocks: Count = |raw| raw.blocks.len();
    let insts: Count = |raw| raw.insts.len();
    let steps: [(Step, Count); 9] = [
        (drop_setting, |_| 8),
        (drop_edge, |raw| edges(raw).count()),
        (bypass_block, blocks),
        (drop_inst, insts),
        (drop_param, |raw| params(raw).count()),
        (drop_operand, |raw| operands(raw).count()),
        (relax_operand, |raw| operands(raw).count()),
        (drop_clobbers, insts),
        (drop_label, |raw| raw.labels.len()),
    ];
    let mut shrunk = true;
    while std::mem::take(&mut shrunk) {
        for (step, positions) in steps {
            for at in (0..positions(&raw)).rev() {
                let smaller = (at < positions(&raw)).then(|| step(raw.clone(), at));
                if let Some(smaller) = smaller.flatten().filter(&fails) {
                    (raw, shrunk) = (smaller, true);
                }
            }
        }
    }
    raw
}

fn pairs(lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = (usize, usize)> {
    let inner = |(outer, length)| (0..length).map(move |inner| (outer, inner));
    lengths.enumerate().flat_map(inner)
}

fn edges(raw: &Raw) -> impl Iterator<Item = (usize, usize)> {
    pairs(raw.blocks.iter().map(|block| block.succs.len()))
}

fn params(raw: &Raw) -> impl Iterator<Item = (usize, usize)> {
    pairs(raw.blocks.iter().map(|block| block.params.len()))
}

fn operands(raw: &Raw) -> impl Iterator<Item = (usize, usize)> {
    pairs(raw.insts.iter().map(|inst| inst.operands.len()))
}

fn drop_setting(mut raw: Raw, at: usize) -> Option<Raw> {
    let before = raw.problem();
    match at {
        0 => raw.weights = Weights::Unused,
        1 => raw.slot_sizes = [1; 3],
        2 => raw.slots_named_by_last = false,
        3 => raw.env.scratch_by_class = [None; 3],
        4 => raw.blocks.iter_mut().for_each(|block| block.cold = false),
        5 => raw = without_unreachable(&raw),
        6 => raw.derive_preds(),
        _ => raw.labels.clear(),
    }
    (raw.problem() != before).then_some(raw)
}

fn without_unreachable(raw: &Raw) -> Raw {
    let mut kept = raw.reverse_postorder();
    kept.sort_unstable();
    raw.rearranged(&kept, &kept)
}

fn drop_edge(mut raw: Raw, at: usize) -> Option<Raw> {
    let (block, edge) = edges(&raw).nth(at)?;
    let block = &mut raw.blocks[block];
    block.succs.remove(edge);
    block.args.remove(edge);
    let last = &mut raw.insts[block.insts.end as usize - 1];
    (last.is_branch, last.is_ret) = (!block.succs.is_empty(), block.succs.is_empty());
    Some(without_unreachable(&raw))
}

/// Removes a block that only jumps, unless its edge must stay split.
fn bypass_block(mut raw: Raw, at: usize) -> Option<Raw> {
    let block = raw.blocks[at].clone();
    let ([from], [to]) = (&block.preds[..], &block.succs[..]) else {
        return None;
    };
    let bare = |block: usize| {
        raw.insts[raw.blocks[block].insts.end as usize - 1]
            .operands
            .is_empty()
    };
    let merges = *to == raw.entry || raw.blocks[to.index()].preds.len() > 1;
    let plain_jump = raw.blocks[from.index()].succs.len() == 1 && bare(from.index());
    let empty = block.insts.len() == 1 && block.params.is_empty() && bare(at);
    if !empty || at == raw.entry.index() || from.index() == at || (merges && !plain_jump) {
        return None;
    }
    let from = &mut raw.blocks[from.index()];
    let edge = from.succs.iter().position(|&to| to == Block::new(at))?;
    (from.succs[edge], from.args[edge]) = (*to, block.args[0].clone());
    Some(without_unreachable(&raw))
}

fn drop_inst(mut raw: Raw, at: usize) -> Option<Raw> {
    if raw.insts[at].is_branch || raw.insts[at].is_ret {
        return None;
    }
    let inst = raw.insts.remove(at);
    let ranges = raw.blocks.iter_mut().map(|block| &mut block.insts);
    let bounds = ranges.flat_map(|range| [&mut range.start, &mut range.end]);
    let labels = raw.labels.iter_mut();
    for bound in bounds.chain(labels.flat_map(|label| [&mut label.1.0, &mut label.2.0])) {
        *bound -= u32::from(*bound as usize > at);
    }
    let defs = inst
        .operands
        .iter()
        .filter(|op| op.kind() == OperandKind::Def);
    Some(erase(raw, defs.map(|def| def.vreg()).collect()))
}

fn drop_param(raw: Raw, at: usize) -> Option<Raw> {
    let (block, index) = params(&raw).nth(at)?;
    let param = raw.blocks[block].params[index];
    Some(erase(raw, vec![param]))
}

fn drop_operand(mut raw: Raw, at: usize) -> Option<Raw> {
    let (inst, index) = operands(&raw).nth(at)?;
    let operand = raw.insts[inst].operands[index];
    if operand.kind() == OperandKind::Def {
        return Some(erase(raw, vec![operand.vreg()]));
    }
    remove_operand(&mut raw.insts[inst].operands, index);
    Some(raw)
}

fn relax_operand(mut raw: Raw, at: usize) -> Option<Raw> {
    let (inst, index) = operands(&raw).nth(at)?;
    let operand = &mut raw.insts[inst].operands[index];
    let in_register = match operand.constraint() {
        OperandConstraint::FixedReg(reg) => PRegSet::from(&raw.env).contains(reg),
        other => matches!(
            other,
            OperandConstraint::Limit(_) | OperandConstraint::Reuse(_)
        ),
    };
    *operand = constrained(*operand, OperandConstraint::Reg);
    in_register.then_some(raw)
}

fn drop_clobbers(mut raw: Raw, at: usize) -> Option<Raw> {
    let clobbers = std::mem::take(&mut raw.insts[at].clobbers);
    (clobbers != PRegSet::empty()).then_some(raw)
}

fn drop_label(mut raw: Raw, at: usize) -> Option<Raw> {
    raw.labels.remove(at);
    Some(raw)
}

fn constrained(operand: Operand, constraint: OperandConstraint) -> Operand {
    Operand::new(operand.vreg(), constraint, operand.kind(), operand.pos())
}

fn remove_operand(operands: &mut Vec<Operand>, index: usize) {
    operands.remove(index);
    for operand in operands {
        *operand = match operand.constraint() {
            OperandConstraint::Reuse(input) if input == index => {
                constrained(*operand, OperandConstraint::Any)
            }
            OperandConstraint::Reuse(input) if input > index => {
                constrained(*operand, OperandConstraint::Reuse(input - 1))
            }
            _ => continue,
        };
    }
}

/// Removes every mention of `values`, and of the parameters that they are passed to.
fn erase(mut raw: Raw, mut values: Vec<VReg>) -> Raw {
    while let Some(value) = values.pop() {
        raw.labels.retain(|label| label.0 != value);
        for inst in &mut raw.insts {
            while let Some(index) = inst.operands.iter().position(|op| op.vreg() == value) {
                remove_operand(&mut inst.operands, index);
            }
        }
        for (from, edge) in edges(&raw).collect::<Vec<_>>() {
            let params = raw.blocks[raw.blocks[from].succs[edge].index()]
                .params
                .clone();
            let args = &mut raw.blocks[from].args[edge];
            let pairs = params
                .iter()
                .zip(args.clone())
                .filter(|pair| *pair.0 != value);
            values.extend(
                pairs
                    .clone()
                    .filter(|pair| pair.1 == value)
                    .map(|pair| pair.0),
            );
            *args = pairs.map(|pair| pair.1).collect();
        }
        for block in &mut raw.blocks {
            block.params.retain(|&param| param != value);
        }
    }
    raw
}
