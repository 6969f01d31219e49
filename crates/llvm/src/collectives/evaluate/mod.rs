//! Runs the program on symbols: gives every variable and every cell its node at every point.
//!
//! Blocks are visited once, down the dominator tree. An edge that a constant rules out is dead.
//! So is one that only handles an error by ending the job, since no rank is left waiting then.

mod joins;
mod loads;
mod makers;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::catalog::{Members, Output};
use super::cells::Cells;
use super::flow::Flow;
use super::graph::Edges;
use super::memory::Memory;
use super::op::{Binary, Op, Relation};
use super::program::*;
use super::sample::Formula;
use super::terms::{Term, Terms};

/// What a block does that bears on the order of collectives.
#[derive(Clone, Debug)]
pub enum Step {
    Collective {
        site: usize,
        comm: Node,
        output: Node,
    },
    /// Each binding is a merge in the callee, and its input from this call.
    Call {
        callee: Function,
        bindings: Vec<(Node, Node)>,
    },
}

/// The merges at the start of a block.
#[derive(Clone, Default)]
pub struct Join {
    /// The live predecessors, in the preorder of the dominator tree.
    pub from: Vec<Block>,
    /// Each merge, with an input for each of `from`.
    pub merges: Vec<(Node, Vec<Node>)>,
}

#[derive(Default)]
pub struct Values {
    pub terms: Terms,
    pub is_live: SecondaryMap<Block, bool>,
    pub successors: Edges<Block>,
    /// What a block with several live successors switches on.
    pub tests: SecondaryMap<Block, Option<Node>>,
    /// What a block switches on, even if all its successors but one are dead.
    pub conditions: SecondaryMap<Block, Option<Node>>,
    pub steps: SecondaryMap<Block, Vec<Step>>,
    pub joins: SecondaryMap<Block, Join>,
    /// For each merge or selection that a block makes, unless it heads a loop, the value that each
    /// of its live predecessors brings.
    pub brought: FxHashMap<(Block, Node), Vec<Node>>,
    /// The merges that only pass one value round a loop.
    pub idle: FxHashSet<Node>,
    /// The block and the place of the first condition that a selection stands for.
    pub choices: FxHashMap<Node, (Block, Place)>,
    /// The block in which each output of a collective was made.
    pub made_in: FxHashMap<Node, Block>,
    /// Merges that stand for whether a block runs. They get their inputs from `Control`.
    pub guards: FxHashMap<Block, Node>,
}

/// What passes between a function and its callers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Port {
    Parameter(usize),
    CellIn(Cell),
    CellOut(Cell),
    Result,
    Outcome,
}

struct Evaluator<'p> {
    program: &'p Program,
    flow: &'p Flow,
    cells: &'p Cells<'p>,
    memory: &'p Memory,
    out: Values,
    vars: SecondaryMap<Var, Option<Node>>,
    /// What each cell holds now, if the current function has changed it.
    contents: SecondaryMap<Cell, Option<Node>>,
    /// The earlier contents, to be put back on the way up the dominator tree.
    undo: Vec<(Cell, Option<Node>)>,
    /// All that a loose cell, or one that links roots, ever holds.
    pools: FxHashMap<Cell, Node>,
    ports: FxHashMap<(Function, Port), Node>,
    /// For each block, the jumps to it so far: from where, with the parameters and then the cells.
    arrivals: SecondaryMap<Block, Vec<(Block, Vec<Node>)>>,
    /// The blocks that make an intercommunicator.
    bridges: Vec<Block>,
    block: Block,
}

pub fn evaluate(program: &Program, flow: &Flow, cells: &Cells<'_>, memory: &Memory) -> Values {
    let is_bridge = |inst: &Inst| matches!(*inst, Inst::Collective { site, .. } if matches!(program.sites[site].collective.output, Output::Comm(_, Members::Wider)));
    let makes_bridge = |&block: &Block| program.blocks[block].insts.iter().any(is_bridge);
    let mut evaluator = Evaluator {
        program,
        flow,
        cells,
        memory,
        out: Values::default(),
        vars: SecondaryMap::new(),
        contents: SecondaryMap::new(),
        undo: Vec::new(),
        pools: FxHashMap::default(),
        ports: FxHashMap::default(),
        arrivals: SecondaryMap::new(),
        bridges: program.blocks.keys().filter(makes_bridge).collect(),
        block: Block::from_u32(0),
    };
    for &function in flow.bottom_up.iter().flatten() {
        evaluator.function(function);
    }
    joins::find_idle_merges(&mut evaluator.out);
    evaluator.out
}

impl Evaluator<'_> {
    fn function(&mut self, function: Function) {
        let (entry, tree) = (
            self.program.functions[function].entry(),
            &self.flow.dominators,
        );
        for (index, &param) in self.program.blocks[entry].params.iter().enumerate() {
            self.vars[param] = Some(self.port(function, Port::Parameter(index)));
        }
        self.out.is_live[entry] = true;
        let blocks = &tree.order[tree.span[entry].0 as usize..tree.span[entry].1 as usize];
        let mut open: Vec<(Block, usize)> = Vec::new();
        for &block in blocks {
            while let Some((_, mark)) = open.pop_if(|(above, _)| !tree.dominates(*above, block)) {
                self.rewind(mark);
            }
            // A loop with two entries may be entered by an edge that is visited later.
            let late =
                |&from: &Block| self.flow.goes_back(from, block) && !tree.dominates(block, from);
            let is_above_live = tree.parent[block].is_some_and(|above| self.out.is_live[above]);
            self.out.is_live[block] |=
                is_above_live && self.flow.predecessors[block].iter().any(late);
            if self.out.is_live[block] {
                open.push((block, self.undo.len()));
                self.block = block;
                self.enter();
                self.program.blocks[block]
                    .insts
                    .iter()
                    .for_each(|inst| self.inst(inst));
                self.end();
            }
        }
        self.rewind(0);
        blocks.iter().for_each(|&block| self.close_loop(block));
    }

    fn rewind(&mut self, mark: usize) {
        for (cell, before) in self.undo.drain(mark..).rev() {
            self.contents[cell] = before;
        }
    }

    fn current_function(&self) -> Function {
        self.program.blocks[self.block].function
    }

    fn port(&mut self, function: Function, port: Port) -> Node {
        *self
            .ports
            .entry((function, port))
            .or_insert_with(|| self.out.terms.merge())
    }

    /// A recursive call may have asked for the port already.
    fn give_back(&mut self, port: Port, value: Node) {
        let known = *self
            .ports
            .entry((self.current_function(), port))
            .or_insert(value);
        self.out.terms.add_input(known, value);
    }

    /// What one call gets from a port. Two calls may get different values from one node.
    fn take_back(&mut self, callee: Function, port: Port) -> Node {
        let value = self.port(callee, port);
        let terms = &mut self.out.terms;
        match terms[value].op {
            Op::Int(_) | Op::Freed | Op::Agreed(_) | Op::Created(_) => value,
            Op::Rank | Op::Size if terms.as_int(terms[value].args[0]).is_some() => value,
            _ => terms.intern(Op::Merge, 0, &[value]),
        }
    }

    fn node(&mut self, operand: Operand) -> Node {
        let terms = &mut self.out.terms;
        match operand {
            Operand::Var(var) => self.vars[var].unwrap_or_else(|| terms.int(0)),
            Operand::Int(value) => terms.int(value),
            Operand::Address(object, offset) => terms.intern(Op::Address(object, offset), 0, &[]),
            Operand::Constant(number) => terms.intern(Op::Constant(number), 0, &[]),
        }
    }

    fn nodes(&mut self, operands: &[Operand]) -> SmallVec<[Node; 4]> {
        operands.iter().map(|&operand| self.node(operand)).collect()
    }

    fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Compute {
                to,
                op,
                bits,
                ref args,
                ref place,
            } => {
                let args = self.nodes(args);
                self.vars[to] = Some(match (place, &args[..]) {
                    (Some(place), &[test, a, b]) => {
                        self.select(test, a, b, bits, (self.block, place))
                    }
                    _ => self.out.terms.make(op, bits, &args),
                });
            }
            Inst::Offset {
                to,
                base,
                bytes,
                ref indices,
            } => {
                let mut args = smallvec![self.node(base)];
                self.vars[to] = Some(if bytes == 0 && indices.is_empty() {
                    args[0]
                } else {
                    SmallVec::<[Node; 4]>::extend(&mut args, self.nodes(indices));
                    args.push(self.out.terms.int(bytes));
                    self.out.terms.intern(Op::Function(0), 0, &args)
                });
            }
            Inst::Allocate { to, object } => {
                self.vars[to] = Some(self.node(Operand::Address(object, 0)));
                self.forget(object);
            }
            Inst::Load {
                to,
                address,
                extent,
                ..
            } => {
                let pointer = self.node(address);
                self.vars[to] = Some(self.load(&self.cells.pointers.of(address), pointer, extent));
            }
            Inst::Store {
                address,
                extent,
                value,
                write,
            } => {
                let value = self.node(value);
                self.store(address, extent, value, write);
            }
            Inst::Copy {
                target,
                source,
                extent,
            } => self.copy(target, source, extent),
            Inst::Collective {
                site,
                comm,
                colour,
                output: to,
            } => {
                let (comm, colour) = (self.node(comm), self.node(colour));
                let collective = self.program.sites[site].collective;
                let output = self.output(collective, comm, colour);
                self.out.made_in.insert(output, self.block);
                self.vars[to] = Some(output);
                self.out.steps[self.block].push(Step::Collective { site, comm, output });
            }
            Inst::Call(ref call) => self.call(call),
        }
    }

    fn select(&mut self, test: Node, a: Node, b: Node, bits: u32, at: (Block, &Place)) -> Node {
        let node = self.out.terms.make(Op::Select, bits, &[test, a, b]);
        if node != a && node != b {
            self.out
                .choices
                .entry(node)
                .or_insert_with(|| (at.0, at.1.clone()));
        }
        node
    }

    fn call(&mut self, call: &Call) {
        let Some(callee) = self.program.function_at(call.callee) else {
            return;
        };
        let mut bindings = Vec::new();
        for (index, &arg) in call.args.iter().enumerate() {
            bindings.push((self.port(callee, Port::Parameter(index)), self.node(arg)));
        }
        let memory = self.memory;
        for &(cell, writes) in memory.passed[callee]
            .iter()
            .filter(|entry| !memory.usage[entry.0].is_loose)
        {
            bindings.push((self.port(callee, Port::CellIn(cell)), self.read(cell)));
            if writes {
                let after = self.take_back(callee, Port::CellOut(cell));
                self.write(cell, after);
            }
        }
        for &(merge, input) in &bindings {
            self.out.terms.add_input(merge, input);
        }
        self.vars[call.result] = Some(if self.flow.has_state[callee] {
            self.take_back(callee, Port::Result)
        } else {
            // The result then follows from this call's arguments, whatever other calls pass.
            let mut inputs = self.nodes(&call.args);
            inputs.push(self.node(call.callee));
            self.out.terms.mix(&inputs)
        });
        self.vars[call.outcome] = Some(self.port(callee, Port::Outcome));
        self.out.steps[self.block].push(Step::Call { callee, bindings });
    }

    fn end(&mut self) {
        let (block, function) = (self.block, self.current_function());
        match self.program.blocks[block].end {
            End::Jump(to, ref args) => {
                let mut inputs = self.nodes(args).into_vec();
                inputs.extend(self.memory.merges[to].iter().map(|&cell| self.read(cell)));
                self.arrivals[to].push((block, inputs));
                self.out.successors[block].push(to);
            }
            End::Switch(ref switch) => {
                let test = self.node(switch.value);
                self.out.conditions[block] = Some(test);
                self.out.successors[block] = self.live_targets(switch, test);
                self.out.tests[block] = (self.out.successors[block].len() > 1).then_some(test);
            }
            End::Return(value, outcome) => {
                let (value, outcome) = (self.node(value), self.node(outcome));
                self.give_back(Port::Result, value);
                self.give_back(Port::Outcome, outcome);
                for &(cell, _) in &self.memory.passed[function] {
                    if self.memory.gives_back(self.program, function, cell) {
                        let value = self.read(cell);
                        if self.program.functions[function].is_root {
                            self.add_to_pool(cell, value);
                        } else {
                            self.give_back(Port::CellOut(cell), value);
                        }
                    }
                }
            }
            End::Throw | End::Exit(_) | End::Unreachable => {}
        }
        for &next in &self.out.successors[block] {
            self.out.is_live[next] = true;
        }
    }

    fn live_targets(&self, switch: &Switch, test: Node) -> SmallVec<[Block; 2]> {
        if let Some(value) = self.out.terms.as_int(test) {
            return smallvec![switch.target(value)];
        }
        let mut targets = self.program.blocks[self.block].end.successors();
        if self.leaves_no_default(switch, test) {
            targets.retain(|&mut to| {
                to != switch.default || switch.cases.iter().any(|case| case.1 == to)
            });
        }
        let Flow {
            survives, may_exit, ..
        } = self.flow;
        if targets.iter().any(|&to| survives[to]) {
            targets.retain(|&mut to| survives[to] || may_exit[to] && self.is_planned(switch, test));
        }
        targets
    }

    /// Whether the test is a remainder of the rank, and each remainder has a case.
    fn leaves_no_default(&self, switch: &Switch, test: Node) -> bool {
        let terms = &self.out.terms;
        let Term {
            op: Op::Binary(binary),
            args,
            ..
        } = &terms[test]
        else {
            return false;
        };
        let count = match (binary, terms.as_int(args[1])) {
            (Binary::Rem | Binary::SignedRem, Some(divisor @ 1..))
                if terms[args[0]].op == Op::Rank =>
            {
                divisor
            }
            (Binary::And, Some(mask @ 0..)) => mask.saturating_add(1),
            _ => return false,
        };
        switch
            .cases
            .iter()
            .filter(|case| (0..count).contains(&case.0))
            .count() as i64
            == count
    }

    /// Whether a test picks out ranks, or one turn of a loop, rather than looking for an error.
    /// A rank that exits with success behind such a test means the others to go on.
    fn is_planned(&self, switch: &Switch, test: Node) -> bool {
        // The callee has made the choice, and kept only the exits that count.
        let mut calls = self.program.blocks[self.block].calls();
        if calls.any(|call| switch.value == Operand::Var(call.outcome)) {
            return true;
        }
        let terms = &self.out.terms;
        let Some(formula) = Formula::new(terms, &[test]) else {
            return false;
        };
        let leaves = || formula.variables().map(|leaf| terms[leaf].op);
        let is_one_turn = terms[test].op == Op::Compare(Relation::Equal)
            && terms[terms[test].args[0]].op == Op::Merge
            && terms.as_int(terms[test].args[1]) > Some(0);
        is_one_turn
            || leaves().any(|op| op == Op::Rank)
                && leaves().all(|op| matches!(op, Op::Rank | Op::Size | Op::Merge))
    }
}
