//! Works out which value each place holds, from any allocator's output.
//!
//! The analysis runs backwards: a use wants its value in its place, and a move passes the want from
//! its target to its source. So a place counts as held only while something will read it. In a
//! valid allocation all paths agree on the value, apart from aliases, of which one name is kept.

use regalloc2::{Allocation, Block, Edit, Function, OperandKind, OperandPos, Output};
use regalloc2::{ProgPoint, VReg};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use tracera::lir::Problem;

type Wants = BTreeMap<Allocation, VReg>;

pub struct Contents {
    /// By edit: the value that it moves, unless nothing reads the result.
    pub moved: Vec<Option<VReg>>,
    /// By instruction and class: the most values live at once.
    pub pressure: Vec<[u32; 3]>,
}

impl Contents {
    /// `order` holds the reachable blocks in reverse postorder.
    pub fn of(problem: &Problem, output: &Output, order: &[Block]) -> Self {
        let mut contents = Self {
            moved: vec![None; output.edits.len()],
            pressure: vec![[0; 3]; problem.num_insts()],
        };
        let mut ranks = vec![None; problem.num_blocks()];
        (order.iter().enumerate()).for_each(|(rank, block)| ranks[block.index()] = Some(rank));
        let mut at_entry: Vec<Vec<(Allocation, VReg)>> = vec![Vec::new(); problem.num_blocks()];
        let mut pending: BTreeSet<usize> = (0..order.len()).collect();
        // Whole sweeps, so that a loop with many back edges is not redone for each of them.
        let mut below = order.len();
        while let Some(&rank) = pending.range(..below).next_back().or(pending.last()) {
            pending.remove(&rank);
            below = rank;
            let block = order[rank];
            let wants = contents.walk(
                problem,
                output,
                block,
                wants_at_exit(problem, block, &at_entry),
            );
            if wants.len() > at_entry[block.index()].len() {
                pending.extend(
                    problem
                        .block_preds(block)
                        .iter()
                        .filter_map(|pred| ranks[pred.index()]),
                );
            }
            at_entry[block.index()] = wants;
        }
        contents
    }

    /// Records what happens in `block`, and returns the wants at its start.
    fn walk(
        &mut self,
        problem: &Problem,
        output: &Output,
        block: Block,
        wants: Wants,
    ) -> Vec<(Allocation, VReg)> {
        let insts = problem.block_insns(block);
        let mut state = State::default();
        for (place, value) in wants {
            state.want(place, value);
        }
        for inst in insts.iter().rev() {
            let operands = problem
                .inst_operands(inst)
                .iter()
                .zip(output.inst_allocs(inst));
            let operands =
                operands.filter(|(operand, _)| operand.as_fixed_nonallocatable().is_none());
            self.undo_edits(&mut state, output, ProgPoint::after(inst));
            let mut most = [0; 3];
            for pos in [OperandPos::Late, OperandPos::Early] {
                let here = operands.clone().filter(|(operand, _)| operand.pos() == pos);
                // A def that nothing reads still holds its place for a moment.
                here.clone()
                    .for_each(|(operand, &place)| state.want(place, operand.vreg()));
                most = std::array::from_fn(|class| most[class].max(state.live[class]));
                for (_, &place) in here.filter(|(operand, _)| operand.kind() == OperandKind::Def) {
                    state.release(place);
                }
            }
            self.pressure[inst.index()] = most;
            self.undo_edits(&mut state, output, ProgPoint::before(inst));
        }
        state.held.into_iter().collect()
    }

    fn undo_edits(&mut self, state: &mut State, output: &Output, at: ProgPoint) {
        for index in edits_at(output, at).rev() {
            let Edit::Move { from, to } = output.edits[index].1;
            self.moved[index] = state.release(to);
            if let Some(value) = self.moved[index] {
                state.want(from, value);
            }
        }
    }
}

/// The positions in `output.edits` of the edits at one point.
fn edits_at(output: &Output, at: ProgPoint) -> Range<usize> {
    let start = output.edits.partition_point(|edit| edit.0 < at);
    start
        ..start
            + output.edits[start..]
                .iter()
                .take_while(|edit| edit.0 == at)
                .count()
}

fn wants_at_exit(problem: &Problem, block: Block, at_entry: &[Vec<(Allocation, VReg)>]) -> Wants {
    let mut wants = Wants::new();
    for (index, &succ) in problem.block_succs(block).iter().enumerate() {
        let args = problem.branch_blockparams(block, problem.block_insns(block).last(), index);
        let passed: BTreeMap<_, _> = problem.block_params(succ).iter().zip(args).collect();
        for (place, value) in &at_entry[succ.index()] {
            wants
                .entry(*place)
                .or_insert(**passed.get(value).unwrap_or(&value));
        }
    }
    wants
}

#[derive(Default)]
struct State {
    held: Wants,
    /// In how many places each value is wanted.
    copies: HashMap<VReg, u32>,
    /// By class: how many values are wanted.
    live: [u32; 3],
}

impl State {
    fn want(&mut self, place: Allocation, value: VReg) {
        self.held.entry(place).or_insert_with(|| {
            let copies = self.copies.entry(value).or_default();
            self.live[value.class() as usize] += u32::from(*copies == 0);
            *copies += 1;
            value
        });
    }

    /// Notes that `place` is written, and returns the value wanted there.
    fn release(&mut self, place: Allocation) -> Option<VReg> {
        let value = self.held.remove(&place)?;
        let copies = self.copies.get_mut(&value)?;
        *copies -= 1;
        self.live[value.class() as usize] -= u32::from(*copies == 0);
        Some(value)
    }
}
