//! Gives each edit its reason, from the walk's journal. The code is final by then.

use super::edges::Edges;
use super::stores::Stores;
use crate::Reason;
use crate::analysis::Facts;
use crate::assign::{Assignment, Cause, Note, Subject};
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
    /// Until [`Reasons::sort`], those of the edits, each with its instruction.
    unsorted: Vec<(u32, Reason)>,
}

impl Reasons {
    #[inline]
    pub fn clear(&mut self) {
        self.of_edits.clear();
        self.of_operands.clear();
        self.unsorted.clear();
    }

    #[cold]
    pub fn sort(&mut self) {
        self.unsorted.sort_by_key(|&(inst, _)| inst);
        self.of_edits.reserve_exact(self.unsorted.len());
        (self.of_edits).extend(
            core::mem::take(&mut self.unsorted)
                .into_iter()
                .map(|(_, reason)| reason),
        );
        self.of_operands.sort_unstable_by_key(|&(index, _)| index);
    }
}

pub(super) struct Explainer<'a> {
    facts: &'a Facts,
    assignment: &'a Assignment,
    vregs: Table<Value, VReg>,
    /// The blocks in the order of their instructions.
    layout: Vec<Block>,
}

impl<'a> Explainer<'a> {
    pub fn new(facts: &'a Facts, assignment: &'a Assignment) -> Self {
        let mut layout = Vec::new();
        facts.blocks.lay_out(&mut layout);
        Self {
            facts,
            assignment,
            vregs: facts.code.vregs(),
            layout,
        }
    }

    /// The edits before one instruction come in their order.
    pub fn explain(&self, stores: &Stores, edges: &Edges, reasons: &mut Reasons) {
        let (moves, losses) = (self.follow_walk(&mut reasons.of_operands), self.losses());
        self.repeat(&mut reasons.of_operands);
        let out = &mut reasons.unsorted;
        out.reserve_exact(stores.early.len() + stores.late.len() + moves.len() + edges.moves.len());
        let mut costliest = Table::default();
        costliest.refill(self.facts.code.num_values, None);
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
            // The walk makes no note of what an edge stores because its merge has it so.
            let found = losses.binary_search_by_key(&(value, inst), |loss| loss.0);
            let on_edge = |_| self.on_stack(self.facts.blocks[self.block_of(inst)].outer_succs[0]);
            (
                step.inst,
                found.map_or_else(on_edge, |index| self.reason(losses[index].1)),
            )
        };
        out.extend(stores.early.iter().map(|step| store(step, true)));
        let mut written = 0;
        for (moves_before, step) in &stores.late {
            out.extend(&moves[written..*moves_before as usize]);
            out.push(store(step, false));
            written = *moves_before as usize;
        }
        out.extend(&moves[written..]);
        out.extend((edges.moves.iter()).map(|step| (step.inst, self.on_edge(step))));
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

    /// The reason of a move that a jump makes for its merge.
    fn on_edge(&self, step: &Move) -> Reason {
        let from = self.block_of(step.inst);
        let block = self.facts.blocks[from].outer_succs[0];
        let (decided_by, entry) = (self.parent(block), self.assignment.entry_of(block));
        let entry = &self.assignment.entries[entry.unwrap_or_default()];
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
    fn reason(&self, note: &Note) -> Reason {
        let at = Inst(note.inst);
        match note.cause {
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
            Cause::Loop => Reason::Loop(note.block),
            Cause::Exposed => Reason::Exposed(note.block),
            Cause::OnStack => Reason::OnStack(note.block),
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

    /// The note of each loss, by value and instruction.
    fn losses(&self) -> Vec<((Value, u32), &'a Note)> {
        let loss = |note: &'a Note| match note.subject {
            Subject::Loss(value) => Some(((value, note.inst), note)),
            _ => None,
        };
        let mut losses: Vec<_> = (self.assignment.journal.notes.iter().filter_map(loss)).collect();
        losses.sort_by_key(|loss| loss.0);
        losses.dedup_by_key(|loss| loss.0);
        losses
    }

    /// The instruction and reason of each of the assignment's moves, and the reasons of the `operands`. A
    /// reload goes back to its value's latest loss on the path that the walk took, so this searches the
    /// tree of those paths.
    fn follow_walk(&self, operands: &mut Vec<(usize, Reason)>) -> Vec<(u32, Reason)> {
        let (blocks, notes) = (&self.facts.blocks, &self.assignment.journal.notes);
        // Per block its notes, and the index of its first move.
        let mut spans = Table::<Block, (Span, u32)>::default();
        spans.refill(blocks.len(), Default::default());
        let (mut end, mut num_moves) = (0, 0);
        for own in notes.chunk_by(|a, b| a.block == b.block) {
            spans[own[0].block] = (Span::new(end, end + own.len()), num_moves);
            end += own.len();
            num_moves += own
                .iter()
                .filter(|note| matches!(note.subject, Subject::Move))
                .count() as u32;
        }
        let mut reasons = alloc::vec![(0, Reason::Transit); self.assignment.moves.len()];
        let (mut latest, mut undo) = (Table::<Value, Option<&Note>>::default(), Vec::new());
        latest.refill(self.facts.code.num_values, None);
        let roots = core::iter::once(blocks.entry()).chain(self.facts.cfg.unreachable());
        let mut stack: Vec<_> = roots.map(|block| (block, 0)).collect();
        while let Some((block, depth)) = stack.pop() {
            for (value, before) in undo.drain(depth..).rev() {
                latest[value] = before;
            }
            let (span, mut index) = spans[block];
            for note in &notes[span.range()] {
                let cause = match note.cause {
                    Cause::Reload(value) => latest[value].unwrap_or(note),
                    _ => note,
                };
                match note.subject {
                    Subject::Loss(value) => undo.push((value, latest[value].replace(cause))),
                    Subject::Operand(place) => operands.push((place as usize, self.reason(cause))),
                    Subject::Move => {
                        reasons[index as usize] = (note.inst, self.reason(cause));
                        index += 1;
                    }
                }
            }
            let is_child = |&&succ: &&Block| {
                succ != blocks.entry()
                    && self.facts.cfg.is_reachable(block)
                    && self.parent(succ) == block
            };
            let children = blocks.succs(block).iter().filter(is_child);
            stack.extend(children.map(|&child| (child, undo.len())));
        }
        reasons
    }
}
