//! Turns faults into warnings: one for each collective that a faulty branch can make a rank skip,
//! and one for each whose communicator has a flaw.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::catalog::Model;
use super::control::Control;
use super::evaluate::{Step, Values};
use super::groups::TEAM;
use super::handles::{Flaw, Misuse};
use super::pair::Fault;
use super::program::{Block, Function, Place, Program, Site};
use super::spread::Spread;
use super::stakes::Stakes;
use crate::Warning;

/// The most conditions that one warning names.
const MAX_CONDITIONS: usize = 8;

/// What a fault reaches.
#[derive(Clone, Copy)]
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
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Problem {
    SkippedByRanks,
    SkippedByThreads,
    Communicator(Flaw),
}

/// A collective that the ranks may not all call together.
pub struct Finding {
    collective: String,
    place: Place,
    problem: Problem,
    conditions: BTreeSet<Place>,
    /// Its calls, counted among the module's direct calls of collectives.
    pub ordinals: Vec<usize>,
}

impl Finding {
    pub fn warning(&self) -> Warning {
        let problem = match self.problem {
            Problem::SkippedByRanks => "may not be called by all ranks, or not in the same order",
            Problem::SkippedByThreads => {
                "may not be called by all threads, or not in the same order"
            }
            Problem::Communicator(Flaw::Torn) => {
                "may be called on different communicators by different ranks"
            }
            Problem::Communicator(Flaw::MayBeNull) => "may be called on MPI_COMM_NULL",
            Problem::Communicator(Flaw::Null) => "is called on MPI_COMM_NULL",
        };
        let places: Vec<_> = self
            .conditions
            .iter()
            .take(MAX_CONDITIONS)
            .map(Place::to_string)
            .collect();
        let cause = match &places[..] {
            [] => String::new(),
            [only] => format!(", because of the condition at {only}"),
            _ => format!(", because of the conditions at {}", places.join(", ")),
        };
        Warning {
            is_note: false,
            place: self.place.to_string(),
            message: format!("{} {problem}{cause}", self.collective),
        }
    }
}

/// The conditions behind each problem of each site.
type Causes = BTreeMap<(usize, Problem), BTreeSet<Place>>;

impl Blame<'_> {
    /// In the order of their places.
    pub fn findings(&self, faults: &[Fault], misuses: Vec<Misuse>) -> Vec<Finding> {
        let mut causes = Causes::new();
        self.find_skipped(faults, &mut causes);
        for Misuse {
            site,
            flaw,
            conditions,
        } in misuses
        {
            causes
                .entry((site, Problem::Communicator(flaw)))
                .or_default()
                .extend(conditions);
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
            finding.conditions.extend(conditions);
            finding.ordinals.extend(ordinal);
        }
        merged.into_values().collect()
    }

    /// Passes each fault down the control dependences and into calls. A scope passes on only its
    /// first few for threads and for ranks, which keeps this linear.
    fn find_skipped(&self, faults: &[Fault], causes: &mut Causes) {
        type Seen = [SmallVec<[usize; 2]>; 2];
        let (mut under, mut inside) = (
            SecondaryMap::<Block, Seen>::new(),
            SecondaryMap::<Function, Seen>::new(),
        );
        let mut work: VecDeque<_> = faults
            .iter()
            .map(|fault| Scope::Under(fault.branch))
            .zip(0..)
            .collect();
        while let Some((scope, index)) = work.pop_front() {
            let Fault {
                branch,
                groups,
                ref cleared,
            } = faults[index];
            let (seen, stakes) = match scope {
                Scope::Under(block) => (&mut under[block], self.stakes.branch[block]),
                Scope::Function(function) => {
                    (&mut inside[function], self.stakes.function[function])
                }
            };
            let seen = &mut seen[usize::from(groups == TEAM)];
            if stakes.divided(groups) == 0 || seen.len() == MAX_CONDITIONS || seen.contains(&index)
            {
                continue;
            }
            seen.push(index);

            let home = &self.program.blocks[branch];
            let blocks: Vec<_> = match scope {
                Scope::Under(block) => self.control.dependents[block].to_vec(),
                Scope::Function(function) => self.program.functions[function].blocks().collect(),
            };
            for block in blocks {
                let team = if let Scope::Under(_) = scope {
                    home.team
                } else {
                    0
                };
                if groups == TEAM && self.program.blocks[block].team != team {
                    continue;
                }
                if matches!(scope, Scope::Under(_)) && self.values.tests[block].is_some() {
                    work.push_back((Scope::Under(block), index));
                }
                for step in &self.values.steps[block] {
                    match *step {
                        Step::Call { callee, .. } => {
                            work.push_back((Scope::Function(callee), index))
                        }
                        Step::Collective { site, comm, .. } => {
                            let audience =
                                self.spread
                                    .audience(self.program, &self.values.terms, site, comm);
                            if audience.divided(groups) != 0
                                && !cleared.contains(&self.spread.comms.canonical(comm))
                            {
                                let place = self
                                    .program
                                    .switch(branch)
                                    .map(|switch| switch.place.clone());
                                let problem = match self.program.sites[site].collective.model {
                                    Model::Mpi => Problem::SkippedByRanks,
                                    Model::OpenMp | Model::Upc => Problem::SkippedByThreads,
                                };
                                causes.entry((site, problem)).or_default().extend(place);
                            }
                        }
                    }
                }
            }
        }
    }
}
