//! Decides a loop header's registers from what the whole loop uses, not from the path that happens
//! to reach it first. What the loop needs is loaded before it, and what it does not is evicted there.

use super::Walker;
use super::choice::WORTH_SAVING;
use super::loop_uses::Summary;
use super::merge_entry::Draft;
use super::regs::{Reg, RegSet};
use super::state::Track;
use crate::lir::op::Value;

/// How often per iteration a value must be used to get a register when only this many are
/// left. Those last ones also serve the loop's temporaries.
const LAST_REGISTERS: [f32; 5] = [f32::INFINITY, 2.8, 1.4, 0.7, 0.3];
/// In a caller-saved register, a value costs a reload for each call on the way round the loop. It
/// must be used this many times as often to stay, as one reload can serve several uses.
const USES_PER_RELOAD: f32 = 2.0;

/// A value that gets a register.
#[derive(Clone, Copy)]
struct Resident {
    value: Value,
    /// The registers that suit it.
    suitable: RegSet,
    /// The register that it, or its argument, is in.
    current: RegSet,
}

impl Walker<'_> {
    #[inline(never)]
    pub(super) fn draft_loop_entry(&mut self, draft: &mut Draft, index: usize) {
        let header = self.facts.cfg.loops[index].header;
        let summary = self.scratch.loop_uses.summaries[index];
        let mut residents = [Resident {
            value: Value::NOTHING,
            suitable: RegSet::EMPTY,
            current: RegSet::EMPTY,
        }; Reg::COUNT];
        // Per class, how many values can be live throughout the loop at no cost to it.
        let mut room = [0, 1, 2].map(|class| {
            self.preferences
                .class(class)
                .count()
                .saturating_sub(summary.pressure[class])
        });
        let count = self.admit(index, draft.barred, &mut room, &mut residents);
        let residents = &mut residents[..count];

        let mut admitted = RegSet::EMPTY;
        for resident in residents.iter_mut() {
            let is_param = self.facts.values.info[resident.value].block == header;
            admitted |= resident.current.when(!is_param);
            if let Some(reg) = draft
                .vacant(resident.current & resident.suitable)
                .iter()
                .next()
            {
                draft.put(reg, resident.value);
                resident.suitable = RegSet::EMPTY;
            }
        }
        let idle = self.entering(self.state.occupied - admitted, header);
        for resident in residents.iter().filter(|resident| resident.suitable.any()) {
            let track = *self.track(resident.value);
            let free = draft
                .vacant(resident.suitable)
                .or(draft.vacant(self.preferences.class(track.class.into())));
            draft.put(self.pick(track, (free - idle).or(free)), resident.value);
        }

        // An idle value may stay if the loop will never need its register.
        let undisturbed = if summary.calls > 0.0 {
            self.preferences.safe
        } else {
            RegSet::ALL
        };
        let (exposed, idle) = (idle - undisturbed, draft.vacant(idle & undisturbed));
        for reg in (idle & self.preferences.safe)
            .iter()
            .chain((idle - self.preferences.safe).iter())
        {
            let room = &mut room[usize::from(self.facts.machine.class_of[reg.index()])];
            if *room > 0 {
                *room -= 1;
                draft.put(reg, self.holder(reg));
            }
        }
        for reg in exposed.iter() {
            let room = &mut room[usize::from(self.facts.machine.class_of[reg.index()])];
            if *room > 0 && self.shelter(draft, self.holder(reg)) {
                *room -= 1;
            }
        }
        // A parameter that the loop never looks at may still be passed on.
        for (param, arg) in self.used_params(header) {
            let current = draft.vacant(self.regs_of(arg) & undisturbed);
            let class = usize::from(self.track(param).class);
            let spare = draft.vacant(self.preferences.class(class)).count() as usize;
            if current.any()
                && spare >= LAST_REGISTERS.len()
                && !residents.iter().any(|resident| resident.value == param)
            {
                draft.put(current.first(), param);
            }
        }
    }

    /// Chooses the residents, the most used first, and tells how many there are.
    fn admit(
        &self,
        index: usize,
        barred: RegSet,
        room: &mut [u32; 3],
        residents: &mut [Resident],
    ) -> usize {
        let header = self.facts.cfg.loops[index].header;
        let Summary { calls, .. } = self.scratch.loop_uses.summaries[index];
        let iterations = self.facts.frequencies[header];
        let (first_param, args) = (
            self.facts.values.first_param[header],
            self.facts.code.args(self.block),
        );
        let regs = [0, 1, 2].map(|class| self.preferences.class(class) - barred);
        let safe = self.preferences.safe
            & if calls >= WORTH_SAVING {
                RegSet::ALL
            } else {
                self.preferences.opened
            };
        let mut left = regs.map(RegSet::count);
        let mut safe_left = regs.map(|regs| (regs & safe).count());
        let mut count = 0;
        for &(value, weight) in self.scratch.loop_uses.ranked(index) {
            let track = self.track(value);
            let class = usize::from(track.class);
            let arg = args.get(value.0.wrapping_sub(first_param.0) as usize);
            let crosses = calls > 0.0 && (arg.is_none() || track.is(Track::CROSSES_CALL));
            let is_safe = crosses && safe_left[class] > 0;
            let least = LAST_REGISTERS
                .get(left[class] as usize)
                .map_or(0.0, |share| share * iterations);

            let reloads = if crosses && !is_safe {
                USES_PER_RELOAD * calls.min(iterations)
            } else {
                0.0
            };
            if left[class] == 0 || (weight < least && room[class] == 0) || weight < reloads {
                continue;
            }
            left[class] -= 1;
            safe_left[class] -= u32::from(is_safe);
            room[class] = room[class].saturating_sub(u32::from(arg.is_none()));
            let suitable = match (is_safe, calls > 0.0) {
                (true, _) => regs[class] & safe,
                (false, true) => (regs[class] - self.preferences.safe).or(regs[class]),
                (false, false) => regs[class],
            };
            residents[count] = Resident {
                value,
                suitable,
                current: self.regs_of(arg.map_or(value, |&arg| arg)),
            };
            count += 1;
        }
        count
    }
}
