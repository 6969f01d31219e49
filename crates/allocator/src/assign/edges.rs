//! Compares the state at the end of each edge with the one in which its merge starts.

use super::assignment::{Assignment, Edge, Entry, Exit, Home, Load, SlotArg};
use crate::analysis::Facts;
use crate::machine::{RegSet, agreeing};
use crate::table::{Buffer, Span};
use regalloc2::Block;

/// Fills `record.edges`. Gives up if that takes it past `budget`.
pub(super) fn compare_all(facts: &Facts, record: &mut Assignment, budget: usize) -> Option<()> {
    for id in record.entries.keys() {
        let (entry, first) = (record.entries[id], record.edges.len());
        for from in facts.cfg.preds(entry.block) {
            let exit = *record
                .exit_of(facts.cfg.nodes[from].source)
                .expect("every block has been walked");
            let (loads, slot_args) = (record.loads.len(), record.slot_args.len());
            let mut right = entry.contents.occupied;
            if !(entry.is_first_exact & (from == entry.first)) {
                right = compare(facts, record, (from, &exit), &entry);
                (record.bytes() <= budget).then_some(())?;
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
        record.entries[id].edges = Span::new(first, record.edges.len());
    }
    Some(())
}

/// Records the loads, slot arguments and evictions of one edge. Returns the registers that are right.
#[inline]
fn compare(
    facts: &Facts,
    record: &mut Assignment,
    (from, exit): (Block, &Exit),
    entry: &Entry,
) -> RegSet {
    let (passed, occupied) = (
        facts.code.passed_by(from, entry.block),
        exit.contents.occupied,
    );
    let (wanted, held) = (
        record.rows.holders(entry.contents),
        record.rows.holders(exit.contents),
    );
    // The registers whose value is in some register at the merge, under its own name.
    let mut staying = (agreeing(wanted, held) & entry.contents.occupied & occupied) - entry.params;
    let right = staying
        | (entry.params & occupied).filter(|reg| passed(wanted[reg.index()]) == held[reg.index()]);
    for to in (entry.contents.occupied - right).iter() {
        let value = passed(record.rows.holders(entry.contents)[to.index()]);
        let current = record.rows.find(exit.contents, value);
        staying |= current.when(!entry.params.has(to));
        let from = record.source(value, current);
        record.loads.add(Load { from, to });
    }
    if entry.has_slot_params {
        for (param, arg) in facts
            .code
            .params(&facts.blocks, entry.block)
            .zip(facts.code.args(from))
        {
            if record.homes[param].is(Home::BIRTHPLACE) {
                let (value, current) = (arg.value, record.rows.find(exit.contents, arg.value));
                record.source(value, current);
                record.slot_args.add(SlotArg {
                    param,
                    value,
                    reg: current.iter().next(),
                    is_stored: record.is_stored(value, (current - exit.clean).is_empty()),
                });
            }
        }
    }
    let leaving = occupied - staying - exit.clean;
    if leaving.any() {
        let enters = facts.live().entering(entry.block);
        let held = record.rows.holders(exit.contents);
        for reg in leaving.filter(|reg| enters(held[reg.index()])).iter() {
            let value = record.rows.holders(exit.contents)[reg.index()];
            record.evict(
                (value, reg),
                (from, facts.blocks[from].insts.last()),
                exit.origin,
            );
        }
    }
    right
}
