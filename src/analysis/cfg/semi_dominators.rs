//! Dominators of any graph in nearly linear time, from semi-dominators. This is for irreducible
//! graphs, and for those on which the quick way would be quadratic.

use crate::lir::blocks::Blocks;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// A block in the depth-first tree. All numbers are positions in that search.
#[derive(Clone, Copy, Debug)]
struct Visit {
    block: Block,
    parent: u32,
    semi: u32,
    /// An ancestor, and the least semi-dominator on the way up to it.
    ancestor: u32,
    least: u32,
    /// In the dominator tree: the parent, the depth, and an ancestor so chosen that any other is a
    /// logarithmic number of steps away.
    idom: u32,
    depth: u32,
    skip: u32,
}

#[derive(Debug, Default)]
pub(super) struct Search {
    visits: Vec<Visit>,
    numbers: Table<Block, Option<u32>>,
    stack: Vec<(Block, u32)>,
    path: Vec<u32>,
}

impl Search {
    /// Finds the dominators of the reachable blocks, for [`Search::idom`].
    #[cold]
    pub fn run(&mut self, blocks: &Blocks) {
        self.number(blocks);
        self.find_semi_dominators(blocks);
        self.find_dominators();
    }

    pub fn idom(&self, block: Block) -> Option<Block> {
        let idom = self.visits[self.numbers[block]? as usize].idom;
        Some(self.visits[idom as usize].block)
    }

    fn number(&mut self, blocks: &Blocks) {
        let stack = &mut self.stack;
        self.numbers.refill(blocks.len(), None);
        self.visits.restart(blocks.len());
        stack.clear();
        stack.add((blocks.entry, 0));
        while let Some((block, parent)) = stack.pop() {
            if self.numbers[block].is_none() {
                let number = self.visits.len() as u32;
                self.numbers[block] = Some(number);
                self.visits.push(Visit {
                    block,
                    parent,
                    semi: number,
                    ancestor: parent,
                    least: number,
                    idom: 0,
                    depth: 0,
                    skip: 0,
                });
                stack.extend(blocks.succs(block).iter().map(|&succ| (succ, number)));
            }
        }
    }

    /// The least semi-dominator of `start` and of its ancestors above `current`.
    fn least_semi(&mut self, start: u32, current: u32) -> u32 {
        let mut top = start;
        while top > current && self.visits[top as usize].ancestor > current {
            self.path.push(top);
            top = self.visits[top as usize].ancestor;
        }
        while let Some(below) = self.path.pop() {
            let above = self.visits[top as usize];
            let visit = &mut self.visits[below as usize];
            visit.least = visit.least.min(above.least);
            visit.ancestor = above.ancestor;
            top = below;
        }
        self.visits[start as usize].least
    }

    fn find_semi_dominators(&mut self, blocks: &Blocks) {
        for current in (1..self.visits.len()).rev() {
            let mut semi = self.visits[current].parent;
            for &pred in blocks.preds(self.visits[current].block) {
                if let Some(pred) = self.numbers[pred] {
                    semi = semi.min(self.least_semi(pred, current as u32));
                }
            }
            let visit = &mut self.visits[current];
            (visit.semi, visit.least) = (semi, semi);
        }
    }

    /// A block's dominator is the nearest one of its parent that comes no later than its semi-dominator.
    fn find_dominators(&mut self) {
        for current in 1..self.visits.len() {
            let visits = &mut self.visits;
            let Visit {
                parent: mut idom,
                semi,
                ..
            } = visits[current];
            while idom > semi {
                let above = visits[idom as usize];
                idom = if above.skip > semi {
                    above.skip
                } else {
                    above.idom
                };
            }
            // Skew-binary skips: two of equal length, and the step to them, make one.
            let parent = visits[idom as usize];
            let far = visits[parent.skip as usize];
            let doubles = parent.depth - far.depth == far.depth - visits[far.skip as usize].depth;
            let visit = &mut visits[current];
            (visit.idom, visit.depth, visit.skip) = (
                idom,
                parent.depth + 1,
                if doubles { far.skip } else { idom },
            );
        }
    }
}
