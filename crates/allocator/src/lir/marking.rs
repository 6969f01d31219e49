//! Sets and reads a problem's marks, and finds those that are misused.

use super::marks::{Kind, Kinds, Marks, state_operand};
use super::{BuildError, Problem};
use alloc::string::String;
use alloc::{format, vec};
use regalloc2::{Block, Function, Inst, Operand, OperandKind, PRegSet, RegClass, VReg};

impl Problem {
    /// Says that `value` points to an object that a collector may move.
    pub fn mark_reference(&mut self, value: VReg) {
        self.marks.references.insert(value);
    }

    /// Says that `value` is always `bits`. Its instruction must do nothing but define it, in any
    /// register. A constant is in no safepoint's map, even if it is a reference.
    pub fn mark_constant(&mut self, value: VReg, bits: u64) {
        self.marks.constants.insert(value, bits);
    }

    /// Says that a collector may run during `inst`: after its early uses, before its defs.
    pub fn mark_safepoint(&mut self, inst: Inst) -> Result<(), BuildError> {
        self.expect_inst(inst)?;
        self.marks.safepoints.insert(inst);
        Ok(())
    }

    /// Says that the last `count` operands of `inst` are state for deoptimisation. Each must be a
    /// late use with the constraint `Any`.
    pub fn mark_state(&mut self, inst: Inst, count: usize) -> Result<(), BuildError> {
        self.expect_inst(inst)?;
        let operands = self.inst_operands(inst).iter().rev();
        let fitting = operands.take_while(|&&operand| operand == state_operand(operand.vreg()));
        if fitting.count() < count {
            return Err(BuildError(format!(
                "inst{}: its last {count} operands are not all late uses that may be anywhere",
                inst.0
            )));
        }
        match count {
            0 => self.marks.states.remove(&inst),
            _ => self.marks.states.insert(inst, count),
        };
        Ok(())
    }

    /// Whether anything is marked. Such a problem prints as version 2 of the format.
    pub fn has_marks(&self) -> bool {
        self.marks != Marks::default()
    }

    /// Whether `value` is marked as a reference.
    pub fn is_reference(&self, value: VReg) -> bool {
        self.marks.references.contains(&value)
    }

    /// The bits of `value`, if it is marked as a constant.
    pub fn constant(&self, value: VReg) -> Option<u64> {
        self.marks.constants.get(&value).copied()
    }

    /// Whether `inst` is marked as a safepoint.
    pub fn is_safepoint(&self, inst: Inst) -> bool {
        self.marks.safepoints.contains(&inst)
    }

    /// The operands that are the state of `inst`. They come last among its operands.
    pub fn state(&self, inst: Inst) -> &[Operand] {
        let operands = self.inst_operands(inst);
        &operands[operands.len() - self.marks.states.get(&inst).unwrap_or(&0)..]
    }

    fn expect_inst(&self, inst: Inst) -> Result<(), BuildError> {
        if inst.0 as usize >= self.num_insts() {
            return Err(BuildError(format!("there is no inst{}", inst.0)));
        }
        Ok(())
    }

    /// The kind of each value, by number, or how the marks are misused. Assumes that blocks and
    /// branches are well formed.
    #[doc(hidden)]
    pub fn kinds(&self) -> Result<Kinds, String> {
        let marks = &self.marks;
        let moves_values = !marks.constants.is_empty() || !marks.safepoints.is_empty();
        if moves_values && !self.debug_labels.is_empty() {
            return Err(
                "debug labels do not go with constants or safepoints; name the values as state"
                    .into(),
            );
        }
        let references = marks.references.iter().map(|&v| (v, Kind::Reference));
        let marked = references.chain(marks.constants.keys().map(|&v| (v, Kind::Constant)));
        let mut kinds = Kinds::default();
        for (value, kind) in marked.clone().filter(|(v, _)| v.vreg() < self.num_values) {
            kinds
                .0
                .resize(kinds.0.len().max(value.vreg() + 1), Kind::Plain);
            kinds.0[value.vreg()] = kind;
        }
        // By number: the marked value as it is defined, and the instruction unless it is a parameter.
        let mut defs = vec![None; kinds.0.len()];
        let mut define = |value: VReg, inst: Option<Inst>| {
            if kinds.of(value) != Kind::Plain {
                defs[value.vreg()] = Some((value, inst));
            }
        };
        for inst in (0..self.num_insts()).map(Inst::new) {
            for operand in self.inst_operands(inst) {
                if operand.kind() == OperandKind::Def {
                    define(operand.vreg(), Some(inst));
                }
            }
        }
        for block in (0..self.num_blocks()).map(Block::new) {
            (self.block_params(block).iter()).for_each(|&param| define(param, None));
        }
        for (value, kind) in marked {
            let def = defs.get(value.vreg()).copied().flatten();
            let fault = match def.filter(|def| def.0 == value) {
                _ if kind == Kind::Reference && value.class() != RegClass::Int => {
                    "is a reference, so it cannot be in a float or vector register"
                }
                None => "is marked, but nothing defines it with that class",
                Some((_, inst)) if kind == Kind::Constant && !self.only_makes(inst, value) => {
                    "is a constant, so an instruction must do nothing but define it in any register"
                }
                Some(_) => continue,
            };
            return Err(format!("v{} {fault}", value.vreg()));
        }
        self.check_arguments(&kinds).map(|()| kinds)
    }

    fn only_makes(&self, inst: Option<Inst>, value: VReg) -> bool {
        inst.is_some_and(|inst| {
            self.inst_operands(inst) == [Operand::reg_def(value)]
                && self.inst_clobbers(inst) == PRegSet::empty()
                && !(self.is_branch(inst) || self.is_ret(inst) || self.is_safepoint(inst))
        })
    }

    /// A parameter that is no reference would keep a stale address, and one that is would show the
    /// collector a number.
    fn check_arguments(&self, kinds: &Kinds) -> Result<(), String> {
        for block in (0..self.num_blocks()).map(Block::new) {
            let branch = self.block_insns(block).last();
            for (index, &to) in self.block_succs(block).iter().enumerate() {
                let args = self.branch_blockparams(block, branch, index);
                for (&arg, &param) in args.iter().zip(self.block_params(to)) {
                    if ![Kind::Constant, kinds.of(param)].contains(&kinds.of(arg)) {
                        return Err(format!(
                            "block{} passes v{} to v{}, but only one of them is a reference",
                            block.0,
                            arg.vreg(),
                            param.vreg()
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}
