//! Natural loops, found by walking back from each back edge. Inner loops are found first and then
//! crossed in one step, so each block is visited once however deep the nest.

use super::{Cfg, Loop, LoopData};
use crate::lir::blocks::Blocks;
use crate::table::Buffer;
use regalloc2::Block;

impl Cfg {
    pub(super) fn find_loops(&mut self, blocks: &Blocks) {
        self.loops.clear();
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
                    outer: new,
                });
                new
            });
            self.claim_body(blocks, latch, own);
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
            match self.loop_of(block) {
                None if !self.is_reachable(block) => continue,
                None => {
                    self.nodes[block].in_loop = own.into();
                    self.loops[own].num_blocks += 1;
                }
                Some(inner) => {
                    let inner = self.loops.root(inner, |found| &mut found.outer);
                    if inner == own {
                        continue;
                    }
                    let inner = &mut self.loops[inner];
                    (inner.parent, inner.outer) = (own.into(), own);
                    block = inner.header;
                    let blocks = inner.num_blocks;
                    self.loops[own].num_blocks += blocks;
                }
            }
            if blocks[block].is_merge {
                for &pred in blocks.preds(block) {
                    self.stack.add((pred, false));
                }
            } else {
                next = Some(blocks[block].pred);
            }
        }
    }
}
