//! Numbers the traces, for policies and for whoever asks. A trace that is only an edge block has nothing to
//! allocate, so where it stands decides nothing else.

use super::list::TraceList;
use crate::lir::blocks::Blocks;
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub blocks: Vec<Block>,
    /// Each trace's part of `blocks`.
    pub spans: Vec<Span>,
    numbers: Table<Block, Option<u32>>,
}

impl Schedule {
    /// The number of the trace that holds `block`.
    pub fn number_of(&self, block: Block) -> Option<usize> {
        Some((*self.numbers.get(block.0 as usize)?)? as usize)
    }

    /// If that is asked for, each trace of an edge block comes just after the one that leads to it.
    pub fn fill(&mut self, blocks: &Blocks, list: &TraceList) {
        self.blocks.restart(blocks.len());
        self.spans.clear();
        // Until a block has its number, this tells whether its trace stays where it is.
        self.numbers.refill(blocks.len(), None);
        let stays = |trace: &&[Block]| {
            !(list.is_trivial_early && trace.len() == 1 && blocks[trace[0]].is_edge)
        };
        (list.iter().filter(stays).flatten()).for_each(|&block| self.numbers[block] = Some(0));
        for trace in list.iter().filter(stays) {
            self.add(trace);
            for &succ in trace.iter().flat_map(|&block| blocks.succs(block)) {
                if self.numbers[succ].is_none() && blocks[succ].is_edge {
                    self.add(&[succ]);
                }
            }
        }
    }

    fn add(&mut self, trace: &[Block]) {
        (trace.iter()).for_each(|&block| self.numbers[block] = Some(self.spans.len() as u32));
        self.spans.add(Span::new(
            self.blocks.len(),
            self.blocks.len() + trace.len(),
        ));
        self.blocks.extend_from_slice(trace);
    }
}
