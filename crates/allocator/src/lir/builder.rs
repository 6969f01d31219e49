//! Builds a [`Problem`] one instruction at a time, for a back end that implements no trait.

use super::problem::{BlockData, InstData, Interner, Problem, Span};
use crate::target::Target;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use regalloc2::{Block, Function, Inst, MachineEnv, Operand, PRegSet, RegClass, VReg};

/// Why a [`Builder`] could not finish, or a mark could not be set. It names the first misuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BuildError(pub(super) String);

/// Builds a [`Problem`].
///
/// Blocks may be made in any order and filled in any order, one at a time. The first block made
/// is the entry. Predecessors are worked out from the branches. Critical edges must be split by
/// the caller, who has to emit the extra blocks. `jit::Builder` does that and
/// more, for x86-64 and aarch64.
///
/// ```
/// use tracera::lir::Builder;
/// use tracera::regalloc2::{Operand, RegClass};
/// use tracera::target::Target;
///
/// let target = Target::Aarch64;
/// let x0 = target.argument_regs()[0];
/// let mut builder = Builder::for_target(target);
/// let entry = builder.block();
/// let (x, square) = (builder.value(RegClass::Int), builder.value(RegClass::Int));
/// builder.start(entry);
/// builder.inst("args", &[Operand::reg_fixed_def(x, x0)]);
/// builder.inst("square", &[Operand::reg_def(square), Operand::reg_use(x)]);
/// builder.ret(&[Operand::reg_fixed_use(square, x0)]);
/// let problem = builder.finish()?;
/// assert!(problem.to_string().contains("v1 = square v0"));
/// # Ok::<(), tracera::lir::BuildError>(())
/// ```
pub struct Builder {
    problem: Problem,
    interner: Interner,
    /// By block. Parameters may be added at any time, so they are laid out last.
    params: Vec<Vec<VReg>>,
    /// The block that was started and has no terminator yet, and its first instruction.
    open: Option<(Block, usize)>,
    error: Option<BuildError>,
}

impl Builder {
    /// A builder for any machine. Every spill slot takes one unit until [`Self::slot_size`] says
    /// otherwise.
    pub fn new(env: MachineEnv) -> Self {
        Self::of(Problem::empty(None, env))
    }

    /// A builder with the registers and slot sizes of `target`.
    pub fn for_target(target: Target) -> Self {
        Self::of(Problem::empty(Some(target), target.machine_env()))
    }

    fn of(problem: Problem) -> Self {
        Self {
            problem,
            interner: Interner::default(),
            params: Vec::new(),
            open: None,
            error: None,
        }
    }

    /// Sets how many units of the spill area a value of `class` takes.
    pub fn slot_size(&mut self, class: RegClass, units: usize) {
        self.problem.slot_sizes[class as usize] = units;
    }

    /// Makes a slot of several units go by the number of its last unit, not its first.
    pub fn name_slots_by_last_unit(&mut self) {
        self.problem.slots_named_by_last = true;
    }

    /// Lets one instruction define a value more than once.
    pub fn allow_multiple_defs(&mut self) {
        self.problem.multiple_defs = true;
    }

    /// Makes a value, which one operand must then define.
    pub fn value(&mut self, class: RegClass) -> VReg {
        // The last number marks operands that are a register and no value.
        if self.problem.num_values == VReg::MAX {
            self.fail(|| format!("a function holds at most {} values", VReg::MAX));
            return VReg::new(0, class);
        }
        self.problem.num_values += 1;
        VReg::new(self.problem.num_values - 1, class)
    }

    /// Makes an empty block.
    pub fn block(&mut self) -> Block {
        self.problem.blocks.push(BlockData::default());
        self.params.push(Vec::new());
        Block::new(self.params.len() - 1)
    }

    /// Adds a parameter to `block`, and returns it.
    pub fn param(&mut self, block: Block, class: RegClass) -> VReg {
        let value = self.value(class);
        if self.knows(block) {
            self.params[block.index()].push(value);
        }
        value
    }

    /// Says that `block` rarely runs.
    pub fn cold(&mut self, block: Block) {
        if self.knows(block) {
            self.problem.blocks[block.index()].cold = true;
        }
    }

    /// Sends the following instructions to `block`, up to a jump, branch or return.
    pub fn start(&mut self, block: Block) {
        self.expect_closed();
        if self.knows(block) {
            if !self.problem.blocks[block.index()].insts.is_empty() {
                self.fail(|| format!("block{} is started twice", block.0));
            }
            self.open = Some((block, self.problem.insts.len()));
        }
    }

    /// Appends an instruction. `opcode` serves only to make text readable.
    pub fn inst(&mut self, opcode: &str, operands: &[Operand]) -> Inst {
        let inst = Inst::new(self.problem.insts.len());
        if self.open.is_none() {
            self.fail(|| {
                format!(
                    "inst{} (`{opcode}`) is in no block; start one first",
                    inst.0
                )
            });
        }
        let data = InstData {
            operands: Span::append(&mut self.problem.operands, operands),
            opcode: self.interner.opcode(&mut self.problem, opcode),
            ..InstData::default()
        };
        self.problem.insts.push(data);
        inst
    }

    /// Says that `inst` overwrites `regs` besides its defs, as a call does.
    pub fn clobber(&mut self, inst: Inst, regs: PRegSet) {
        if inst.0 as usize >= self.problem.insts.len() {
            return self.fail(|| format!("inst{} was not made by this builder", inst.0));
        }
        let regs = regs | self.problem.inst_clobbers(inst);
        self.problem.insts[inst.index()].clobbers = self.interner.clobbers(&mut self.problem, regs);
    }

    /// Ends the block with a jump that passes `args` to the parameters of `to`.
    pub fn jump(&mut self, to: Block, args: &[VReg]) -> Inst {
        self.branch("jump", &[], &[(to, args)])
    }

    /// Ends the block with a branch to `succs`, each given with its arguments.
    pub fn branch(
        &mut self,
        opcode: &str,
        operands: &[Operand],
        succs: &[(Block, &[VReg])],
    ) -> Inst {
        let inst = self.inst(opcode, operands);
        self.problem.insts[inst.index()].is_branch = true;
        let first_edge = self.problem.succs.len();
        for &(to, args) in succs {
            if self.knows(to) {
                self.problem.push_edge(to, args);
            }
        }
        self.close(Span::new(first_edge, self.problem.succs.len()));
        inst
    }

    /// Ends the block by leaving the function: a return, a trap or a tail call.
    pub fn ret(&mut self, operands: &[Operand]) -> Inst {
        let inst = self.inst("ret", operands);
        self.problem.insts[inst.index()].is_ret = true;
        self.close(Span::default());
        inst
    }

    /// Asks where `value` is from the instruction `from` up to, not including, `to`. The answer
    /// comes under `label` in the output's `debug_locations`.
    pub fn debug_label(&mut self, value: VReg, from: Inst, to: Inst, label: u32) {
        self.problem.debug_labels.push((value, from, to, label));
    }

    /// The problem. Only the use of the builder is checked here; the allocator checks the rest.
    pub fn finish(mut self) -> Result<Problem, BuildError> {
        self.expect_closed();
        if let Some(block) = self.problem.blocks.iter().position(|b| b.insts.is_empty()) {
            self.fail(|| format!("block{block} was never started"));
        }
        if let Some(error) = self.error {
            return Err(error);
        }
        let mut problem = self.problem;
        for (block, params) in problem.blocks.iter_mut().zip(&self.params) {
            block.params = Span::append(&mut problem.values, params);
        }
        // regalloc2's interface promises this order.
        problem.debug_labels.sort_unstable();
        problem.derive_preds();
        Ok(problem)
    }

    fn close(&mut self, edges: Span) {
        if let Some((block, first)) = self.open.take() {
            let data = &mut self.problem.blocks[block.index()];
            data.insts = Span::new(first, self.problem.insts.len());
            data.edges = edges;
        }
    }

    fn expect_closed(&mut self) {
        if let Some((block, _)) = self.open {
            self.fail(|| format!("block{} does not end in a jump, branch or return", block.0));
        }
    }

    fn knows(&mut self, block: Block) -> bool {
        let known = (block.0 as usize) < self.params.len();
        if !known {
            self.fail(|| format!("block{} was not made by this builder", block.0));
        }
        known
    }

    fn fail(&mut self, message: impl FnOnce() -> String) {
        self.error.get_or_insert_with(|| BuildError(message()));
    }
}
