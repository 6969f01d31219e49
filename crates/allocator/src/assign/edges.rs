//! Compares the state at the end of each edge with the one in which its merge starts.

use super::assignment::{Assignment, Edge, EntryId, Home, Load, SlotArg};
use super::contents::Rows;
use crate::analysis::Facts;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet, agreeing};
use crate::table::{Buffer, Span};
use regalloc2::Block;

/// Fills `record.edges`. Gives up if that takes it past `budget`. `places` is scratch, by value.
pub(super) fn compare_all(
    facts: &Facts,
    record: &mut Assignment,
    places: &mut [Reg],
    budget: usize,
) -> Option<()> {
    let rows = core::mem::take(&mut record.rows);
    let is_within = record.entries.keys().all(|id| {
        let first = record.edges.len();
        let is_within = compare_edges(facts, (record, &rows), id, places, budget);
        record.entries[id].edges = Span::new(first, record.edges.len());
        is_within
    });
    record.rows = rows;
    is_within.then_some(())
}

#[inline(always)]
fn compare_edges(
    facts: &Facts,
    (record, rows): (&mut Assignment, &Rows),
    id: EntryId,
    places: &mut [Reg],
    budget: usize,
) -> bool {
    let entry = record.entries[id];
    let (wanted, enters) = (
        rows.holders(entry.contents),
        facts.live().entering(entry.block),
    );
    for from in facts.cfg.preds(entry.block) {
        let exit = *record
            .exit_of(facts.cfg.nodes[from].source)
            .expect("every block has been walked");
        let (loads, slot_args) = (record.loads.len(), record.slot_args.len());
        let mut right = entry.contents.occupied;
        if !(entry.is_first_exact & (from == entry.first)) {
            let (held, occupied) = (rows.holders(exit.contents), exit.contents.occupied);
            let passed = facts.code.passed_by(from, entry.block);
            // The registers whose value is in some register at the merge, under its own name.
            let mut staying = (agreeing(wanted, held) & right & occupied) - entry.params;
            right = staying
                | (entry.params & occupied)
                    .filter(|reg| passed(wanted[reg.index()]) == held[reg.index()]);
            if (right != entry.contents.occupied) | entry.has_slot_params {
                occupied
                    .iter()
                    .for_each(|reg| places[held[reg.index()].0 as usize] = reg);
                let find = |value: Value| {
                    let reg = places[value.0 as usize];
                    (reg.set() & occupied).when(held.get(reg.index()) == Some(&value))
                };
                for to in (entry.contents.occupied - right).iter() {
                    let value = passed(wanted[to.index()]);
                    staying |= find(value).when(!entry.params.has(to));
                    let from = record.source(value, find(value));
                    record.loads.add(Load { from, to });
                }
                if entry.has_slot_params {
                    pass_to_slots(facts, record, (from, entry.block), exit.clean, find);
                }
                if record.bytes() + rows.bytes() > budget {
                    return false;
                }
            }
            let leaving = (occupied - staying - exit.clean).filter(|reg| enters(held[reg.index()]));
            for reg in leaving.iter() {
                let place = (from, facts.blocks[from].insts.last());
                record.evict((held[reg.index()], reg), place, exit.origin);
            }
            if leaving.any() && record.bytes() + rows.bytes() > budget {
                return false;
            }
        }
        record.edges.push(Edge {
            from,
            entry: id,
            origin: exit.origin,
            right,
            loads: Span::new(loads, record.loads.len()),
            slot_args: Span::new(slot_args, record.slot_args.len()),
        });
    }
    true
}

/// `find` gives the register of a value, and those that are `clean` need no store.
#[inline(always)]
fn pass_to_slots(
    facts: &Facts,
    record: &mut Assignment,
    (from, merge): (Block, Block),
    clean: RegSet,
    find: impl Fn(Value) -> RegSet,
) {
    for (param, arg) in facts
        .code
        .params(&facts.blocks, merge)
        .zip(facts.code.args(from))
    {
        if record.homes[param].is(Home::BIRTHPLACE) {
            let (value, current) = (arg.value, find(arg.value));
            record.source(value, current);
            record.slot_args.add(SlotArg {
                param,
                value,
                reg: current.iter().next(),
                is_stored: record.is_stored(value, (current - clean).is_empty()),
            });
        }
    }
}
