//! Dominators of an irreducible graph, from semi-dominators. Iterating to a fixed point would be
//! shorter, but quadratic on some graphs.

use super::Cfg;
use crate::lir::flat::Flat;
use crate::table::{Buffer, NONE, Table};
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
}

#[derive(Debug, Default)]
pub(super) struct Dominators {
    visits: Vec<Visit>,
    numbers: Table<Block, u32>,
    path: Vec<u32>,
}

impl Dominators {
    fn search(&mut self, code: &Flat, stack: &mut Vec<(Block, u32)>) {
        self.numbers.refill(code.num_blocks(), NONE);
        self.visits.clear();
        stack.clear();
        stack.push((code.entry, 0));
        while let Some((block, parent)) = stack.pop() {
            if self.numbers[block] == NONE {
                let number = self.visits.len() as u32;
                self.numbers[block] = number;
                self.visits.push(Visit {
                    block,
                    parent,
                    semi: number,
                    ancestor: parent,
                    least: number,
                });
                stack.extend(code.succs(block).iter().map(|&succ| (succ, number)));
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

    fn find_semi_dominators(&mut self, code: &Flat) {
        for current in (1..self.visits.len()).rev() {
            let mut semi = self.visits[current].parent;
            for &pred in code.preds(self.visits[current].block) {
                if self.numbers[pred] != NONE {
                    semi = semi.min(self.least_semi(self.numbers[pred], current as u32));
                }
            }
            let visit = &mut self.visits[current];
            (visit.semi, visit.least) = (semi, semi);
        }
    }
}

impl Cfg {
    /// Rebuilds the tree for any graph. The ranks stay.
    #[cold]
    pub(super) fn find_any_dominators(&mut self, code: &Flat) {
        self.irreducible.search(code, &mut self.stack);
        self.irreducible.find_semi_dominators(code);
        self.nodes[code.entry].dominated = 1;
        for number in 1..self.irreducible.visits.len() {
            let visits = &self.irreducible.visits;
            let Visit {
                block,
                parent,
                semi,
                ..
            } = visits[number];
            let idom =
                self.common_dominator(visits[parent as usize].block, visits[semi as usize].block);
            self.attach(block, idom);
        }
        self.number_tree();
    }
}
