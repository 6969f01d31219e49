//! Lets a parameter that starts in its slot share that slot with its arguments, so that passing them
//! moves nothing. Values that share a slot form a *group*: members of one web, of which no two interfere.
//!
//! In SSA form a value can only interfere with one whose definition dominates its own, and if it does
//! with any member of a group then with the nearest such. So one test per value and group is enough.

use crate::analysis::Facts;
use crate::analysis::preference::Web;
use crate::assign::{Assignment, Home};
use crate::lir::op::Value;
use crate::table::{Buffer, Table, bits, index_type};
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;

/// How many operands are searched for a later use before assuming that there is one.
const MOST_SEARCHED: usize = 128;
/// A value that interferes with this many groups of its web stays alone.
const GROUPS_PER_WEB: usize = 3;

index_type! {
    /// A value that may join a group. A group goes by its first member.
    Member
}

#[derive(Clone, Copy, Debug)]
struct MemberData {
    value: Value,
    group: Member,
    /// The nearest member of its group whose definition dominates its own.
    above: PackedOption<Member>,
    /// For a group: whether it has other members.
    is_shared: bool,
}

#[derive(Debug, Default)]
pub(super) struct Groups {
    members: Table<Member, MemberData>,
    /// Never cleared: an entry counts only if the member points back.
    of_value: Table<Value, Member>,
    /// Scratch: a bit for each value that may join, and the latest member of each group of each web.
    candidates: Vec<u64>,
    latest: Table<Web, [PackedOption<Member>; GROUPS_PER_WEB]>,
}

impl Groups {
    /// One more than the greatest group number.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// The group of `value`, if it has other members.
    #[inline]
    pub fn of(&self, value: Value) -> Option<Member> {
        let member = self
            .members
            .get(self.of_value.get(value.0 as usize)?.0 as usize)?;
        (member.value == value && self.members[member.group].is_shared).then_some(member.group)
    }

    #[inline]
    pub fn share(&self, a: Value, b: Value) -> bool {
        a == b || self.of(a).is_some_and(|group| self.of(b) == Some(group))
    }

    #[inline]
    pub fn coalesce(&mut self, facts: &Facts, assignment: &Assignment) {
        self.members.clear();
        if !assignment.slot_args.is_empty() {
            self.form(facts, assignment);
        }
    }

    fn form(&mut self, facts: &Facts, assignment: &Assignment) {
        self.of_value
            .cover(facts.code.num_values, Member::default());
        self.latest.refill(facts.webs.len(), Default::default());
        self.candidates
            .refill(facts.code.num_values.div_ceil(64), 0);
        for arg in &assignment.slot_args {
            let is_alike = facts.preferences[arg.param].web == facts.preferences[arg.value].web;
            for Value(value) in [arg.param, arg.value] {
                self.candidates[value as usize / 64] |= u64::from(is_alike) << (value % 64);
            }
        }
        for word in 0..self.candidates.len() {
            for bit in bits(self.candidates[word]) {
                self.add(facts, assignment, Value((word * 64 + bit) as u32));
            }
        }
    }

    /// Values must come in the order of their definitions.
    #[inline]
    fn add(&mut self, facts: &Facts, assignment: &Assignment, value: Value) {
        let (new, block) = (self.members.next_key(), facts.code.values[value].block);
        let (mut group, mut above) = (new, None);
        for latest in &mut self.latest[facts.preferences[value].web] {
            let Some(last) = latest.expand() else {
                *latest = new.into();
                break;
            };
            let mut nearest = Some(last);
            while let Some(aside) = nearest.filter(|&member| {
                !facts
                    .cfg
                    .dominates(facts.code.values[self.members[member].value].block, block)
            }) {
                nearest = self.members[aside].above.expand();
            }
            if nearest.is_none_or(|member| {
                !is_live_at(facts, assignment, self.members[member].value, value)
            }) {
                (group, above, *latest) = (self.members[last].group, nearest, new.into());
                self.members[group].is_shared = true;
                break;
            }
            // No later value lies below the members that were passed, so they need not be again.
            *latest = nearest.into();
        }
        self.of_value[value] = new;
        self.members.add(MemberData {
            value,
            group,
            above: above.into(),
            is_shared: false,
        });
    }
}

/// Whether `earlier`, whose definition dominates that of `later`, may be live at that definition.
#[inline]
fn is_live_at(facts: &Facts, assignment: &Assignment, earlier: Value, later: Value) -> bool {
    let (code, live) = (&facts.code, facts.live());
    let (info, def) = (&code.values[earlier], &code.values[later]);
    if info.block != def.block && !live.entering(def.block)(earlier) {
        return false;
    } else if def.is_param() || live.at_exit(earlier, def.block) {
        return true;
    }
    // A def that is written straight to its slot must also keep off its instruction's inputs.
    let is_born_in_slot = assignment.homes[later].is(Home::BIRTHPLACE);
    let (from, end) = (
        if is_born_in_slot {
            facts.birth(later)
        } else {
            def.def
        },
        code.bodies[def.block].end,
    );
    if info.last < end {
        return info.last >= from;
    }
    let ops = &code.ops[from as usize..end as usize];
    ops.len() > MOST_SEARCHED || ops.iter().any(|op| op.value == earlier)
}
