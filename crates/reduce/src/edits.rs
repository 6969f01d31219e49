//! The ways to shrink a sketch.
//!
//! Each edit offers its opportunities to a [`Choice`] in a fixed order and carries out those that
//! are taken. Every one makes the sketch strictly simpler, so repeating them ends. They try to keep
//! a valid function valid, but need not: an invalid one fails in another way and is thrown out.

use super::sketch::{Node, Op, Sketch};
use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::ops::Range;
use tracera::regalloc2::{Operand, OperandConstraint, OperandKind, PRegSet, VReg};

/// Takes a range of an edit's opportunities, and counts them all.
pub struct Choice {
    pub taken: Range<usize>,
    pub offered: usize,
}

impl Choice {
    fn take(&mut self) -> bool {
        self.offered += 1;
        self.taken.contains(&(self.offered - 1))
    }
}

pub type Edit = fn(&mut Sketch, &mut Choice);

/// Those that remove the most come first.
pub const EDITS: &[Edit] = &[
    drop_annotations,
    drop_unreachable,
    return_early,
    drop_edges,
    drop_insts,
    drop_values,
    merge_blocks,
    skip_empty_blocks,
    bypass_values,
    drop_operands,
    relax_constraints,
    drop_registers,
    renumber,
];

fn drop_annotations(sketch: &mut Sketch, choice: &mut Choice) {
    if !sketch.name.is_empty() && choice.take() {
        sketch.name = "";
    }
    let profiled =
        |node: &Node| node.count.is_some() || node.edges.iter().any(|e| e.probability.is_some());
    if sketch.nodes.iter().any(profiled) && choice.take() {
        sketch.nodes.iter_mut().for_each(|node| node.count = None);
        sketch.edges_mut().for_each(|edge| edge.probability = None);
    }
    if sketch.preds().iter().any(|preds| !preds.is_sorted()) && choice.take() {
        sketch.edges_mut().for_each(|edge| edge.rank = 0);
    }
    sketch.labels.retain(|_| !choice.take());
    for node in &mut sketch.nodes {
        node.cold = node.cold && !choice.take();
    }
}

fn reachable(sketch: &Sketch) -> Vec<bool> {
    let mut seen = vec![false; sketch.nodes.len()];
    let mut stack = vec![sketch.entry];
    while let Some(block) = stack.pop() {
        if seen.get(block) == Some(&false) {
            seen[block] = true;
            stack.extend(sketch.nodes[block].edges.iter().map(|edge| edge.to));
        }
    }
    seen
}

fn keep_blocks(sketch: &mut Sketch, keep: &[bool]) {
    let mut kept = 0;
    let numbers: Vec<_> = (keep.iter())
        .map(|&keep| {
            kept += usize::from(keep);
            keep.then(|| kept - 1)
        })
        .collect();
    let mut keep = keep.iter();
    sketch.nodes.retain(|_| keep.next() == Some(&true));
    // What was out of range, or is gone, ends up out of range.
    let number = |old: usize| numbers.get(old).copied().flatten().unwrap_or(kept);
    sketch.entry = number(sketch.entry);
    sketch
        .edges_mut()
        .for_each(|edge| edge.to = number(edge.to));
}

/// Runs `change`, then removes the blocks that it cut off.
fn pruning(sketch: &mut Sketch, change: impl FnOnce(&mut Sketch)) {
    let before = reachable(sketch);
    change(sketch);
    let after = reachable(sketch);
    let keep: Vec<_> = before
        .iter()
        .zip(after)
        .map(|(was, is)| is || !was)
        .collect();
    keep_blocks(sketch, &keep);
}

fn drop_unreachable(sketch: &mut Sketch, choice: &mut Choice) {
    let keep: Vec<_> = reachable(sketch)
        .into_iter()
        .map(|live| live || !choice.take())
        .collect();
    keep_blocks(sketch, &keep);
}

fn return_early(sketch: &mut Sketch, choice: &mut Choice) {
    pruning(sketch, |sketch| {
        for node in sketch.nodes.iter_mut().rev() {
            if !node.edges.is_empty() && choice.take() {
                node.edges.clear();
                if let Some(last) = node.ops.last_mut() {
                    (last.is_branch, last.is_ret) = (false, true);
                }
            }
        }
    });
}

fn drop_edges(sketch: &mut Sketch, choice: &mut Choice) {
    pruning(sketch, |sketch| {
        for node in sketch.nodes.iter_mut().filter(|node| node.edges.len() > 1) {
            let mut left = node.edges.len();
            node.edges.retain(|_| {
                let dropped = choice.take() && left > 1;
                left -= usize::from(dropped);
                !dropped
            });
        }
    });
}

fn defs(op: &Op) -> impl Iterator<Item = VReg> {
    let defs = op
        .operands
        .iter()
        .filter(|operand| operand.kind() == OperandKind::Def);
    defs.map(|operand| operand.vreg())
}

fn with_constraint(operand: Operand, constraint: OperandConstraint) -> Operand {
    Operand::new(operand.vreg(), constraint, operand.kind(), operand.pos())
}

/// Keeps some operands, and points each `Reuse` at its input's new position.
fn retain_operands(op: &mut Op, mut keep: impl FnMut(Operand) -> bool) {
    let old = take(&mut op.operands);
    let kept: Vec<_> = (0..old.len()).filter(|&index| keep(old[index])).collect();
    op.operands
        .extend(kept.iter().map(|&index| match old[index].constraint() {
            OperandConstraint::Reuse(input) if input < old.len() => {
                let input = kept.binary_search(&input);
                with_constraint(
                    old[index],
                    input.map_or(OperandConstraint::Reg, OperandConstraint::Reuse),
                )
            }
            _ => old[index],
        }));
}

/// Removes every mention of the `gone` values, and of the parameters that they are passed to.
fn erase(sketch: &mut Sketch, mut work: Vec<VReg>) {
    let params: Vec<_> = sketch
        .nodes
        .iter()
        .map(|node| node.params.clone())
        .collect();
    let params_of = |block: usize| params.get(block).into_iter().flatten();
    let mut feeds: HashMap<VReg, Vec<VReg>> = HashMap::new();
    for edge in sketch.edges_mut() {
        for (&arg, &param) in edge.args.iter().zip(params_of(edge.to)) {
            feeds.entry(arg).or_default().push(param);
        }
    }
    let mut gone = HashSet::new();
    while let Some(value) = work.pop() {
        gone.insert(value);
        work.extend(feeds.remove(&value).unwrap_or_default());
    }
    for node in &mut sketch.nodes {
        node.params.retain(|param| !gone.contains(param));
        for op in &mut node.ops {
            retain_operands(op, |operand| !gone.contains(&operand.vreg()));
        }
        for edge in &mut node.edges {
            let mut params = params_of(edge.to);
            edge.args
                .retain(|arg| !gone.contains(params.next().unwrap_or(arg)));
        }
    }
    sketch.labels.retain(|label| !gone.contains(&label.0));
}

fn drop_insts(sketch: &mut Sketch, choice: &mut Choice) {
    let mut gone = Vec::new();
    for node in &mut sketch.nodes {
        let last = node.ops.pop();
        for op in node.ops.extract_if(.., |_| choice.take()) {
            gone.extend(defs(&op));
        }
        node.ops.extend(last);
    }
    erase(sketch, gone);
}

fn drop_values(sketch: &mut Sketch, choice: &mut Choice) {
    let nodes = sketch.nodes.iter();
    let values = nodes.flat_map(|node| {
        node.params
            .iter()
            .copied()
            .chain(node.ops.iter().flat_map(defs))
    });
    let gone = values.filter(|_| choice.take()).collect();
    erase(sketch, gone);
}

/// Renames values, following chains of `aliases` up to a cycle.
fn substitute(sketch: &mut Sketch, aliases: Vec<(VReg, VReg)>) {
    let mut parents: HashMap<VReg, VReg> = HashMap::new();
    let root = |parents: &HashMap<VReg, VReg>, value| {
        std::iter::successors(Some(value), |value| parents.get(value).copied())
            .last()
            .unwrap_or(value)
    };
    for (old, new) in aliases {
        let new = root(&parents, new);
        if old != new && old.class() == new.class() {
            parents.entry(old).or_insert(new);
        }
    }
    sketch.rename(|value| root(&parents, value));
}

/// Appends a block to its only predecessor.
fn merge_blocks(sketch: &mut Sketch, choice: &mut Choice) {
    let preds = sketch.preds();
    let mut keep = vec![true; sketch.nodes.len()];
    let mut aliases = Vec::new();
    for block in 0..sketch.nodes.len() {
        while let [edge] = &sketch.nodes[block].edges[..]
            && (edge.to != block && edge.to != sketch.entry)
            && preds.get(edge.to).is_some_and(|preds| preds.len() == 1)
            && choice.take()
        {
            let edge = edge.clone();
            keep[edge.to] = false;
            let next = take(&mut sketch.nodes[edge.to]);
            aliases.extend(next.params.into_iter().zip(edge.args));
            let node = &mut sketch.nodes[block];
            node.ops
                .pop_if(|last| last.operands.is_empty() && last.clobbers == PRegSet::empty());
            if let Some(last) = node.ops.last_mut() {
                last.is_branch = false;
            }
            node.ops.extend(next.ops);
            node.edges = next.edges;
        }
    }
    keep_blocks(sketch, &keep);
    substitute(sketch, aliases);
}

/// Sends jumps to a block that only jumps straight on to its successor.
fn skip_empty_blocks(sketch: &mut Sketch, choice: &mut Choice) {
    pruning(sketch, |sketch| {
        let preds = sketch.preds();
        let entry = sketch.entry;
        for block in (0..sketch.nodes.len()).filter(|&block| block != entry) {
            let node = &sketch.nodes[block];
            let only_jumps_in = preds[block]
                .iter()
                .all(|pred| sketch.nodes[pred.index()].edges.len() == 1);
            if let ([onward], [_]) = (&node.edges[..], &node.ops[..])
                && (onward.to != block && only_jumps_in && !preds[block].is_empty())
                && choice.take()
            {
                let (onward, params) = (onward.clone(), node.params.clone());
                for pred in &preds[block] {
                    let edge = &mut sketch.nodes[pred.index()].edges[0];
                    if edge.to == block {
                        let passed: HashMap<_, _> =
                            params.iter().zip(take(&mut edge.args)).collect();
                        edge.args = onward
                            .args
                            .iter()
                            .map(|arg| *passed.get(arg).unwrap_or(arg))
                            .collect();
                        edge.to = onward.to;
                    }
                }
            }
        }
    });
}

/// Removes an instruction, and lets the users of its result take one of its inputs instead.
fn bypass_values(sketch: &mut Sketch, choice: &mut Choice) {
    let mut aliases = Vec::new();
    for node in &mut sketch.nodes {
        let last = node.ops.pop();
        node.ops.retain(|op| {
            let input = |def: VReg| {
                let mut uses = op.operands.iter().filter(|operand| {
                    operand.kind() == OperandKind::Use
                        && operand.as_fixed_nonallocatable().is_none()
                });
                Some((
                    def,
                    uses.find(|operand| operand.class() == def.class())?.vreg(),
                ))
            };
            match defs(op).map(input).collect::<Option<Vec<_>>>() {
                Some(pairs) if !pairs.is_empty() && choice.take() => {
                    aliases.extend(pairs);
                    false
                }
                _ => true,
            }
        });
        node.ops.extend(last);
    }
    substitute(sketch, aliases);
}

fn drop_operands(sketch: &mut Sketch, choice: &mut Choice) {
    for op in sketch.ops_mut() {
        retain_operands(op, |_| !choice.take());
        if op.clobbers != PRegSet::empty() && choice.take() {
            op.clobbers = PRegSet::empty();
        }
    }
}

fn relax_constraints(sketch: &mut Sketch, choice: &mut Choice) {
    for operand in sketch.ops_mut().flat_map(|op| &mut op.operands) {
        let plain = match operand.kind() {
            OperandKind::Def => Operand::reg_def(operand.vreg()),
            OperandKind::Use => Operand::reg_use(operand.vreg()),
        };
        if *operand != plain && operand.as_fixed_nonallocatable().is_none() && choice.take() {
            *operand = plain;
        }
    }
}

/// With fewer registers, fewer values are needed to make the same pressure.
fn drop_registers(sketch: &mut Sketch, choice: &mut Choice) {
    let env = &mut sketch.env;
    let mut gone = PRegSet::empty();
    for set in env
        .preferred_regs_by_class
        .iter_mut()
        .chain(&mut env.non_preferred_regs_by_class)
    {
        gone.union_from(set.into_iter().filter(|_| choice.take()).collect());
        set.intersect_from(gone.invert());
    }
    for scratch in &mut env.scratch_by_class {
        scratch.take_if(|_| choice.take());
    }
    env.fixed_stack_slots.retain(|_| !choice.take());
    sketch
        .ops_mut()
        .for_each(|op| op.clobbers.intersect_from(gone.invert()));
}

/// Numbers values in order of appearance.
fn renumber(sketch: &mut Sketch, choice: &mut Choice) {
    let mut renumbered = sketch.clone();
    let mut numbers = HashMap::new();
    renumbered.rename(|value| {
        let next = numbers.len();
        VReg::new(*numbers.entry(value.vreg()).or_insert(next), value.class())
    });
    renumbered.num_values = numbers.len();
    if (renumbered.num_values != sketch.num_values || renumbered.nodes != sketch.nodes)
        && choice.take()
    {
        *sketch = renumbered;
    }
}
