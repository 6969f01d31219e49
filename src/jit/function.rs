//! Makes an allocation problem of a draft, and compiles it.
//!
//! Blocks keep their numbers, and those that split edges follow them. A constant is defined where
//! its author set it only if an operand reads it: as state it needs no place, and as a branch
//! argument it is made on its edge.

use super::builder::{Action, Draft, DraftInst};
use super::graph::Graph;
use super::ssa::{Id, Ssa};
use super::{Code, Error, Marked, Placement, Type, layout};
use crate::lir::{self, Problem};
use crate::target::Target;
use crate::{Allocator, ErrorKind, Profile};
use alloc::string::{String, ToString};
use alloc::{format, vec, vec::Vec};
use core::fmt::{self, Debug};
use core::mem::take;
use core::ops::Range;
use regalloc2::{Block, Inst, Operand, OperandConstraint, PRegSet, RegClass, VReg};

/// The weight of an edge to a cold block, where its branch has none and others weigh 1.
const COLD_WEIGHT: f64 = 1e-6;

/// What an instruction of the problem stands for.
pub(super) struct Attached<I> {
    pub action: Action<I>,
    /// How many of its first operands are the caller's own.
    pub own: usize,
    /// In [`Function::state`].
    pub state: Range<usize>,
    pub is_safepoint: bool,
}

/// A finished function, in SSA form.
pub struct Function<I> {
    pub(super) target: Target,
    pub(super) problem: Problem,
    /// By instruction.
    pub(super) attached: Vec<Attached<I>>,
    /// Each entry is a constant, or else stands for the instruction's next state operand.
    pub(super) state: Vec<Option<u64>>,
    /// What the caller's own clobbers name.
    pub(super) clobbered: PRegSet,
    /// How much of a float register may be in use.
    pub(super) float_bytes: u8,
    pub(super) outgoing: u32,
    pub(super) space: u32,
}

impl<I> Function<I> {
    /// Allocates registers and lays out the frame and the blocks. Afterwards
    /// [`Allocator::traces`] has the traces. The proof covers the safepoints, state and constants too.
    pub fn compile(&self, allocator: &mut Allocator) -> Result<Code<'_, I>, Error> {
        let (problem, env) = (&self.problem, self.problem.env());
        let placement =
            allocator.run_and((problem, env, problem.profile()), |output, proof| {
                let placement = match Placement::new(problem, output.clone()) {
                    Ok(placement) => placement,
                    misuse => return Ok(misuse),
                };
                if let Some((prover, hint)) = proof.filter(|_| problem.has_marks()) {
                    let mut marks = Marked::new(problem, &placement).map_err(ErrorKind::Check)?;
                    let verdict = prover.prove(problem, env, &placement.output, &mut marks, hint);
                    verdict.map_err(ErrorKind::Check)?;
                }
                Ok(Ok(placement))
            })??;
        let pieces = layout::pieces(problem, allocator.traces());
        Ok(Code::new(self, &placement, &pieces))
    }

    /// The allocation problem, which prints as `.lir` text for `tracera alloc` or a bug report.
    pub fn to_lir(&self) -> Problem
    where
        I: Debug,
    {
        self.problem
            .renamed(|inst| match &self.attached[inst.index()].action {
                Action::Own(op) | Action::Call(op) => Some(format!("{op:?}").replace('"', "")),
                Action::Jump | Action::Copy => None,
                Action::Arguments => Some("arguments".into()),
                Action::Load(room) => Some(format!("load_argument.{}", room.offset)),
                Action::Store(room) => Some(format!("store_argument.{}", room.offset)),
                Action::Constant(_) => Some("constant".into()),
                Action::Unreachable => Some("unreachable".into()),
            })
    }

    pub(super) fn new(mut draft: Draft<I>) -> Result<Self, String> {
        let succs = |block: Block| &draft.targets[draft.blocks[block.index()].edges.clone()];
        let graph = Graph::of_edges(draft.blocks.len(), Block(0), &succs);
        let ssa = Ssa::new(&draft, &graph)?;
        let mut insts = take(&mut draft.insts);
        let mut writer = Writer::new(&draft, &graph, &ssa);
        writer.name_values(&insts)?;
        for block in (0..draft.blocks.len()).map(Block::new) {
            writer.block(block, &mut insts);
        }
        writer.finish()
    }
}

/// Writes the `.lir` text.
impl<I: Debug> Debug for Function<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_lir().fmt(f)
    }
}

struct Writer<'a, I> {
    draft: &'a Draft<I>,
    graph: &'a Graph,
    ssa: &'a Ssa,
    lir: lir::Builder,
    has_vectors: bool,
    call_clobbers: PRegSet,
    /// By value, for those that the problem has.
    names: Vec<Option<VReg>>,
    /// By edge of the draft.
    arguments: Vec<Vec<Id>>,
    /// The blocks that split edges, each with its edge.
    splits: Vec<(Block, usize)>,
    weights: Vec<f64>,
    references: Vec<VReg>,
    constants: Vec<(VReg, u64)>,
    attached: Vec<Attached<I>>,
    state: Vec<Option<u64>>,
    clobbered: PRegSet,
    /// Scratch.
    operands: Vec<Operand>,
}

impl<'a, I> Writer<'a, I> {
    fn new(draft: &'a Draft<I>, graph: &'a Graph, ssa: &'a Ssa) -> Self {
        let mut lir = lir::Builder::for_target(draft.target);
        let mut call_clobbers = draft.target.call_clobbers();
        let has_vectors = draft.types.contains(&Type::V128);
        if !has_vectors {
            // Half a register is enough for a float, and on aarch64 a callee keeps some halves.
            lir.slot_size(RegClass::Float, 1);
            call_clobbers.intersect_from(draft.target.callee_saved().invert());
        }
        for block in &draft.blocks {
            let made = lir.block();
            if block.is_cold {
                lir.cold(made);
            }
        }
        Self {
            draft,
            graph,
            ssa,
            lir,
            has_vectors,
            call_clobbers,
            names: vec![None; ssa.values.len()],
            arguments: vec![Vec::new(); draft.targets.len()],
            splits: Vec::new(),
            weights: Vec::new(),
            references: Vec::new(),
            constants: Vec::new(),
            attached: Vec::new(),
            state: Vec::new(),
            clobbered: PRegSet::empty(),
            operands: Vec::new(),
        }
    }

    /// Names the parameters and whatever else is needed. That leaves out the constants and stack
    /// arguments that need no register.
    fn name_values(&mut self, insts: &[DraftInst<I>]) -> Result<(), String> {
        let (draft, ssa) = (self.draft, self.ssa);
        for parameter in &ssa.parameters {
            let block = self.graph.blocks[parameter.rank as usize];
            let name = self.lir.param(block, ssa.values[parameter.value].0.class());
            self.set_name(parameter.value, name);
        }
        for block in &self.graph.blocks {
            for inst in &insts[draft.blocks[block.index()].insts.clone()] {
                if matches!(
                    inst.action,
                    Action::Constant(_) | Action::Load(_) | Action::Copy
                ) {
                    continue;
                }
                for index in inst.operands.clone() {
                    let value = ssa.operands[index];
                    if index < inst.operands.end - inst.state || ssa.constant(value).is_none() {
                        self.name(value);
                    }
                    if let OperandConstraint::FixedReg(reg) = draft.operands[index].constraint
                        && draft.reserved.contains(reg)
                    {
                        let variable = draft.operands[index].variable;
                        let reg = draft.target.reg_name(reg).unwrap_or_default();
                        let why = format!("{variable} must be in {reg}, which is reserved");
                        return Err(format!("block{}: {why}", block.0));
                    }
                }
            }
        }
        for parameter in &ssa.parameters {
            let arguments = &ssa.arguments[parameter.arguments.clone()];
            for (&(pred, succ), &value) in self.graph.preds(parameter.rank).iter().zip(arguments) {
                let edges = &draft.blocks[self.graph.blocks[pred as usize].index()].edges;
                self.arguments[edges.start + succ as usize].push(value);
                if ssa.constant(value).is_none() {
                    self.name(value);
                }
            }
        }
        Ok(())
    }

    fn name(&mut self, value: Id) -> VReg {
        self.names[value].unwrap_or_else(|| {
            let name = self.lir.value(self.ssa.values[value].0.class());
            self.set_name(value, name);
            name
        })
    }

    fn set_name(&mut self, value: Id, name: VReg) {
        self.names[value] = Some(name);
        match self.ssa.constant(value) {
            Some(bits) => self.constants.push((name, bits)),
            None if self.ssa.values[value].0 == Type::Ref => self.references.push(name),
            None => {}
        }
    }

    fn block(&mut self, block: Block, insts: &mut [DraftInst<I>]) {
        self.lir.start(block);
        if self.graph.rank(block).is_none() {
            self.lir.ret(&[]);
            return self.attach(Action::Unreachable);
        }
        let range = self.draft.blocks[block.index()].insts.clone();
        for index in range.clone() {
            let inst = &mut insts[index];
            let is_needed = || self.names[self.ssa.operands[inst.operands.start]].is_some();
            match inst.action {
                Action::Copy => {}
                Action::Constant(_) | Action::Load(_) if !is_needed() => {}
                Action::Jump => {
                    self.weights.push(1.0);
                    self.jump(self.draft.blocks[block.index()].edges.start);
                }
                _ => self.inst(inst, (index + 1 == range.end).then_some(block)),
            }
        }
    }

    /// Writes an instruction, which `ends` a block if one is given.
    fn inst(&mut self, inst: &mut DraftInst<I>, ends: Option<Block>) {
        let first_state = self.state.len();
        let mut implied = match inst.action {
            Action::Call(_) => self.call_clobbers,
            _ => PRegSet::empty(),
        };
        self.operands.clear();
        for index in inst.operands.clone() {
            let (operand, value) = (self.draft.operands[index], self.ssa.operands[index]);
            if index >= inst.operands.end - inst.state {
                self.state.push(self.ssa.constant(value));
                if self.ssa.constant(value).is_some() {
                    continue;
                }
            }
            match operand.constraint {
                OperandConstraint::FixedReg(reg) if operand.is_write() => implied.remove(reg),
                _ => {}
            }
            let name = self.name(value);
            (self.operands).push(Operand::new(
                name,
                operand.constraint,
                operand.kind,
                operand.pos,
            ));
        }
        let made = match ends {
            Some(block) => self.branch(block),
            None => self.lir.inst("op", &self.operands),
        };
        if implied | inst.clobbers != PRegSet::empty() {
            self.lir.clobber(made, implied | inst.clobbers);
            self.clobbered.union_from(inst.clobbers);
        }
        self.attached.push(Attached {
            action: core::mem::replace(&mut inst.action, Action::Unreachable),
            own: inst.own,
            state: first_state..self.state.len(),
            is_safepoint: inst.is_safepoint,
        });
    }

    /// Ends `block` with the operands in `self.operands`, and splits each edge to a merge.
    fn branch(&mut self, block: Block) -> Inst {
        let blocks = &self.draft.blocks;
        let mut succs = Vec::new();
        for edge in blocks[block.index()].edges.clone() {
            let mut to = self.draft.targets[edge];
            let is_cold = blocks[to.index()].is_cold;
            let rank = self.graph.rank(to).expect("a reachable block leads to it");
            if self.graph.preds(rank).len() > 1 {
                to = self.lir.block();
                self.splits.push((to, edge));
                if is_cold || blocks[block.index()].is_cold {
                    self.lir.cold(to);
                }
            }
            let usual = if is_cold { COLD_WEIGHT } else { 1.0 };
            self.weights.push(self.draft.weights[edge].unwrap_or(usual));
            succs.push((to, &[][..]));
        }
        match succs[..] {
            [] => self.lir.ret(&self.operands),
            _ => self.lir.branch("branch", &self.operands, &succs),
        }
    }

    fn jump(&mut self, edge: usize) {
        let mut names = Vec::new();
        for value in take(&mut self.arguments[edge]) {
            names.push(match self.ssa.constant(value) {
                None => self.name(value),
                Some(bits) => {
                    let name = self.lir.value(self.ssa.values[value].0.class());
                    self.constants.push((name, bits));
                    self.lir.inst("op", &[Operand::reg_def(name)]);
                    self.attach(Action::Constant(bits));
                    name
                }
            });
        }
        self.lir.jump(self.draft.targets[edge], &names);
        self.attach(Action::Jump);
    }

    fn attach(&mut self, action: Action<I>) {
        self.attached.push(Attached {
            action,
            own: 0,
            state: 0..0,
            is_safepoint: false,
        });
    }

    fn finish(mut self) -> Result<Function<I>, String> {
        for (block, edge) in take(&mut self.splits) {
            self.lir.start(block);
            self.weights.push(1.0);
            self.jump(edge);
        }
        let draft = self.draft;
        let mut problem = self.lir.finish().map_err(|error| error.to_string())?;
        let mut env = draft.target.machine_env();
        let sets = env.preferred_regs_by_class.iter_mut();
        for set in sets.chain(&mut env.non_preferred_regs_by_class) {
            set.intersect_from(draft.reserved.invert());
        }
        problem.set_env(env);
        if draft.weights.iter().any(Option::is_some) {
            problem.set_profile(Some(Profile::EdgeProbabilities(self.weights)));
        }
        let insts = (0..).map(Inst).zip(&self.attached);
        let states = insts.clone().map(|(inst, attached)| {
            let entries = self.state[attached.state.clone()].iter();
            (inst, entries.filter(|entry| entry.is_none()).count())
        });
        problem.marks.states = states.filter(|state| state.1 > 0).collect();
        problem.marks.references = self.references.into_iter().collect();
        problem.marks.constants = self.constants.into_iter().collect();
        let safepoints = insts.filter(|(_, attached)| attached.is_safepoint);
        problem.marks.safepoints = safepoints.map(|(inst, _)| inst).collect();
        Ok(Function {
            target: draft.target,
            problem,
            attached: self.attached,
            state: self.state,
            clobbered: self.clobbered,
            float_bytes: if self.has_vectors { 16 } else { 8 },
            outgoing: draft.outgoing,
            space: draft.space,
        })
    }
}
