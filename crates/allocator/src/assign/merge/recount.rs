//! Looks again at the merges with many edges, once all of them are known.
//!
//! If most edges would load a register from memory, it is cheaper for the value to arrive in its slot
//! and to be loaded once, at the head of the merge.

use crate::analysis::Facts;
use crate::assign::Context;
use crate::assign::assignment::{Assignment, Edge, EntryId, Eviction, Home, SlotArg};
use crate::machine::{Reg, RegSet};
use crate::table::{Buffer, Span};
use crate::tuning;

#[inline]
pub(in crate::assign) fn recount(cx: &Context<'_>, record: &mut Assignment) {
    if record.evictions.is_empty() && record.born_in_slot.is_empty() {
        return;
    }
    for entry in record.entries.keys() {
        if record.entries[entry].is_contested() {
            let regs = mostly_in_memory(cx, record, entry);
            let bytes = regs.count() as usize
                * record.entries[entry].num_edges as usize
                * size_of::<Eviction>();
            if regs.any() && record.bytes() + 2 * bytes <= cx.budget {
                send_through_memory(cx, record, entry, regs);
            }
        }
    }
}

fn loaded_from_memory(record: &Assignment, edge: &Edge) -> RegSet {
    let loads = record.loads[edge.loads.range()].iter();
    loads.fold(RegSet::EMPTY, |regs, load| {
        regs | load.to.set().when(load.from.regs().is_empty())
    })
}

#[inline(never)]
fn mostly_in_memory(facts: &Facts, record: &Assignment, entry: EntryId) -> RegSet {
    let (mut loads, mut all_edges, mut candidates) = ([0.0; Reg::COUNT], 0.0, RegSet::EMPTY);
    for edge in record.edges_to(entry) {
        let (cost, regs) = (facts.cost_in(edge.from), loaded_from_memory(record, edge));
        regs.iter().for_each(|reg| loads[reg.index()] += cost);
        all_edges += cost;
        candidates |= regs;
    }
    let at_head = facts.cost(record.entries[entry].block);
    candidates.filter(|reg| {
        let loads = loads[reg.index()];
        loads > at_head + tuning::RECOUNT_STORE * (all_edges - loads)
    })
}

#[inline(never)]
fn send_through_memory(facts: &Facts, record: &mut Assignment, id: EntryId, regs: RegSet) {
    record.entries[id].reloaded = regs;
    let entry = record.entries[id];
    let mut next = entry.last_edge.expand();
    while let Some(edge_id) = next {
        let edge = record.edges[edge_id];
        next = edge.previous.expand();
        let passed = facts
            .code
            .passed_by(&facts.code.bodies[edge.from], entry.block);
        // An edge's slot arguments have to stay together.
        let start = record.slot_args.len();
        for index in edge.slot_args.range() {
            record.slot_args.add(record.slot_args[index]);
        }
        for wanted in regs.iter() {
            let value = record.rows.holders(entry.contents)[wanted.index()];
            let load = record.loads[edge.loads.range()]
                .iter()
                .find(|load| load.to == wanted);
            let reg = load.map_or(Some(wanted), |load| load.from.regs().iter().next());
            let is_stored = reg.is_none() || record.homes[passed(value)].is(Home::BIRTHPLACE);
            if entry.params.has(wanted) {
                record.slot_args.add(SlotArg {
                    param: value,
                    value: passed(value),
                    reg,
                    is_stored,
                });
            } else if let Some(reg) = reg.filter(|_| !is_stored) {
                record.evictions.add(Eviction {
                    value,
                    block: edge.from,
                    inst: facts.blocks[edge.from].insts.last(),
                    moves_before: record.moves.len() as u32,
                    reg,
                    entry: edge.origin.of(reg).into(),
                });
            }
        }
        record.edges[edge_id].slot_args = Span::new(start, record.slot_args.len());
    }
    for reg in (regs & entry.params).iter() {
        let param = record.rows.holders(entry.contents)[reg.index()];
        record.homes[param].mark(Home::BIRTHPLACE);
        record.born_in_slot.add(param);
    }
}
