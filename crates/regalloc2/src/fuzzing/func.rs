//! Random functions: those of 0.14, widened, and with the two options that 0.15 added.

use crate::forward::forward;
use crate::snapshot::{InstData as Instruction, Snapshot, function_of_snapshot};
use crate::{Block, Function, Inst, Operand, PReg, RegAllocError, VReg};
use crate::{OperandConstraint, OperandKind, OperandPos};
use alloc::vec::Vec;
use arbitrary::{Arbitrary, Result as ArbitraryResult, Unstructured};
use core::ops::RangeInclusive;
use published::Function as _;
use published::fuzzing::func as old;
pub use published::fuzzing::func::{InstData, InstOpcode, machine_env};

/// What a random function may contain.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Options {
    pub reused_inputs: bool,
    pub fixed_regs: bool,
    pub fixed_nonallocatable: bool,
    pub clobbers: bool,
    /// Instructions that clobber a fixed result of their own, and so cannot be allocated.
    pub fixed_def_clobbers: bool,
    pub reftypes: bool,
    pub callsite_ish_constraints: bool,
    pub cold_blocks: bool,
    pub num_blocks: RangeInclusive<usize>,
    pub num_vregs_per_block: RangeInclusive<usize>,
    pub num_uses_per_inst: RangeInclusive<usize>,
    pub num_callsite_ish_vregs_per_inst: RangeInclusive<usize>,
    pub num_clobbers_per_inst: RangeInclusive<usize>,
}

/// An `Options` of either release, with the fields that both have taken from `$from`.
macro_rules! options_like {
    ($from:expr, $($type:ident)::+ { $($more:tt)* }) => {{
        let from = $from;
        $($type)::+ {
            reused_inputs: from.reused_inputs,
            fixed_regs: from.fixed_regs,
            fixed_nonallocatable: from.fixed_nonallocatable,
            clobbers: from.clobbers,
            reftypes: from.reftypes,
            callsite_ish_constraints: from.callsite_ish_constraints,
            num_blocks: from.num_blocks,
            num_vregs_per_block: from.num_vregs_per_block,
            num_uses_per_inst: from.num_uses_per_inst,
            num_callsite_ish_vregs_per_inst: from.num_callsite_ish_vregs_per_inst,
            num_clobbers_per_inst: from.num_clobbers_per_inst,
            $($more)*
        }
    }};
}

impl Options {
    /// Every feature off, and up to 100 blocks.
    pub const DEFAULT: Self = options_like!(
        old::Options::DEFAULT,
        Self {
            fixed_def_clobbers: false,
            cold_blocks: false
        }
    );
}

/// A random function for the registers of [`machine_env`].
#[derive(Clone)]
pub struct Func {
    snapshot: Snapshot,
}

function_of_snapshot!(Func);

impl Arbitrary<'_> for Func {
    fn arbitrary(u: &mut Unstructured) -> ArbitraryResult<Func> {
        Self::arbitrary_with_options(u, &Options::DEFAULT)
    }
}

impl Func {
    /// The function that the bytes of `u` spell.
    pub fn arbitrary_with_options(u: &mut Unstructured, opts: &Options) -> ArbitraryResult<Func> {
        let options = options_like!(opts.clone(), old::Options {});
        let narrow = old::Func::arbitrary_with_options(u, &options)?;
        let mut snapshot = Snapshot::new(&Widened::new(narrow), machine_env());
        if opts.cold_blocks {
            for cold in &mut snapshot.cold_blocks {
                *cold = u.ratio(1, 4)?;
            }
        }
        if opts.fixed_def_clobbers {
            let slots = &snapshot.machine_env.fixed_stack_slots;
            for inst in &mut snapshot.insts {
                let result = fixed_results(inst).find(|preg| !slots.contains(preg));
                if let Some(preg) = result
                    && u.arbitrary()?
                {
                    inst.clobbers.add(preg);
                }
            }
        }
        Ok(Self { snapshot })
    }

    /// The error that an allocator should give, if the function cannot be allocated.
    pub fn expected_fail(&self) -> Option<RegAllocError> {
        let clashes =
            |inst: &Instruction| fixed_results(inst).any(|preg| inst.clobbers.contains(preg));
        let impossible = self.snapshot.insts.iter().any(clashes);
        impossible.then_some(RegAllocError::TooManyLiveRegs)
    }
}

fn fixed_results(inst: &Instruction) -> impl Iterator<Item = PReg> {
    let operands = inst.operands.iter();
    operands.filter_map(|op| match (op.kind(), op.pos(), op.constraint()) {
        (OperandKind::Def, OperandPos::Late, OperandConstraint::FixedReg(preg)) => Some(preg),
        _ => None,
    })
}

/// A function of 0.14 with the values of 0.15.
struct Widened {
    narrow: old::Func,
    operands: Vec<Vec<Operand>>,
    params: Vec<Vec<VReg>>,
    arguments: Vec<Vec<Vec<VReg>>>,
    labels: Vec<(VReg, Inst, Inst, u32)>,
}

impl Widened {
    fn new(narrow: old::Func) -> Self {
        let value = |value: published::VReg| match value.vreg() {
            published::VReg::MAX => VReg::new(VReg::MAX, value.class()),
            number => VReg::new(number, value.class()),
        };
        let values = |list: &[published::VReg]| list.iter().copied().map(value).collect();
        let operand = |op: &published::Operand| {
            Operand::new(value(op.vreg()), op.constraint(), op.kind(), op.pos())
        };
        let operands = |inst| narrow.inst_operands(inst).iter().map(operand).collect();
        let arguments = |block| {
            let (branch, succs) = (narrow.block_insns(block).last(), narrow.block_succs(block));
            let to = |succ| values(narrow.branch_blockparams(block, branch, succ));
            (0..succs.len()).map(to).collect()
        };
        let blocks = || (0..narrow.num_blocks()).map(Block::new);
        let labels = narrow.debug_value_labels().iter();
        Self {
            operands: (0..narrow.num_insts())
                .map(Inst::new)
                .map(operands)
                .collect(),
            params: blocks().map(|b| values(narrow.block_params(b))).collect(),
            arguments: blocks().map(arguments).collect(),
            labels: labels
                .map(|&(of, from, to, label)| (value(of), from, to, label))
                .collect(),
            narrow,
        }
    }
}

impl Function for Widened {
    forward!(narrow);
    forward! { narrow: num_vregs() -> usize; }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.params[block.index()]
    }

    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[VReg] {
        &self.arguments[block.index()][succ]
    }

    fn inst_operands(&self, insn: Inst) -> &[Operand] {
        &self.operands[insn.index()]
    }

    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }
}
