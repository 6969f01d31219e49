//! Decides whether the arms of a branch call the same collectives.
//!
//! Two ranks, the sides, set out along different arms. Each runs to its next collective; the two
//! must match; and so on until the sides meet. At a test that the ranks agree on, both go the same
//! way, so equal loops and equal conditions in the two arms cancel. A side remembers the tests that
//! it has passed, so `if (rank == 0) A; if (rank != 0) A;` matches too.
//!
//! Every walk has a fixed allowance of steps, and repeats a state only a few times.

mod side;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use self::side::{Side, Stop};
use super::control::Control;
use super::evaluate::{Step, Values};
use super::flow::Flow;
use super::groups::{Groups, HANDLES, TEAM};
use super::limits::{Cuts, Limit};
use super::op::Op;
use super::program::{Block, COMM_SELF, Node, Program};
use super::sample::Formula;
use super::spread::Spread;
use super::stakes::Stakes;

/// The steps that the comparison of two arms may take.
const ALLOWANCE: isize = 60_000;
/// How deep the sides follow calls of functions that were not inlined.
const MAX_CALL_DEPTH: usize = 12;
/// Under a branch with more blocks or communicators than this, all share the blame.
const MAX_REGION: usize = 1024;
const MAX_COMMS: usize = 8;

/// A branch after which some members of `groups` may call other collectives than the rest.
pub struct Fault {
    pub branch: Block,
    /// With the handles in which its test varies.
    pub groups: Groups,
    /// The communicators on which the arms do match.
    pub cleared: Vec<Node>,
}

/// Which collectives of the groups at stake a walk looks at.
#[derive(Clone, Copy)]
enum Filter {
    All,
    Blocking,
    On(Node),
}

#[derive(Clone)]
struct Pair {
    sides: [Side; 2],
    /// Whether a side still waits for the other where the arms meet.
    waits: bool,
}

/// One comparison of the arms of a branch.
struct Walk {
    branch: Block,
    meeting: Option<Block>,
    groups: Groups,
    filter: Filter,
    /// The sides have not met until they are past this position in reverse postorder.
    horizon: u32,
    allowance: isize,
    /// The states yet to be followed.
    pending: Vec<Pair>,
    /// How often the sides have had a choice at each pair of blocks.
    visits: FxHashMap<(Block, Block), u32>,
    /// The branches that a side has passed, and whether that was beyond the meeting.
    passed: Vec<(Block, bool)>,
}

struct Walker<'p> {
    program: &'p Program,
    flow: &'p Flow,
    control: &'p Control,
    stakes: &'p Stakes,
    values: &'p mut Values,
    spread: &'p mut Spread,
    cuts: &'p mut Cuts,
    /// The nodes that a test over collectives, or a communicator, is computed from.
    steers: SecondaryMap<Node, bool>,
    /// A condition that the ranks agree on, and the value that the current walk takes it to have.
    assumed: Option<(Node, Node)>,
}

/// The walks add terms to `values`, and `spread` takes them in.
pub fn find_faults(
    program: &Program,
    flow: &Flow,
    control: &Control,
    stakes: &Stakes,
    values: &mut Values,
    spread: &mut Spread,
    cuts: &mut Cuts,
) -> Vec<Fault> {
    let steers = SecondaryMap::new();
    Walker {
        program,
        flow,
        control,
        stakes,
        values,
        spread,
        cuts,
        steers,
        assumed: None,
    }
    .find_faults()
}

impl Walker<'_> {
    fn cut_short(&mut self, limit: Limit, branch: Block) {
        self.cuts.add(limit, self.program.blocks[branch].source);
    }

    fn find_faults(mut self) -> Vec<Fault> {
        self.find_steering();
        let mut faults = Vec::new();
        // The groups for which the walk from an earlier branch has covered this one.
        let mut covered = SecondaryMap::<Block, Groups>::new();
        for &branch in &self.flow.dominators.order {
            let Some(test) = self.values.tests[branch] else {
                continue;
            };
            let varies = self.spread.varies(test);
            let at_stake = self.stakes.branch[branch].divided(varies) & !covered[branch];
            let ranks = at_stake & !TEAM | varies & HANDLES;
            for groups in [at_stake & TEAM, ranks]
                .into_iter()
                .filter(|&groups| groups & !HANDLES != 0)
            {
                match self.compare(branch, groups, Filter::All, 0) {
                    Some(passed) => {
                        for other in self.cover(branch, groups, passed) {
                            covered[other] |= groups;
                        }
                    }
                    None if self.matches_in_each_case(branch, test, groups) => {}
                    None => faults.extend(self.narrow(branch, groups)),
                }
            }
            let is_faulty = faults
                .last()
                .is_some_and(|fault: &Fault| fault.branch == branch);
            if is_faulty && self.spread.far_from_colours.contains(&test) {
                self.cut_short(Limit::Colours, branch);
            }
        }
        faults
    }

    fn find_steering(&mut self) {
        let Values {
            tests,
            steps,
            terms,
            ..
        } = &*self.values;
        let tests = tests
            .iter()
            .filter(|(block, _)| self.stakes.branch[*block].groups != 0)
            .filter_map(|(_, test)| *test);
        let comms = steps.values().flatten().filter_map(|step| match *step {
            Step::Collective { comm, .. } => Some(comm),
            Step::Call { .. } => None,
        });
        let mut work: Vec<_> = tests.chain(comms).collect();
        while let Some(node) = work.pop() {
            if !std::mem::replace(&mut self.steers[node], true) {
                work.extend(&terms[node].args);
            }
        }
    }

    /// The branches that need no walk of their own, given that the walk from `branch` matched and
    /// passed them. One beyond the meeting counts only if the sides match on every path up to it.
    fn cover(
        &mut self,
        branch: Block,
        groups: Groups,
        mut passed: Vec<(Block, bool)>,
    ) -> Vec<Block> {
        let tree = &self.flow.dominators;
        passed.retain(|&(other, _)| tree.dominates(branch, other));
        let horizon = passed
            .iter()
            .filter(|entry| entry.1)
            .map(|entry| tree.rank[entry.0])
            .max();
        if horizon
            .is_some_and(|horizon| self.compare(branch, groups, Filter::All, horizon).is_none())
        {
            passed.retain(|entry| !entry.1);
        }
        passed.into_iter().map(|entry| entry.0).collect()
    }

    /// A test may depend on a setting that also picks the communicator, as `rank < min(size, 10)` goes
    /// with a split that is made only for more than 10. So each value of the setting is tried alone.
    fn matches_in_each_case(&mut self, branch: Block, test: Node, groups: Groups) -> bool {
        let terms = &self.values.terms;
        // What follows from sizes alone cannot change in the course of a walk.
        let is_setting = |&node: &Node| {
            let of_sizes =
                |formula: Formula<'_>| formula.variables().all(|leaf| terms[leaf].op == Op::Size);
            terms[node].bits == 1
                && self.spread.varies(node) == 0
                && Formula::new(terms, &[node]).is_some_and(of_sizes)
        };
        let nodes = Formula::new(terms, &[test])
            .map(Formula::into_nodes)
            .unwrap_or_default();
        let selections = nodes
            .into_iter()
            .filter(|&node| terms[node].op == Op::Select);
        let Some(setting) = selections.map(|node| terms[node].args[0]).find(is_setting) else {
            return false;
        };
        let matches = [0, -1].into_iter().all(|value| {
            let assumed = (setting, self.values.terms.int(value));
            self.assumed = Some(assumed);
            let test = self.assuming(assumed, test);
            let groups = groups & self.spread.varies(test);
            groups & !HANDLES == 0 || self.compare(branch, groups, Filter::All, 0).is_some()
        });
        self.assumed = None;
        matches
    }

    /// Looks at the communicators one by one. There is no fault if each matches, and only the
    /// order of non-blocking calls on different ones differs.
    fn narrow(&mut self, branch: Block, groups: Groups) -> Option<Fault> {
        let comms = self
            .comms_under(branch, groups)
            .filter(|comms| comms.len() > 1)
            .unwrap_or_default();
        let mut cleared = comms.clone();
        cleared.retain(|&comm| self.compare(branch, groups, Filter::On(comm), 0).is_some());
        if !comms.is_empty() && cleared == comms {
            if self.compare(branch, groups, Filter::Blocking, 0).is_some() {
                return None;
            }
            cleared.clear();
        }
        Some(Fault {
            branch,
            groups,
            cleared,
        })
    }

    /// None if there are too many, or a call hides some.
    fn comms_under(&self, branch: Block, groups: Groups) -> Option<Vec<Node>> {
        let (mut seen, mut work) = (rustc_hash::FxHashSet::default(), vec![branch]);
        let mut comms = Vec::new();
        while let Some(above) = work.pop() {
            for &block in &self.control.dependents[above] {
                if seen.len() > MAX_REGION || comms.len() > MAX_COMMS {
                    return None;
                }
                if !seen.insert(block) {
                    continue;
                }
                if self.stakes.branch[block].divided(groups) != 0 {
                    work.push(block);
                }
                for step in &self.values.steps[block] {
                    match *step {
                        Step::Call { callee, .. }
                            if self.stakes.function[callee].divided(groups) != 0 =>
                        {
                            return None;
                        }
                        Step::Call { .. } => {}
                        Step::Collective { site, comm, .. } => {
                            let takes_part =
                                self.spread
                                    .audience(self.program, &self.values.terms, site, comm);
                            let comm = self.spread.comms.canonical(comm);
                            if takes_part.divided(groups) != 0 && !comms.contains(&comm) {
                                comms.push(comm);
                            }
                        }
                    }
                }
            }
        }
        Some(comms)
    }

    /// Compares the first arm with each other. If all match, returns the branches passed.
    fn compare(
        &mut self,
        branch: Block,
        groups: Groups,
        filter: Filter,
        horizon: u32,
    ) -> Option<Vec<(Block, bool)>> {
        let (test, arms) = (
            self.values.tests[branch]?,
            self.values.successors[branch].clone(),
        );
        let mut walk = Walk {
            branch,
            meeting: self.control.meeting(branch),
            groups,
            filter,
            horizon,
            allowance: 0,
            pending: Vec::new(),
            visits: FxHashMap::default(),
            passed: Vec::new(),
        };
        for &other in &arms[1..] {
            walk.allowance = ALLOWANCE;
            walk.visits.clear();
            walk.pending.push(Pair {
                sides: [arms[0], other].map(|arm| Side::new(test, branch, arm, self.assumed)),
                waits: true,
            });
            while let Some(pair) = walk.pending.pop() {
                if !self.follow(&mut walk, pair) {
                    return None;
                }
            }
        }
        Some(walk.passed)
    }

    /// Follows one path of each side, and leaves the other paths pending.
    fn follow(&mut self, walk: &mut Walk, mut pair: Pair) -> bool {
        let mut allowance_at_last_stop = walk.allowance;
        while let Some(first) = self.advance(walk, &mut pair, 0)
            && let Some(second) = self.advance(walk, &mut pair, 1)
        {
            allowance_at_last_stop = walk.allowance;
            let [a, b] = &mut pair.sides;
            if a.is_with(b) && self.flow.dominators.rank[a.block] > walk.horizon {
                return true;
            }
            match (first, second) {
                (Stop::End, Stop::End) => return true,
                (Stop::Meeting, _) | (_, Stop::Meeting) => pair.waits = false,
                (Stop::Call(x, ours), Stop::Call(y, theirs)) if x == y && ours == theirs => {
                    a.step += 1;
                    b.step += 1;
                }
                (Stop::Call(..), _) | (_, Stop::Call(..))
                    if a.depth().max(b.depth()) == MAX_CALL_DEPTH =>
                {
                    if pair.waits {
                        self.cut_short(Limit::CallDepth, walk.branch);
                    }
                    return pair.waits;
                }
                (Stop::Call(x, ours), Stop::Call(y, theirs)) => {
                    a.enter(self.program.functions[x].entry(), ours);
                    b.enter(self.program.functions[y].entry(), theirs);
                }
                (Stop::Call(callee, bindings), _) => {
                    a.enter(self.program.functions[callee].entry(), bindings)
                }
                (_, Stop::Call(callee, bindings)) => {
                    b.enter(self.program.functions[callee].entry(), bindings)
                }
                (Stop::Collective(ours, x), Stop::Collective(theirs, y)) if ours == theirs => {
                    let output = self.common_output(x, y, ours.1);
                    a.pass_collective(x, output);
                    b.pass_collective(y, output);
                }
                _ => return false,
            }
        }
        // Arms that matched for as long as we could look are taken to match. They are not if the
        // sides had missed each other at the meeting, or if one went on and on without a collective.
        if walk.allowance <= 0 {
            self.cut_short(Limit::Steps, walk.branch);
        }
        walk.allowance > 0 || pair.waits && allowance_at_last_stop < ALLOWANCE / 2
    }

    /// What both sides get from a collective that they call together.
    fn common_output(&mut self, ours: Node, theirs: Node, comm: Node) -> Node {
        let terms = &mut self.values.terms;
        let colour = |output: Node| terms.as_int(*terms[output].args.get(1)?);
        let output = match (terms[ours].op, colour(ours).zip(colour(theirs))) {
            // The sides end up in different communicators, so neither waits for the other there.
            (Op::Created(_), Some((x, y))) if x != y => terms.int(COMM_SELF),
            (Op::Created(_), _) => ours,
            (op, _) => terms.intern(op, 0, &[comm]),
        };
        self.spread.catch_up(terms);
        output
    }
}
