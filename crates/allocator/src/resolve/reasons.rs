//! Gives each edit its reason, from the walk's journal. The code is final by then.

use super::edges::Edges;
use super::stores::Stores;
use crate::Reason;
use crate::analysis::{Advice, Facts};
use crate::assign::{Assignment, Cause, Note, Subject};
use crate::lir::op::{CLASSES, Value};
use crate::moves::Move;
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::{Block, Inst, VReg};

pub(super) struct Explainer<'a> {
    facts: &'a Facts,
    advice: &'a Advice,
    assignment: &'a Assignment,
    /// The predecessor whose state a block starts from. For a merge, the first to arrive.
    parents: Table<Block, Block>,
    /// The blocks in the order of their instructions.
    layout: Vec<Block>,
}

impl<'a> Explainer<'a> {
    pub fn new(facts: &'a Facts, advice: &'a Advice, assignment: &'a Assignment) -> Self {
        let (mut parents, mut layout) = (Table::default(), Vec::new());
        parents.extend(facts.blocks.all().map(|block| facts.blocks[block].pred));
        for edge in assignment.edges.iter().rev() {
            parents[assignment.entries[edge.entry].block] = edge.from;
        }
        parents[facts.blocks.entry] = facts.blocks.entry;
        facts.blocks.lay_out(&mut layout);
        Self {
            facts,
            advice,
            assignment,
            parents,
            layout,
        }
    }

    /// Appends each edit's instruction and reason. Those of one instruction come in order.
    pub fn explain(&self, stores: &Stores, edges: &Edges, out: &mut Vec<(u32, Reason)>) {
        let (moves, losses) = (self.moves(), self.losses());
        let head = |step: &Move| (step.inst, Reason::Shared(self.block_of(step.inst)));
        out.extend(edges.head_moves.iter().map(head));
        let mut costliest = Table::default();
        costliest.refill(self.facts.code.num_values(), None);
        let cost = |inst: u32| self.facts.cost(self.block_of(inst));
        for eviction in stores.evictions(self.assignment) {
            let worst: &mut Option<u32> = &mut costliest[eviction.value];
            if worst.is_none_or(|worst| cost(worst) < cost(eviction.inst)) {
                *worst = Some(eviction.inst);
            }
        }
        let store = |step: &Move, is_single: bool| {
            let value = step.to.as_home().unwrap_or(Value::NOTHING);
            let inst = costliest[value].filter(|_| is_single).unwrap_or(step.inst);
            // The walk makes no note of what a later edge to a merge has to store.
            let found = losses.binary_search_by_key(&(value, inst), |loss| loss.0);
            let reason = found.map_or_else(|_| self.jump(inst), |index| losses[index].1);
            (step.inst, reason)
        };
        out.extend(stores.early.iter().map(|step| store(step, true)));
        let mut written = 0;
        for (moves_before, step) in &stores.late {
            out.extend(&moves[written..*moves_before as usize]);
            out.push(store(step, false));
            written = *moves_before as usize;
        }
        out.extend(&moves[written..]);
        out.extend((edges.moves.iter()).map(|step| (step.inst, self.jump(step.inst))));
    }

    fn block_of(&self, inst: u32) -> Block {
        let is_before = |&block: &Block| self.facts.blocks[block].insts.end <= inst;
        self.layout[self.layout.partition_point(is_before)]
    }

    /// The reason of the moves that the jump `inst` makes for its merge.
    fn jump(&self, inst: u32) -> Reason {
        let merge = self.facts.blocks[self.block_of(inst)].merge_after();
        debug_assert!(merge.is_some(), "nothing explains a store at {inst}");
        merge.map_or(Reason::Fixed(Inst(inst)), |merge| self.merge(merge))
    }

    fn merge(&self, block: Block) -> Reason {
        let own = self.facts.cfg.headed_by(block);
        match own.and_then(|own| self.advice.loops.summary(own)) {
            Some(_) => Reason::Loop(block),
            None => Reason::Merge {
                block,
                decided_by: self.parents[block],
            },
        }
    }

    /// For a reload, this is the reason if the value has never had a register.
    fn reason(&self, note: &Note) -> Reason {
        let (at, values) = (Inst(note.inst), &self.facts.code.values);
        let name = |value: Value| VReg::new(values[value].vreg(), CLASSES[values[value].class()]);
        match note.cause {
            Cause::Evicted(by) => Reason::Evicted { by: name(by), at },
            Cause::Call => Reason::Call(at),
            Cause::CallsAhead => Reason::CallsAhead,
            Cause::Fixed => Reason::Fixed(at),
            Cause::Reused(by) => Reason::Reused { by: name(by), at },
            Cause::Merge => self.jump(note.inst),
            Cause::Reserved => Reason::Reserved,
            Cause::Transit => Reason::Transit,
            Cause::Budget => Reason::Budget,
            Cause::Reload(value) if values[value].is_param() => self.merge(values[value].def.block),
            Cause::Reload(value) => {
                let def = values[value].def;
                Reason::Fixed(Inst(self.facts.code.inst_of(&self.facts.blocks, def)))
            }
        }
    }

    /// The reason of each loss, by value and instruction.
    fn losses(&self) -> Vec<((Value, u32), Reason)> {
        let loss = |note: &Note| match note.subject {
            Subject::Loss(value) => Some(((value, note.inst), self.reason(note))),
            Subject::Move => None,
        };
        let mut losses: Vec<_> = (self.assignment.journal.notes.iter().filter_map(loss)).collect();
        losses.sort_by_key(|loss| loss.0);
        losses.dedup_by_key(|loss| loss.0);
        losses
    }

    /// The instruction and reason of each of the assignment's moves. A reload goes back to its
    /// value's latest loss on the path that the walk took, so this searches the tree of those paths.
    fn moves(&self) -> Vec<(u32, Reason)> {
        let (blocks, notes) = (&self.facts.blocks, &self.assignment.journal.notes);
        // Per block its notes, and the index of its first move.
        let mut spans = Table::<Block, (Span, usize)>::default();
        spans.refill(blocks.len(), Default::default());
        let (mut end, mut num_moves) = (0, 0);
        for own in notes.chunk_by(|a, b| a.block == b.block) {
            spans[own[0].block] = (Span::new(end, end + own.len()), num_moves);
            end += own.len();
            num_moves += (own
                .iter()
                .filter(|note| matches!(note.subject, Subject::Move)))
            .count();
        }
        let mut reasons = alloc::vec![(0, Reason::Transit); self.assignment.moves.len()];
        let (mut latest, mut undo) = (Table::<Value, Option<Reason>>::default(), Vec::new());
        latest.refill(self.facts.code.num_values(), None);
        let mut stack = alloc::vec![(blocks.entry, 0)];
        while let Some((block, depth)) = stack.pop() {
            for (value, before) in undo.drain(depth..).rev() {
                latest[value] = before;
            }
            let (span, mut index) = spans[block];
            for note in &notes[span.range()] {
                let reason = match note.cause {
                    Cause::Reload(value) => latest[value].unwrap_or_else(|| self.reason(note)),
                    _ => self.reason(note),
                };
                if let Subject::Loss(value) = note.subject {
                    undo.push((value, latest[value].replace(reason)));
                } else {
                    reasons[index] = (note.inst, reason);
                    index += 1;
                }
            }
            let is_child = |&&succ: &&Block| succ != block && self.parents[succ] == block;
            let children = blocks.succs(block).iter().filter(is_child);
            stack.extend(children.map(|&child| (child, undo.len())));
        }
        reasons
    }
}
