//! Dominators of any graph in nearly linear time, from semi-dominators. This is for irreducible
//! graphs, and for those on which the quick way would be quadratic.

use crate::lir::blocks::Blocks;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::Block;

/// The number of a block that the search has not reached.
const UNSEEN: u32 = u32::MAX;

/// A block in the depth-first tree, and in the end in the dominator tree, which takes the same memory.
/// All numbers are positions in that search.
#[derive(Clone, Copy, Debug)]
struct Visit {
    block: Block,
    parent: u32,
    semi: u32,
    /// A short cut up the tree. In the dominator tree they are so chosen that any ancestor is a
    /// logarithmic number of steps away.
    ancestor: u32,
    /// The least semi-dominator on the way up to `ancestor`. In the dominator tree, the depth.
    level: u32,
}

#[derive(Debug, Default)]
pub(super) struct Search {
    visits: Vec<Visit>,
    numbers: Table<Block, u32>,
    /// Scratch: a number for each block on a path of the tree.
    path: Vec<u32>,
}

impl Search {
    /// Finds the dominators of the reachable blocks, for [`Search::idom`]. `preds` gives only those.
    #[cold]
    pub fn run<P: Iterator<Item = Block>>(&mut self, blocks: &Blocks, preds: impl Fn(Block) -> P) {
        self.number(blocks);
        self.find_semi_dominators(preds);
        self.find_dominators();
    }

    pub fn idom(&self, block: Block) -> Option<Block> {
        let idom = self.visits.get(self.numbers[block] as usize)?.parent;
        Some(self.visits[idom as usize].block)
    }

    /// `path` counts the successors that have been tried.
    fn number(&mut self, blocks: &Blocks) {
        self.numbers.refill(blocks.len(), UNSEEN);
        self.visits.restart(blocks.len());
        let mut current = self.enter(blocks.entry(), 0);
        while let Some(tried) = self.path.last_mut() {
            let visit = self.visits[current as usize];
            let Some(&succ) = blocks.succs(visit.block).get(*tried as usize) else {
                self.path.pop();
                current = visit.parent;
                continue;
            };
            *tried += 1;
            if self.numbers[succ] == UNSEEN {
                current = self.enter(succ, current);
            }
        }
    }

    fn enter(&mut self, block: Block, parent: u32) -> u32 {
        let number = self.visits.len() as u32;
        self.numbers[block] = number;
        self.visits.push(Visit {
            block,
            parent,
            semi: number,
            ancestor: parent,
            level: number,
        });
        self.path.add(0);
        number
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
            visit.level = visit.level.min(above.level);
            visit.ancestor = above.ancestor;
            top = below;
        }
        self.visits[start as usize].level
    }

    fn find_semi_dominators<P: Iterator<Item = Block>>(&mut self, preds: impl Fn(Block) -> P) {
        for current in (1..self.visits.len()).rev() {
            let mut semi = self.visits[current].parent;
            for pred in preds(self.visits[current].block) {
                semi = semi.min(self.least_semi(self.numbers[pred], current as u32));
            }
            let visit = &mut self.visits[current];
            (visit.semi, visit.level) = (semi, semi);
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
                idom = if above.ancestor > semi {
                    above.ancestor
                } else {
                    above.parent
                };
            }
            // Skew-binary skips: two of equal length, and the step to them, make one.
            let parent = visits[idom as usize];
            let far = visits[parent.ancestor as usize];
            let doubles =
                parent.level - far.level == far.level - visits[far.ancestor as usize].level;
            let visit = &mut visits[current];
            (visit.parent, visit.level, visit.ancestor) = (
                idom,
                parent.level + 1,
                if doubles { far.ancestor } else { idom },
            );
        }
    }
}
