//! Assigns registers, one trace at a time.
//!
//! A trace starts from the state that its predecessor left and is walked as straight-line code.
//! The state is the register file alone: a value is in at most one register, and a live value that
//! is in none is in its home slot. The first edge to reach a merge decides the state in which the
//! merge starts, so hot traces choose and cold ones adapt.
//!
//! Nothing is stored here. Where a value must be in its slot an [`Eviction`] is noted, and where an
//! edge disagrees with its merge an [`Edge`]; resolution turns those into moves.

mod assignment;
mod choice;
mod constrained;
mod constraints;
mod debug;
mod edges;
mod exposure;
mod frugal;
mod lookahead;
mod loop_entry;
mod loop_uses;
mod machine;
mod merge_entry;
mod plain;
pub mod policy;
mod regs;
mod state;
mod walk;

pub(crate) use assignment::{Assignment, Edge, Eviction, Residence};
pub(crate) use machine::Machine;
pub(crate) use regs::{Move, Place, Reg, RegSet};

use crate::cfg::{Cfg, Frequencies};
use crate::error::Error;
use crate::lir::flat::Flat;
use crate::lir::op::Value;
use crate::lir::values::Values;
use crate::liveness::{CallWeights, Live, Webs};
use crate::resolve::ParallelMove;
use crate::stress::Stress;
use crate::table::Buffer;
use crate::trace::TraceList;
use alloc::vec::Vec;
use choice::Preferences;
use policy::Strategy;
use regalloc2::{Allocation, Block, Inst, VReg};
use state::{State, Track};
use walk::Stop;

/// A value, the instructions from and up to which it has a debug label, and the label.
pub(crate) type Label = (VReg, Inst, Inst, u32);

/// What the earlier phases found.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub code: &'a Flat,
    pub cfg: &'a Cfg,
    pub frequencies: &'a Frequencies,
    pub values: &'a Values,
    pub live: Live<'a>,
    pub call_weights: &'a CallWeights,
    pub machine: &'a Machine,
    /// What each of `code.calls` clobbers.
    pub clobbers: &'a [RegSet],
    pub labels: &'a [Label],
    /// Whether some trace gets the linear scan. If none does, speed is all that is wanted: calls are
    /// not weighed, and loop headers are treated like other merges.
    pub is_thorough: bool,
}

/// The buffers of this phase.
#[derive(Debug, Default)]
pub(crate) struct Assigner {
    pub assignment: Assignment,
    tracks: Vec<Track>,
    next_uses: Vec<u32>,
    scratch: Scratch,
}

/// The buffers that plain instructions do not touch.
#[derive(Debug, Default)]
struct Scratch {
    /// The positions of the calls ahead in the segment, the nearest last.
    calls_ahead: Vec<u32>,
    /// Per branch argument, its next use beyond the edge.
    arg_next_uses: Vec<u32>,
    /// Per web, the register of its latest parameter, or `Reg::NONE` if that lives in its slot.
    webs: Vec<Option<Reg>>,
    /// The blocks that could not be allocated in their turn.
    postponed: Vec<Block>,
    /// The register of each operand of a constrained instruction; `Reg::NONE` for a slot.
    places: Vec<Reg>,
    /// The parameters that want a register, and whether their argument is in one.
    unplaced: Vec<(Value, bool)>,
    plan: constraints::Plan,
    turns: Vec<constraints::Turn>,
    /// The number of residences at which to join them next.
    join_residences_at: usize,
    loop_uses: loop_uses::LoopUses,
    exposure: exposure::Exposure,
    parallel: ParallelMove,
}

/// Walks the traces. Its methods are spread over this module's files, one concern to a file.
struct Walker<'a> {
    facts: Facts<'a>,
    webs: &'a Webs,
    state: State,
    preferences: Preferences,
    /// By value.
    tracks: &'a mut [Track],
    /// By operand: where the segment next mentions its value.
    next_uses: &'a mut [u32],
    allocs: &'a mut [Allocation],
    out: &'a mut Assignment,
    scratch: &'a mut Scratch,
    /// The block and instruction being allocated.
    block: Block,
    inst: u32,
    /// Operands get rising *positions* in the order in which they are walked, so a next use that
    /// is left over from another segment lies in the past. This is the current instruction's.
    now: u32,
    /// Inside a block, the position of an operand less its index. Otherwise the same as `now`.
    base: u32,
    /// Whether every instruction takes the constrained path, which alone can do with very few
    /// registers, record debug locations and be frugal.
    is_special: bool,
    /// Whether this is a second walk, which spares moves. The first has a budget: see [`frugal`].
    is_frugal: bool,
    budget: usize,
    /// The position of the next call in the segment, or `NONE`.
    next_call: u32,
    /// Whether the segment's next uses are known.
    sees_ahead: bool,
    /// Per register, the index of its latest [`Residence`]. Used only with debug labels.
    residences: [u32; Reg::COUNT],
}

impl Assigner {
    /// Fills `allocs`, except for operands in slots, and [`Assigner::assignment`].
    pub fn run(
        &mut self,
        facts: Facts<'_>,
        webs: &Webs,
        traces: &TraceList,
        strategies: &[Strategy],
        mut stress: Stress,
        allocs: &mut [Allocation],
    ) -> Result<(), Error> {
        let Facts { code, values, .. } = facts;
        self.next_uses.cover(code.num_ops(), 0);
        self.scratch.arg_next_uses.cover(code.args.len(), 0);
        self.scratch.loop_uses.compute(&facts, webs);
        self.scratch.exposure.compute(&facts);
        let budget = stress.lower(frugal::budget(code), frugal::STRESSED_BUDGET);
        for is_frugal in [false, true] {
            self.assignment.reset(code);
            self.tracks.restart(values.len());
            self.tracks.extend(
                values
                    .info
                    .iter()
                    .zip(facts.call_weights.of.iter())
                    .map(|(info, &calls)| Track::new(info.class(), calls)),
            );
            self.scratch.webs.refill(webs.len(), None);
            self.scratch.postponed.clear();
            self.scratch.parallel.spares = 0;
            let preferences = Preferences::new(&facts, stress);
            let mut walker = Walker {
                base: 1,
                is_special: preferences.is_cramped || !facts.labels.is_empty() || is_frugal,
                is_frugal,
                budget: if is_frugal { usize::MAX } else { budget },
                facts,
                webs,
                state: State::default(),
                preferences,
                tracks: &mut self.tracks,
                next_uses: &mut self.next_uses,
                allocs,
                out: &mut self.assignment,
                scratch: &mut self.scratch,
                block: code.entry,
                inst: 0,
                now: 1,
                next_call: crate::table::NONE,
                sees_ahead: false,
                residences: [0; Reg::COUNT],
            };
            walker.mark_labelled();
            match walker.walk(traces, strategies) {
                Err(Stop::Refused(error)) => return Err(error),
                Err(Stop::Overspent) => {}
                Ok(()) => {
                    walker.out.opened = walker.preferences.opened;
                    walker.out.spares = walker.scratch.parallel.spares;
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Walker<'_> {
    #[inline]
    fn track(&self, value: Value) -> &Track {
        &self.tracks[value.0 as usize]
    }

    #[inline]
    fn track_mut(&mut self, value: Value) -> &mut Track {
        &mut self.tracks[value.0 as usize]
    }

    #[inline]
    fn frequency(&self) -> f32 {
        self.facts.frequencies[self.block]
    }

    /// The loop that `merge` heads, if its registers are to be planned.
    #[inline]
    fn planned_loop(&self, merge: Block) -> Option<usize> {
        self.facts
            .cfg
            .headed_by(merge)
            .filter(|_| self.facts.is_thorough)
    }
}
