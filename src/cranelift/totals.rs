//! What tracera has done for Cranelift in this process.

use super::lock;
use crate::cost::Counts;
use core::fmt;
use regalloc2::socket::Request;
use std::sync::Mutex;
use std::time::{Duration, Instant};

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
    /// Time spent allocating, summed over threads.
    pub time: Duration,
}

static TOTALS: Mutex<Option<Totals>> = Mutex::new(None);

/// The totals since the process started, or since [`reset_totals`].
pub fn totals() -> Totals {
    lock(&TOTALS).unwrap_or_default()
}

/// Returns the totals and starts again from zero.
pub fn reset_totals() -> Totals {
    lock(&TOTALS).take().unwrap_or_default()
}

pub(super) fn add(request: &Request, traces: usize, start: Instant) {
    let counts = Counts::of_edits(&request.output.edits, request.env);
    let time = start.elapsed();
    let mut totals = lock(&TOTALS);
    let totals = totals.get_or_insert_default();
    totals.functions += 1;
    totals.instructions += request.output.inst_alloc_offsets.len() as u64;
    totals.traces += traces as u64;
    totals.moves += counts.moves;
    totals.spills += counts.spills;
    totals.reloads += counts.reloads;
    totals.time += time;
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "functions: {}, instructions: {}, traces: {}, moves: {}, spills: {}, reloads: {}, time: {:.1?}",
            self.functions,
            self.instructions,
            self.traces,
            self.moves,
            self.spills,
            self.reloads,
            self.time
        )
    }
}
