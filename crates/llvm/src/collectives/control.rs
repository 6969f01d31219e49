//! Control dependence on the live edges: which branches decide whether a block runs.
//!
//! These are its post-dominance frontier. Iterating that gives every branch that can make a rank
//! skip the block.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::Values;
use super::flow::Flow;
use super::graph::{Dominators, Edges, components, reach, reversed};
use super::program::{Block, Node, Program};

/// Through how many of the joins under a branch, and to how many values, an input is traced back.
const MAX_TRACED: usize = 32;

pub struct Control {
    post: Dominators,
    /// The blocks that depend directly on a branch.
    pub dependents: Edges<Block>,
}

impl Control {
    pub fn new(program: &Program, flow: &Flow, values: &Values) -> Self {
        let exits: Vec<_> = flow
            .bottom_up
            .iter()
            .flatten()
            .map(|&f| program.functions[f].exit())
            .collect();
        let mut forward = values.successors.clone();
        let mut backward = reversed(&forward);

        // A loop without a way out gets one at its head, and so does a dead end.
        let mut gets_out = SecondaryMap::new();
        reach(&backward, exits.iter().copied(), &mut gets_out);
        let mut trapped = Edges::new();
        let is_trapped = |&block: &Block| values.is_live[block] && !gets_out[block];
        let blocks: Vec<_> = program.blocks.keys().filter(is_trapped).collect();
        for &block in &blocks {
            trapped[block] = forward[block].clone();
        }
        for members in components(&trapped, blocks.into_iter()) {
            let head = members
                .into_iter()
                .min_by_key(|&block| flow.dominators.rank[block]);
            if let Some(head) = head.filter(|&head| !gets_out[head]) {
                let exit = program.functions[program.blocks[head].function].exit();
                forward[head].push(exit);
                backward[exit].push(head);
                reach(&backward, [head], &mut gets_out);
            }
        }

        let post = Dominators::new(&exits, &backward, &forward);
        Self {
            dependents: reversed(&post.frontier),
            post,
        }
    }

    /// The branches on which `block` depends directly.
    pub fn deciders(&self, block: Block) -> &[Block] {
        &self.post.frontier[block]
    }

    /// The first block that all arms of `branch` reach.
    pub fn meeting(&self, branch: Block) -> Option<Block> {
        self.post.parent[branch]
    }

    /// Makes each guard depend on the tests that decide whether its block runs.
    pub fn connect_guards(&self, values: &mut Values) {
        let mut work: Vec<_> = values
            .guards
            .iter()
            .map(|(&block, &guard)| (block, guard))
            .collect();
        while let Some((block, guard)) = work.pop() {
            for &branch in self.deciders(block) {
                let outer = *values.guards.entry(branch).or_insert_with(|| {
                    work.push((branch, values.terms.merge()));
                    work[work.len() - 1].1
                });
                for input in values.tests[branch].into_iter().chain([outer]) {
                    values.terms.add_input(guard, input);
                }
            }
        }
    }

    /// Where paths from the arms of `branch` join, in reverse postorder: the iterated dominance frontier
    /// of the arms, up to the meeting. Each has the indices of its predecessors that the arms reach.
    fn joins_under(&self, branch: Block, flow: &Flow, values: &Values) -> Vec<(Block, Vec<usize>)> {
        let (tree, meeting) = (&flow.dominators, self.meeting(branch));
        // For each join, the ranges of the preorder from which the arms reach it.
        let mut joins = BTreeMap::<Block, Vec<(u32, u32)>>::new();
        let mut work = values.successors[branch].to_vec();
        while let Some(source) = work.pop() {
            let (start, end) = tree.span[source];
            let beyond = meeting.filter(|&meeting| tree.dominates(source, meeting));
            let (skip_start, skip_end) = beyond.map_or((end, end), |meeting| tree.span[meeting]);
            let ranges = [(start, skip_start), (skip_end, end)];
            for &join in &tree.frontier[source] {
                let is_inside = |&from: &Block| {
                    let position = tree.span[from].0;
                    values.is_live[from]
                        && ranges
                            .iter()
                            .any(|range| (range.0..range.1).contains(&position))
                };
                if Some(join) != meeting && !flow.predecessors[join].iter().any(is_inside) {
                    continue;
                }
                let known = joins.entry(join).or_default();
                if known.is_empty() && Some(join) != meeting {
                    work.push(join);
                }
                known.extend(ranges);
            }
        }

        let mut joins: Vec<(Block, Vec<usize>)> = joins
            .into_iter()
            .map(|(block, ranges)| {
                let from = &values.joins[block].from;
                let index = |position| from.partition_point(|&from| tree.span[from].0 < position);
                (
                    block,
                    ranges
                        .iter()
                        .flat_map(|range| index(range.0)..index(range.1))
                        .collect(),
                )
            })
            .collect();
        joins.sort_unstable_by_key(|join| tree.rank[join.0]);
        joins
    }

    /// Tells `found` of each merge whose value `branch` chooses, among those for which `wanted` holds,
    /// and of the inputs that it chooses among.
    ///
    /// A merge is chosen if the paths from the arms bring it different inputs, or if it heads a loop
    /// that some ranks leave by this branch while others go round again. An input that was itself
    /// joined on the way counts as what the paths from this branch brought there.
    pub fn chosen_by(
        &self,
        branch: Block,
        flow: &Flow,
        values: &Values,
        users: &Edges<Node>,
        wanted: impl Fn(Node) -> bool,
        mut found: impl FnMut(Node, &[Node]),
    ) {
        let (tree, meeting) = (&flow.dominators, self.meeting(branch));
        let joins = self.joins_under(branch, flow, values);

        // The optimiser makes a `continue` into an inner loop, whose head is then the meeting. The
        // head of the outer loop is only a stop on the way there, for merges that have no other use.
        let inner = meeting.filter(|&meeting| tree.dominates(meeting, branch));
        let encloses = |join: &&(Block, Vec<usize>)| {
            inner.is_some_and(|inner| join.0 != inner && tree.dominates(join.0, inner))
        };
        let mut stops = FxHashMap::<Node, Vec<Node>>::default();
        if let Some(((outer, indices), inner)) = joins.iter().rfind(encloses).zip(inner) {
            let heirs: FxHashSet<_> = values.joins[inner]
                .merges
                .iter()
                .map(|merge| merge.0)
                .collect();
            for (merge, inputs) in &values.joins[*outer].merges {
                if users[*merge].iter().all(|user| heirs.contains(user)) {
                    stops.insert(*merge, indices.iter().map(|&index| inputs[index]).collect());
                }
            }
        }

        let mut brought = Vec::new();
        for (position, (block, indices)) in joins.iter().enumerate() {
            let is_left_early = Some(*block) != meeting && tree.dominates(*block, branch);
            for (merge, inputs) in values.joins[*block]
                .merges
                .iter()
                .filter(|merge| wanted(merge.0) && !values.idle.contains(&merge.0))
            {
                brought.clear();
                for &index in indices {
                    let enters = Some(*block) == inner
                        && !flow.goes_back(values.joins[*block].from[index], *block);
                    match stops.get(&inputs[index]).filter(|_| enters) {
                        Some(earlier) => brought.extend(earlier),
                        None => brought.push(inputs[index]),
                    }
                }
                let differ = |brought: &[Node]| brought.iter().any(|&other| other != brought[0]);
                for (earlier, indices) in joins[..position].iter().rev().take(MAX_TRACED) {
                    if !differ(&brought) || brought.len() > MAX_TRACED {
                        break;
                    }
                    for input in std::mem::take(&mut brought) {
                        match values
                            .brought
                            .get(&(*earlier, input))
                            .filter(|_| !indices.is_empty())
                        {
                            Some(inputs) => {
                                brought.extend(indices.iter().map(|&index| inputs[index]))
                            }
                            None => brought.push(input),
                        }
                    }
                    brought.sort_unstable();
                    brought.dedup();
                }
                if differ(&brought)
                    || is_left_early
                        && !stops.contains_key(merge)
                        && brought.first().is_some_and(|first| first != merge)
                {
                    found(*merge, &brought);
                }
            }
        }
    }
}
