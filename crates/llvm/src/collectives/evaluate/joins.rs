//! The value of a parameter or a cell where paths meet.
//!
//! In order of preference it is: the one value that all paths bring; the output of a collective
//! that each path calls; a selection by the conditions on the way; or a merge, which hides them.
//!
//! The optimiser lets paths from different branches share their last blocks. A value that was joined
//! on the way is therefore taken back to what the path in question brought to that join.

use rustc_hash::FxHashMap;

use super::{Evaluator, Join, Values};
use crate::collectives::graph::Edges;
use crate::collectives::op::{Op, Relation};
use crate::collectives::program::*;

/// How many blocks are followed to turn a join into selections. A switch counts `SWITCH_COST` for
/// each case, which also bounds the recursion.
const GATE_BUDGET: usize = 256;
const SWITCH_COST: usize = 12;
/// The most calls of one collective, on different paths, that are seen to be one.
const MAX_TWINS: usize = 16;

/// How the conditions after a join's dominator pick the edge that reaches the join.
enum Gate<'p> {
    /// The arrival with this index, by way of these earlier joins and arrivals at them.
    Arrival(usize, Vec<(Block, usize)>),
    /// The second gate if the node has the value, and otherwise the third.
    Choice(Node, i64, (Block, &'p Place), Box<[Gate<'p>; 2]>),
    /// This path goes elsewhere.
    Elsewhere,
}

/// Fills in [`Values::idle`]. The optimiser makes such merges when it loads a variable again on some
/// paths through a loop.
pub fn find_idle_merges(values: &mut Values) {
    let merges = || values.joins.values().flat_map(|join| &join.merges);
    // What reaches each merge from other nodes. `Some(None)` stands for several values.
    let mut sources: FxHashMap<Node, Option<Option<Node>>> =
        merges().map(|merge| (merge.0, None)).collect();
    let (mut users, mut work) = (Edges::new(), Vec::new());
    for (merge, inputs) in merges() {
        for &input in inputs {
            match sources.contains_key(&input) {
                true => users[input].push(*merge),
                false => work.push((*merge, Some(input))),
            }
        }
    }
    while let Some((merge, source)) = work.pop() {
        let known = sources.entry(merge).or_default();
        let new = source.filter(|_| known.is_none_or(|known| known == source));
        if known.replace(new) != Some(new) {
            work.extend(users[merge].iter().map(|&user| (user, new)));
        }
    }
    values.idle = sources
        .into_iter()
        .filter_map(|(merge, source)| source?.map(|_| merge))
        .collect();
}

impl<'p> Evaluator<'p> {
    /// Gives the parameters and the cells of the current block their values.
    pub(super) fn enter(&mut self) {
        let block = self.block;
        if block == self.program.functions[self.current_function()].entry() {
            return;
        }
        let (params, cells) = (
            &self.program.blocks[block].params,
            &self.memory.merges[block],
        );
        let is_loop = self.flow.heads_loop(block);
        let arrivals = if is_loop {
            Vec::new()
        } else {
            std::mem::take(&mut self.arrivals[block])
        };
        let from: Vec<_> = arrivals.iter().map(|arrival| arrival.0).collect();
        let (mut merges, mut gate) = (Vec::new(), None);

        for slot in 0..params.len() + cells.len() {
            let inputs: Vec<_> = arrivals.iter().map(|arrival| arrival.1[slot]).collect();
            let mut value = inputs
                .first()
                .copied()
                .filter(|first| inputs.iter().all(|input| input == first));
            if value.is_none() && !is_loop {
                let gate = gate.get_or_insert_with(|| {
                    self.gate(
                        self.flow.dominators.parent[block]?,
                        &from,
                        Vec::new(),
                        &mut { GATE_BUDGET },
                    )
                });
                value = self.twin(&inputs, gate.as_ref()).or_else(|| {
                    let selected = gate.as_ref().and_then(|gate| self.through(gate, &inputs));
                    let joined = selected.unwrap_or_else(|| {
                        merges.push((self.out.terms.intern(Op::Merge, 0, &inputs), inputs.clone()));
                        merges[merges.len() - 1].0
                    });
                    self.out.brought.insert((block, joined), inputs);
                    Some(joined)
                });
            }
            let value = value.unwrap_or_else(|| {
                merges.push((self.out.terms.merge(), Vec::new()));
                merges[merges.len() - 1].0
            });
            match params.get(slot) {
                Some(&param) => self.vars[param] = Some(value),
                None => self.write(cells[slot - params.len()], value),
            }
        }
        if !merges.is_empty() || gate.is_some() {
            self.out.joins[block] = Join { from, merges };
        }
    }

    /// Gives the merges at the head of a loop their inputs, once the whole loop has been visited.
    pub(super) fn close_loop(&mut self, block: Block) {
        for (from, inputs) in std::mem::take(&mut self.arrivals[block]) {
            let join = &mut self.out.joins[block];
            join.from.push(from);
            for ((merge, known), input) in join.merges.iter_mut().zip(inputs) {
                known.push(input);
                self.out.terms.add_input(*merge, input);
            }
        }
    }

    /// The gate from `block` on. None if a loop or too much lies on the way.
    fn gate(
        &self,
        mut block: Block,
        from: &[Block],
        mut way: Vec<(Block, usize)>,
        budget: &mut usize,
    ) -> Option<Gate<'p>> {
        let (test, switch) = loop {
            *budget = budget.checked_sub(1)?;
            let data = &self.program.blocks[block];
            block = match (&data.end, &self.out.successors[block][..]) {
                (&End::Jump(to, _), _) if to == self.block => {
                    return from
                        .iter()
                        .position(|&other| other == block)
                        .map(|index| Gate::Arrival(index, way));
                }
                (&End::Jump(to, _), _) if self.flow.goes_back(block, to) => return None,
                (&End::Jump(to, _), _) | (_, &[to]) => {
                    let arrival = self.out.joins[to]
                        .from
                        .iter()
                        .take(GATE_BUDGET)
                        .position(|&other| other == block);
                    way.extend(arrival.map(|index| (to, index)));
                    to
                }
                (End::Switch(switch), _) => break (self.out.tests[block]?, &**switch),
                _ => return Some(Gate::Elsewhere),
            };
        };
        *budget = budget.checked_sub(SWITCH_COST * switch.cases.len())?;
        let mut arm = |to| match self.out.successors[block].contains(&to) {
            true => self.gate(to, from, way.clone(), budget),
            false => Some(Gate::Elsewhere),
        };
        let mut gate = arm(switch.default)?;
        for &(label, to) in &switch.cases {
            gate = Gate::Choice(
                test,
                label,
                (block, &switch.place),
                Box::new([arm(to)?, gate]),
            );
        }
        Some(gate)
    }

    fn through(&mut self, gate: &Gate<'_>, inputs: &[Node]) -> Option<Node> {
        match *gate {
            Gate::Arrival(index, ref way) => {
                let before = |value, &(join, index): &(Block, usize)| {
                    self.out
                        .brought
                        .get(&(join, value))
                        .map_or(value, |inputs| inputs[index])
                };
                Some(way.iter().rev().fold(inputs[index], before))
            }
            Gate::Elsewhere => None,
            Gate::Choice(test, label, place, ref arms) => {
                let (equal, other) = (
                    self.through(&arms[0], inputs),
                    self.through(&arms[1], inputs),
                );
                let (Some(equal), Some(other)) = (equal, other) else {
                    return equal.or(other);
                };
                if label == 0 {
                    return Some(self.select(test, other, equal, 0, place));
                }
                let label = self.out.terms.int(label);
                let test = self
                    .out
                    .terms
                    .make(Op::Compare(Relation::Equal), 1, &[test, label]);
                Some(self.select(test, equal, other, 0, place))
            }
        }
    }

    /// If the inputs are the outputs of one collective, called on paths that exclude each other,
    /// the ranks make those calls together and it does not matter which path each takes.
    fn twin(&mut self, inputs: &[Node], gate: Option<&Gate<'_>>) -> Option<Node> {
        let mut first = self.out.terms[*inputs.first()?].clone();
        let mut calls: Vec<(Node, Block)> = Vec::new();
        for &input in inputs {
            let (block, term) = (*self.out.made_in.get(&input)?, &self.out.terms[input]);
            if calls.iter().any(|call| call.0 == input) {
                continue;
            }
            let tree = &self.flow.dominators;
            let in_a_row = |call: &(Node, Block)| {
                tree.dominates(call.1, block) || tree.dominates(block, call.1)
            };
            if term.op != first.op
                || term.args[0] != first.args[0]
                || calls.len() == MAX_TWINS
                || calls.iter().any(in_a_row)
            {
                return None;
            }
            calls.push((input, block));
        }
        if let Op::Created(_) = first.op {
            let colours: Vec<_> = inputs
                .iter()
                .map(|&input| self.out.terms[input].args[1])
                .collect();
            let colour = gate.and_then(|gate| self.through(gate, &colours));
            first.args[1] = colour.unwrap_or_else(|| self.out.terms.intern(Op::PerRank, 0, &[]));
        }
        let twin = self.out.terms.intern(first.op, 0, &first.args);
        self.out.made_in.insert(twin, self.block);
        Some(twin)
    }
}
