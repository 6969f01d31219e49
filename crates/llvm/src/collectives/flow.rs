//! The shape of the inlined program before any value is known: its edges and dominators, its call
//! graph, and the blocks from which a rank can only end the job.

use cranelift_entity::SecondaryMap;

use super::graph::{Dominators, Edges, components, reach, reversed};
use super::op::Op;
use super::program::*;

pub struct Flow {
    pub predecessors: Edges<Block>,
    pub dominators: Dominators,
    /// The nearest arm of a switch that dominates a block, which may be the block itself.
    arms: SecondaryMap<Block, Option<Block>>,
    pub callees: Edges<Function>,
    /// The strong components of the call graph, callees first. Only functions with blocks.
    pub bottom_up: Vec<Vec<Function>>,
    /// Whether a function, or one that it calls, uses memory, the rank or a collective.
    pub has_state: SecondaryMap<Function, bool>,
    /// From here a collective, a return or the end of a parallel region can be reached.
    pub survives: SecondaryMap<Block, bool>,
    /// From here an exit with the status 0 can be reached.
    pub may_exit: SecondaryMap<Block, bool>,
}

impl Flow {
    pub fn new(program: &Program) -> Self {
        let functions = || {
            program
                .functions
                .keys()
                .filter(|&f| !program.functions[f].blocks.is_empty())
        };
        let entries: Vec<_> = functions().map(|f| program.functions[f].entry()).collect();
        let mut successors = Edges::new();
        for (block, data) in program.blocks.iter() {
            successors[block] = data.end.successors();
        }
        let mut is_reached = SecondaryMap::new();
        reach(&successors, entries.iter().copied(), &mut is_reached);
        for block in program.blocks.keys().filter(|&block| !is_reached[block]) {
            successors[block].clear();
        }
        let predecessors = reversed(&successors);
        let dominators = Dominators::new(&entries, &successors, &predecessors);

        let mut arms = SecondaryMap::new();
        for &block in &dominators.order {
            arms[block] = match predecessors[block][..] {
                [only] if program.switch(only).is_some() => Some(block),
                _ => dominators.parent[block].and_then(|above| arms[above]),
            };
        }

        let mut callees = Edges::new();
        for function in functions() {
            callees[function] = program.callees(function).collect();
        }
        let bottom_up = components(&callees, functions());

        let is_collective = |inst: &Inst| matches!(inst, Inst::Collective { .. });
        let callers = reversed(&callees);
        let calling = |test: &dyn Fn(&Inst) -> bool| {
            let direct = program
                .blocks
                .values()
                .filter(|data| data.insts.iter().any(test));
            let mut seen = SecondaryMap::new();
            reach(&callers, direct.map(|data| data.function), &mut seen);
            seen
        };
        let has_collectives = calling(&is_collective);
        let has_state = calling(&|inst| match inst {
            Inst::Compute { op, .. } => !(op.is_arithmetic() || matches!(op, Op::Function(_))),
            Inst::Offset { .. } | Inst::Call(_) => false,
            _ => true,
        });

        let outcome = |data: &BlockData| match data.end {
            End::Jump(to, ref args) if to == program.functions[data.function].exit() => {
                Some(args[1])
            }
            _ => None,
        };
        let exits = |data: &BlockData| outcome(data) == Some(Operand::Int(EXITS));
        let leaves_team = |data: &BlockData| matches!(data.end, End::Jump(to, _) if program.blocks[to].team < data.team);
        let carries_on = |data: &BlockData| {
            let mut callees = data
                .calls()
                .filter_map(|call| program.function_at(call.callee));
            outcome(data).map_or(leaves_team(data), |outcome| {
                !matches!(outcome, Operand::Int(EXITS | FAILS))
            }) || data.insts.iter().any(is_collective)
                || callees.any(|callee| has_collectives[callee])
        };
        let leading_to = |test: &dyn Fn(&BlockData) -> bool| {
            let (goals, mut seen) = (
                program.blocks.iter().filter(|(_, data)| test(data)),
                SecondaryMap::new(),
            );
            reach(&predecessors, goals.map(|(block, _)| block), &mut seen);
            seen
        };
        let (survives, may_exit) = (leading_to(&carries_on), leading_to(&exits));
        Self {
            predecessors,
            dominators,
            arms,
            callees,
            bottom_up,
            has_state,
            survives,
            may_exit,
        }
    }

    /// Whether the edge goes against reverse postorder, as one that closes a loop does.
    pub fn goes_back(&self, from: Block, to: Block) -> bool {
        self.dominators.rank[to] <= self.dominators.rank[from]
    }

    /// The branches that every path to `block` leaves by one arm, each with that arm, innermost first.
    pub fn guards(&self, block: Block) -> impl Iterator<Item = (Block, Block)> {
        let guard = |block: Block| self.arms[block].map(|arm| (self.predecessors[arm][0], arm));
        std::iter::successors(guard(block), move |&(branch, _)| guard(branch))
    }

    pub fn heads_loop(&self, block: Block) -> bool {
        self.predecessors[block]
            .iter()
            .any(|&from| self.goes_back(from, block))
    }
}
