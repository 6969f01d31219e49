//! Moves one side of a walk to its next collective.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Filter, Pair, Walk, Walker};
use crate::collectives::catalog::Form;
use crate::collectives::evaluate::Step;
use crate::collectives::groups::{HANDLES, TEAM};
use crate::collectives::op::Op;
use crate::collectives::program::{Block, Function, Node, Switch};
use crate::collectives::sample::{Formula, Sampler};
use crate::collectives::terms::Term;

/// How often the sides may have a choice at one pair of blocks: enough for a loop of unknown
/// length to show that it runs once more on one side.
const MAX_VISITS: u32 = 6;
/// After this many turns a loop of known length is treated as one of unknown length.
const MAX_TURNS: u32 = 128;
/// How many of the latest facts are used to decide a test.
const MAX_FACTS: usize = 12;
/// How deep an expression is rewritten with what a side knows.
const MAX_DEPTH: u32 = 24;

/// The switch that ends `branch` went to `arm`, on the value `test`.
#[derive(Clone, Copy)]
struct Fact {
    test: Node,
    branch: Block,
    arm: Block,
}

type Bindings = FxHashMap<Node, Node>;

#[derive(Clone)]
pub struct Side {
    pub block: Block,
    /// The index of the next step of the block.
    pub step: usize,
    /// Where each open call returns to, and the bindings there.
    callers: Vec<(Block, usize, Bindings)>,
    /// The values that merges and outputs took on this path.
    bound: Bindings,
    facts: Vec<Fact>,
    /// How often each branch was passed on a constant.
    turns: FxHashMap<Block, u32>,
    /// How many loops the side has closed since it passed the meeting, if it has.
    laps: Option<u32>,
}

pub enum Stop {
    /// The colour and the communicator, and then the output.
    Collective((u32, Node), Node),
    /// With the bindings that steer.
    Call(Function, Vec<(Node, Node)>),
    Meeting,
    End,
}

impl Side {
    pub fn new(test: Node, branch: Block, arm: Block, assumed: Option<(Node, Node)>) -> Self {
        Self {
            block: arm,
            step: 0,
            callers: Vec::new(),
            bound: assumed.into_iter().collect(),
            facts: vec![Fact { test, branch, arm }],
            turns: FxHashMap::default(),
            laps: None,
        }
    }

    /// Whether the two are at one point of one turn. Any later difference is another branch's.
    pub fn is_with(&self, other: &Self) -> bool {
        (self.block, self.step, self.laps) == (other.block, other.step, other.laps)
            && self.callers.is_empty()
            && other.callers.is_empty()
    }

    pub fn depth(&self) -> usize {
        self.callers.len()
    }

    pub fn enter(&mut self, entry: Block, bindings: Vec<(Node, Node)>) {
        let outer = std::mem::replace(&mut self.bound, bindings.into_iter().collect());
        self.callers.push((self.block, self.step + 1, outer));
        (self.block, self.step) = (entry, 0);
    }

    pub fn pass_collective(&mut self, output: Node, value: Node) {
        self.bound.insert(output, value);
        self.step += 1;
    }

    /// What it costs to copy.
    fn size(&self) -> usize {
        let bindings = self
            .callers
            .iter()
            .map(|caller| caller.2.len())
            .sum::<usize>()
            + self.bound.len();
        (bindings + self.facts.len() + self.turns.len()) / 8
    }
}

impl Walker<'_> {
    /// Moves the side `which` until it stops. None if this path is followed no further.
    pub(super) fn advance(
        &mut self,
        walk: &mut Walk,
        pair: &mut Pair,
        which: usize,
    ) -> Option<Stop> {
        loop {
            walk.allowance -= 1;
            if walk.allowance <= 0 {
                return None;
            }
            let side = &mut pair.sides[which];
            let block = side.block;
            if Some(block) == walk.meeting && side.callers.is_empty() {
                side.laps.get_or_insert(0);
                if pair.waits {
                    return Some(Stop::Meeting);
                }
            }
            if side.step < self.values.steps[block].len() {
                match self.stop_at_step(walk, side) {
                    Some(stop) => return Some(stop),
                    None => side.step += 1,
                }
                continue;
            }
            match (
                self.values.tests[block],
                self.values.successors[block].first(),
            ) {
                (Some(_), _) if self.stakes.branch[block].divided(walk.groups) == 0 => {
                    (side.block, side.step) = (self.control.meeting(block)?, 0);
                    for (merge, _) in &self.values.joins[side.block].merges {
                        side.bound.remove(merge);
                    }
                }
                (Some(test), _) => self.branch(walk, pair, which, test)?,
                (None, Some(&next)) => self.jump(walk, side, next),
                (None, None) => match side.callers.pop() {
                    Some(caller) => (side.block, side.step, side.bound) = caller,
                    None => return Some(Stop::End),
                },
            }
        }
    }

    fn stop_at_step(&mut self, walk: &mut Walk, side: &Side) -> Option<Stop> {
        let team = |block| self.program.blocks[block].team;
        // The barriers of a nested parallel region are not ours.
        let ours = if side.callers.is_empty() {
            team(walk.branch)
        } else {
            0
        };
        if walk.groups == TEAM && team(side.block) != ours {
            return None;
        }
        match self.values.steps[side.block][side.step] {
            Step::Call { callee, .. } if self.stakes.function[callee].divided(walk.groups) == 0 => {
                None
            }
            Step::Call {
                callee,
                ref bindings,
            } => {
                let mut bindings: Vec<_> = bindings
                    .iter()
                    .copied()
                    .filter(|binding| self.steers[binding.0])
                    .collect();
                bindings
                    .iter_mut()
                    .for_each(|binding| binding.1 = self.value(walk, side, binding.1));
                Some(Stop::Call(callee, bindings))
            }
            Step::Collective { site, comm, output } => {
                let (handles, collective) = (
                    self.spread.comms.handles(comm),
                    self.program.sites[site].collective,
                );
                let comm = self.value(walk, side, comm);
                let comm = self.selected(walk, side, comm);
                let mut audience =
                    self.spread
                        .audience(self.program, &self.values.terms, site, comm);
                audience.handles |= handles;
                let comm = self.spread.comms.canonical(comm);
                let is_wanted = match walk.filter {
                    Filter::All => true,
                    Filter::Blocking => collective.form() == Form::Blocking,
                    Filter::On(wanted) => wanted == comm,
                };
                (is_wanted && audience.divided(walk.groups) != 0)
                    .then_some(Stop::Collective((collective.colour, comm), output))
            }
        }
    }

    /// What `comm` is, as far as the conditions around the walk's branch select it.
    fn selected(&self, walk: &Walk, side: &Side, mut comm: Node) -> Node {
        let terms = &self.values.terms;
        // Past the meeting, a loop may have made those tests again.
        while terms[comm].op == Op::Select && side.laps.is_none() && side.callers.is_empty() {
            let args = &terms[comm].args;
            let mut guards = self.flow.guards(walk.branch).take(MAX_FACTS);
            let guard = guards.find(|guard| self.values.tests[guard.0] == Some(args[0]));
            let Some((switch, arm)) =
                guard.and_then(|(branch, arm)| Some((self.program.switch(branch)?, arm)))
            else {
                break;
            };
            comm = match switch.cases[..] {
                [(0, if_false)] => args[1 + usize::from(arm == if_false)],
                _ => break,
            };
        }
        comm
    }

    fn jump(&mut self, walk: &mut Walk, side: &mut Side, to: Block) {
        let (join, span) = (&self.values.joins[to], &self.flow.dominators.span);
        if let Ok(index) = join
            .from
            .binary_search_by_key(&span[side.block].0, |&from| span[from].0)
        {
            let steering = join.merges.iter().filter(|merge| self.steers[merge.0]);
            let mut inputs: Vec<_> = steering
                .map(|(merge, inputs)| (*merge, inputs[index]))
                .collect();
            inputs
                .iter_mut()
                .for_each(|input| input.1 = self.value(walk, side, input.1));
            side.bound.extend(inputs);
        }
        if let Some(laps) = &mut side.laps {
            *laps += u32::from(self.flow.goes_back(side.block, to));
        }
        (side.block, side.step) = (to, 0);
    }

    fn branch(&mut self, walk: &mut Walk, pair: &mut Pair, which: usize, test: Node) -> Option<()> {
        let side = &mut pair.sides[which];
        let (branch, switch) = (side.block, self.program.switch(side.block)?);
        let varies = self.spread.varies(test);
        // A walk that passes over the collectives on some handle says nothing of a test that divides it.
        if side.callers.is_empty()
            && varies & walk.groups & !HANDLES != 0
            && (walk.groups == TEAM || varies & HANDLES & !walk.groups == 0)
        {
            walk.passed.push((branch, side.laps.is_some()));
        }
        let mut value = self.value(walk, side, test);
        if let Some(constant) = self.values.terms.as_int(value) {
            let turns = side.turns.entry(branch).or_default();
            *turns += 1;
            if *turns <= MAX_TURNS || !self.values.terms[test].op.is_arithmetic() {
                (side.block, side.step) = (switch.target(constant), 0);
                return self.values.is_live[side.block].then_some(());
            }
            // Left unfolded, it is one test for both sides if both count alike to the same bound.
            let Term { op, bits, mut args } = self.values.terms[test].clone();
            args.iter_mut()
                .for_each(|arg| *arg = self.value(walk, side, *arg));
            let operands = self.values.terms.mix(&args);
            let name = self.values.terms.intern(op, bits, &args);
            value = self
                .values
                .terms
                .intern(Op::Function(1), bits, &[name, operands]);
            self.spread.catch_up(&self.values.terms);
        }

        let mut arms = self.open_arms(walk, side, branch, switch, value);
        // If the two must agree on the test, what rules an arm out for one does so for both.
        if arms.len() > 1
            && self.spread.varies(value) & walk.groups & !HANDLES == 0
            && self.spread.varies(value) != 0
        {
            let theirs = self.open_arms(walk, &pair.sides[1 - which], branch, switch, value);
            arms.retain(|arm| theirs.contains(arm));
        }
        if arms.len() > 1 {
            let visits = walk
                .visits
                .entry((pair.sides[0].block, pair.sides[1].block))
                .or_default();
            *visits += 1;
            if *visits > MAX_VISITS {
                return None;
            }
        }
        let is_common =
            self.stakes.branch[branch].divided(self.spread.varies(value) & walk.groups) == 0;
        let take = |pair: &mut Pair, arm| {
            for (index, side) in pair.sides.iter_mut().enumerate() {
                if arms.len() > 1 && (is_common || index == which) {
                    side.facts.push(Fact {
                        test: value,
                        branch,
                        arm,
                    });
                }
            }
            (pair.sides[which].block, pair.sides[which].step) = (arm, 0);
        };
        let (&first, others) = arms.split_first()?;
        for &arm in others {
            walk.allowance -= pair.sides.iter().map(Side::size).sum::<usize>() as isize;
            let mut other = pair.clone();
            take(&mut other, arm);
            walk.pending.push(other);
        }
        take(pair, first);
        Some(())
    }

    /// The arms that the facts of `side` leave open.
    fn open_arms(
        &self,
        walk: &mut Walk,
        side: &Side,
        branch: Block,
        switch: &Switch,
        test: Node,
    ) -> SmallVec<[Block; 2]> {
        let (terms, mut arms) = (&self.values.terms, self.values.successors[branch].clone());
        let known = side
            .facts
            .iter()
            .rev()
            .filter_map(|fact| Some((fact, self.program.switch(fact.branch)?)));
        for (fact, earlier) in known.clone().filter(|(fact, _)| fact.test == test) {
            // A value that neither switch names goes to both defaults.
            let labels = earlier.cases.iter().chain(&switch.cases).map(|case| case.0);
            let mut open: Vec<_> = labels
                .filter(|&l| earlier.target(l) == fact.arm)
                .map(|l| switch.target(l))
                .collect();
            open.extend((fact.arm == earlier.default).then_some(switch.default));
            arms.retain(|arm| open.contains(arm));
        }
        let Some(own) = Formula::new(terms, &[test]).filter(|_| arms.len() > 1) else {
            return arms;
        };
        let same_comm = |a: Node, b: Node| {
            [a, b]
                .iter()
                .all(|&node| matches!(terms[node].op, Op::Rank | Op::Size))
                && terms[a].args == terms[b].args
        };
        let is_related = |other: Formula<'_>| {
            other
                .variables()
                .any(|a| own.variables().any(|b| a == b || same_comm(a, b)))
        };
        let related = known
            .take(4 * MAX_FACTS)
            .filter(|(fact, _)| Formula::new(terms, &[fact.test]).is_some_and(is_related));
        let related: Vec<_> = related.take(MAX_FACTS).collect();
        let roots: Vec<_> = related
            .iter()
            .map(|(fact, _)| fact.test)
            .chain([test])
            .collect();
        let Some(formula) = Formula::new(terms, &roots).filter(|_| !related.is_empty()) else {
            return arms;
        };

        let switches = related.iter().map(|entry| entry.1).chain([switch]);
        let mut sampler =
            formula.sampler(switches.flat_map(|switch| &switch.cases).map(|case| case.0));
        let (mut ever, mut now) = (Vec::new(), Vec::new());
        sampler.each(|sample: &Sampler<'_>| {
            walk.allowance -= 1;
            let Some(arm) = sample.value(test).map(|value| switch.target(value)) else {
                return true;
            };
            let holds = |(fact, earlier): &(&Fact, &Switch)| {
                sample
                    .value(fact.test)
                    .is_some_and(|v| earlier.target(v) == fact.arm)
            };
            for (list, is_seen) in [(&mut ever, true), (&mut now, related.iter().all(holds))] {
                if is_seen && !list.contains(&arm) {
                    list.push(arm);
                }
            }
            !arms.iter().all(|arm| now.contains(arm))
        });
        arms.retain(|arm| now.is_empty() || now.contains(arm) || !ever.contains(arm));
        arms
    }

    /// `node`, with the values that its merges took on the path of `side`.
    fn value(&mut self, walk: &mut Walk, side: &Side, node: Node) -> Node {
        let mut done = Bindings::default();
        let value = self.substitute(&side.bound, node, MAX_DEPTH, &mut done);
        walk.allowance -= done.len() as isize / 4;
        self.spread.catch_up(&self.values.terms);
        value
    }

    /// `node`, with the second of `assumed` in place of the first.
    pub(super) fn assuming(&mut self, assumed: (Node, Node), node: Node) -> Node {
        let value = self.substitute(
            &Bindings::from_iter([assumed]),
            node,
            MAX_DEPTH,
            &mut Bindings::default(),
        );
        self.spread.catch_up(&self.values.terms);
        value
    }

    fn substitute(
        &mut self,
        bound: &Bindings,
        node: Node,
        depth: u32,
        done: &mut Bindings,
    ) -> Node {
        if let Some(&value) = bound.get(&node).or_else(|| done.get(&node)) {
            return value;
        }
        let term = &self.values.terms[node];
        if bound.is_empty() || depth == 0 || term.op.is_unique() || term.args.is_empty() {
            return node;
        }
        let Term { op, bits, mut args } = term.clone();
        args.iter_mut()
            .for_each(|arg| *arg = self.substitute(bound, *arg, depth - 1, done));
        let value = if args == self.values.terms[node].args {
            node
        } else {
            self.values.terms.make(op, bits, &args)
        };
        done.insert(node, value);
        value
    }
}
