//! Finds, for every value, the groups whose members may disagree on it.
//!
//! Disagreement starts at a rank, a thread number or received data. It spreads to what is computed
//! from them, and to the merges that a branch on them chooses. It stops, for one group, at data
//! that the group has agreed on and at whatever follows from the colour that formed the group.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::catalog::Model;
use super::control::Control;
use super::evaluate::{Step, Values};
use super::flow::Flow;
use super::graph::Edges;
use super::groups::{Communicators, Groups, TEAM};
use super::program::{Block, Function, Node, Program};
use super::sample::{Formula, follows_colour};
use super::terms::{Op, Terms};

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
    /// How many nodes have been looked at.
    known: usize,
}

impl Spread {
    pub fn new(program: &Program, flow: &Flow, control: &Control, values: &mut Values) -> Self {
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
            comms: Communicators::new(terms, &users),
            varies: SecondaryMap::new(),
            colourings: FxHashMap::default(),
            known: terms.len(),
        };
        this.apply_colours(terms, &branches, &mut users);

        // Each entry is a node, and groups that disagree on it.
        let sources = terms.iter().map(|(node, _)| (node, this.own(terms, node)));
        let mut work: VecDeque<_> = sources.filter(|source| source.1 != 0).collect();
        while let Some((node, groups)) = work.pop_front() {
            let fixed = this
                .colourings
                .get(&node)
                .map_or(0, |colouring| colouring.fixed);
            let new = groups & !fixed & !this.varies[node];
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
                for merge in
                    control.chosen_by(branch, flow, values, |merge| new & !this.varies[merge] != 0)
                {
                    work.push_front((merge, new));
                    let place = program
                        .switch(branch)
                        .map(|switch| (node, switch.place.clone()));
                    values.choices.entry(merge).or_default().extend(place);
                }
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
        let has_rank =
            |node| Formula::new(terms, &[node]).is_some_and(|formula| formula.has_rank());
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

        colours.retain(|colour| has_rank(colour.0));
        colours.sort_unstable();
        let tests = terms
            .iter()
            .filter(|(node, term)| term.bits == 1 || branches.contains_key(node));
        for (test, _) in tests.filter(|&(test, _)| !colours.is_empty() && has_rank(test)) {
            let older = colours.partition_point(|colour| colour.0 <= test);
            let nearest =
                older.saturating_sub(NEAR_COLOURS)..colours.len().min(older + NEAR_COLOURS);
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
        let outside = |groups| all_ranks & !comms.within(groups);
        match term.op {
            Op::Rank => match comms.groups(term.args[0], terms) {
                0 => 0,
                groups => all_ranks | groups,
            },
            Op::PerRank => all_ranks,
            Op::PerThread | Op::ThreadNumber => TEAM,
            Op::Size | Op::Agreed(_) => outside(comms.groups(term.args[0], terms)),
            // Whether a communicator is null is only the same for its members.
            Op::Compare(_) => {
                let groups = term.args.iter().map(|&arg| comms.known_groups(arg));
                groups
                    .filter(|&groups| groups != 0)
                    .fold(0, |all, groups| all | outside(groups))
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
            self.comms.update(node, &terms[node]);
            let inherited = terms[node]
                .args
                .iter()
                .map(|&arg| self.varies[arg] & self.passes(terms, arg, node));
            self.varies[node] = inherited.fold(self.own(terms, node), |all, groups| all | groups);
        }
        self.known = terms.len();
    }

    /// The groups whose members may disagree on `node`.
    pub fn varies(&self, node: Node) -> Groups {
        self.varies[node]
    }

    /// The groups that take part in the collective at `site`, if it is called on `comm`.
    pub fn participants(
        &self,
        program: &Program,
        terms: &Terms,
        site: usize,
        comm: Node,
    ) -> Groups {
        match program.sites[site].collective.model {
            Model::OpenMp => TEAM,
            Model::Mpi | Model::Upc => self.comms.groups(comm, terms),
        }
    }
}

/// For each function and each branch, the groups that have a collective in it or under it.
#[derive(Default)]
pub struct Stakes {
    pub function: SecondaryMap<Function, Groups>,
    pub branch: SecondaryMap<Block, Groups>,
}

impl Stakes {
    pub fn new(
        program: &Program,
        flow: &Flow,
        control: &Control,
        values: &Values,
        spread: &Spread,
    ) -> Self {
        let mut this = Self::default();
        let of_block = |this: &Self, block: Block| {
            values.steps[block].iter().fold(0, |all, step| {
                all | match *step {
                    Step::Collective { site, comm, .. } => {
                        spread.participants(program, &values.terms, site, comm)
                    }
                    Step::Call { callee, .. } => this.function[callee],
                }
            })
        };
        for members in &flow.bottom_up {
            let blocks = members
                .iter()
                .flat_map(|&member| program.functions[member].blocks());
            let groups = blocks.fold(0, |all, block| all | of_block(&this, block));
            members
                .iter()
                .for_each(|&member| this.function[member] = groups);
        }
        let mut work: Vec<_> = program
            .blocks
            .keys()
            .map(|block| (block, of_block(&this, block)))
            .collect();
        while let Some((block, groups)) = work.pop() {
            for &branch in control.deciders(block) {
                if groups & !this.branch[branch] != 0 {
                    this.branch[branch] |= groups;
                    work.push((branch, groups));
                }
            }
        }
        this
    }
}
