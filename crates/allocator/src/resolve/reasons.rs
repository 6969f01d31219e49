//! Gives each edit its reason, from the walk's journal. The code is final by then.

use super::edits::{Edits, List};
use super::hoist::Hoisted;
use super::stores::Stores;
use crate::Reason;
use crate::analysis::Facts;
use crate::assign::{Assignment, Cause, Note};
use crate::lir::op::Value;
use crate::moves::Move;
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::{Block, Inst, VReg};

#[derive(Debug, Default)]
pub(crate) struct Reasons {
    pub of_edits: Vec<Reason>,
    /// By index in `Output::allocs`.
    pub of_operands: Vec<(usize, Reason)>,
}

impl Reasons {
    #[inline]
    pub fn clear(&mut self) {
        self.of_edits.clear();
        self.of_operands.clear();
    }
}

/// The indices of the edits whose reasons are in the journal.
struct Wanted {
    /// Of the assignment's moves.
    moves: Vec<u32>,
    /// Of the stores, each after its value and the instruction that evicts that, sorted.
    stores: Vec<((Value, u32), u32)>,
}

pub(super) struct Explainer<'a> {
    facts: &'a Facts,
    assignment: &'a Assignment,
    vregs: Table<Value, VReg>,
    /// The blocks in the order of their instructions.
    layout: Vec<Block>,
    /// The journal's, sorted.
    votes: Vec<((Block, u8), Block)>,
}

impl<'a> Explainer<'a> {
    pub fn new(facts: &'a Facts, assignment: &'a Assignment) -> Self {
        let mut layout = Vec::new();
        facts.blocks.lay_out(&mut layout);
        let mut votes = assignment.journal.votes.clone();
        votes.sort_unstable();
        Self {
            votes,
            facts,
            assignment,
            vregs: facts.code.vregs(),
            layout,
        }
    }

    /// `cursors` is scratch.
    pub fn explain(
        &self,
        edits: Edits<'_>,
        hoisted: &Hoisted,
        cursors: &mut Vec<u32>,
        reasons: &mut Reasons,
    ) {
        let (stores, out) = (edits.stores, &mut reasons.of_edits);
        let first = out.len();
        out.reserve_exact(edits.len());
        out.resize(first + edits.len(), Reason::Transit);
        let mut wanted = Wanted {
            moves: Vec::with_capacity(self.assignment.moves.len()),
            stores: Vec::with_capacity(stores.early.len() + stores.late.len()),
        };
        let (costliest, mut hoisted) = (self.costliest_evictions(stores), hoisted.moves.iter());
        edits.place(first, cursors, |list, step, index| {
            let stored = step.to.as_home().unwrap_or(Value::NOTHING);
            match list {
                List::EarlyStore => {
                    let inst = costliest[stored].unwrap_or(step.inst);
                    wanted.stores.push(((stored, inst), index));
                }
                List::LateStore => wanted.stores.push(((stored, step.inst), index)),
                List::Walk => wanted.moves.push(index),
                List::Edge => {
                    let from = hoisted
                        .next()
                        .map_or_else(|| self.block_of(step.inst), |&(_, from)| from);
                    out[index as usize] = self.on_edge(*step, from);
                }
            }
        });
        drop(costliest);

        wanted.stores.sort_unstable();
        self.follow_walk(&wanted, reasons);
        // The walk makes no note of what an edge stores because its merge has it so.
        for &((_, inst), edit) in &wanted.stores {
            if let unknown @ Reason::Transit = &mut reasons.of_edits[edit as usize] {
                *unknown = self.on_stack(self.facts.blocks[self.block_of(inst)].outer_succs[0]);
            }
        }
        self.repeat(&mut reasons.of_operands);
    }

    /// By value, the instruction of the eviction that a single store is blamed on.
    fn costliest_evictions(&self, stores: &Stores) -> Table<Value, Option<u32>> {
        let mut costliest = Table::default();
        costliest.refill(self.facts.code.num_values, None);
        let cost = |inst: u32| self.facts.cost(self.block_of(inst));
        for eviction in stores.evictions(self.assignment) {
            let worst: &mut Option<u32> = &mut costliest[eviction.value];
            if worst.is_none_or(|worst| cost(worst) < cost(eviction.inst)) {
                *worst = Some(eviction.inst);
            }
        }
        costliest
    }

    /// Gives each repeated def the reason of the def that it repeats.
    fn repeat(&self, operands: &mut Vec<(usize, Reason)>) {
        operands.sort_unstable_by_key(|&(index, _)| index);
        let count = operands.len();
        for [own, first] in self.facts.code.repeats() {
            if let Ok(at) = operands[..count].binary_search_by_key(&first, |&(index, _)| index) {
                operands.push((own, operands[at].1));
            }
        }
        operands.sort_unstable_by_key(|&(index, _)| index);
    }

    fn block_of(&self, inst: u32) -> Block {
        let is_before = |&block: &Block| self.facts.blocks[block].insts.end <= inst;
        self.layout[self.layout.partition_point(is_before)]
    }

    /// The predecessor whose state `block` starts from.
    fn parent(&self, block: Block) -> Block {
        let entry = self.assignment.entry_of(block);
        entry.map_or(self.facts.cfg.nodes[block].idom, |entry| {
            self.assignment.entries[entry].first
        })
    }

    fn is_planned(&self, merge: Block) -> bool {
        let entry = self.assignment.entry_of(merge);
        entry.is_some_and(|entry| self.assignment.entries[entry].is_planned)
    }

    /// Why a value starts `merge` in its slot.
    fn on_stack(&self, merge: Block) -> Reason {
        if self.is_planned(merge) {
            Reason::Loop(merge)
        } else {
            Reason::OnStack(merge)
        }
    }

    /// The reason of a move that the edge from `from` needs.
    fn on_edge(&self, step: Move, from: Block) -> Reason {
        let block = self.facts.blocks[from].outer_succs[0];
        let entry = &self.assignment.entries[self.assignment.entry_of(block).unwrap_or_default()];
        let vote =
            (self.votes).binary_search_by_key(&(block, step.to.index() as u8), |vote| vote.0);
        let voter = vote
            .ok()
            .map(|index| self.votes[index].1)
            .filter(|&voter| voter != from);
        let decided_by = voter.unwrap_or(self.parent(block));
        match step.to.regs() {
            _ if step.to.as_home().is_some() => self.on_stack(block),
            to if (to & entry.contents.occupied).is_empty() => Reason::Transit,
            _ if entry.is_planned => Reason::Loop(block),
            _ if decided_by != from => Reason::Merge { block, decided_by },
            to if (to & entry.params).any() => Reason::Parameter(block),
            _ => Reason::Exposed(block),
        }
    }

    /// For a reload, this is the reason if the value has never had a register.
    fn reason(&self, cause: Cause, block: Block, at: Inst) -> Reason {
        match cause {
            Cause::Evicted(by) => Reason::Evicted {
                by: self.vregs[by],
                at,
            },
            Cause::Call => Reason::Call(at),
            Cause::CallsAhead => Reason::CallsAhead,
            Cause::Fixed => Reason::Fixed(at),
            Cause::Reused(by) => Reason::Reused {
                by: self.vregs[by],
                at,
            },
            Cause::Loop => Reason::Loop(block),
            Cause::Exposed => Reason::Exposed(block),
            Cause::OnStack => Reason::OnStack(block),
            Cause::Crowded => Reason::Crowded(at),
            Cause::Reserved => Reason::Reserved,
            Cause::Transit => Reason::Transit,
            Cause::Budget => Reason::Budget,
            Cause::Reload(value) => match &self.facts.code.values[value] {
                info if info.is_param() => self.on_stack(info.block),
                _ => Reason::Crowded(at),
            },
        }
    }

    /// Per block its notes, and the index of its first move.
    fn spans(&self) -> Table<Block, (Span, u32)> {
        let mut spans = Table::<Block, (Span, u32)>::default();
        spans.refill(self.facts.blocks.len(), Default::default());
        let (mut block, mut num_moves) = (self.facts.blocks.entry(), 0);
        for (index, &note) in self.assignment.journal.notes.iter().enumerate() {
            match note {
                Note::At(next, _) if next != block => {
                    (block, spans[next]) = (next, (Span::new(index, index), num_moves));
                }
                Note::Move(_) => num_moves += 1,
                _ => {}
            }
            spans[block].0.end += 1;
        }
        spans
    }

    /// Fills in what is `wanted`, and the reasons of the operands. A reload goes back to its value's latest
    /// loss on the path that the walk took, so this searches the tree of those paths.
    fn follow_walk(&self, wanted: &Wanted, reasons: &mut Reasons) {
        let (blocks, Assignment { journal, rows, .. }) = (&self.facts.blocks, self.assignment);
        let (mut latest, mut undo) = (Table::<Value, Option<Reason>>::default(), Vec::new());
        latest.refill(self.facts.code.num_values, None);
        let roots = core::iter::once(blocks.entry()).chain(self.facts.cfg.unreachable());
        let (spans, mut stack) = (self.spans(), Vec::from_iter(roots.map(|block| (block, 0))));
        while let Some((block, depth)) = stack.pop() {
            for (value, before) in undo.drain(depth as usize..).rev() {
                latest[value] = before;
            }
            let ((span, mut next_move), mut at) = (spans[block], Inst(0));
            for &note in &journal.notes[span.range()] {
                let reason = |cause: Cause| match cause {
                    Cause::Reload(value) if let Some(loss) = latest[value] => loss,
                    _ => self.reason(cause, block, at),
                };
                let (crowd, single, cause) = match note {
                    Note::At(_, inst) => {
                        at = Inst(inst);
                        continue;
                    }
                    Note::Move(cause) => {
                        reasons.of_edits[wanted.moves[next_move as usize] as usize] = reason(cause);
                        next_move += 1;
                        continue;
                    }
                    Note::Operand(place, cause) => {
                        reasons.of_operands.add((place as usize, reason(cause)));
                        continue;
                    }
                    Note::Loss(value, cause) => (Default::default(), Some(value), cause),
                    Note::Losses(index, cause) => (journal.crowds[index as usize], None, cause),
                };
                let (reason, holders) = (reason(cause), rows.holders(crowd));
                for value in (crowd.occupied.iter().map(|reg| holders[reg.index()])).chain(single) {
                    undo.add((value, latest[value].replace(reason)));
                    wanted.blame_stores((value, at.0), reason, &mut reasons.of_edits);
                }
            }
            let is_child = |&&succ: &&Block| {
                succ != blocks.entry()
                    && self.facts.cfg.is_reachable(block)
                    && self.parent(succ) == block
            };
            let children = blocks.succs(block).iter().filter(is_child);
            stack.extend(children.map(|&child| (child, undo.len() as u32)));
        }
    }
}

impl Wanted {
    /// The first loss of a value at an instruction counts. No store has `Reason::Transit` of its own.
    fn blame_stores(&self, loss: (Value, u32), reason: Reason, of_edits: &mut [Reason]) {
        let first = self.stores.partition_point(|store| store.0 < loss);
        for &(_, edit) in self.stores[first..]
            .iter()
            .take_while(|store| store.0 == loss)
        {
            if let unknown @ Reason::Transit = &mut of_edits[edit as usize] {
                *unknown = reason;
            }
        }
    }
}
