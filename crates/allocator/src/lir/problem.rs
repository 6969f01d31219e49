//! A whole allocation problem held in flat arrays.
//!
//! Nothing here assumes that the function is well formed: whatever a [`Function`] can say is kept,
//! so that the allocator can report it and a bug report can show it.

use super::marks::Marks;
use crate::Profile;
use crate::target::Target;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use regalloc2::{Block, Function, Inst, InstRange, MachineEnv, Operand, PRegSet, RegClass, VReg};

pub(super) const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// The opcodes that every problem knows, so that most instructions need no look-up.
const COMMON_OPCODES: [&str; 4] = ["op", "jump", "branch", "ret"];
const OP: u32 = 0;
const JUMP: u32 = 1;
const BRANCH: u32 = 2;
const RET: u32 = 3;

/// A range of one of a problem's arrays.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Every empty span is the same one.
    pub fn new(start: usize, end: usize) -> Self {
        if start >= end {
            return Self::default();
        }
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    /// Appends `items` to `array` and spans them.
    pub fn append<T: Copy>(array: &mut Vec<T>, items: &[T]) -> Self {
        array.extend_from_slice(items);
        Self::new(array.len() - items.len(), array.len())
    }

    #[inline]
    pub fn of<T>(self, array: &[T]) -> &[T] {
        &array[self.start as usize..self.end as usize]
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[derive(Clone, Default)]
pub(super) struct BlockData {
    pub insts: Span,
    /// In `values`.
    pub params: Span,
    /// In `succs` and `args`.
    pub edges: Span,
    /// In `preds`.
    pub preds: Span,
    pub cold: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct InstData {
    pub operands: Span,
    /// Indexes the common opcodes followed by `opcodes`.
    pub opcode: u32,
    /// Indexes `clobbers`, where 0 is the empty set.
    pub clobbers: u32,
    pub is_branch: bool,
    pub is_ret: bool,
}

/// A function together with its registers and, optionally, its name, target, profile and marks.
///
/// It comes from [`Problem::capture`], from a [`Builder`](super::Builder) or from `.lir` text
/// through [`str::parse`], and prints as text that reads back equal. It need not be a valid
/// function: the allocator judges that.
#[derive(Clone)]
pub struct Problem {
    pub(super) name: String,
    pub(super) target: Option<Target>,
    pub(super) env: MachineEnv,
    pub(super) profile: Option<Profile>,
    pub(super) entry: Block,
    pub(super) num_values: usize,
    pub(super) slot_sizes: [usize; 3],
    pub(super) slots_named_by_last: bool,
    pub(super) multiple_defs: bool,
    pub(super) debug_labels: Vec<(VReg, Inst, Inst, u32)>,
    #[doc(hidden)]
    pub marks: Marks,
    pub(super) blocks: Vec<BlockData>,
    pub(super) insts: Vec<InstData>,
    pub(super) operands: Vec<Operand>,
    /// Block parameters and branch arguments.
    pub(super) values: Vec<VReg>,
    pub(super) succs: Vec<Block>,
    /// For each edge, its arguments in `values`.
    pub(super) args: Vec<Span>,
    pub(super) preds: Vec<Block>,
    clobbers: Vec<PRegSet>,
    opcodes: Vec<String>,
}

/// Finds the clobber sets and opcodes that a problem under construction already holds.
#[derive(Default)]
pub(super) struct Interner {
    clobbers: BTreeMap<PRegSet, u32>,
    opcodes: BTreeMap<String, u32>,
}

impl Interner {
    pub fn clobbers(&mut self, problem: &mut Problem, set: PRegSet) -> u32 {
        if set == PRegSet::empty() {
            return 0;
        }
        *self.clobbers.entry(set).or_insert_with(|| {
            problem.clobbers.push(set);
            problem.clobbers.len() as u32 - 1
        })
    }

    pub fn opcode(&mut self, problem: &mut Problem, name: &str) -> u32 {
        if let Some(index) = COMMON_OPCODES.iter().position(|&common| common == name) {
            return index as u32;
        }
        if let Some(&index) = self.opcodes.get(name) {
            return index;
        }
        let index = (COMMON_OPCODES.len() + problem.opcodes.len()) as u32;
        problem.opcodes.push(name.into());
        self.opcodes.insert(name.into(), index);
        index
    }
}

impl Problem {
    pub(super) fn empty(target: Option<Target>, env: MachineEnv) -> Self {
        Self {
            name: String::new(),
            target,
            env,
            profile: None,
            entry: Block(0),
            num_values: 0,
            slot_sizes: default_slot_sizes(target),
            slots_named_by_last: false,
            multiple_defs: false,
            debug_labels: Vec::new(),
            marks: Marks::default(),
            blocks: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
            values: Vec::new(),
            succs: Vec::new(),
            args: Vec::new(),
            preds: Vec::new(),
            clobbers: alloc::vec![PRegSet::empty()],
            opcodes: Vec::new(),
        }
    }

    /// Copies `function` and its registers. The target is the one that [`Target::recognise`]
    /// finds, if any. A `Function` cannot tell of marks, so the copy has none.
    pub fn capture<F: Function + ?Sized>(function: &F, env: &MachineEnv) -> Self {
        let mut problem = Self::empty(Target::recognise(env), env.clone());
        problem.entry = function.entry_block();
        problem.num_values = function.num_vregs();
        problem.slots_named_by_last = function.multi_spillslot_named_by_last_slot();
        problem.multiple_defs = function.allow_multiple_vreg_defs();
        problem.debug_labels = function.debug_value_labels().into();
        problem.capture_insts(function);
        for block in (0..function.num_blocks()).map(Block::new) {
            problem.capture_block(function, block);
        }
        // Cranelift panics when asked for the slot size of a class that its machine lacks.
        let allocatable = PRegSet::from(env);
        for class in CLASSES {
            if !allocatable.is_empty(class) || problem.mentions().any(|v| v.class() == class) {
                problem.slot_sizes[class as usize] = function.spillslot_size(class);
            }
        }
        problem
    }

    fn capture_insts<F: Function + ?Sized>(&mut self, function: &F) {
        let mut interner = Interner::default();
        for inst in (0..function.num_insts()).map(Inst::new) {
            let operands = Span::append(&mut self.operands, function.inst_operands(inst));
            let (is_branch, is_ret) = (function.is_branch(inst), function.is_ret(inst));
            let opcode = match (is_ret, is_branch) {
                (true, _) => RET,
                (_, true) if operands.is_empty() => JUMP,
                (_, true) => BRANCH,
                _ => OP,
            };
            let clobbers = interner.clobbers(self, function.inst_clobbers(inst));
            self.insts.push(InstData {
                operands,
                opcode,
                clobbers,
                is_branch,
                is_ret,
            });
        }
    }

    fn capture_block<F: Function + ?Sized>(&mut self, function: &F, block: Block) {
        // `first` and `last` assert that the range is not empty.
        let range = function.block_insns(block);
        let ends = range.iter().next().zip(range.iter().next_back());
        let branch = ends.map(|(_, last)| last);
        let branch =
            branch.filter(|last| self.insts.get(last.index()).is_some_and(|i| i.is_branch));
        if let Some(last) = branch.map(|last| &mut self.insts[last.index()])
            && last.opcode == JUMP
            && function.block_succs(block).len() > 1
        {
            last.opcode = BRANCH;
        }
        let first_edge = self.succs.len();
        for (index, &succ) in function.block_succs(block).iter().enumerate() {
            let args = branch.map(|inst| function.branch_blockparams(block, inst, index));
            self.push_edge(succ, args.unwrap_or_default());
        }
        self.blocks.push(BlockData {
            insts: ends.map_or_else(Span::default, |(a, b)| Span::new(a.index(), b.index() + 1)),
            params: Span::append(&mut self.values, function.block_params(block)),
            edges: Span::new(first_edge, self.succs.len()),
            preds: Span::append(&mut self.preds, function.block_preds(block)),
            cold: function.is_block_cold(block),
        });
    }

    /// The function's name, which is empty unless one was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names the function.
    pub fn set_name(&mut self, name: impl Into<String>) {
        self.name = name.into();
    }

    /// The target that gives the registers their names.
    pub fn target(&self) -> Option<Target> {
        self.target
    }

    /// Changes what the registers are called. The registers themselves stay.
    pub fn set_target(&mut self, target: Option<Target>) {
        self.target = target;
    }

    /// The registers.
    pub fn env(&self) -> &MachineEnv {
        &self.env
    }

    /// Replaces the registers.
    pub fn set_env(&mut self, env: MachineEnv) {
        self.env = env;
    }

    /// How often blocks run, if known. Pass it to the allocator along with the problem.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// Sets or removes the profile.
    pub fn set_profile(&mut self, profile: Option<Profile>) {
        self.profile = profile;
    }

    /// The word that stands for `inst` in text. The allocator ignores it. Captured instructions
    /// are called `op`, `jump`, `branch` or `ret`.
    pub fn opcode(&self, inst: Inst) -> &str {
        let index = self.insts[inst.index()].opcode as usize;
        match index.checked_sub(COMMON_OPCODES.len()) {
            Some(own) => &self.opcodes[own],
            None => COMMON_OPCODES[index],
        }
    }

    /// A copy in which each instruction has the opcode that `name` gives it, if any.
    #[doc(hidden)]
    pub fn renamed(&self, name: impl Fn(Inst) -> Option<String>) -> Self {
        let (mut copy, mut interner) = (self.clone(), Interner::default());
        for inst in 0..self.insts.len() {
            if let Some(name) = name(Inst::new(inst)) {
                copy.insts[inst].opcode = interner.opcode(&mut copy, &name);
            }
        }
        copy
    }

    pub(super) fn push_edge(&mut self, to: Block, args: &[VReg]) {
        self.succs.push(to);
        self.args.push(Span::append(&mut self.values, args));
    }

    /// Every mention of a value, in no particular order.
    fn mentions(&self) -> impl Iterator<Item = VReg> {
        let operands = self.operands.iter();
        let named = operands.filter(|operand| operand.as_fixed_nonallocatable().is_none());
        (named.map(|operand| operand.vreg()))
            .chain(self.values.iter().copied())
            .chain(self.debug_labels.iter().map(|label| label.0))
    }

    /// One more than the greatest value number mentioned.
    pub(super) fn implied_num_values(&self) -> usize {
        self.mentions().map(|v| v.vreg() + 1).max().unwrap_or(0)
    }

    /// Each block's predecessors in block order, as spans of the array returned with them.
    pub(super) fn implied_preds(&self) -> (Vec<Span>, Vec<Block>) {
        let edges = || {
            let blocks = self.blocks.iter().enumerate();
            let edges = blocks.flat_map(|(from, data)| {
                let succs = data.edges.of(&self.succs).iter();
                succs.map(move |to| (Block::new(from), to.0 as usize))
            });
            edges.filter(|&(_, to)| to < self.blocks.len())
        };
        let mut spans = alloc::vec![Span::default(); self.blocks.len()];
        edges().for_each(|(_, to)| spans[to].end += 1);
        let mut total = 0;
        for span in &mut spans {
            let count = span.end;
            (span.start, span.end) = (total, total);
            total += count;
        }
        let mut preds = alloc::vec![Block(0); total as usize];
        for (from, to) in edges() {
            preds[spans[to].end as usize] = from;
            spans[to].end += 1;
        }
        (spans, preds)
    }

    pub(super) fn derive_preds(&mut self) {
        let (spans, preds) = self.implied_preds();
        self.preds = preds;
        for (block, span) in self.blocks.iter_mut().zip(spans) {
            block.preds = span;
        }
    }

    fn same_block(&self, other: &Self, block: Block) -> bool {
        let (a, b) = (&self.blocks[block.index()], &other.blocks[block.index()]);
        let mut args = a.edges.of(&self.args).iter().zip(b.edges.of(&other.args));
        (a.insts, a.cold) == (b.insts, b.cold)
            && self.block_params(block) == other.block_params(block)
            && self.block_preds(block) == other.block_preds(block)
            && self.block_succs(block) == other.block_succs(block)
            && args.all(|(x, y)| x.of(&self.values) == y.of(&other.values))
    }

    fn same_inst(&self, other: &Self, inst: Inst) -> bool {
        self.opcode(inst) == other.opcode(inst)
            && self.inst_operands(inst) == other.inst_operands(inst)
            && self.inst_clobbers(inst) == other.inst_clobbers(inst)
            && self.is_branch(inst) == other.is_branch(inst)
            && self.is_ret(inst) == other.is_ret(inst)
    }
}

pub(super) fn default_slot_sizes(target: Option<Target>) -> [usize; 3] {
    CLASSES.map(|class| target.map_or(1, |target| target.spillslot_size(class)))
}

pub(super) fn same_env(a: &MachineEnv, b: &MachineEnv) -> bool {
    a.preferred_regs_by_class == b.preferred_regs_by_class
        && a.non_preferred_regs_by_class == b.non_preferred_regs_by_class
        && a.scratch_by_class == b.scratch_by_class
        && a.fixed_stack_slots == b.fixed_stack_slots
}

impl PartialEq for Problem {
    fn eq(&self, other: &Self) -> bool {
        let summary = |p: &Self| {
            let sizes = (p.blocks.len(), p.insts.len(), p.num_values, p.slot_sizes);
            (
                sizes,
                p.target,
                p.entry,
                p.slots_named_by_last,
                p.multiple_defs,
            )
        };
        summary(self) == summary(other)
            && self.name == other.name
            && same_env(&self.env, &other.env)
            && self.profile == other.profile
            && self.debug_labels == other.debug_labels
            && self.marks == other.marks
            && (0..self.blocks.len()).all(|block| self.same_block(other, Block::new(block)))
            && (0..self.insts.len()).all(|inst| self.same_inst(other, Inst::new(inst)))
    }
}

/// Writes the `.lir` text.
impl fmt::Debug for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Function for Problem {
    #[inline]
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn entry_block(&self) -> Block {
        self.entry
    }

    #[inline]
    fn block_insns(&self, block: Block) -> InstRange {
        let span = self.blocks[block.index()].insts;
        InstRange::new(Inst(span.start), Inst(span.end))
    }

    #[inline]
    fn block_succs(&self, block: Block) -> &[Block] {
        self.blocks[block.index()].edges.of(&self.succs)
    }

    #[inline]
    fn block_preds(&self, block: Block) -> &[Block] {
        self.blocks[block.index()].preds.of(&self.preds)
    }

    #[inline]
    fn block_params(&self, block: Block) -> &[VReg] {
        self.blocks[block.index()].params.of(&self.values)
    }

    #[inline]
    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_ret
    }

    #[inline]
    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_branch
    }

    #[inline]
    fn branch_blockparams(&self, block: Block, _: Inst, succ_idx: usize) -> &[VReg] {
        let args = self.blocks[block.index()]
            .edges
            .of(&self.args)
            .get(succ_idx);
        args.map_or(&[], |args| args.of(&self.values))
    }

    #[inline]
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        self.insts[inst.index()].operands.of(&self.operands)
    }

    #[inline]
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.clobbers[self.insts[inst.index()].clobbers as usize]
    }

    #[inline]
    fn num_vregs(&self) -> usize {
        self.num_values
    }

    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.debug_labels
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        self.slot_sizes[class as usize]
    }

    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.slots_named_by_last
    }

    fn allow_multiple_vreg_defs(&self) -> bool {
        self.multiple_defs
    }

    #[inline]
    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}
