//! Lets a parameter that starts in its slot share that slot with its arguments, so that passing them
//! moves nothing. Values that share a slot form a *group*, and no two members interfere.
//!
//! Most groups are plain to see, so they are guessed and then checked in one pass. The pairs that
//! this leaves apart are tried by the cost that they would save, the greatest first.

use crate::analysis::Facts;
use crate::assign::{Assignment, EntryId, Home};
use crate::lir::op::Value;
use crate::table::{Buffer, Table, index_type};
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;

/// Comparing two groups takes a step per member. Each element of the function pays for this many
/// steps, and past that the remaining pairs stay apart.
const STEPS_PER_ELEMENT: usize = 6;
/// How many operands are searched for a later use before assuming that there is one.
const MOST_SEARCHED: usize = 128;

index_type! {
    /// A value that may join a group. A group goes by one of its members.
    Member
}

#[derive(Clone, Copy, Debug)]
struct MemberData {
    value: Value,
    /// A member closer to the one that the group goes by, or itself.
    parent: Member,
    /// The group's next member in the order of definition.
    next: PackedOption<Member>,
    /// For a group: its first member, and the last group that it was found to interfere with.
    first: Member,
    rival: PackedOption<Member>,
}

/// A member while groups are guessed and checked.
#[derive(Clone, Copy, Debug)]
struct Guess {
    /// A member closer to the one that the guess goes by, or itself.
    parent: Member,
    /// The nearest member of its group whose definition dominates its own.
    above: PackedOption<Member>,
    /// For a guess: the latest merge in which it has a parameter, and its latest member to pass the check.
    merge: PackedOption<EntryId>,
    latest: PackedOption<Member>,
}

#[derive(Debug, Default)]
pub(super) struct Groups {
    members: Table<Member, MemberData>,
    /// Never cleared: an entry counts only if the member points back.
    of_value: Table<Value, Member>,
    guesses: Table<Member, Guess>,
    /// Scratch: two groups, and the bits of what sharing would save.
    pairs: Vec<(Member, Member, u32)>,
    /// Scratch: two groups in one order, and those of their members that dominate the current one,
    /// each with the group that it is from.
    merged: Vec<Member>,
    dominating: Vec<(Value, bool)>,
}

impl Groups {
    /// One more than the greatest group number.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    #[inline]
    fn member(&self, value: Value) -> Option<Member> {
        let member = *self.of_value.get(value.0 as usize)?;
        (self.members.get(member.0 as usize)?.value == value).then_some(member)
    }

    /// The group of `value`, if it has other members.
    #[inline]
    pub fn of(&self, value: Value) -> Option<Member> {
        let group = self.members[self.member(value)?].parent;
        (self.members[self.members[group].first].next.is_some()).then_some(group)
    }

    #[inline]
    pub fn share(&self, a: Value, b: Value) -> bool {
        a == b || self.of(a).is_some_and(|group| self.of(b) == Some(group))
    }

    #[inline]
    pub fn coalesce(&mut self, facts: &Facts, assignment: &Assignment) {
        self.members.clear();
        if !assignment.slot_args.is_empty() {
            self.guess(facts, assignment);
            self.check_guesses(facts, assignment);
            self.list_pairs(facts, assignment);
            self.join_pairs(facts, assignment);
        }
    }

    /// Puts each parameter with the arguments that die on the way to it. Two guesses with parameters
    /// in one merge are two variables, whatever one assigns to the other.
    fn guess(&mut self, facts: &Facts, assignment: &Assignment) {
        self.of_value
            .cover(facts.code.num_values(), Member::default());
        self.guesses.clear();
        for entry in assignment.entries.keys() {
            let mut edges = assignment
                .edges_to(entry)
                .map(|edge| &assignment.slot_args[edge.slot_args.range()]);
            let Some(first) = edges.next().filter(|args| !args.is_empty()) else {
                continue;
            };
            for arg in first {
                let ours = self.guess_of(arg.param);
                self.guesses[ours].merge = entry.into();
            }
            let merge = assignment.entries[entry].block;
            for arg in first.iter().chain(edges.flatten()) {
                let theirs = self.guess_of(arg.value);
                if self.guesses[theirs].merge != entry.into()
                    && !facts.live().enters(arg.value, merge)
                {
                    self.guesses[theirs].parent = self.guess_of(arg.param);
                }
            }
        }
    }

    #[inline]
    fn guess_of(&mut self, value: Value) -> Member {
        let member = self.member(value).unwrap_or_else(|| {
            let new = self.members.next_key();
            self.of_value[value] = new;
            self.members.add(MemberData {
                value,
                parent: new,
                next: None.into(),
                first: new,
                rival: None.into(),
            });
            self.guesses.add(Guess {
                parent: new,
                above: None.into(),
                merge: None.into(),
                latest: None.into(),
            });
            new
        });
        self.guesses.root(member, |guess| &mut guess.parent)
    }

    /// Makes a group of each guess, less the members that interfere with earlier ones.
    fn check_guesses(&mut self, facts: &Facts, assignment: &Assignment) {
        let block_of = |value: Value| facts.code.values[value].def.block;
        for value in (0..facts.code.num_values() as u32).map(Value) {
            let Some(member) = self.member(value) else {
                continue;
            };
            let guess = self.guesses.root(member, |guess| &mut guess.parent);
            let Some(latest) = self.guesses[guess].latest.expand() else {
                self.guesses[guess].latest = member.into();
                continue;
            };
            let mut above = Some(latest);
            while let Some(aside) = above.filter(|&above| {
                !facts
                    .cfg
                    .dominates(block_of(self.members[above].value), block_of(value))
            }) {
                above = self.guesses[aside].above.expand();
            }
            if above.is_some_and(|above| {
                is_live_at(facts, assignment, self.members[above].value, value)
            }) {
                // No later value lies below the members that were passed, so they need not be again.
                if above != Some(latest) {
                    self.guesses[latest].above = above.into();
                }
                continue;
            }
            (self.guesses[member].above, self.guesses[guess].latest) =
                (above.into(), member.into());
            (self.members[member].parent, self.members[latest].next) =
                (self.members[latest].parent, member.into());
        }
    }

    fn list_pairs(&mut self, facts: &Facts, assignment: &Assignment) {
        self.pairs.clear();
        for edge in assignment
            .edges
            .iter()
            .filter(|edge| !edge.slot_args.is_empty())
        {
            for arg in &assignment.slot_args[edge.slot_args.range()] {
                let [a, b] =
                    [arg.param, arg.value].map(|value| self.members[self.of_value[value]].parent);
                if a == b {
                    continue;
                }
                // From memory to memory takes two instructions.
                let saved = facts.cost(edge.from) * if arg.reg.is_some() { 1.0 } else { 2.0 };
                self.pairs.add((a.min(b), a.max(b), saved.to_bits()));
            }
        }
        self.pairs.sort_unstable();
        self.pairs.dedup_by(|next, kept| {
            let is_same = (next.0, next.1) == (kept.0, kept.1);
            if is_same {
                kept.2 = (f32::from_bits(kept.2) + f32::from_bits(next.2)).to_bits();
            }
            is_same
        });
        self.pairs
            .sort_unstable_by_key(|&(a, b, saved)| (!saved, a, b));
    }

    fn join_pairs(&mut self, facts: &Facts, assignment: &Assignment) {
        let mut steps_left = facts.code.size() * STEPS_PER_ELEMENT;
        for index in 0..self.pairs.len() {
            let (a, b, _) = self.pairs[index];
            let [a, b] = [a, b].map(|member| self.members.root(member, |data| &mut data.parent));
            if a == b || self.members[a].rival == b.into() || self.members[b].rival == a.into() {
                continue;
            }
            if self.merge(facts, assignment, a, b) {
                for pair in self.merged.windows(2) {
                    self.members[pair[0]].next = pair[1].into();
                }
                self.members[a].first = self.merged[0];
                self.members[b].parent = a;
            } else {
                (self.members[a].rival, self.members[b].rival) = (b.into(), a.into());
            }
            let Some(left) = steps_left.checked_sub(self.merged.len()) else {
                break;
            };
            steps_left = left;
        }
        for member in self.members.keys() {
            self.members[member].parent = self.members.root(member, |data| &mut data.parent);
        }
    }

    /// Lists the members of both groups in `merged`, unless two of them interfere.
    ///
    /// In SSA form a value can only interfere with one whose definition dominates its own, and if it
    /// does with any member then with the nearest such. So one test per member is enough.
    fn merge(&mut self, facts: &Facts, assignment: &Assignment, a: Member, b: Member) -> bool {
        self.merged.clear();
        self.dominating.clear();
        let mut heads = [a, b].map(|group| Some(self.members[group].first));
        let block_of = |value: Value| facts.code.values[value].def.block;
        loop {
            let (member, is_second) = match heads {
                [None, None] => return true,
                [Some(a), Some(b)] if self.members[b].value < self.members[a].value => (b, true),
                [Some(a), _] => (a, false),
                [None, Some(b)] => (b, true),
            };
            let MemberData { value, next, .. } = self.members[member];
            heads[usize::from(is_second)] = next.expand();
            self.merged.add(member);
            let is_aside = |above: &mut (Value, bool)| {
                !facts.cfg.dominates(block_of(above.0), block_of(value))
            };
            while self.dominating.pop_if(is_aside).is_some() {}
            let other = self.dominating.last().filter(|above| above.1 != is_second);
            if other.is_some_and(|above| is_live_at(facts, assignment, above.0, value)) {
                return false;
            }
            self.dominating.add((value, is_second));
        }
    }
}

/// Whether `earlier`, whose definition dominates that of `later`, may be live at that definition.
fn is_live_at(facts: &Facts, assignment: &Assignment, earlier: Value, later: Value) -> bool {
    let (code, live) = (&facts.code, facts.live());
    let (info, def) = (&code.values[earlier], code.values[later].def);
    if info.def.block != def.block && !live.at_entry(earlier, def.block) {
        return false;
    } else if code.values[later].is_param() || live.at_exit(earlier, def.block) {
        return true;
    }
    // A def that is written straight to its slot must also keep off its instruction's inputs.
    let is_born_in_slot = assignment.homes[later].is(Home::BIRTHPLACE);
    let from = if is_born_in_slot {
        facts.birth(later)
    } else {
        def.op
    };
    if info.last.block == def.block {
        return info.last.op >= from;
    }
    let ops = &code.ops[from as usize..code.bodies[def.block].args_end as usize];
    ops.len() > MOST_SEARCHED || ops.iter().any(|op| op.value == earlier)
}
