//! At a merge of many edges, the one that is walked first may well be the odd one. So the others vote on
//! where each value starts.

use super::draft::{Ballot, Draft};
use crate::analysis::Facts;
use crate::assign::walk::Walk;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet, agreeing, holding};
use crate::tuning;
use regalloc2::Block;

/// Whether `pred` is a case of a switch. Its state is that of many other edges, and often that of a loop's header.
#[inline]
fn is_case(facts: &Facts, pred: Block) -> bool {
    facts.blocks[facts.cfg.nodes[pred].source].num_succs >= tuning::CASES
}

/// Of two edges, the first is taken to be the more frequent and decides alone, unless the other is a case.
#[inline]
pub(super) fn is_needed(walk: &Walk<'_>, draft: &Draft) -> bool {
    let mut others = (walk.facts.cfg.preds(walk.block)).filter(|&pred| pred != draft.from);
    others
        .next()
        .is_some_and(|other| is_case(walk.facts, other))
        | others.next().is_some()
}

/// An edge whose own block has not been walked goes by a near dominator that has.
#[inline]
fn ballot(walk: &Walk<'_>, pred: Block) -> Option<Ballot> {
    let Walk { facts, record, .. } = walk;
    let (mut block, mut lasting) = (facts.cfg.nodes[pred].source, facts.machine.allocatable);
    for _ in 0..=tuning::PROXIES {
        let body = &facts.code.bodies[block];
        if let Some(exit) = record.exit_of(block) {
            return Some(Ballot {
                pred,
                end: body.end,
                contents: exit.contents,
                lasting,
            });
        }
        lasting &= walk.choices.callee_saved | RegSet::ALL.when(body.calls.is_empty());
        block = facts.cfg.nodes[block].idom;
    }
    None
}

/// Collects the ballots, and takes a vote on each kept value that some edge has elsewhere. Tells whether
/// any edge but the first has a ballot.
#[inline(never)]
pub(super) fn hold(walk: &mut Walk<'_>, draft: &mut Draft) -> bool {
    let ballots = (walk.facts.cfg.preds(walk.block)).filter_map(|pred| ballot(walk, pred));
    draft.ballots.clear();
    draft
        .ballots
        .extend(ballots.take(tuning::MOST_BALLOTS as usize));
    let mut agreed = RegSet::ALL;
    for &Ballot { pred, contents, .. } in &draft.ballots {
        if pred != draft.from {
            let theirs = walk.record.rows.holders(contents);
            agreed &= contents.occupied & agreeing(theirs, walk.regs.holders());
        }
    }
    for reg in (draft.kept - agreed).iter() {
        let value = walk.regs.holder(reg);
        draft.remove(reg.set());
        match on(walk, draft, value, reg) {
            Verdict::Slot => draft.outvoted |= reg.set(),
            Verdict::Reg(other, voter) if other != reg => {
                draft.put(other, value);
                walk.record.journal.note_vote(walk.block, other, voter);
            }
            _ => draft.kept |= reg.set(),
        }
    }
    draft.ballots.len() > 1
}

pub(super) enum Verdict {
    /// The vacant register with the most votes, and an edge that has the value there.
    Reg(Reg, Block),
    AnyReg,
    /// Too many edges would have to reload it.
    Slot,
}

/// Where the current block should have `value`, a parameter or a value that is live into it. Most edges
/// are expected to have it in `likely`.
#[inline(never)]
pub(super) fn on(walk: &Walk<'_>, draft: &Draft, value: Value, likely: Reg) -> Verdict {
    let (facts, merge, vacant) = (walk.facts, walk.block, draft.vacant(RegSet::ALL));
    let (mut votes, mut best) = ([0.0; Reg::COUNT], (0.0, Verdict::AnyReg));
    let (mut in_regs, mut in_slot) = (0.0, 0.0);
    for &Ballot {
        pred,
        end,
        contents,
        lasting,
    } in &draft.ballots
    {
        let (passed, cost) = (facts.code.passed_by(pred, merge)(value), facts.cost(pred));
        let holders = walk.record.rows.holders(contents);
        let mut place =
            (likely.set() & contents.occupied).when(holders.get(likely.index()) == Some(&passed));
        if place.is_empty() {
            place = holding(holders, passed) & contents.occupied;
            // It may have been defined since.
            in_slot += cost * f32::from(place.is_empty() & (facts.code.values[passed].def < end));
        }
        in_regs += cost * f32::from((place & lasting).any());
        if let Some(reg) = (place & lasting & vacant).iter().next() {
            votes[reg.index()] += cost
                * if is_case(facts, pred) {
                    tuning::CASE_VOTES
                } else {
                    1.0
                };
            if votes[reg.index()] > best.0 {
                best = (votes[reg.index()], Verdict::Reg(reg, pred));
            }
        }
    }
    let stores = in_regs * f32::from(facts.code.values[value].block == merge);
    if in_slot > tuning::OUTVOTED_RELOAD * facts.cost(merge) + tuning::OUTVOTED_STORE * stores {
        return Verdict::Slot;
    }
    best.1
}
