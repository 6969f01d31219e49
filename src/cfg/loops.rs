//! Natural loops, found by walking back from each back edge. Inner loops are found first and then
//! crossed in one step, so each block is visited once however deep the nest.

use super::{Cfg, Loop};
use crate::lir::flat::Flat;
use crate::table::{Buffer, NONE, root};
use regalloc2::Block;

impl Cfg {
    pub(super) fn find_loops(&mut self, code: &Flat) {
        self.loops.clear();
        for edge in (0..self.retreating.len()).rev() {
            let (latch, header) = self.retreating[edge];
            if !self.dominates(header, latch) {
                continue;
            }
            if self.nodes[header].in_loop == NONE {
                let index = self.loops.len() as u32;
                self.nodes[header].in_loop = index;
                self.loops.add(Loop {
                    header,
                    parent: NONE,
                    depth: 1,
                    outer: index,
                });
            }
            self.claim_body(code, latch, self.nodes[header].in_loop);
        }
        for index in (0..self.loops.len()).rev() {
            if let Some(parent) = self.loops.get(self.loops[index].parent as usize) {
                self.loops[index].depth = parent.depth + 1;
            }
        }
    }

    fn claim_body(&mut self, code: &Flat, latch: Block, index: u32) {
        self.stack.clear();
        self.stack.add((latch, 0));
        while let Some((mut block, _)) = self.stack.pop() {
            match self.nodes[block].in_loop {
                NONE if !self.is_reachable(block) => continue,
                NONE => self.nodes[block].in_loop = index,
                inner => {
                    let inner = root(&mut self.loops, inner, |found| &mut found.outer);
                    if inner == index {
                        continue;
                    }
                    let inner = &mut self.loops[inner as usize];
                    (inner.parent, inner.outer) = (index, index);
                    block = inner.header;
                }
            }
            for &pred in code.preds(block) {
                self.stack.add((pred, 0));
            }
        }
    }
}
