//! Natural loops, found by walking back from each back edge. Inner loops are found first and then
//! crossed in one step, so each block is visited once however deep the nest.

use super::{Cfg, Loop, LoopData, NONE};
use crate::lir::blocks::Blocks;
use crate::table::{Buffer, Span};
use regalloc2::Block;

impl Cfg {
    pub(super) fn find_loops(&mut self, blocks: &Blocks) {
        self.loops.clear();
        self.members.clear();
        for edge in (0..self.retreating.len()).rev() {
            let (latch, header) = self.retreating[edge];
            if !self.dominates(header, latch) {
                continue;
            }
            let own = self.loop_of(header).unwrap_or_else(|| {
                let new = self.loops.next_key();
                self.nodes[header].in_loop = new.into();
                self.loops.add(LoopData {
                    header,
                    parent: None.into(),
                    depth: 1,
                    num_blocks: 1,
                    members: Span::new(self.members.len(), self.members.len()),
                    outer: new,
                });
                self.members.add(header);
                new
            });
            self.claim_body(blocks, latch, own);
            self.loops[own].members.end = self.members.len() as u32;
        }
        for inner in self.loops.keys().rev() {
            if let Some(parent) = self.loops[inner].parent.expand() {
                self.loops[inner].depth = self.loops[parent].depth + 1;
            }
        }
    }

    fn claim_body(&mut self, blocks: &Blocks, latch: Block, own: Loop) {
        let mut next = Some(latch);
        while let Some(mut block) = next.take().or_else(|| Some(self.stack.pop()?.0)) {
            if blocks[block].is_edge {
                // One that leaves an inner loop for this one is this one's.
                let node = &mut self.nodes[block];
                node.in_loop = node.in_loop.expand().unwrap_or(own).into();
                block = node.source;
            }
            if let Some(inner) = self.loop_of(block) {
                let inner = self.loops.root(inner, |found| &mut found.outer);
                if inner == own {
                    continue;
                }
                let inner = &mut self.loops[inner];
                (inner.parent, inner.outer, block) = (own.into(), own, inner.header);
                let count = inner.num_blocks;
                self.loops[own].num_blocks += count;
            } else {
                self.nodes[block].in_loop = own.into();
                self.loops[own].num_blocks += 1;
            }
            self.members.add(block);
            let mut preds = super::preds(&self.nodes, block);
            next = preds.next();
            preds.for_each(|pred| self.stack.add((pred, NONE)));
        }
    }
}
