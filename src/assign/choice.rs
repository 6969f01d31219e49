//! The two choices that decide code quality: which free register to take, and which value to evict.
//! Any answer is correct, which the stress mode exploits by answering at random.

use super::regs::{Reg, RegSet};
use super::state::Track;
use super::{Facts, Walker};
use crate::lir::op::{Shape, Value};
use crate::stress::Stress;
use crate::table::NONE;

/// The first use of a callee-saved register costs a save and a restore on every invocation. A
/// value earns that by crossing calls of this summed frequency. It is well below one because the
/// register then serves other values too.
pub(super) const WORTH_SAVING: f32 = 0.1;

/// Distances are counted in operands. The offset keeps ratios between near uses modest.
const NEAR: u32 = 8;
/// Added for a use beyond a call that would take the register anyway.
const PAST_CALL: u32 = 1 << 12;
/// The distance of a value that the segment does not use again.
pub(super) const FAR: u32 = 1 << 20;

#[derive(Debug)]
pub(super) struct Preferences {
    /// Per class, the registers that free choices draw from.
    classes: [RegSet; 4],
    /// The registers that this function's calls preserve.
    pub safe: RegSet,
    /// The best registers for a value that crosses no call.
    cheap: RegSet,
    /// The registers that can be written without making the prologue save another one.
    pub opened: RegSet,
    /// The registers that the merge at the end of the segment wants filled.
    pub awaited: RegSet,
    /// Whether some class in use has too few registers for any plain instruction.
    pub is_cramped: bool,
    /// The frequency of the spills that one more callee-saved register might have avoided.
    regret: f32,
    stress: Stress,
}

impl Preferences {
    pub fn new(facts: &Facts<'_>, stress: Stress) -> Self {
        let machine = facts.machine;
        let safe = preserved_by_calls(facts);
        let is_cramped = |class: usize| {
            facts.values.classes[class] && (machine.class(class).count() as usize) < Shape::MAX_USES
        };
        let mut preferences = Self {
            classes: machine.classes,
            safe,
            cheap: machine.preferred - safe,
            opened: machine.scratch.into_iter().fold(
                if safe.any() {
                    machine.allocatable - safe
                } else {
                    machine.preferred
                },
                |opened, scratch| opened | scratch,
            ),
            awaited: RegSet::EMPTY,
            is_cramped: (0..3).any(is_cramped),
            regret: 0.0,
            stress,
        };
        if stress.is_on() {
            preferences.shrink();
        }
        preferences
    }

    /// Leaves each class three to six registers, chosen at random.
    #[cold]
    fn shrink(&mut self) {
        self.cheap = RegSet::EMPTY;
        for class in 0..3 {
            let keep = Shape::MAX_USES as u32 + self.stress.roll(4);
            while self.classes[class].count() > keep {
                let dropped = self.at_random(self.classes[class]);
                self.classes[class] -= dropped.set();
            }
        }
    }

    #[cold]
    fn at_random(&mut self, regs: RegSet) -> Reg {
        let skipped = self.stress.roll(regs.count()) as usize;
        regs.iter().nth(skipped).unwrap_or(regs.first())
    }

    #[inline]
    pub fn class(&self, class: usize) -> RegSet {
        self.classes[class & 3]
    }

    /// The safe registers that a value may take.
    #[inline]
    pub fn safe_for(&self, track: &Track) -> RegSet {
        (self.safe & self.opened).when(track.is(Track::CROSSES_CALL))
            | self.safe.when(track.is(Track::CROSSES_OFTEN))
    }

    /// Notes a spill around a call, of this cost. Tells whether such spills have by now cost
    /// as much as opening a register does.
    pub fn regrets(&mut self, cost: f32) -> bool {
        self.regret += cost;
        let enough = self.regret >= WORTH_SAVING;
        if enough {
            self.regret = 0.0;
        }
        enough
    }
}

/// What the function's first ordinary call leaves alone. An instruction that clobbers few registers
/// is no call, and one that clobbers all tells nothing.
fn preserved_by_calls(facts: &Facts<'_>) -> RegSet {
    let (code, machine) = (facts.code, facts.machine);
    let preserved = code
        .calls
        .iter()
        .zip(facts.clobbers)
        .map(|(call, &clobbered)| {
            let results = code.ops[code.inst_ops(call.inst).range()]
                .iter()
                .filter(|op| !op.is_use() && op.is_fixed());
            results.fold(machine.allocatable - clobbered, |left, op| {
                left - machine.reg(op.fixed_index()).set()
            })
        });
    let mut ordinary =
        preserved.filter(|left| left.any() && left.count() * 3 <= machine.allocatable.count() * 2);
    ordinary.next().unwrap_or_default()
}

impl Walker<'_> {
    /// The best of the `free` registers, of which there is at least one, for a value.
    pub(super) fn pick(&mut self, track: Track, free: RegSet) -> Reg {
        self.pick_quickly(track, free)
            .unwrap_or_else(|| self.pick_carefully(track, free))
    }

    /// Most values cross no call, and find a cheap register free.
    #[inline(always)]
    fn pick_quickly(&self, track: Track, free: RegSet) -> Option<Reg> {
        let cheap = (free & self.preferences.cheap) - self.preferences.awaited;
        (!track.is(Track::CROSSES_CALL) & cheap.any())
            .then(|| (free & track.hint.maybe_set()).or(cheap).first())
    }

    #[inline]
    fn pick_carefully(&mut self, track: Track, free: RegSet) -> Reg {
        let preferences = &mut self.preferences;
        if preferences.stress.is_on() {
            return preferences.at_random(free);
        }
        // With no call left before the merge, being where the merge wants it is all that matters.
        let is_settled = track.is(Track::AWAITED) & (self.next_call == NONE);
        let hint = free & track.hint.maybe_set();
        let suitable = hint
            .when(is_settled)
            .or(free.prefer(preferences.safe_for(&track)));
        let ordinary = suitable
            .prefer(preferences.opened)
            .prefer(preferences.cheap);
        (suitable & hint)
            .or((ordinary - preferences.awaited).or(ordinary))
            .first()
    }

    /// Whether the segment is known to use the value again.
    #[inline]
    pub(super) fn is_used_ahead(&self, track: &Track) -> bool {
        track.next >= self.now
    }

    /// How long `value` can do without a register, if it is now in one that is `safe` or not.
    #[inline]
    pub(super) fn distance(&self, value: Value, is_safe: bool) -> u32 {
        let track = self.track(value);
        if self.is_used_ahead(track) {
            let past_call = (track.next > self.next_call) & !is_safe;
            (track.next - self.now).min(FAR / 4) + NEAR + u32::from(past_call) * PAST_CALL
        } else if !self.sees_ahead && self.facts.live.is_local(value) {
            NEAR
        } else {
            // The bits of a float are roughly its logarithm: the less used, the further.
            FAR + (!self.facts.values.info[value].weight.to_bits() >> 12 & (FAR / 2 - 1))
        }
    }

    /// How gladly the value in the occupied `reg` is evicted: twice as much if that needs no store
    /// here.
    #[inline]
    pub(super) fn dispensability(&self, reg: Reg) -> u32 {
        let value = self.holder(reg);
        let is_cheap = self.state.clean.has(reg)
            || self.track(value).is(Track::BORN_IN_SLOT | Track::SPILLED)
            || self.facts.frequencies[self.facts.values.info[value].block] * 2.0 < self.frequency();
        self.distance(value, self.preferences.safe.has(reg)) << u32::from(is_cheap)
    }

    /// The best to evict of the occupied `regs`, of which there is at least one.
    pub(super) fn victim(&mut self, regs: RegSet) -> Reg {
        if self.preferences.stress.is_on() {
            return self.preferences.at_random(regs);
        }
        let ranked = regs
            .iter()
            .map(|reg| u64::from(self.dispensability(reg)) << 8 | u64::from(reg.0));
        Reg(ranked.fold(0, u64::max) as u8)
    }

    /// A register for a value, freed if need be, that is not `locked`. There must be one.
    #[inline(always)]
    pub(super) fn obtain(&mut self, track: Track, locked: RegSet) -> Reg {
        let free = self.preferences.class(track.class.into()) - locked - self.state.occupied;
        self.pick_quickly(track, free)
            .unwrap_or_else(|| self.obtain_carefully(track, locked))
    }

    #[inline(never)]
    fn obtain_carefully(&mut self, track: Track, locked: RegSet) -> Reg {
        let regs = self.preferences.class(track.class.into()) - locked;
        let free = regs - self.state.occupied;
        if free.any() {
            self.pick_carefully(track, free)
        } else {
            self.evict_one(regs)
        }
    }

    #[inline(never)]
    pub(super) fn evict_one(&mut self, regs: RegSet) -> Reg {
        let reg = self.victim(regs);
        self.evict(reg);
        reg
    }
}
