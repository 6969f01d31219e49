//! The blocks that the entry reaches, and the edges into each. Only the lists of successors are read.

use crate::error::{CheckError, Fault};
use alloc::vec::Vec;
use regalloc2::{Block, Function, Inst, VReg};

pub(crate) const NONE: u32 = u32::MAX;

/// No count of blocks, instructions, values, edges, arguments, operands, edits or units of the frame
/// may reach this, so that all numbers here fit 32 bits.
pub(crate) const LIMIT: usize = 1 << 28;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockData {
    /// Its first instruction, and the one after its last.
    pub insts: [u32; 2],
    last_edge: u32,
    pub num_params: u32,
    pub num_succs: u32,
    /// Its last successor, if it has any.
    pub succ: u32,
    /// Its only predecessor, if that has a lower number and passes nothing. A reachable block that has
    /// none such is a *root*.
    pub parent: u32,
    pub is_reachable: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub from: u32,
    pub to: u32,
    first_arg: u32,
    /// The previous edge to the same block.
    previous: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub entry: u32,
    pub blocks: Vec<BlockData>,
    /// In rising order.
    pub roots: Vec<u32>,
    /// Those from reachable blocks.
    pub edges: Vec<Edge>,
    args: Vec<VReg>,
}

impl Graph {
    pub fn read<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), CheckError> {
        self.read_blocks(function)
            .and_then(|()| self.read_edges(function))
            .map_err(|why| Fault::Malformed(why).anywhere())?;
        for (block, data) in (0..).zip(&mut self.blocks) {
            let only = self.edges.get(data.last_edge as usize);
            match only.filter(|edge| edge.previous == NONE && edge.from < block) {
                Some(edge) if data.num_params == 0 && block != self.entry => {
                    data.parent = edge.from
                }
                _ => self.roots.extend(data.is_reachable.then_some(block)),
            }
        }
        Ok(())
    }

    fn read_blocks<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), &'static str> {
        let (num_blocks, num_insts) = (function.num_blocks(), function.num_insts());
        if num_blocks.max(num_insts).max(function.num_vregs()) >= LIMIT {
            return Err("it is too large");
        }
        self.blocks.clear();
        self.blocks.reserve_exact(num_blocks);
        let mut total = 0;
        for block in (0..num_blocks).map(Block::new) {
            let mut insts = function.block_insns(block).iter();
            let first = insts.next().ok_or("a block is empty")?;
            let last = insts.next_back().unwrap_or(first);
            total += (last.0 - first.0) as usize + 1;
            if last.0 as usize >= num_insts || total > num_insts {
                return Err("a block has an instruction that is missing or taken");
            }
            self.blocks.push(BlockData {
                insts: [first.0, last.0 + 1],
                last_edge: NONE,
                num_params: function.block_params(block).len().min(LIMIT) as u32,
                num_succs: 0,
                succ: NONE,
                parent: NONE,
                is_reachable: false,
            });
        }
        Ok(())
    }

    /// Searches from the entry, with `roots` for a stack.
    fn read_edges<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), &'static str> {
        self.edges.clear();
        self.args.clear();
        self.roots.clear();
        self.entry = function.entry_block().0;
        let entry = self.blocks.get_mut(self.entry as usize);
        entry.ok_or("the entry block does not exist")?.is_reachable = true;
        self.roots.push(self.entry);
        while let Some(from) = self.roots.pop() {
            let (succs, data) = (
                function.block_succs(Block(from)),
                &mut self.blocks[from as usize],
            );
            let branch = Inst(data.insts[1] - 1);
            (data.num_succs, data.succ) =
                (succs.len() as u32, succs.last().map_or(NONE, |to| to.0));
            for (index, to) in succs.iter().enumerate() {
                let target = self.blocks.get_mut(to.0 as usize);
                let target = target.ok_or("a successor does not exist")?;
                self.edges.push(Edge {
                    from,
                    to: to.0,
                    first_arg: self.args.len() as u32,
                    previous: target.last_edge,
                });
                target.last_edge = self.edges.len() as u32 - 1;
                if !core::mem::replace(&mut target.is_reachable, true) {
                    self.roots.push(to.0);
                }
                if target.num_params != 0 {
                    let args = function.branch_blockparams(Block(from), branch, index);
                    if args.len() != target.num_params as usize {
                        return Err("a branch does not fit its target");
                    }
                    self.args.extend_from_slice(args);
                }
                if self.edges.len().max(self.args.len()) >= LIMIT {
                    return Err("it is too large");
                }
            }
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.blocks.len() + self.edges.len() + self.args.len()
    }

    /// The edges from reachable blocks.
    #[inline]
    pub fn edges_to(&self, block: u32) -> impl Iterator<Item = Edge> {
        let mut next = self.blocks[block as usize].last_edge;
        core::iter::from_fn(move || {
            let edge = *self.edges.get(next as usize)?;
            next = edge.previous;
            Some(edge)
        })
    }

    /// What `edge` passes for the parameter at `index`.
    #[inline]
    pub fn argument(&self, edge: Edge, index: u32) -> VReg {
        self.args[(edge.first_arg + index) as usize]
    }

    #[cold]
    pub fn fault_at(&self, fault: Fault, inst: Inst) -> CheckError {
        let owns = |data: &BlockData| (data.insts[0]..data.insts[1]).contains(&inst.0);
        match self.blocks.iter().position(owns) {
            Some(block) => fault.at(Block::new(block), inst),
            None => fault.anywhere(),
        }
    }
}
