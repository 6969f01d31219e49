//! The node for what a collective gives: agreed data, or a new communicator with what picks its members.

use rustc_hash::FxHashSet;

use super::Evaluator;
use crate::collectives::catalog::{Collective, Form, Members, Output};
use crate::collectives::op::{Op, Relation};
use crate::collectives::program::*;

/// How many conditions around the making of an intercommunicator are taken to pick its members.
const MAX_BRIDGE_GUARDS: usize = 4;
/// How many nodes of a grid's size are searched for `MPI_Dims_create`.
const MAX_GRID_NODES: usize = 256;

impl Evaluator<'_> {
    pub(super) fn output(&mut self, collective: Collective, comm: Node, colour: Node) -> Node {
        let (members, colour) = match collective.output {
            _ if collective.form() == Form::Persistent => (Members::Reordered, colour),
            Output::Comm(_, Members::Wider) => (Members::Wider, self.callers()),
            Output::Comm(_, Members::Grid | Members::Graph) => {
                (Members::ByColour, self.first_ranks(comm, colour))
            }
            Output::Comm(_, members) => (members, colour),
            Output::Handle(..) => (Members::Duplicate, colour),
            _ => {
                return self
                    .out
                    .terms
                    .intern(Op::Agreed(collective.colour), 0, &[comm]);
            }
        };
        self.out
            .terms
            .make(Op::Created(members), 0, &[comm, colour])
    }

    /// The colour of a split that keeps the first `count` ranks of `comm`, as a topology does.
    fn first_ranks(&mut self, comm: Node, count: Node) -> Node {
        let count = self.factorised(count).unwrap_or(count);
        let terms = &mut self.out.terms;
        let rank = terms.make(Op::Rank, 32, &[comm]);
        let is_kept = terms.make(Op::Compare(Relation::Less), 1, &[rank, count]);
        let (kept, left_out) = (terms.int(0), terms.int(UNDEFINED));
        terms.make(Op::Select, 32, &[is_kept, kept, left_out])
    }

    /// The number that `MPI_Dims_create` was given, if the factors of `product` come from there.
    fn factorised(&self, product: Node) -> Option<Node> {
        let (mut seen, mut work) = (FxHashSet::default(), vec![product]);
        while let Some(node) = work.pop().filter(|_| seen.len() < MAX_GRID_NODES) {
            let term = &self.out.terms[node];
            if term.op == Op::Factors {
                return term.args.first().copied();
            }
            work.extend(term.args.iter().filter(|&&arg| seen.insert(arg)));
        }
        None
    }

    /// A colour that is negative for the ranks that cannot be making an intercommunicator now, since
    /// they went another way at a branch whose other arms make none.
    fn callers(&mut self) -> Node {
        let (mut colour, left_out) = (self.out.terms.int(0), self.out.terms.int(-1));
        for (branch, arm) in self.flow.guards(self.block).take(MAX_BRIDGE_GUARDS) {
            let (Some(test), Some(switch)) = (self.out.tests[branch], self.program.switch(branch))
            else {
                continue;
            };
            let tree = &self.flow.dominators;
            let makes_one = |&other: &Block| {
                other != arm
                    && self
                        .bridges
                        .iter()
                        .any(|&bridge| tree.dominates(other, bridge))
            };
            if matches!(switch.cases[..], [(0, _)])
                && !self.out.successors[branch].iter().any(makes_one)
            {
                let [a, b] = if arm == switch.default {
                    [colour, left_out]
                } else {
                    [left_out, colour]
                };
                colour = self.out.terms.make(Op::Select, 0, &[test, a, b]);
            }
        }
        colour
    }
}
