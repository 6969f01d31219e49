//! Finds the collectives whose communicator is wrong on some rank.
//!
//! A communicator is *torn* if some of its members hold it while others hold something else in its
//! place. Ranks that are not members may hold anything. If they hold `MPI_COMM_NULL`, the conditions
//! around the collective must keep them away, which is tried on sample ranks.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::alerts::Problem;
use super::catalog::{Form, Model, Subject};
use super::control::Control;
use super::evaluate::{Step, Values};
use super::flow::Flow;
use super::graph::{Edges, reach};
use super::groups::{TEAM, carried, leaves_some_out};
use super::op::{Op, Relation};
use super::program::*;
use super::sample::Formula;
use super::spread::Spread;
use super::terms::Terms;

/// How many nodes or blocks one question looks at.
const MAX_SEARCH: usize = 256;
/// How many nodes the choice of whether to free a communicator may take.
const MAX_FREEING_NODES: usize = 16;
/// How many conditions around a collective are tried. Under more, it is taken to be guarded.
const MAX_GUARDS: usize = 48;

/// A collective whose communicator has a flaw, and the conditions that choose that communicator.
pub struct Misuse {
    pub site: usize,
    pub problem: Problem,
    /// Each with the function that it is written in.
    pub conditions: BTreeSet<(Place, Function)>,
}

/// A node, a test that chooses among some of its inputs, those inputs, and where the test is.
type Choice<'p> = (Node, Node, Vec<Node>, (Block, &'p Place));

/// What is known of the nodes that the communicators of collectives are made from.
#[derive(Default)]
struct Flaws {
    is_torn: SecondaryMap<Node, bool>,
    /// Whether it may be null on some ranks and not on others.
    is_partly_null: SecondaryMap<Node, bool>,
    /// The conditions that tear a node.
    causes: FxHashMap<Node, Vec<(Place, Function)>>,
}

#[derive(Clone, Copy)]
struct Inspector<'p> {
    program: &'p Program,
    flow: &'p Flow,
    control: &'p Control,
    spread: &'p Spread,
}

/// Adds to the terms of `values`, and nothing else.
pub fn find_misuses(
    program: &Program,
    flow: &Flow,
    control: &Control,
    values: &mut Values,
    spread: &Spread,
) -> Vec<Misuse> {
    let inspector = Inspector {
        program,
        flow,
        control,
        spread,
    };
    let mut calls = Vec::new();
    for (block, steps) in values.steps.iter() {
        for step in steps {
            if let Step::Collective { site, comm, .. } = *step
                && program.sites[site].collective.model == Model::Mpi
            {
                calls.push((block, site, comm));
            }
        }
    }
    let flaws = inspector.flaws(values, calls.iter().map(|call| call.2).collect());
    let misuse = |(block, site, comm): (Block, usize, Node)| {
        let takes_part = spread.audience(program, &values.terms, site, comm).groups != 0;
        let is_swapped = || {
            let colour = |site: usize| program.sites[site].collective.colour;
            let mut others = values.steps[block].iter().take(MAX_SEARCH);
            program.sites[site].collective.form() != Form::Blocking && others.any(|step| {
                matches!(*step, Step::Collective { site: other, comm: theirs, .. } if colour(other) == colour(site) && are_swapped(&values.terms, comm, theirs))
            })
        };
        let problem = if flaws.is_torn[comm] && takes_part && !is_swapped() {
            Problem::Torn
        } else if program.sites[site].collective.form() == Form::Start
            || program.sites[site].collective.subject != Subject::Communicator
        {
            return None;
        } else if values.terms.as_int(comm) == Some(COMM_NULL) {
            Problem::Null
        } else {
            inspector
                .may_be_null(values, &flaws, block, comm)
                .then_some(Problem::MayBeNull)?
        };
        Some(Misuse {
            site,
            problem,
            conditions: flaws.conditions(&values.terms, comm),
        })
    };
    calls.into_iter().filter_map(misuse).collect()
}

/// Whether one condition picks `a` and `b`, or their addresses, from the same two in opposite ways.
/// The optimiser makes that of two arms with the same non-blocking calls in different orders.
fn are_swapped(terms: &Terms, a: Node, b: Node) -> bool {
    let select = |node: Node| {
        let picked = terms[node]
            .args
            .last()
            .filter(|_| terms[node].op == Op::Mix);
        let term = &terms[*picked.unwrap_or(&node)];
        (term.op == Op::Select).then(|| [0, 1, 2].map(|index| term.args[index]))
    };
    select(a).is_some_and(|[test, x, y]| select(b) == Some([test, y, x]))
}

/// Whether `inputs` are one value, and what is left of it where it may have been freed.
fn only_frees(terms: &Terms, inputs: &[Node]) -> bool {
    let is_from = |kept: Node| {
        let mut work = inputs.to_vec();
        for _ in 0..MAX_FREEING_NODES {
            match work.pop() {
                None => return true,
                Some(node) if node == kept || terms[node].op == Op::Freed => {}
                Some(node) if matches!(terms[node].op, Op::Select | Op::Merge) => {
                    work.extend(carried(&terms[node]).iter().take(MAX_FREEING_NODES))
                }
                Some(_) => break,
            }
        }
        false
    };
    inputs
        .iter()
        .take(MAX_FREEING_NODES)
        .any(|&kept| is_from(kept))
}

impl Flaws {
    fn conditions(&self, terms: &Terms, comm: Node) -> BTreeSet<(Place, Function)> {
        let (mut places, mut seen, mut work) = (BTreeSet::new(), FxHashSet::default(), vec![comm]);
        while let Some(node) = work.pop().filter(|_| seen.len() < MAX_SEARCH) {
            if self.is_torn[node] && seen.insert(node) {
                places.extend(
                    self.causes
                        .get(&node)
                        .into_iter()
                        .flatten()
                        .take(MAX_SEARCH)
                        .cloned(),
                );
                work.extend(carried(&terms[node]).iter().take(MAX_SEARCH));
            }
        }
        places
    }
}

impl Inspector<'_> {
    fn differs_by_rank(self, node: Node) -> bool {
        self.spread.varies(node) & !TEAM != 0
    }

    fn flaws(self, values: &Values, mut work: Vec<Node>) -> Flaws {
        let (terms, comms) = (&values.terms, &self.spread.comms);
        let (mut flaws, mut torn, mut partly_null) = (Flaws::default(), Vec::new(), Vec::new());
        let divides = |comm, value| {
            comms
                .audience(comm, terms)
                .divided(self.spread.varies(value))
                != 0
        };
        let mut choices: Vec<Choice<'_>> = Vec::new();
        let (mut seen, mut users) = (FxHashSet::default(), Edges::new());
        while let Some(node) = work.pop() {
            if !seen.insert(node) {
                continue;
            }
            let term = &terms[node];
            for &input in carried(term) {
                if comms.is_communicator(input) {
                    users[input].push(node);
                    work.push(input);
                // The others say where it was loaded from. Received data may share an array with it.
                } else if terms[input].op != Op::PerRank && divides(node, input) {
                    torn.push(node);
                }
            }
            if !comms.is_communicator(node) && divides(node, node) {
                torn.push(node);
            }
            // Ranks that each give a group of their own are all in one.
            if leaves_some_out(terms, node)
                && !(terms[term.args[1]].op == Op::Subgroup && self.differs_by_rank(term.args[1]))
            {
                partly_null.push(node);
            }
            if let Some((block, place)) =
                values.choices.get(&node).filter(|_| term.op == Op::Select)
            {
                choices.push((node, term.args[0], term.args[1..].to_vec(), (*block, place)));
            }
        }
        if seen.iter().any(|&node| terms[node].op == Op::Merge) {
            for (branch, test) in values.tests.iter() {
                let test = test.filter(|&test| self.differs_by_rank(test));
                let Some((test, switch)) = test.zip(self.program.switch(branch)) else {
                    continue;
                };
                let note = |merge, inputs: &[Node]| {
                    choices.push((merge, test, inputs.to_vec(), (branch, &switch.place)))
                };
                self.control.chosen_by(
                    branch,
                    self.flow,
                    values,
                    &users,
                    |merge| seen.contains(&merge),
                    note,
                );
            }
        }

        for (node, test, inputs, (branch, place)) in choices {
            // Code that frees a communicator often goes by flags that only follow whether it is null.
            let is_of_ranks = |formula: Formula<'_>| {
                formula
                    .variables()
                    .all(|leaf| matches!(terms[leaf].op, Op::Rank | Op::Size))
            };
            let may_tear = !only_frees(terms, &inputs)
                || Formula::new(terms, &[test]).is_some_and(is_of_ranks);
            let is_held =
                |&&input: &&Node| comms.known_groups(input) != 0 || comms.known_groups(node) == 0;
            let is_null = |&input: &Node| terms.as_int(input) == Some(COMM_NULL);
            // All its members have come by the call that made it, whichever way they went at the branch.
            let mut held = inputs
                .iter()
                .filter(|input| !is_null(input))
                .map(|&input| comms.canonical(input));
            let only = held
                .next()
                .filter(|&first| held.all(|other| other == first));
            let is_newer = |&made: &Block| !self.flow.dominators.dominates(made, branch);
            let is_made_later = only
                .and_then(|comm| values.made_in.get(&comm))
                .is_some_and(is_newer);
            if may_tear
                && !is_made_later
                && inputs
                    .iter()
                    .filter(is_held)
                    .any(|input| !is_null(input) && divides(*input, test))
            {
                torn.push(node);
                let cause = (place.clone(), self.program.blocks[branch].source);
                flaws.causes.entry(node).or_default().push(cause);
            }
            if self.differs_by_rank(test) && inputs.iter().any(is_null) {
                partly_null.push(node);
            }
        }
        reach(&users, torn, &mut flaws.is_torn);
        reach(&users, partly_null, &mut flaws.is_partly_null);
        flaws
    }

    /// Whether some rank may reach `block` while `comm` is null.
    fn may_be_null(self, values: &mut Values, flaws: &Flaws, block: Block, comm: Node) -> bool {
        if !flaws.is_partly_null[comm] && !self.spread.comms.holds_null(comm) {
            return false;
        }
        let guards: Vec<_> = self.flow.guards(block).take(MAX_GUARDS).collect();
        if guards.len() == MAX_GUARDS || self.has_other_guard(values, block, &guards) {
            return false;
        }
        let is_root = self.program.functions[self.program.blocks[block].function].is_root;
        // In a function that several calls share, a caller may have made the test.
        let is_unsure = |terms: &Terms, leaf: Node| {
            flaws.is_partly_null[leaf] && (is_root || terms[leaf].op != Op::Merge)
        };
        let mut model = NullModel {
            done: FxHashMap::default(),
            is_unsure: &is_unsure,
        };
        let terms = &mut values.terms;
        let Some(value) = model.rewrite(terms, comm, true) else {
            return false;
        };
        let Some(own) = Formula::new(terms, &[value]) else {
            return false;
        };
        let variables: Vec<_> = own.variables().collect();
        let differs = own.has_rank() || flaws.is_partly_null[comm];
        // What is known of a size bounds the rank.
        let is_related = |terms: &Terms, other: Node| {
            let bounds = |own: Node| {
                (terms[own].op, terms[other].op) == (Op::Rank, Op::Size)
                    && terms[own].args == terms[other].args
            };
            variables.iter().any(|&own| own == other || bounds(own))
        };

        let mut facts = Vec::new();
        for (branch, arm) in guards {
            let (Some(test), Some(switch)) =
                (values.conditions[branch], self.program.switch(branch))
            else {
                continue;
            };
            let rewritten = model.rewrite(terms, test, false);
            let formula = rewritten.and_then(|test| Formula::new(terms, &[test]));
            match rewritten.zip(formula) {
                Some((test, formula))
                    if formula
                        .variables()
                        .any(|variable| is_related(terms, variable)) =>
                {
                    facts.push((test, switch, arm));
                }
                // It may follow the same ranks, or the same setting, in a way that we cannot see.
                Some(_) if differs && !self.differs_by_rank(test) => {}
                _ => return false,
            }
        }
        let roots: Vec<_> = facts.iter().map(|fact| fact.0).chain([value]).collect();
        let Some(formula) = Formula::new(terms, &roots) else {
            return false;
        };
        let labels = facts
            .iter()
            .flat_map(|fact| &fact.1.cases)
            .map(|case| case.0);
        let mut is_found = false;
        formula.sampler(labels).each(|sample| {
            let holds = |&(test, switch, arm): &(Node, &Switch, Block)| {
                sample
                    .value(test)
                    .is_some_and(|value| switch.target(value) == arm)
            };
            is_found = sample.value(value) == Some(COMM_NULL) && facts.iter().all(holds);
            !is_found
        });
        is_found
    }

    /// Whether ranks are kept from `block` by a branch that does not lie on every path to it.
    fn has_other_guard(self, values: &Values, block: Block, guards: &[(Block, Block)]) -> bool {
        let (mut seen, mut work) = (FxHashSet::default(), vec![block]);
        while let Some(block) = work.pop().filter(|_| seen.len() < MAX_SEARCH) {
            work.extend(
                self.control
                    .deciders(block)
                    .iter()
                    .filter(|&&branch| seen.insert(branch)),
            );
        }
        let is_other = |&branch: &Block| guards.iter().all(|guard| guard.0 != branch);
        let mut tests = seen
            .into_iter()
            .filter(is_other)
            .filter_map(|branch| values.tests[branch]);
        tests.any(|test| self.differs_by_rank(test))
    }
}

/// Rewrites expressions so that each communicator in them is a number: `COMM_NULL` or another.
struct NullModel<'a> {
    done: FxHashMap<Node, Node>,
    /// Whether a communicator that cannot be looked into may be null.
    is_unsure: &'a dyn Fn(&Terms, Node) -> bool,
}

impl NullModel<'_> {
    /// If `root` `is_comm`, so are the values that it selects. None if it is too large.
    fn rewrite(&mut self, terms: &mut Terms, root: Node, is_comm: bool) -> Option<Node> {
        let nodes = Formula::new(terms, &[root])?.into_nodes();
        let mut comms = FxHashSet::from_iter(is_comm.then_some(root));
        for &node in nodes.iter().rev() {
            if comms.contains(&node) {
                comms.extend(
                    carried(&terms[node])
                        .iter()
                        .filter(|_| terms[node].op.is_arithmetic()),
                );
            }
        }
        for node in nodes {
            let mut term = terms[node].clone();
            let new = if term.op.is_arithmetic() {
                term.args
                    .iter_mut()
                    .for_each(|arg| *arg = self.done.get(arg).copied().unwrap_or(*arg));
                terms.make(term.op, term.bits, &term.args)
            } else if comms.contains(&node) {
                self.leaf(terms, node)
            } else {
                continue;
            };
            self.done.insert(node, new);
        }
        Some(self.done.get(&root).copied().unwrap_or(root))
    }

    fn leaf(&self, terms: &mut Terms, comm: Node) -> Node {
        let (null, other, undefined) = (
            terms.int(COMM_NULL),
            terms.int(COMM_WORLD),
            terms.int(UNDEFINED),
        );
        let colour = matches!(terms[comm].op, Op::Created(_)).then(|| terms[comm].args[1]);
        let shows_undefined = |&colour: &Node| {
            Formula::new(terms, &[colour])
                .is_some_and(|formula| formula.into_nodes().contains(&undefined))
        };
        let is_null = match colour.filter(shows_undefined) {
            Some(colour) => terms.make(Op::Compare(Relation::Equal), 1, &[colour, undefined]),
            None if (self.is_unsure)(terms, comm) => terms.intern(Op::Unknown, 0, &[]),
            None => return other,
        };
        terms.make(Op::Select, 0, &[is_null, null, other])
    }
}
