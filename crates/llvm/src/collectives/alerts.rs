//! What the user is told: one alert for each condition, with the collectives that it puts at risk.

use std::collections::{BTreeMap, BTreeSet};

use super::places::Place;
use crate::Warning;

/// The most conditions that a report at run time names for one collective.
const MAX_CONDITIONS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    SkippedByRanks,
    SkippedByThreads,
    Torn,
    MayBeNull,
    Null,
}

impl Problem {
    /// What follows the collective's name.
    fn predicate(self) -> &'static str {
        match self {
            Self::SkippedByRanks => "may not be called by all ranks, or not in the same order",
            Self::SkippedByThreads => "may not be called by all threads, or not in the same order",
            Self::Torn => "may be called on different communicators by different ranks",
            Self::MayBeNull => "may be called on MPI_COMM_NULL",
            Self::Null => "is called on MPI_COMM_NULL",
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    pub place: Place,
    /// As the source spells it.
    pub function: String,
}

/// A collective that the ranks may not all call together.
pub struct Finding {
    pub collective: String,
    pub place: Place,
    pub problem: Problem,
    pub conditions: BTreeSet<Condition>,
    /// Its calls, counted among the module's direct calls of collectives.
    pub ordinals: Vec<usize>,
}

impl Finding {
    fn statement(&self) -> String {
        format!("{} {}", self.collective, self.problem.predicate())
    }

    /// The warning as the runtime repeats it. It goes into the executable, so it names no function.
    pub fn for_runtime(&self) -> String {
        let conditions = self.conditions.iter().take(MAX_CONDITIONS);
        let mut places: Vec<_> = conditions.map(|it| it.place.to_string()).collect();
        places.dedup();
        let cause = match &places[..] {
            [] => String::new(),
            [only] => format!(", because of the condition at {only}"),
            _ => format!(", because of the conditions at {}", places.join(", ")),
        };
        format!("{}: warning: {}{cause}", self.place, self.statement())
    }
}

#[derive(Clone)]
pub struct Alert {
    /// None if it only says that a limit has cut the analysis short.
    pub problem: Option<Problem>,
    pub place: Place,
    pub message: String,
    pub condition: Option<Place>,
    /// The other collectives under the condition or, if there is none, the conditions that bear on it.
    pub others: Vec<(Place, String)>,
}

impl Alert {
    pub fn warning(&self) -> Warning {
        let note = |(place, message): &(Place, String)| Warning {
            is_note: true,
            ..Warning::new(place.to_string(), message.clone())
        };
        Warning {
            is_note: self.problem.is_none(),
            notes: self.others.iter().map(note).collect(),
            ..Warning::new(self.place.to_string(), self.message.clone())
        }
    }
}

/// The alert for the collectives that one condition puts at risk.
fn at_condition(condition: &Condition, mut members: Vec<&Finding>) -> Alert {
    let Condition { place, function } = condition;
    // The first that follows the condition in its file is most likely the one that it guards.
    members.sort_by_key(|member| member.place.file != place.file || member.place < *place);
    let other = |member: &&Finding| {
        let message = format!("{} depends on the same condition", member.collective);
        (member.place.clone(), message)
    };
    Alert {
        problem: Some(members[0].problem),
        place: members[0].place.clone(),
        message: format!(
            "{}, because of the condition at {place} in `{function}`",
            members[0].statement()
        ),
        condition: Some(place.clone()),
        others: members[1..].iter().map(other).collect(),
    }
}

/// The alert for a collective whose communicator no one condition is to blame for.
fn at_collective(finding: &Finding) -> Alert {
    let other = |Condition { place, function }: &Condition| {
        let message = format!("this condition in `{function}` bears on the communicator");
        (place.clone(), message)
    };
    Alert {
        problem: Some(finding.problem),
        place: finding.place.clone(),
        message: finding.statement(),
        condition: None,
        others: finding.conditions.iter().map(other).collect(),
    }
}

/// In the order of the lines to mend. Each condition that skips a collective is a fault of its own.
/// Those that choose a communicator together, as the tests around a table of them do, are one.
pub fn by_condition(findings: &[Finding]) -> Vec<Alert> {
    let (mut alerts, mut groups) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for finding in findings {
        let is_skipped = matches!(
            finding.problem,
            Problem::SkippedByRanks | Problem::SkippedByThreads
        );
        if !is_skipped && finding.conditions.len() != 1 {
            alerts.push(at_collective(finding));
            continue;
        }
        for condition in &finding.conditions {
            groups
                .entry((condition, finding.problem))
                .or_default()
                .push(finding);
        }
    }
    alerts.extend(
        groups
            .into_iter()
            .map(|(key, members)| at_condition(key.0, members)),
    );
    alerts.sort_by_cached_key(|alert| alert.condition.as_ref().unwrap_or(&alert.place).clone());
    alerts
}
