//! What an allocation costs: the moves, spills and reloads that it inserts, and the operands that
//! it leaves in memory.
//!
//! These functions judge any allocator's [`Output`]. They assume that it is a valid allocation of
//! the function given with it.

use core::ops::{Add, AddAssign};
use regalloc2::{Allocation, Block, Edit, Function, MachineEnv, OperandKind, Output, ProgPoint};

/// What an inserted move does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MoveKind {
    /// From a register to a register.
    Move,
    /// From a register to the stack.
    Spill,
    /// From the stack to a register.
    Reload,
}

impl MoveKind {
    /// The kind of `edit`. A fixed stack slot of `env` counts as the stack.
    #[inline]
    pub fn of(edit: &Edit, env: &MachineEnv) -> Self {
        let Edit::Move { from, to } = *edit;
        match (in_memory(from, env), in_memory(to, env)) {
            (true, _) => Self::Reload,
            (_, true) => Self::Spill,
            _ => Self::Move,
        }
    }

    /// Its share of a score. A load delays what waits for it, a store does not, and most moves are
    /// absorbed by register renaming.
    pub fn weight(self) -> f64 {
        match self {
            Self::Move => 0.2,
            Self::Spill => 1.0,
            Self::Reload => 4.0,
        }
    }
}

impl core::fmt::Display for MoveKind {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.pad(match self {
            Self::Move => "move",
            Self::Spill => "spill",
            Self::Reload => "reload",
        })
    }
}

#[inline]
fn in_memory(place: Allocation, env: &MachineEnv) -> bool {
    place
        .as_reg()
        .is_none_or(|reg| env.fixed_stack_slots.contains(&reg))
}

/// How much an allocation adds to some code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Inserted moves between registers.
    pub moves: u64,
    /// Inserted stores.
    pub spills: u64,
    /// Inserted loads.
    pub reloads: u64,
    /// Operands that an instruction reads straight from the stack.
    pub stack_uses: u64,
    /// Operands that an instruction writes straight to the stack.
    pub stack_defs: u64,
}

impl Counts {
    /// The counts of the whole function, each block once.
    pub fn of<F: Function + ?Sized>(function: &F, env: &MachineEnv, output: &Output) -> Self {
        let blocks = (0..function.num_blocks()).map(Block::new);
        blocks
            .map(|block| Self::of_block(function, env, output, block))
            .sum()
    }

    /// The counts of one block.
    pub fn of_block<F: Function + ?Sized>(
        function: &F,
        env: &MachineEnv,
        output: &Output,
        block: Block,
    ) -> Self {
        let insts = function.block_insns(block);
        let (start, end) = (
            ProgPoint::before(insts.first()),
            ProgPoint::after(insts.last()),
        );
        let edits = &output.edits[output.edits.partition_point(|edit| edit.0 < start)..];
        let own = edits.iter().take_while(|edit| edit.0 <= end).count();
        let mut counts = Self::of_edits(&edits[..own], env);
        for inst in insts.iter() {
            for (operand, &place) in function
                .inst_operands(inst)
                .iter()
                .zip(output.inst_allocs(inst))
            {
                if place.is_some() && in_memory(place, env) {
                    match operand.kind() {
                        OperandKind::Use => counts.stack_uses += 1,
                        OperandKind::Def => counts.stack_defs += 1,
                    }
                }
            }
        }
        counts
    }

    /// The counts of a run that visits the blocks of `path`, each as often as it appears.
    pub fn along<F: Function + ?Sized>(
        function: &F,
        env: &MachineEnv,
        output: &Output,
        path: impl IntoIterator<Item = Block>,
    ) -> Self {
        let mut by_block = alloc::vec![None; function.num_blocks()];
        let visit = |block: Block| {
            *by_block[block.index()]
                .get_or_insert_with(|| Self::of_block(function, env, output, block))
        };
        path.into_iter().map(visit).sum()
    }

    #[inline]
    pub(crate) fn of_edits(edits: &[(ProgPoint, Edit)], env: &MachineEnv) -> Self {
        let mut counts = Self::default();
        // Cranelift's totals come through here for every function, and it has no fixed stack slots.
        if env.fixed_stack_slots.is_empty() {
            let first_slot = Allocation::stack(regalloc2::SpillSlot::new(0));
            let is_slot = |place: &Allocation| *place >= first_slot;
            for (_, Edit::Move { from, to }) in edits {
                counts.reloads += u64::from(is_slot(from));
                counts.spills += u64::from(is_slot(to) & !is_slot(from));
            }
            counts.moves = edits.len() as u64 - counts.reloads - counts.spills;
            return counts;
        }
        for (_, edit) in edits {
            let kind = MoveKind::of(edit, env);
            counts.moves += u64::from(kind == MoveKind::Move);
            counts.spills += u64::from(kind == MoveKind::Spill);
            counts.reloads += u64::from(kind == MoveKind::Reload);
        }
        counts
    }

    /// The counts weighted by [`MoveKind::weight`]. An operand on the stack counts as a reload or
    /// a spill.
    pub fn score(self) -> f64 {
        self.moves as f64 * MoveKind::Move.weight()
            + (self.spills + self.stack_defs) as f64 * MoveKind::Spill.weight()
            + (self.reloads + self.stack_uses) as f64 * MoveKind::Reload.weight()
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            moves: self.moves + other.moves,
            spills: self.spills + other.spills,
            reloads: self.reloads + other.reloads,
            stack_uses: self.stack_uses + other.stack_uses,
            stack_defs: self.stack_defs + other.stack_defs,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl core::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}

/// The sum of each block's [`Counts::score`] times its frequency. Lower is better.
///
/// With estimated frequencies the score shares the allocator's own guess, so only running the
/// code settles which of two allocations is faster.
pub fn score<F: Function + ?Sized>(
    function: &F,
    env: &MachineEnv,
    output: &Output,
    frequencies: &[f32],
) -> f64 {
    let blocks = (0..function.num_blocks()).map(Block::new).zip(frequencies);
    blocks.fold(0.0, |sum, (block, &frequency)| {
        sum + Counts::of_block(function, env, output, block).score() * f64::from(frequency)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lir::Problem;
    use alloc::vec;
    use regalloc2::{Inst, PReg, RegClass, SpillSlot};

    #[test]
    fn costs_are_counted_by_kind_and_weighted_by_block() {
        let problem: Problem = "registers p0 p1\nstack_registers p9
            block0:\n v0 = op\n jump block1
            block1:\n op v0@any\n ret v0@p1"
            .parse()
            .unwrap();
        let [p0, p1, p9] = [0, 1, 9].map(|n| Allocation::reg(PReg::new(n, RegClass::Int)));
        let slot = Allocation::stack(SpillSlot::new(0));
        let edit = |at, from, to| (at, Edit::Move { from, to });
        let output = Output {
            num_spillslots: 1,
            allocs: vec![p0, p9, p1],
            inst_alloc_offsets: vec![0, 1, 1, 2],
            edits: vec![
                edit(ProgPoint::after(Inst(0)), p0, slot),
                edit(ProgPoint::before(Inst(1)), p0, p9),
                edit(ProgPoint::before(Inst(2)), slot, p0),
                edit(ProgPoint::before(Inst(3)), p0, p1),
            ],
            ..Output::default()
        };
        let env = problem.env();
        let tuple = |c: Counts| (c.moves, c.spills, c.reloads, c.stack_uses, c.stack_defs);
        assert_eq!(tuple(Counts::of(&problem, env, &output)), (1, 2, 1, 1, 0));
        let path = [1, 0, 1, 1].map(Block);
        assert_eq!(
            tuple(Counts::along(&problem, env, &output, path)),
            (3, 2, 3, 3, 0)
        );
        assert!((score(&problem, env, &output, &[1.0, 10.0]) - 84.0).abs() < 1e-9);
    }
}
