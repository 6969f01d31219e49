//! Finds, for every value, the groups whose members may disagree on it.
//!
//! Disagreement starts at a rank, a thread number or received data. It spreads to what is computed
//! from them, and to the merges that a branch on them chooses. It stops, for one group, at data
//! that the group has agreed on and at whatever follows from the colour that formed the group.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::catalog::{Form, Model};
use super::control::Control;
use super::evaluate::Values;
use super::flow::Flow;
use super::graph::Edges;
use super::groups::{Audience, Communicators, Groups, TEAM};
use super::limits::Cuts;
use super::op::Op;
use super::program::{Block, COMM_NULL, Node, Program};
use super::sample::{Formula, follows_colour};
use super::terms::Terms;

/// A test is sampled against this many colours on either side of it in the program.
const NEAR_COLOURS: usize = 6;

/// What the colours of splits say of a node.
#[derive(Default)]
struct Colouring {
    /// The groups whose colour it is.
    fixed: Groups,
    /// The groups whose colour decides it, apart from the `other_inputs`.
    implied: Groups,
    other_inputs: Vec<(Node, Groups)>,
}

pub struct Spread {
    pub comms: Communicators,
    varies: SecondaryMap<Node, Groups>,
    colourings: FxHashMap<Node, Colouring>,
    /// The tests that were not sampled against every colour.
    pub far_from_colours: FxHashSet<Node>,
    /// The first branch that spread disagreement to each merge.
    pub choosers: FxHashMap<Node, Block>,
    /// How many nodes have been looked at.
    known: usize,
}

impl Spread {
    pub fn new(
        program: &Program,
        flow: &Flow,
        control: &Control,
        values: &Values,
        cuts: &mut Cuts,
    ) -> Self {
        let terms = &values.terms;
        let mut users = Edges::new();
        for (node, term) in terms.iter() {
            term.args.iter().for_each(|&arg| users[arg].push(node));
        }
        let mut branches = FxHashMap::<Node, Vec<Block>>::default();
        for (block, test) in values.tests.iter() {
            test.iter()
                .for_each(|&test| branches.entry(test).or_default().push(block));
        }
        let mut this = Self {
            comms: Communicators::new(terms, &users, |node| branches.contains_key(&node)),
            far_from_colours: FxHashSet::default(),
            choosers: FxHashMap::default(),
            varies: SecondaryMap::new(),
            colourings: FxHashMap::default(),
            known: terms.len(),
        };
        for &(limit, node) in &this.comms.crowded {
            // A handle is not made in any one block, but the collectives on it are.
            let near = [node].into_iter().chain(users[node].iter().copied());
            for block in near.filter_map(|node| values.made_in.get(&node)).take(1) {
                cuts.add(limit, program.blocks[*block].source);
            }
        }
        this.apply_colours(terms, &branches, &mut users);

        // Each entry is a node, and groups that disagree on it.
        let sources = terms.iter().map(|(node, _)| (node, this.own(terms, node)));
        let mut work: VecDeque<_> = sources.filter(|source| source.1 != 0).collect();
        while let Some((node, groups)) = work.pop_front() {
            let fixed = this
                .colourings
                .get(&node)
                .map_or(0, |colouring| colouring.fixed);
            let new = groups & !fixed & !this.comms.settled(node) & !this.varies[node];
            if new == 0 {
                continue;
            }
            this.varies[node] |= new;
            work.extend(
                users[node]
                    .iter()
                    .map(|&user| (user, new & this.passes(terms, node, user))),
            );
            for &branch in branches.get(&node).into_iter().flatten() {
                let is_new = |merge| new & !this.varies[merge] != 0;
                control.chosen_by(branch, flow, values, &users, is_new, |merge, _| {
                    this.choosers.entry(merge).or_insert(branch);
                    work.push_front((merge, new));
                });
            }
        }
        this
    }

    fn apply_colours(
        &mut self,
        terms: &Terms,
        branches: &FxHashMap<Node, Vec<Block>>,
        users: &mut Edges<Node>,
    ) {
        let ranks_in = |node| {
            let formula = Formula::new(terms, &[node]);
            let variables = formula.iter().flat_map(Formula::variables);
            variables
                .filter(|&variable| terms[variable].op == Op::Rank)
                .collect::<Vec<_>>()
        };
        let mut colours: Vec<_> = self
            .comms
            .colours
            .iter()
            .map(|&(colour, bit)| (colour, self.comms.within(bit)))
            .collect();
        for &(colour, groups) in &colours {
            let mut work = vec![colour];
            while let Some(node) = work.pop() {
                self.colourings.entry(node).or_default().fixed |= groups;
                // What can be told from the colour is as fixed as the colour.
                let args = &terms[node].args;
                match terms[node].op {
                    Op::ZeroExtend(_) | Op::SignExtend(_) | Op::Shared => work.push(args[0]),
                    Op::Select => match (terms.as_int(args[1]), terms.as_int(args[2])) {
                        (Some(_), Some(_)) => work.push(args[0]),
                        (Some(..0), None) => work.extend([args[0], args[2]]),
                        (None, Some(..0)) => work.extend([args[0], args[1]]),
                        _ => {}
                    },
                    _ => {}
                }
            }
        }

        // A colour says nothing of a test that is about the rank in another communicator.
        colours.sort_unstable();
        let mut by_rank = FxHashMap::<Node, Vec<_>>::default();
        for colour in colours {
            for rank in ranks_in(colour.0) {
                by_rank.entry(rank).or_default().push(colour);
            }
        }
        let tests = terms
            .iter()
            .filter(|(node, term)| term.bits == 1 || branches.contains_key(node));
        for (test, _) in tests.filter(|_| !by_rank.is_empty()) {
            let Some(colours) = ranks_in(test).first().and_then(|rank| by_rank.get(rank)) else {
                continue;
            };
            let older = colours.partition_point(|colour| colour.0 <= test);
            let nearest =
                older.saturating_sub(NEAR_COLOURS)..colours.len().min(older + NEAR_COLOURS);
            if nearest.len() < colours.len() {
                self.far_from_colours.insert(test);
            }
            for &(colour, groups) in colours[nearest]
                .iter()
                .filter(|colour| follows_colour(terms, test, colour.0))
            {
                let colouring = self.colourings.entry(test).or_default();
                colouring.implied |= groups;
                let rest = Formula::down_to(terms, &[test], Some(colour));
                for input in rest
                    .iter()
                    .flat_map(Formula::variables)
                    .filter(|&input| terms[input].op != Op::Rank)
                {
                    colouring.other_inputs.push((input, groups));
                    users[input].push(test);
                }
            }
        }
    }

    /// The groups that disagree on `node` whatever its arguments are.
    fn own(&self, terms: &Terms, node: Node) -> Groups {
        let (term, comms) = (&terms[node], &self.comms);
        let all_ranks = !TEAM & !comms.self_chosen;
        match term.op {
            Op::Rank => match comms.audience(term.args[0], terms).groups {
                0 => 0,
                groups => all_ranks | groups,
            },
            Op::PerRank => all_ranks,
            Op::PerThread | Op::ThreadNumber => TEAM,
            Op::Size | Op::Agreed(_) => all_ranks & !comms.agreeing(term.args[0], terms),
            // Whether a communicator is null is only the same for its members.
            Op::Compare(_) => {
                let tests_null = term
                    .args
                    .iter()
                    .any(|&arg| terms.as_int(arg) == Some(COMM_NULL));
                let agreeing = |&comm: &Node| match comms.partial_groups(comm) {
                    partial if partial != 0 && tests_null => {
                        comms.within(partial) | comms.handles(comm)
                    }
                    _ => comms.agreeing(comm, terms),
                };
                let compared = term
                    .args
                    .iter()
                    .filter(|&&arg| comms.known_groups(arg) != 0);
                compared
                    .map(agreeing)
                    .fold(0, |all, agreeing| all | all_ranks & !agreeing)
            }
            _ => 0,
        }
    }

    /// The groups whose disagreement on `input` reaches `node`.
    fn passes(&self, terms: &Terms, input: Node, node: Node) -> Groups {
        match (terms[node].op, self.colourings.get(&node)) {
            (Op::Shared | Op::Agreed(_) | Op::Rank | Op::Size, _) => !TEAM,
            (Op::Created(_), _) => 0,
            (_, Some(colouring)) => {
                let direct = colouring
                    .other_inputs
                    .iter()
                    .filter(|other| other.0 == input);
                direct.fold(!colouring.implied, |all, other| all | other.1)
            }
            (_, None) => !0,
        }
    }

    /// Takes in the nodes that have been made since the last call.
    pub fn catch_up(&mut self, terms: &Terms) {
        for node in (self.known..terms.len()).map(Node::new) {
            self.comms.add(terms, node);
            let inherited = terms[node]
                .args
                .iter()
                .map(|&arg| self.varies[arg] & self.passes(terms, arg, node));
            let varies = inherited.fold(self.own(terms, node), |all, groups| all | groups);
            self.varies[node] = varies & !self.comms.settled(node);
        }
        self.known = terms.len();
    }

    /// The groups whose members may disagree on `node`.
    pub fn varies(&self, node: Node) -> Groups {
        self.varies[node]
    }

    /// Who takes part in the collective at `site`, if it is called on `comm`.
    pub fn audience(&self, program: &Program, terms: &Terms, site: usize, comm: Node) -> Audience {
        let collective = program.sites[site].collective;
        match collective.model {
            Model::OpenMp => Audience {
                groups: TEAM,
                handles: 0,
            },
            // Most requests are not collective, so one of unknown origin is taken not to be.
            _ if collective.form() == Form::Start && !self.comms.is_communicator(comm) => {
                Audience::default()
            }
            Model::Mpi | Model::Upc => self.comms.audience(comm, terms),
        }
    }
}
