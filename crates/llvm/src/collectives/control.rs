//! Control dependence on the live edges: which branches decide whether a block runs.
//!
//! These are its post-dominance frontier. Iterating that gives every branch that can make a rank
//! skip the block.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::evaluate::Values;
use super::flow::Flow;
use super::graph::{Dominators, Edges, components, reach, reversed};
use super::program::{Block, Node, Program};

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

    /// The merges whose value `branch` chooses, among those for which `wanted` holds.
    ///
    /// Paths from different arms join in the iterated dominance frontier of the arms, up to the
    /// meeting. A merge there is chosen if the paths bring different inputs, or if it heads a loop
    /// that some ranks leave by this branch while others go round again.
    pub fn chosen_by(
        &self,
        branch: Block,
        flow: &Flow,
        values: &Values,
        wanted: impl Fn(Node) -> bool,
    ) -> Vec<Node> {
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

        let mut chosen = Vec::new();
        for (block, ranges) in joins {
            let join = &values.joins[block];
            let index = |position| {
                join.from
                    .partition_point(|&from| tree.span[from].0 < position)
            };
            let is_left_early = Some(block) != meeting && tree.dominates(block, branch);
            for (merge, inputs) in join.merges.iter().filter(|merge| wanted(merge.0)) {
                let mut brought = ranges
                    .iter()
                    .flat_map(|range| &inputs[index(range.0)..index(range.1)]);
                let Some(first) = brought.next() else {
                    continue;
                };
                if is_left_early && first != merge || brought.any(|other| other != first) {
                    chosen.push(*merge);
                }
            }
        }
        chosen
    }
}
