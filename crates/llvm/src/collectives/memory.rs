//! Plans how the cells of memory become SSA values: which cells each function takes and gives
//! back, and where their values merge.
//!
//! Both could grow with the square of the program, so both have a limit. A cell past a limit is
//! loose: it holds, at all times, everything that is ever stored in it.

use cranelift_entity::SecondaryMap;

use super::cells::Cells;
use super::flow::Flow;
use super::limits::{Cuts, Limit};
use super::program::*;

/// The most cells that are passed to a function that was not inlined.
const MAX_PASSED: usize = 512;
/// How many inputs merges may have, for each block of the program and in addition.
const INPUTS_PER_BLOCK: usize = 32;
const SPARE_INPUTS: usize = 1_000_000;

#[derive(Clone, Default)]
pub struct Usage {
    is_read: bool,
    /// The blocks that write it, themselves or through a call.
    writers: Vec<Block>,
    pub is_loose: bool,
    /// Whether a collective leaves the same data in it on every rank.
    pub is_agreed: bool,
    /// Whether MPI may write it at any time, as through a window.
    pub is_exposed: bool,
    /// Whether one root may write it and another read it.
    pub links_roots: bool,
}

impl Usage {
    /// Whether any value but the first is ever seen.
    pub fn matters(&self) -> bool {
        self.is_read && !self.writers.is_empty()
    }
}

#[derive(Default)]
pub struct Memory {
    pub usage: SecondaryMap<Cell, Usage>,
    /// The cells that a function uses and that outlive it, in order, and whether it writes them.
    pub passed: SecondaryMap<Function, Vec<(Cell, bool)>>,
    /// The cells whose values merge at the start of a block.
    pub merges: SecondaryMap<Block, Vec<Cell>>,
    /// The block that allocates an object.
    pub birth: SecondaryMap<Object, Option<Block>>,
    /// Whether an object may be used where its birth does not dominate.
    escapes: SecondaryMap<Object, bool>,
}

impl Memory {
    pub fn new(program: &Program, flow: &Flow, cells: &Cells<'_>, cuts: &mut Cuts) -> Self {
        let mut memory = Self::default();
        memory.find_uses(program, flow, cells);
        memory.pass_to_callees(program, flow, cells, cuts);
        memory.place_merges(program, flow, cells, cuts);
        memory
    }

    fn find_uses(&mut self, program: &Program, flow: &Flow, cells: &Cells<'_>) {
        let insts = || {
            let blocks = flow.dominators.order.iter();
            blocks.flat_map(|&block| {
                program.blocks[block]
                    .insts
                    .iter()
                    .map(move |inst| (block, inst))
            })
        };
        for (block, inst) in insts() {
            if let Inst::Allocate { object, .. } = *inst {
                self.birth[object] = Some(block);
            }
        }
        for (block, inst) in insts() {
            let write = if let Inst::Store { write, .. } = *inst {
                write
            } else {
                Write::Plain
            };
            let [read, written] = inst.accesses();
            let read = read.map(|(address, extent)| {
                (cells.access(&cells.pointers.of(address), extent), false)
            });
            let written =
                written.map(|(address, extent)| (cells.written(address, extent, write), true));
            for (access, writes) in read.into_iter().chain(written) {
                for cell in access.cells {
                    let (usage, object) = (&mut self.usage[cell], cells.all[cell].object);
                    usage.is_read |= !writes;
                    usage.is_agreed |= write == Write::Agree;
                    usage.is_exposed |= write == Write::Expose;
                    if writes && usage.writers.last() != Some(&block) {
                        usage.writers.push(block);
                    }
                    self.passed[program.blocks[block].function].push((cell, writes));
                    self.escapes[object] |= self.birth[object]
                        .is_none_or(|birth| !flow.dominators.dominates(birth, block));
                }
            }
            if let Inst::Call(call) = inst {
                for target in call.args.iter().flat_map(|&arg| cells.pointers.of(arg)) {
                    self.escapes[target.object] = true;
                }
            }
        }
    }

    fn pass_to_callees(
        &mut self,
        program: &Program,
        flow: &Flow,
        cells: &Cells<'_>,
        cuts: &mut Cuts,
    ) {
        let mut used_by_a_root = SecondaryMap::<Cell, bool>::new();
        for members in &flow.bottom_up {
            let first = members[0];
            let recurses = members.len() > 1 || flow.callees[first].contains(&first);
            let mut near: Vec<_> = members
                .iter()
                .flat_map(|f| flow.callees[*f].iter().chain([f]))
                .collect();
            near.sort_unstable();
            near.dedup();
            let outlives = |cell: Cell| {
                let object = cells.all[cell].object;
                let is_on_stack = program.objects[object].storage == Storage::Stack;
                let is_ours =
                    self.birth[object].is_some_and(|birth| program.blocks[birth].function == first);
                self.escapes[object] && (recurses || !(is_ours && is_on_stack))
            };
            let mut all: Vec<_> = near
                .iter()
                .flat_map(|&&function| &self.passed[function])
                .copied()
                .collect();
            all.retain(|&(cell, _)| {
                self.usage[cell].matters() && !self.usage[cell].is_loose && outlives(cell)
            });
            all.sort_unstable_by_key(|&(cell, writes)| (cell, !writes));
            all.dedup_by_key(|entry| entry.0);

            if program.functions[first].is_root {
                for &(cell, _) in &all {
                    self.usage[cell].links_roots |=
                        std::mem::replace(&mut used_by_a_root[cell], true);
                }
            } else {
                for (cell, _) in all.drain(MAX_PASSED.min(all.len())..) {
                    self.usage[cell].is_loose = true;
                    cuts.add(Limit::Passed, first);
                }
            }
            for &member in members {
                self.passed[member].clone_from(&all);
            }
        }
        for (block, data) in program.blocks.iter() {
            for callee in data
                .calls()
                .filter_map(|call| program.function_at(call.callee))
            {
                for &(cell, _) in self.passed[callee].iter().filter(|entry| entry.1) {
                    self.usage[cell].writers.push(block);
                }
            }
        }
    }

    /// Whether `function` gives `cell` back to its callers or, if it is a root, to other roots.
    pub fn gives_back(&self, program: &Program, function: Function, cell: Cell) -> bool {
        (!program.functions[function].is_root || self.usage[cell].links_roots)
            && self.passed[function].binary_search(&(cell, true)).is_ok()
    }

    /// At the iterated dominance frontier of the writers, as far as the cell lives.
    fn place_merges(&mut self, program: &Program, flow: &Flow, cells: &Cells<'_>, cuts: &mut Cuts) {
        let mut budget = program.blocks.len() * INPUTS_PER_BLOCK + SPARE_INPUTS;
        let mut seen_for = SecondaryMap::<Block, Option<Cell>>::new();
        for (cell, data) in cells.all.iter() {
            if !self.usage[cell].matters() || self.usage[cell].is_loose {
                continue;
            }
            let is_on_stack = program.objects[data.object].storage == Storage::Stack;
            let birth =
                self.birth[data.object].filter(|_| is_on_stack || !self.escapes[data.object]);
            let mut work = self.usage[cell].writers.clone();
            let mut joins = Vec::new();
            while let Some(block) = work.pop() {
                for &join in &flow.dominators.frontier[block] {
                    let function = program.blocks[join].function;
                    let lives =
                        match birth.filter(|&birth| program.blocks[birth].function == function) {
                            _ if join == program.functions[function].exit() => {
                                self.gives_back(program, function, cell)
                            }
                            Some(birth) => birth != join && flow.dominators.dominates(birth, join),
                            None => true,
                        };
                    if lives && seen_for[join].replace(cell) != Some(cell) {
                        budget = budget.saturating_sub(flow.predecessors[join].len());
                        joins.push(join);
                        work.push(join);
                    }
                }
                if budget == 0 && !joins.is_empty() {
                    self.usage[cell].is_loose = true;
                    cuts.add(Limit::Merges, program.blocks[block].source);
                    joins.clear();
                    break;
                }
            }
            joins
                .into_iter()
                .for_each(|join| self.merges[join].push(cell));
        }
    }
}
