//! What tracera has done for Cranelift in this process.

use super::lock::lock;
use core::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::vec::Vec;

/// Sums over the functions that tracera has allocated for Cranelift, on all threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Functions. If compiling leaves this unchanged, tracera was not used.
    pub functions: u64,
    /// Instructions in those functions.
    pub instructions: u64,
    /// Traces.
    pub traces: u64,
    /// Inserted moves between registers.
    pub moves: u64,
    /// Inserted stores.
    pub spills: u64,
    /// Inserted loads.
    pub reloads: u64,
    /// Functions whose first allocation was thrown away, because the proof rejected it or the allocator
    /// panicked. Each is a bug in tracera, but none makes the program wrong.
    pub second_tries: u64,
    /// Functions that Cranelift was made to refuse, because they are past tracera's limits or their
    /// second try failed too. They are not among `functions`.
    pub refusals: u64,
    /// Time spent allocating, summed over threads.
    pub time: Duration,
}

/// Each thread adds to totals of its own, so compiling shares no lock.
type Share = Arc<Mutex<Totals>>;

/// The totals of the threads that have ended, and the shares of the others.
static ALL: Mutex<(Option<Totals>, Vec<Share>)> = Mutex::new((None, Vec::new()));

std::thread_local! {
    static OWN: Share = {
        let (share, (ended, running)) = (Share::default(), &mut *lock(&ALL));
        for old in running.extract_if(.., |other| Arc::strong_count(other) == 1) {
            ended.get_or_insert_default().add(&lock(&old));
        }
        running.push(share.clone());
        share
    };
}

impl Totals {
    pub(super) fn add(&mut self, other: &Totals) {
        self.functions += other.functions;
        self.instructions += other.instructions;
        self.traces += other.traces;
        self.moves += other.moves;
        self.spills += other.spills;
        self.reloads += other.reloads;
        self.second_tries += other.second_tries;
        self.refusals += other.refusals;
        self.time += other.time;
    }
}

fn sum(read: fn(&mut Totals) -> Totals) -> Totals {
    let (ended, running) = &mut *lock(&ALL);
    let mut sum = read(ended.get_or_insert_default());
    running
        .iter()
        .for_each(|share| sum.add(&read(&mut lock(share))));
    sum
}

/// The totals since the process started, or since [`reset_totals`].
pub fn totals() -> Totals {
    sum(|totals| *totals)
}

/// Returns the totals and starts again from zero.
pub fn reset_totals() -> Totals {
    sum(core::mem::take)
}

pub(super) fn add(done: &Totals) {
    OWN.with(|share| lock(share).add(done));
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "functions: {}, instructions: {}, traces: {}, moves: {}, spills: {}, reloads: {}, \
             second tries: {}, refusals: {}, time: {:.1?}",
            self.functions,
            self.instructions,
            self.traces,
            self.moves,
            self.spills,
            self.reloads,
            self.second_tries,
            self.refusals,
            self.time
        )
    }
}
