//! Turns faults into findings: one for each collective that a faulty branch can make a rank skip,
//! and one for each whose communicator has a flaw. Those that the source suppresses are left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::alerts::{Condition, Finding, Problem};
use super::catalog::Model;
use super::control::Control;
use super::evaluate::{Step, Values};
use super::groups::TEAM;
use super::handles::Misuse;
use super::ignored::Ignored;
use super::pair::Fault;
use super::program::{Block, Function, Place, Program, Site};
use super::spread::Spread;
use super::stakes::Stakes;

/// The most faults that are passed on to all the collectives of one scope.
const MAX_FAULTS: usize = 8;

/// What a fault reaches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    /// The blocks that depend on this branch.
    Under(Block),
    Function(Function),
}

pub struct Blame<'p> {
    pub program: &'p Program,
    pub control: &'p Control,
    pub stakes: &'p Stakes,
    pub values: &'p Values,
    pub spread: &'p Spread,
    pub ignored: &'p Ignored,
}

/// The conditions behind each problem of each site, with the functions that they are written in.
type Causes = BTreeMap<(usize, Problem), BTreeSet<(Place, Function)>>;

impl Blame<'_> {
    /// In the order of their places.
    pub fn findings(&self, faults: &[Fault], misuses: Vec<Misuse>) -> Vec<Finding> {
        let mut causes = Causes::new();
        self.find_skipped(faults, &mut causes);
        for mut misuse in misuses {
            let has_conditions = !misuse.conditions.is_empty();
            misuse.conditions.retain(|it| !self.ignored.covers(&it.0));
            let is_explained = has_conditions && misuse.conditions.is_empty();
            if !is_explained && !self.ignored.covers(&self.program.sites[misuse.site].place) {
                let known = causes.entry((misuse.site, misuse.problem)).or_default();
                known.extend(misuse.conditions);
            }
        }

        // The optimiser may have made several calls of one in the source.
        let mut merged = BTreeMap::new();
        for ((index, problem), conditions) in causes {
            let Site {
                name,
                place,
                ordinal,
                ..
            } = &self.program.sites[index];
            let unplaced = (place.line < 0).then_some(index);
            let finding = merged
                .entry((place, unplaced, name, problem))
                .or_insert_with(|| Finding {
                    collective: name.clone(),
                    place: place.clone(),
                    problem,
                    conditions: BTreeSet::new(),
                    ordinals: Vec::new(),
                });
            let named = conditions.into_iter().map(|(place, function)| Condition {
                place,
                function: self.program.sources[function].name(),
            });
            finding.conditions.extend(named);
            finding.ordinals.extend(ordinal);
        }
        merged.into_values().collect()
    }

    /// Passes each fault down the control dependences and into calls. A scope passes on only its
    /// first few for threads and for ranks, which keeps this linear. A fault that is crowded out of
    /// all its scopes is then followed alone, to its first collective, so that none goes unreported.
    fn find_skipped(&self, faults: &[Fault], causes: &mut Causes) {
        let condition = |fault: &Fault| {
            let place = &self.program.switch(fault.branch)?.place;
            let function = self.program.blocks[fault.branch].source;
            (!self.ignored.covers(place)).then(|| (place.clone(), function))
        };
        let faults: Vec<_> = faults
            .iter()
            .filter_map(|fault| Some((fault, condition(fault)?)))
            .collect();
        let mut blame = |index: usize, site: usize| {
            let problem = match self.program.sites[site].collective.model {
                Model::Mpi => Problem::SkippedByRanks,
                Model::OpenMp | Model::Upc => Problem::SkippedByThreads,
            };
            let known = causes.entry((site, problem)).or_default();
            known.insert(faults[index].1.clone());
        };

        let mut seen = FxHashMap::<(Scope, bool), SmallVec<[usize; 2]>>::default();
        let mut is_blamed = vec![false; faults.len()];
        let start = |index: usize| Scope::Under(faults[index].0.branch);
        let mut work: VecDeque<_> = (0..faults.len()).map(|i| (start(i), i)).collect();
        while let Some((scope, index)) = work.pop_front() {
            let fault = faults[index].0;
            let seen = seen.entry((scope, fault.groups == TEAM)).or_default();
            if seen.len() < MAX_FAULTS && !seen.contains(&index) {
                seen.push(index);
                let (sites, scopes) = self.contents(scope, fault);
                is_blamed[index] |= !sites.is_empty();
                sites.into_iter().for_each(|site| blame(index, site));
                work.extend(scopes.into_iter().map(|scope| (scope, index)));
            }
        }

        for index in (0..faults.len()).filter(|&index| !is_blamed[index]) {
            let (mut seen, mut work) = (FxHashSet::default(), vec![start(index)]);
            while let Some(scope) = work.pop() {
                let (sites, scopes) = self.contents(scope, faults[index].0);
                if let Some(&site) = sites.first() {
                    blame(index, site);
                    break;
                }
                work.extend(scopes.into_iter().filter(|&scope| seen.insert(scope)));
            }
        }
    }

    /// The sites and the scopes directly in `scope` on which `fault` bears.
    fn contents(&self, scope: Scope, fault: &Fault) -> (Vec<usize>, Vec<Scope>) {
        let (blocks, team): (Vec<_>, _) = match scope {
            Scope::Under(block) => (
                self.control.dependents[block].to_vec(),
                self.program.blocks[fault.branch].team,
            ),
            Scope::Function(function) => (self.program.functions[function].blocks().collect(), 0),
        };
        let (mut sites, mut scopes) = (Vec::new(), Vec::new());
        for block in blocks {
            if fault.groups == TEAM && self.program.blocks[block].team != team {
                continue;
            }
            if matches!(scope, Scope::Under(_))
                && self.values.tests[block].is_some()
                && self.stakes.branch[block].divided(fault.groups) != 0
            {
                scopes.push(Scope::Under(block));
            }
            for step in &self.values.steps[block] {
                match *step {
                    Step::Call { callee, .. } => {
                        let is_at_stake = self.stakes.function[callee].divided(fault.groups) != 0;
                        scopes.extend(is_at_stake.then_some(Scope::Function(callee)));
                    }
                    Step::Collective { site, comm, .. } => {
                        let terms = &self.values.terms;
                        let audience = self.spread.audience(self.program, terms, site, comm);
                        if audience.divided(fault.groups) != 0
                            && !fault.cleared.contains(&self.spread.comms.canonical(comm))
                            && !self.ignored.covers(&self.program.sites[site].place)
                        {
                            sites.push(site);
                        }
                    }
                }
            }
        }
        (sites, scopes)
    }
}
