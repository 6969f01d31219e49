//! Shows a function to regalloc2 0.14, whose operands have room for 2^21 value numbers.
//!
//! Whatever mentions a value is copied in the narrow form. The numbers stay as they are if they fit,
//! and otherwise `numbering` gives new ones. An allocation names no value, so it needs no way back.

mod numbering;
#[cfg(all(test, feature = "fuzzing"))]
mod tests;

use crate::arguments::arguments_of;
use crate::forward::forward;
use crate::{Block, Function, Inst, MachineEnv, Operand, RegAllocError, RegallocOptions, VReg};
use alloc::vec::Vec;
use numbering::Numbering;

/// The narrow number that stands for no value. All below it are free to use.
const NO_VALUE: usize = published::VReg::MAX;

/// Lists that lie end to end.
struct Lists<T> {
    items: Vec<T>,
    /// Where each list starts, and where the last one ends.
    bounds: Vec<u32>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        let (items, bounds) = Default::default();
        Self { items, bounds }
    }
}

impl<T> Lists<T> {
    fn clear(&mut self) {
        self.items.clear();
        self.bounds.clear();
        self.bounds.push(0);
    }

    #[inline]
    fn push(&mut self, list: impl Iterator<Item = T>) {
        self.items.extend(list);
        self.bounds.push(self.items.len() as u32);
    }

    #[inline]
    fn get(&self, index: usize) -> &[T] {
        &self.items[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }
}

/// The copied parts of a function. They can serve one function after another.
#[derive(Default)]
pub(crate) struct Tables {
    operands: Lists<published::Operand>,
    /// For each block its parameters, and then its arguments to each successor.
    values: Lists<published::VReg>,
    /// For each block, which list of `values` has its parameters.
    first_list: Vec<u32>,
    labels: Vec<(published::VReg, Inst, Inst, u32)>,
}

impl Tables {
    fn fill(&mut self, func: &impl Function, number: impl Fn(usize) -> usize) {
        let value = |value: &VReg| published::VReg::new(number(value.vreg()), value.class());
        self.operands.clear();
        for inst in (0..func.num_insts()).map(Inst::new) {
            let operands = func.inst_operands(inst).iter();
            self.operands
                .push(operands.map(|&operand| narrow(operand, number(operand.number()))));
        }
        self.values.clear();
        self.first_list.clear();
        for block in (0..func.num_blocks()).map(Block::new) {
            self.first_list.push(self.values.bounds.len() as u32 - 1);
            self.values.push(func.block_params(block).iter().map(value));
            for arguments in arguments_of(func, block) {
                self.values.push(arguments.iter().map(value));
            }
        }
        self.labels.clear();
        let labels = func.debug_value_labels().iter();
        self.labels
            .extend(labels.map(|(of, from, to, label)| (value(of), *from, *to, *label)));
    }
}

#[inline]
#[allow(unsafe_code)]
fn narrow(operand: Operand, number: usize) -> published::Operand {
    let bits = operand.details() << published::VReg::MAX_BITS | number as u32;
    // SAFETY: the type holds one `u32`, and any is valid. Its own `from_bits` does the same, but
    // with a debug assertion that rejects most fixed registers.
    unsafe { core::mem::transmute::<u32, published::Operand>(bits) }
}

/// A function as 0.14 sees it.
pub(crate) struct Narrow<'a, F> {
    func: &'a F,
    tables: &'a Tables,
    /// `None` if the values keep their numbers.
    numbering: Option<Numbering>,
}

impl<'a, F: Function> Narrow<'a, F> {
    /// Fails if even new numbers do not fit.
    pub fn new(func: &'a F, tables: &'a mut Tables) -> Result<Self, RegAllocError> {
        Self::within(NO_VALUE, func, tables)
    }

    fn within(room: usize, func: &'a F, tables: &'a mut Tables) -> Result<Self, RegAllocError> {
        let numbering = if func.num_vregs() <= room {
            tables.fill(func, |number| number.min(NO_VALUE));
            None
        } else {
            let numbering = Numbering::new(func, room).ok_or(RegAllocError::TooManyLiveRegs)?;
            tables.fill(func, |number| numbering.get(number).unwrap_or(NO_VALUE));
            Some(numbering)
        };
        Ok(Self {
            func,
            tables,
            numbering,
        })
    }

    /// Whether each value has a number to itself. If not, the narrow function is not in SSA form.
    pub fn is_faithful(&self) -> bool {
        self.numbering.as_ref().is_none_or(|new| !new.is_shared)
    }

    /// Leaves the result in `ctx`.
    pub fn allocate(
        &self,
        env: &MachineEnv,
        options: &RegallocOptions,
        ctx: &mut published::Ctx,
    ) -> Result<(), RegAllocError> {
        let options = RegallocOptions {
            validate_ssa: options.validate_ssa && self.is_faithful(),
            ..*options
        };
        let result = published::run_with_ctx(self, env, &options, ctx);
        result.map(drop).map_err(|error| self.widen(error))
    }

    /// The same error, about the caller's function.
    pub fn widen(&self, error: published::RegAllocError) -> RegAllocError {
        use published::RegAllocError::*;
        match error {
            CritEdge(from, to) => RegAllocError::CritEdge(from, to),
            SSA(value, inst) => {
                let number = match (&self.numbering, value.vreg()) {
                    (_, NO_VALUE) => VReg::MAX,
                    (None, number) => number,
                    (Some(numbering), number) => numbering.original(number),
                };
                RegAllocError::SSA(VReg::new(number, value.class()), inst)
            }
            BB(block) => RegAllocError::BB(block),
            Branch(inst) => RegAllocError::Branch(inst),
            EntryLivein => RegAllocError::EntryLivein,
            DisallowedBranchArg(inst) => RegAllocError::DisallowedBranchArg(inst),
            TooManyLiveRegs => RegAllocError::TooManyLiveRegs,
            TooManyOperands => RegAllocError::TooManyOperands,
        }
    }

    #[inline]
    fn values(&self, block: Block, list: usize) -> &[published::VReg] {
        let first = self.tables.first_list[block.index()] as usize;
        self.tables.values.get(first + list)
    }
}

impl<F: Function> published::Function for Narrow<'_, F> {
    forward!(func);

    #[inline]
    fn block_params(&self, block: Block) -> &[published::VReg] {
        self.values(block, 0)
    }

    #[inline]
    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[published::VReg] {
        self.values(block, 1 + succ)
    }

    #[inline]
    fn inst_operands(&self, insn: Inst) -> &[published::Operand] {
        self.tables.operands.get(insn.index())
    }

    fn num_vregs(&self) -> usize {
        match &self.numbering {
            Some(numbering) => numbering.count,
            None => self.func.num_vregs(),
        }
    }

    fn debug_value_labels(&self) -> &[(published::VReg, Inst, Inst, u32)] {
        &self.tables.labels
    }
}
