//! Replays the finished allocation, to find when each labelled value is in which register.

use super::resolved::{Label, Resolved};
use crate::assign::{Contents, Origin};
use crate::lir::op::{Op, Value};
use crate::machine::{Reg, RegSet};
use crate::moves::{Move, Place};
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whereabouts {
    Reg(Reg),
    /// Only in its slot, at its last use.
    Slot,
    /// A merge gave it a register that nothing reads, and so some edge may not fill.
    Unfilled,
}

/// Where a value is as each of these instructions starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct LiveRange {
    value: Value,
    pub whereabouts: Whereabouts,
    pub insts: Span,
}

#[derive(Clone, Copy, Debug, Default)]
struct Followed {
    is_labelled: bool,
    /// The index of its latest range, if that is its own.
    latest: u32,
}

#[derive(Debug, Default)]
pub(super) struct LiveRanges {
    /// By value and position.
    ranges: Vec<LiveRange>,
    /// Whether the block was replayed before the ranges became too many.
    is_covered: Table<Block, bool>,
    values: Table<Value, Followed>,
    /// Scratch: the indices of the moves inside blocks, by instruction.
    moves: Vec<u32>,
}

/// What the registers and the spare slots hold. Unlike in the walk, a value may have several copies.
struct Replay {
    holders: [Value; Place::FIRST_HOME],
    held: RegSet,
    unfilled: RegSet,
}

impl Replay {
    fn load(&mut self, resolved: Resolved<'_>, block: Block, contents: Contents, origin: Origin) {
        let holders = resolved.assignment.rows.holders(contents);
        self.holders[..holders.len()].copy_from_slice(holders);
        self.held = contents.occupied;
        self.unfilled = origin.untouched - resolved.demand.at(origin.entry);
        if !resolved.facts.blocks[block].is_merge {
            self.drop_dead(resolved, block);
        }
    }

    fn drop_dead(&mut self, resolved: Resolved<'_>, block: Block) {
        let live = resolved.facts.live();
        self.held = self
            .held
            .filter(|reg| live.at_entry(self.holders[reg.index()], block));
    }

    fn write(&mut self, to: Place, value: Option<Value>) {
        self.holders[to.index()] = value.unwrap_or(Value::NOTHING);
        self.held = (self.held - to.regs()) | to.regs().when(value.is_some());
        self.unfilled -= to.regs();
    }

    /// A borrowed register is saved and restored whatever it holds.
    fn make(&mut self, Move { from, to, .. }: Move) {
        let is_known = (from.regs() - (self.held - self.unfilled)).is_empty();
        let copied = || self.holders[from.index()];
        let value = from.as_home().or_else(|| is_known.then(copied));
        self.write(to, value.filter(|&value| value != Value::NOTHING));
    }
}

impl LiveRanges {
    pub fn of(&self, value: Value) -> &[LiveRange] {
        let ranges = &self.ranges[self.ranges.partition_point(|range| range.value < value)..];
        &ranges[..ranges.partition_point(|range| range.value == value)]
    }

    pub fn covers(&self, block: Block) -> bool {
        self.is_covered[block]
    }

    /// Stops at the first block that takes the ranges past `most`.
    pub fn trace(
        &mut self,
        resolved: Resolved<'_>,
        labels: &[Label],
        layout: &[Block],
        allocs: &[Allocation],
        most: usize,
    ) {
        let Resolved {
            facts, assignment, ..
        } = resolved;
        // Growing would hold the buffer twice.
        self.ranges
            .restart(most.min(facts.blocks.num_insts * Reg::COUNT) + 2 * Reg::COUNT);
        self.is_covered.refill(facts.blocks.len(), false);
        self.values
            .refill(facts.code.num_values, Followed::default());
        for value in labels
            .iter()
            .filter_map(|label| facts.code.find(label.0.vreg()))
        {
            self.values[value].is_labelled = true;
        }
        self.moves.restart(assignment.moves.len());
        self.moves.extend(0..assignment.moves.len() as u32);
        self.moves
            .sort_unstable_by_key(|&index| (assignment.moves[index as usize].inst, index));
        let mut replay = Replay {
            holders: [Value::NOTHING; Place::FIRST_HOME],
            held: RegSet::EMPTY,
            unfilled: RegSet::EMPTY,
        };
        for &(mut block) in layout
            .iter()
            .filter(|&&block| facts.cfg.is_reachable(block))
        {
            if let Some(entry) = assignment.entry_of(block) {
                let (contents, untouched) = (assignment.entries[entry].contents, RegSet::ALL);
                replay.load(resolved, block, contents, Origin { entry, untouched });
            } else if let Some(exit) = assignment.exit_of(facts.cfg.nodes[block].idom) {
                replay.load(resolved, block, exit.contents, exit.origin);
            } else {
                continue;
            }
            // A block that saves no state is replayed together with its only successor.
            while self.replay_block(resolved, &mut replay, block, allocs, most) {
                self.is_covered[block] = true;
                let data = &facts.blocks[block];
                if data.num_succs != 1
                    || data.merge_after().is_some()
                    || assignment.exit_of(block).is_some()
                {
                    break;
                }
                block = data.outer_succs[0];
                replay.drop_dead(resolved, block);
            }
        }
        self.ranges
            .sort_unstable_by_key(|range| (range.value, range.insts.start));
    }

    fn replay_block(
        &mut self,
        resolved: Resolved<'_>,
        replay: &mut Replay,
        block: Block,
        allocs: &[Allocation],
        most: usize,
    ) -> bool {
        let (facts, moves) = (resolved.facts, &resolved.assignment.moves);
        let (code, insts) = (&facts.code, facts.blocks[block].insts);
        let mut next_move = self
            .moves
            .partition_point(|&index| moves[index as usize].inst < insts.start);
        let mut calls = code.bodies[block].calls.range().peekable();
        for inst in insts.start..insts.end {
            if self.ranges.len() > most {
                return false;
            }
            let next = |next_move: usize| Some(moves[*self.moves.get(next_move)? as usize]);
            while let Some(step) = next(next_move).filter(|step| step.inst == inst) {
                replay.make(step);
                next_move += 1;
            }
            let filled = (replay.held - replay.unfilled)
                .iter()
                .map(|reg| (reg, Whereabouts::Reg(reg)));
            let unfilled = (replay.held & replay.unfilled)
                .iter()
                .map(|reg| (reg, Whereabouts::Unfilled));
            for (reg, whereabouts) in filled.chain(unfilled) {
                self.note(replay.holders[reg.index()], whereabouts, inst);
            }
            if let Some(call) = calls.next_if(|&call| code.calls[call].inst == inst) {
                replay.held -= facts.calls.clobbers[call];
            }
            let ops = code.inst_ops(&facts.blocks, block, inst).range();
            let ops = code.ops[ops].iter();
            let place = |op: &Op| allocs[code.offsets[inst as usize] as usize + op.position()];
            for op in ops.filter(|op| !op.is_inert()) {
                let dies = op.dies();
                if op.is_use() && dies {
                    self.note(op.value, Whereabouts::Slot, inst);
                    replay.held = replay
                        .held
                        .filter(|reg| replay.holders[reg.index()] != op.value);
                } else if let Some(preg) = place(op).as_reg().filter(|_| !op.is_use()) {
                    replay.write(
                        Place::reg(facts.machine.reg(preg.index())),
                        (!dies).then_some(op.value),
                    );
                }
            }
            // The back end may use the other registers for anything once their value has been read.
            let results = |reg: Reg| {
                code.values[replay.holders[reg.index()]].def
                    >= code.inst_ops(&facts.blocks, block, inst).start
            };
            let is_here = |reg: Reg| code.values[replay.holders[reg.index()]].block == block;
            replay.held = (replay.held & facts.machine.allocatable)
                | (replay.held - facts.machine.allocatable)
                    .filter(|reg| is_here(reg) && results(reg));
        }
        true
    }

    /// Only the first note of a value at an instruction counts.
    fn note(&mut self, value: Value, whereabouts: Whereabouts, inst: u32) {
        let followed = &mut self.values[value];
        match self
            .ranges
            .get_mut(followed.latest as usize)
            .filter(|last| last.value == value)
        {
            _ if !followed.is_labelled => {}
            Some(last) if last.insts.end == inst + 1 => {}
            Some(last) if (last.whereabouts, last.insts.end) == (whereabouts, inst) => {
                last.insts.end += 1
            }
            _ => {
                followed.latest = self.ranges.len() as u32;
                self.ranges.add(LiveRange {
                    value,
                    whereabouts,
                    insts: Span::new(inst as usize, inst as usize + 1),
                });
            }
        }
    }
}
