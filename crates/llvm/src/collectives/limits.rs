//! The limits that keep the analysis linear, and the record of where they cut it short.

use std::collections::{BTreeMap, BTreeSet};

use super::alerts::Alert;
use super::program::{Function, Program};

/// The most functions that one note names. The dump `limits` has them all.
const MAX_NAMED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Initialiser,
    Copies,
    Targets,
    Fields,
    Passed,
    Merges,
    Splits,
    Handles,
    Colours,
    Steps,
    CallDepth,
}

impl Limit {
    fn consequence(self) -> &'static str {
        match self {
            Self::Initialiser => "a table is too long for all its pointers to be followed",
            Self::Copies => "the calls are too many or too deep to be told apart",
            Self::Targets => "a pointer has too many targets for all to be followed",
            Self::Fields => "an object has too many fields for all to be told apart",
            Self::Passed => "too many variables are used for the order of their stores to be kept",
            Self::Merges => "too many values merge for the order of their stores to be kept",
            Self::Splits => "there are too many splits for all to be told apart",
            Self::Handles => "too many communicators may be null for all to be told apart",
            Self::Colours => "a condition was compared with the nearest splits only",
            Self::Steps => "the arms of a branch are too long to be compared to their end",
            Self::CallDepth => "the calls in the arms of a branch are too deep to be compared",
        }
    }
}

/// The functions of the source in which each limit was reached.
#[derive(Default)]
pub struct Cuts(pub BTreeMap<Limit, BTreeSet<Function>>);

impl Cuts {
    pub fn add(&mut self, limit: Limit, source: Function) {
        self.0.entry(limit).or_default().insert(source);
    }

    /// One for each limit, at the first of its functions.
    pub fn notes(&self, program: &Program) -> Vec<Alert> {
        let note = |(limit, functions): (&Limit, &BTreeSet<Function>)| {
            let sources = || functions.iter().map(|&function| &program.sources[function]);
            let names: Vec<_> = sources()
                .take(MAX_NAMED)
                .map(|source| format!("`{}`", source.name()))
                .collect();
            let more = match functions.len() - names.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            Some(Alert {
                problem: None,
                place: sources().next()?.place.clone(),
                message: format!(
                    "the analysis of collectives is cut short in {}{more}: {}",
                    names.join(", "),
                    limit.consequence()
                ),
                condition: None,
                others: Vec::new(),
            })
        };
        self.0.iter().filter_map(note).collect()
    }
}
