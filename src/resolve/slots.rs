//! Gives each spilled value its home slot.
//!
//! First the members of a web that do not interfere form a *group* with one slot, so passing one
//! to another moves nothing. Then groups whose hulls do not overlap take turns in a slot.

use super::stores::{Position, Stores};
use crate::assign::{Facts, Place};
use crate::lir::op::Value;
use crate::liveness::Webs;
use crate::table::{Buffer, NONE};
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

/// How many predecessors' arguments a parameter tries to share a slot with.
const MOST_TRIES: usize = 4;
/// How many operands or arguments are searched for a later use before assuming that there is one.
const MOST_SEARCHED: usize = 128;

/// A spill's part in its group. A group goes by the index of its first spill.
#[derive(Clone, Copy, Debug)]
struct Member {
    group: u32,
    /// The nearest member whose definition dominates this one's, or `NONE`.
    above: u32,
    /// The rest is meaningful for a group's first spill: the member that joined last,
    last: u32,
    /// the group's hull,
    start: Position,
    end: Position,
    /// and its slot.
    slot: u32,
}

/// One slot of the frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub class: u8,
    /// One of the values that live in it. Its home stands for the slot in parallel moves.
    pub owner: Value,
}

#[derive(Debug, Default)]
pub(super) struct Slots {
    pub slots: Vec<Slot>,
    members: Vec<Member>,
    /// Scratch: spills in some order.
    sorted: Vec<(u64, u32)>,
    /// Scratch: per web, the group that its latest member is in.
    web_groups: Vec<u32>,
    /// Scratch: per class, the slots by when they come free.
    taken: [BinaryHeap<Reverse<(Position, u32)>>; 3],
}

fn key((high, low): Position) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Slots {
    /// The slot of the spill with this index.
    #[inline]
    pub fn of_spill(&self, index: usize) -> usize {
        self.members[self.members[index].group as usize].slot as usize
    }

    /// The place that stands for the home slot of `value`, if it has one.
    #[inline]
    pub fn home(&self, stores: &Stores, value: Value) -> Option<Place> {
        Some(Place::home(
            self.slots[self.of_spill(stores.index_of(value)?)].owner,
        ))
    }

    /// Groups are formed only if `webs` are given.
    pub fn assign(&mut self, facts: &Facts<'_>, stores: &Stores, webs: Option<&Webs>) {
        self.slots.clear();
        self.members.restart(stores.spills.len());
        if stores.spills.is_empty() {
            return;
        }
        self.members
            .extend((0..).zip(&stores.spills).map(|(index, spill)| Member {
                group: index,
                above: NONE,
                last: index,
                start: spill.start,
                end: facts.live.hull_end(spill.value).max(spill.start),
                slot: NONE,
            }));
        if let Some(webs) = webs {
            self.form_groups(facts, stores, webs);
        }
        self.share_slots(facts, stores);
    }

    /// In SSA form a value can only interfere with one whose definition dominates its own, and if it
    /// does with any member of a group then with the nearest such. So one test per try is enough.
    #[inline(never)]
    fn form_groups(&mut self, facts: &Facts<'_>, stores: &Stores, webs: &Webs) {
        let (code, cfg, values) = (facts.code, facts.cfg, facts.values);
        self.sorted.clear();
        for (index, spill) in (0..)
            .zip(&stores.spills)
            .filter(|(_, spill)| webs.of(spill.value).is_some())
        {
            self.sorted.push((
                key((
                    cfg.nodes[values.info[spill.value].block].preorder,
                    spill.value.0,
                )),
                index,
            ));
        }
        self.sorted.sort_unstable();
        self.web_groups.refill(webs.len(), NONE);
        for position in 0..self.sorted.len() {
            let (order, index) = self.sorted[position];
            let value = Value(order as u32);
            let info = &values.info[value];
            let is_param = info.def_op as usize == code.num_ops();
            let preds = code
                .preds(info.block)
                .iter()
                .take(if is_param { MOST_TRIES } else { 0 });
            let mut args = preds
                .filter(|&&pred| cfg.is_forward(pred, info.block))
                .filter_map(|&pred| {
                    stores.index_of(
                        code.args(pred)[(value.0 - values.first_param[info.block].0) as usize],
                    )
                });
            let Some(web) = webs.of(value) else {
                continue;
            };
            let joined = args.any(|arg| {
                let arg_value = stores.spills[arg].value;
                let is_earlier =
                    cfg.nodes[values.info[arg_value].block].preorder < (order >> 32) as u32;
                is_earlier
                    && webs.of(arg_value).is_some()
                    && self.join(facts, stores, index, self.members[arg].group)
            });
            if !joined && self.web_groups[web] != NONE {
                self.join(facts, stores, index, self.web_groups[web]);
            }
            if is_param || self.web_groups[web] == NONE {
                self.web_groups[web] = self.members[index as usize].group;
            }
        }
    }

    fn join(&mut self, facts: &Facts<'_>, stores: &Stores, index: u32, group: u32) -> bool {
        let spill = &stores.spills[index as usize];
        let block_of = |member: u32| facts.values.info[stores.spills[member as usize].value].block;
        let mut above = self.members[group as usize].last;
        while above != NONE && !facts.cfg.dominates(block_of(above), block_of(index)) {
            above = self.members[above as usize].above;
        }
        self.members[group as usize].last = above;
        if above != NONE
            && is_live_at(
                facts,
                stores.spills[above as usize].value,
                spill.value,
                spill.start,
            )
        {
            return false;
        }
        let Member { start, end, .. } = self.members[index as usize];
        (
            self.members[index as usize].group,
            self.members[index as usize].above,
        ) = (group, above);
        let first = &mut self.members[group as usize];
        (first.last, first.start, first.end) = (index, first.start.min(start), first.end.max(end));
        true
    }

    fn share_slots(&mut self, facts: &Facts<'_>, stores: &Stores) {
        self.sorted.restart(self.members.len());
        let groups = (0..)
            .zip(&self.members)
            .filter(|(index, member)| member.group == *index);
        self.sorted
            .extend(groups.map(|(index, member)| (key(member.start), index)));
        self.sorted.sort_unstable();
        self.taken.iter_mut().for_each(BinaryHeap::clear);
        for &(_, index) in &self.sorted {
            let (group, owner) = (
                &mut self.members[index as usize],
                stores.spills[index as usize].value,
            );
            let class = facts.values.info[owner].class();
            if let Some(mut first) = self.taken[class]
                .peek_mut()
                .filter(|first| first.0.0 < group.start)
            {
                (first.0.0, group.slot) = (group.end, first.0.1);
                continue;
            }
            group.slot = self.slots.len() as u32;
            self.slots.add(Slot {
                class: class as u8,
                owner,
            });
            self.taken[class].push(Reverse((group.end, group.slot)));
        }
    }
}

/// Whether `earlier`, whose definition dominates that of `later`, may be live at that definition.
/// The slot of `later` is first written at `written`.
fn is_live_at(facts: &Facts<'_>, earlier: Value, later: Value, written: Position) -> bool {
    let (code, live) = (facts.code, &facts.live);
    let (info, def) = (&facts.values.info[earlier], &facts.values.info[later]);
    if info.block != def.block && !live.at_entry(earlier, def.block) {
        return false;
    } else if def.def_op as usize == code.num_ops() || live.at_exit(earlier, def.block) {
        return true;
    }
    // A def that is written straight to its slot must also keep off its instruction's inputs.
    let from = if written.0 == facts.cfg.rank(def.block) {
        written.1.min(def.def_op)
    } else {
        def.def_op
    };
    if info.last_block == def.block {
        return info.last_op >= from;
    }
    let ops = &code.ops[from as usize..code.blocks[def.block].ops.end as usize];
    let args = code.args(def.block);
    ops.len().max(args.len()) > MOST_SEARCHED
        || args.contains(&earlier)
        || ops.iter().any(|op| op.value == earlier)
}
