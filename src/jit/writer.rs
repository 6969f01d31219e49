//! Makes an allocation problem of a draft in SSA form.
//!
//! Blocks keep their numbers, and those that split edges follow them. A constant is defined where
//! its author set it only if an operand needs it in a register with no call in between. After a
//! call it is made again, as a branch argument it is made on its edge, and as state or as an
//! immediate it needs no place.

use super::draft::{Action, Draft, DraftInst};
use super::graph::Graph;
use super::history::{Found, History};
use super::lowered::{Attached, Lowered, Pair, Source};
use super::placement::Placement;
use super::ssa::{Id, Ssa};
use super::variable::{Role, Room, Type};
use crate::lir::marks::Kinds;
use crate::target::Target;
use crate::{Profile, lir};
use alloc::string::{String, ToString};
use alloc::{vec, vec::Vec};
use core::mem::{replace, take};
use hashbrown::HashMap;
use regalloc2::{Block, Inst, MachineEnv, Operand, PRegSet, RegClass, VReg};

/// The one key of the history: a call counts as a write to it.
const CALLS: usize = 0;

pub(super) fn write<I>(
    mut draft: Draft<I>,
    graph: &Graph,
    ssa: &Ssa,
) -> Result<Lowered<I>, String> {
    let mut insts = take(&mut draft.insts);
    let mut writer = Writer::new(&draft, graph, ssa, insts.len());
    writer.name_values(&insts);
    for block in (0..draft.blocks.len()).map(Block::new) {
        writer.block(block, &mut insts);
    }
    writer.finish()
}

struct Writer<'a, I> {
    draft: &'a Draft<I>,
    graph: &'a Graph,
    ssa: &'a Ssa,
    lir: lir::Builder,
    has_vectors: bool,
    /// The registers of which a callee keeps less than this function may use.
    half_saved: PRegSet,
    /// By value, for those that the problem has.
    names: Vec<Option<VReg>>,
    /// By operand of the draft: whether it is a constant that a call parts from its definition.
    is_remade: Vec<bool>,
    /// The constants that were made again since the block's start or its last call.
    remade: HashMap<Id, VReg>,
    /// By edge of the draft.
    arguments: Vec<Vec<Id>>,
    /// The blocks that split edges, each with its edge.
    splits: Vec<(Block, usize)>,
    weights: Vec<f64>,
    references: Vec<VReg>,
    is_derived: Vec<bool>,
    constants: Vec<(VReg, u64)>,
    states: Vec<(Inst, usize)>,
    attached: Vec<Attached<I>>,
    sources: Vec<Source>,
    locals: Vec<(u32, Type)>,
    pairs: Vec<Pair>,
    clobbered: PRegSet,
    /// Scratch.
    operands: Vec<Operand>,
    passed: Vec<VReg>,
    succs: Vec<(Block, &'static [VReg])>,
}

impl<'a, I> Writer<'a, I> {
    fn new(draft: &'a Draft<I>, graph: &'a Graph, ssa: &'a Ssa, insts: usize) -> Self {
        let mut lir = lir::Builder::for_target(draft.target);
        let has_vectors = draft.variables.iter().any(|it| it.ty == Type::V128);
        let mut half_saved = PRegSet::empty();
        if !has_vectors {
            lir.slot_size(RegClass::Float, 1);
        } else if draft.target != Target::X86_64Windows {
            let all = draft.target.call_clobbers().into_iter();
            half_saved = all.filter(|reg| reg.class() == RegClass::Float).collect();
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
            half_saved,
            names: vec![None; ssa.values.len()],
            is_remade: vec![false; draft.operands.len()],
            remade: HashMap::new(),
            arguments: vec![Vec::new(); draft.targets.len()],
            splits: Vec::new(),
            weights: Vec::new(),
            references: Vec::new(),
            is_derived: Vec::new(),
            constants: Vec::new(),
            states: Vec::new(),
            attached: Vec::with_capacity(insts + draft.targets.len()),
            sources: Vec::with_capacity(draft.operands.len()),
            locals: Vec::new(),
            pairs: Vec::new(),
            clobbered: draft.scratch,
            operands: Vec::new(),
            passed: Vec::new(),
            succs: Vec::new(),
        }
    }

    /// Where the draft's operand at `index` is, if the allocator need not see it.
    fn known(&self, index: usize) -> Option<Source> {
        let operand = &self.draft.operands[index];
        if let Some(reg) = operand.variable.pinned {
            return Some(Source::Pinned(reg));
        }
        let bits = self.ssa.constant(self.ssa.operands[index])?;
        (!operand.is_write() && operand.accepts(bits)).then_some(Source::Constant(bits))
    }

    /// Names the parameters and whatever else is needed. That leaves out the constants and stack
    /// arguments that need no register.
    fn name_values(&mut self, insts: &[DraftInst<I>]) {
        let (draft, ssa) = (self.draft, self.ssa);
        for parameter in &ssa.parameters {
            let block = self.graph.blocks[parameter.rank as usize];
            let name = self.lir.param(block, ssa.values[parameter.value].0.class());
            self.set_name(parameter.value, name);
        }
        let mut calls = History::new(self.graph);
        let (mut defined, mut read) = (vec![calls.now(); ssa.values.len()], Vec::new());
        for block in &self.graph.blocks {
            for inst in &insts[draft.blocks[block.index()].insts.clone()] {
                match inst.action {
                    Action::Constant(_) => defined[ssa.operands[inst.operands.start]] = calls.now(),
                    Action::Load(_) | Action::Copy => {}
                    _ => {
                        for index in inst.operands.clone() {
                            if draft.operands[index].role == Role::Passed
                                || self.known(index).is_some()
                            {
                                continue;
                            }
                            match ssa.constant(ssa.operands[index]) {
                                Some(_) => read.push((index, calls.now())),
                                None => _ = self.name(ssa.operands[index]),
                            }
                        }
                    }
                }
                if matches!(inst.action, Action::Call(..)) {
                    calls.write(CALLS);
                }
            }
            calls.end_block();
        }
        for (index, at) in read {
            let definition = defined[ssa.operands[index]];
            self.is_remade[index] = match calls.search(&[CALLS], at, definition.rank) {
                Found::Write(call) => call.time >= definition.time,
                Found::Head(rank) => rank != definition.rank,
            };
            if !self.is_remade[index] {
                self.name(ssa.operands[index]);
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
        let ty = self.ssa.values[value].0;
        match self.ssa.constant(value) {
            Some(bits) => self.constants.push((name, bits)),
            None if ty.moves() => self.references.push(name),
            None => {}
        }
        if ty == Type::Derived {
            self.is_derived
                .resize(self.is_derived.len().max(name.vreg() + 1), false);
            self.is_derived[name.vreg()] = true;
        }
    }

    /// Defines a new value here, which is the constant `value`.
    fn make(&mut self, value: Id, bits: u64) -> VReg {
        let name = self.lir.value(self.ssa.values[value].0.class());
        self.constants.push((name, bits));
        self.lir.inst("op", &[Operand::reg_def(name)]);
        self.sources.push(Source::Operand(0));
        self.attach(Action::Constant(bits), 1);
        name
    }

    fn block(&mut self, block: Block, insts: &mut [DraftInst<I>]) {
        self.lir.start(block);
        self.forget_remade();
        if self.graph.rank(block).is_none() {
            self.lir.ret(&[]);
            return self.attach(Action::Unreachable, 0);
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

    fn forget_remade(&mut self) {
        if !self.remade.is_empty() {
            // Clearing would cost the table's greatest size each time.
            self.remade = HashMap::new();
        }
    }

    /// Writes an instruction, which `ends` a block if one is given.
    fn inst(&mut self, inst: &mut DraftInst<I>, ends: Option<Block>) {
        for index in inst.operands.clone() {
            let value = self.ssa.operands[index];
            if self.is_remade[index]
                && !self.remade.contains_key(&value)
                && let Some(bits) = self.ssa.constant(value)
            {
                let name = self.make(value, bits);
                self.remade.insert(value, name);
            }
        }
        let firsts = [self.sources.len(), self.locals.len(), self.pairs.len()];
        let results = self.add_plain(inst);
        let plain = self.operands.len();
        if inst.operands.len() > plain {
            self.add_held(inst, firsts[0]);
        }
        let made = match ends {
            Some(block) => self.branch(block),
            None => self.lir.inst("op", &self.operands),
        };
        if self.operands.len() > plain {
            self.states.push((made, self.operands.len() - plain));
        }
        let mut clobbers = inst.clobbers;
        self.clobbered.union_from(clobbers);
        if let Action::Call(_, callee) = inst.action {
            let lost = self.draft.callees[callee].clobbers;
            self.clobbered.union_from(lost);
            clobbers.union_from(lost | self.half_saved);
            self.forget_remade();
        }
        if clobbers != PRegSet::empty() {
            self.lir.clobber(made, clobbers & results.invert());
        }
        self.pairs[firsts[2]..].sort_unstable_by_key(|pair| pair.value);
        self.attached.push(Attached {
            action: replace(&mut inst.action, Action::Unreachable),
            sources: firsts[0] as u32..self.sources.len() as u32,
            locals: firsts[1] as u32..self.locals.len() as u32,
            pairs: firsts[2] as u32..self.pairs.len() as u32,
            is_safepoint: inst.is_safepoint,
        });
    }

    /// Starts the operands with those of the author and the convention. Returns the registers of the
    /// fixed results.
    fn add_plain(&mut self, inst: &DraftInst<I>) -> PRegSet {
        let (first, mut results) = (inst.operands.start, PRegSet::empty());
        self.operands.clear();
        for index in inst.operands.clone() {
            let operand = &self.draft.operands[index];
            if operand.role != Role::Plain {
                continue;
            }
            let source = self
                .known(index)
                .unwrap_or_else(|| self.add_operand(index, first));
            if index < first + inst.own {
                self.sources.push(source);
            }
            if let Some(reg) = operand.fixed.filter(|_| operand.is_write()) {
                results.add(reg);
            }
        }
        results
    }

    /// Adds the operands that are only held. The author's have their sources from `own` on.
    fn add_held(&mut self, inst: &DraftInst<I>, own: usize) {
        let (draft, first) = (self.draft, inst.operands.start);
        let undone = (0..inst.own).filter(|at| draft.operands[first + at].is_undone);
        let undone: Vec<_> = undone
            .filter_map(|at| {
                let input = first + draft.operands[first + at].reuses? as usize;
                self.known(input)
                    .is_none()
                    .then(|| (self.ssa.operands[input], self.sources[own + at]))
            })
            .collect();
        for index in inst.operands.clone() {
            let (operand, value) = (&draft.operands[index], self.ssa.operands[index]);
            match (operand.role, self.known(index)) {
                (Role::State(position), known) => {
                    let restored = || undone.iter().find(|it| it.0 == value).map(|it| it.1);
                    let source = known
                        .or_else(restored)
                        .unwrap_or_else(|| self.add_operand(index, first));
                    self.sources.push(source);
                    self.locals.push((position, operand.variable.ty));
                }
                (Role::Kept, None) => _ = self.add_operand(index, first),
                (Role::Derived, None) => {
                    let (value, operand) = (self.name(value), self.operands.len() as u32);
                    self.add_operand(index, first);
                    let base = self.known(index + 1).is_none().then(|| {
                        self.add_operand(index + 1, first);
                        operand + 1
                    });
                    self.pairs.push(Pair {
                        value,
                        operand,
                        base,
                    });
                }
                _ => {}
            }
        }
    }

    /// Shows the allocator the draft's operand at `index`, of an instruction whose own start at `first`.
    fn add_operand(&mut self, index: usize, first: usize) -> Source {
        let (mut operand, value) = (self.draft.operands[index], self.ssa.operands[index]);
        if self.ssa.constant(value).is_some() {
            // It was refused as an immediate, and a constant is never on the stack.
            operand.room = Room::Register;
        }
        let name = if self.is_remade[index] {
            self.remade[&value]
        } else {
            self.name(value)
        };
        let constraint = operand.constraint(|input| {
            (first..first + input)
                .filter(|&it| self.known(it).is_none())
                .count()
        });
        self.operands
            .push(Operand::new(name, constraint, operand.kind, operand.pos));
        Source::Operand(self.operands.len() as u32 - 1)
    }

    /// Ends `block` with the operands in `self.operands`, and splits each edge to a merge.
    fn branch(&mut self, block: Block) -> Inst {
        let blocks = &self.draft.blocks;
        self.succs.clear();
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
            self.weights.push(self.draft.weights[edge]);
            self.succs.push((to, &[]));
        }
        match self.succs[..] {
            [] => self.lir.ret(&self.operands),
            _ => self.lir.branch("branch", &self.operands, &self.succs),
        }
    }

    fn jump(&mut self, edge: usize) {
        let mut names = take(&mut self.passed);
        names.clear();
        for value in take(&mut self.arguments[edge]) {
            names.push(match self.ssa.constant(value) {
                None => self.name(value),
                Some(bits) => self.make(value, bits),
            });
        }
        self.lir.jump(self.draft.targets[edge], &names);
        self.passed = names;
        self.attach(Action::Jump, 0);
    }

    /// For an instruction that is not the author's, and has the last `sources`.
    fn attach(&mut self, action: Action<I>, sources: u32) {
        let end = self.sources.len() as u32;
        self.attached.push(Attached {
            action,
            sources: end - sources..end,
            locals: 0..0,
            pairs: 0..0,
            is_safepoint: false,
        });
    }

    fn finish(mut self) -> Result<Lowered<I>, String> {
        for (block, edge) in take(&mut self.splits) {
            self.lir.start(block);
            self.weights.push(1.0);
            self.jump(edge);
        }
        let draft = self.draft;
        let mut problem = self.lir.finish().map_err(|error| error.to_string())?;
        problem.set_env(registers(draft));
        if draft.weights.iter().any(|&weight| weight > 0.0) {
            problem.set_profile(Some(Profile::EdgeProbabilities(self.weights)));
        }
        // Without references every map is empty, and there is nothing to find or to prove.
        if !self.references.is_empty() {
            let safepoints = (0..)
                .map(Inst)
                .zip(&self.attached)
                .filter(|it| it.1.is_safepoint);
            problem.marks.safepoints = safepoints.map(|(inst, _)| inst).collect();
        }
        problem.marks.states = self.states.into_iter().collect();
        problem.marks.references = self.references.into_iter().collect();
        problem.marks.constants = self.constants.into_iter().collect();
        Ok(Lowered {
            target: draft.target,
            kinds: match Placement::has_work(&problem) {
                true => problem.kinds()?,
                false => Kinds::default(),
            },
            problem,
            attached: self.attached,
            sources: self.sources,
            locals: self.locals,
            pairs: self.pairs,
            is_derived: self.is_derived,
            callee_saved: draft.callee_saved,
            clobbered: self.clobbered,
            float_bytes: if self.has_vectors { 16 } else { 8 },
            outgoing: draft.outgoing,
            space: draft.space,
        })
    }
}

/// The allocatable registers. Those that the function would have to save are not preferred.
fn registers<I>(draft: &Draft<I>) -> MachineEnv {
    let mut env = draft.target.machine_env();
    let is_usual = draft.callee_saved == draft.target.callee_saved();
    let classes = env
        .preferred_regs_by_class
        .iter_mut()
        .zip(&mut env.non_preferred_regs_by_class);
    for (preferred, others) in classes {
        let all = (*preferred | *others) & draft.reserved.invert();
        let costly = if is_usual {
            *others
        } else {
            draft.callee_saved
        };
        (*preferred, *others) = (all & costly.invert(), all & costly);
    }
    env
}
