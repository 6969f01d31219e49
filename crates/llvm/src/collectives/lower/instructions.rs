//! Lowers one instruction. Whatever has no exact form becomes some function of its operands.

use std::slice;

use inkwell::llvm_sys::LLVMIntPredicate::*;
use inkwell::llvm_sys::LLVMOpcode::{self, *};
use inkwell::llvm_sys::LLVMTypeKind::LLVMIntegerTypeKind;
use inkwell::llvm_sys::core::*;
use rustc_hash::FxHashMap;

use super::{Lowering, library, returns};
use crate::collectives::catalog::forked_argument;
use crate::collectives::op::{Binary, Op, Relation};
use crate::collectives::program::*;
use crate::ir::Value;

/// Whether the result is the first operand under another type.
pub fn keeps_value(opcode: LLVMOpcode) -> bool {
    matches!(
        opcode,
        LLVMBitCast | LLVMAddrSpaceCast | LLVMPtrToInt | LLVMIntToPtr | LLVMFreeze
    )
}

fn binary(opcode: LLVMOpcode) -> Option<Binary> {
    Some(match opcode {
        LLVMAdd => Binary::Add,
        LLVMSub => Binary::Sub,
        LLVMMul => Binary::Mul,
        LLVMUDiv => Binary::Div,
        LLVMSDiv => Binary::SignedDiv,
        LLVMURem => Binary::Rem,
        LLVMSRem => Binary::SignedRem,
        LLVMAnd => Binary::And,
        LLVMOr => Binary::Or,
        LLVMXor => Binary::Xor,
        LLVMShl => Binary::ShiftLeft,
        LLVMLShr => Binary::ShiftRight,
        LLVMAShr => Binary::SignedShiftRight,
        _ => return None,
    })
}

// SAFETY, for the whole block: each call of the C API is made for the opcode that it needs.
impl Lowering {
    pub(super) fn instruction(&mut self, block: Value, inst: Value) {
        let Some(opcode) = inst.opcode() else { return };
        let values: Vec<_> = inst.operands().collect();
        match opcode {
            LLVMPHI | LLVMFence | LLVMUnreachable => {}
            LLVMRet => {
                let result = values
                    .first()
                    .map_or(Operand::Int(0), |&value| self.operand(value));
                self.end(End::Return(result, Operand::Int(RETURNS)));
            }
            LLVMResume => self.end(End::Throw),
            LLVMBr | LLVMSwitch | LLVMIndirectBr | LLVMCallBr | LLVMCatchSwitch | LLVMCatchRet
            | LLVMCleanupRet => self.branch(block, inst, values[0]),
            LLVMCall | LLVMInvoke => {
                let result = self.var(inst);
                self.call(block, inst, result);
            }
            LLVMAlloca => {
                let data = match values[0].as_int() {
                    Some(1) => self
                        .layout
                        .object(Storage::Stack, unsafe { LLVMGetAllocatedType(inst.raw()) }),
                    _ => ObjectData::untyped(Storage::Stack),
                };
                let (to, object) = (self.var(inst), self.program.objects.push(data));
                self.emit(Inst::Allocate { to, object });
            }
            LLVMLoad if library::is_upc_thread(&values[0].name()) => {
                let to = self.var(inst);
                self.compute_into(to, Op::Rank, 32, &[Operand::Int(COMM_WORLD)]);
            }
            LLVMLoad => {
                let (to, address, extent) =
                    (self.var(inst), self.operand(values[0]), self.extent(inst));
                self.emit(Inst::Load {
                    to,
                    address,
                    extent,
                    is_pointer: inst.is_pointer(),
                });
            }
            LLVMStore => {
                let (value, address) = (self.operand(values[0]), self.operand(values[1]));
                self.store(address, self.extent(values[0]), value, Write::Plain);
            }
            LLVMAtomicRMW | LLVMAtomicCmpXchg => {
                let (address, extent) = (self.operand(values[0]), self.extent(values[1]));
                let mut inputs = self.operand_list(&values[1..]);
                inputs.push(self.load(address, extent));
                let value = self.compute(Op::Mix, 0, &inputs);
                self.store(address, extent, value, Write::Plain);
                // Each thread sees the variable at another point of its updates.
                let (to, thread) = (self.var(inst), self.compute(Op::PerThread, 0, &[]));
                self.compute_into(to, Op::Mix, 0, &[value, thread]);
            }
            LLVMGetElementPtr => {
                let (bytes, indices) = self.layout.offset(inst);
                let (to, base) = (self.var(inst), self.operand(values[0]));
                let indices = self.operand_list(&indices).into();
                self.emit(Inst::Offset {
                    to,
                    base,
                    bytes,
                    indices,
                });
            }
            _ if keeps_value(opcode) => {
                let (to, value) = (self.var(inst), self.operand(values[0]));
                self.assign(to, value);
            }
            _ => {
                let mut args = self.operand_list(&values);
                let op = self.operation(inst, opcode, &values, &mut args);
                let to = self.var(inst);
                self.compute_into(to, op, self.layout.bits(inst.ty()), &args);
            }
        }
    }

    pub(super) fn operand_list(&mut self, values: &[Value]) -> Vec<Operand> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn extent(&self, value: Value) -> Extent {
        Extent::Bytes(Operand::Int(self.layout.size(value.ty())))
    }

    /// The operation of an instruction without effects. It may reorder or drop `args`.
    fn operation(
        &self,
        inst: Value,
        opcode: LLVMOpcode,
        values: &[Value],
        args: &mut Vec<Operand>,
    ) -> Op {
        let is_integer = inst.type_kind() == LLVMIntegerTypeKind;
        let bits_of = |index: usize| self.layout.bits(values[index].ty());
        let first_bit = |indices: &[u32]| {
            let step = |(offset, ty): (i64, _), &index: &u32| {
                let (more, inner) = self.layout.element(ty, index.into());
                (offset.saturating_add(more), inner)
            };
            let offset = indices.iter().fold((0, values[0].ty()), step).0;
            u32::try_from(offset.saturating_mul(8)).unwrap_or(u32::MAX)
        };
        match opcode {
            LLVMLandingPad => Op::Unknown,
            LLVMSelect if values[0].type_kind() == LLVMIntegerTypeKind => Op::Select,
            LLVMZExt if is_integer => Op::ZeroExtend(bits_of(0)),
            LLVMSExt if is_integer => Op::SignExtend(bits_of(0)),
            LLVMTrunc if is_integer => Op::Slice(0),
            LLVMICmp if is_integer => {
                let predicate = unsafe { LLVMGetICmpPredicate(inst.raw()) };
                if matches!(predicate, LLVMIntSGT | LLVMIntSGE | LLVMIntUGT | LLVMIntUGE) {
                    args.reverse();
                }
                Op::Compare(match predicate {
                    LLVMIntEQ => Relation::Equal,
                    LLVMIntNE => Relation::Unequal,
                    LLVMIntSLT | LLVMIntSGT => Relation::Less,
                    LLVMIntSLE | LLVMIntSGE => Relation::AtMost,
                    LLVMIntULT | LLVMIntUGT => Relation::UnsignedLess,
                    LLVMIntULE | LLVMIntUGE => Relation::UnsignedAtMost,
                })
            }
            LLVMFCmp => Op::Function(256 + unsafe { LLVMGetFCmpPredicate(inst.raw()) } as u64),
            LLVMExtractValue | LLVMInsertValue => {
                let from = first_bit(unsafe {
                    slice::from_raw_parts(
                        LLVMGetIndices(inst.raw()),
                        LLVMGetNumIndices(inst.raw()) as usize,
                    )
                });
                if opcode == LLVMExtractValue {
                    Op::Slice(from)
                } else {
                    Op::Insert(from, bits_of(1))
                }
            }
            LLVMExtractElement | LLVMInsertElement => {
                let Some(index) = values[values.len() - 1].as_int() else {
                    return Op::Mix;
                };
                args.pop();
                let from = first_bit(&[index as u32]);
                if opcode == LLVMExtractElement {
                    Op::Slice(from)
                } else {
                    Op::Insert(from, bits_of(1))
                }
            }
            LLVMShuffleVector | LLVMSelect => Op::Mix,
            _ => binary(opcode)
                .filter(|_| is_integer)
                .map_or(Op::Function(opcode as u64), Op::Binary),
        }
    }

    /// Ends the current block with the edge between two of LLVM's.
    fn jump(&mut self, from: Value, to: Value) {
        let is_main = self.program.main == Some(self.function);
        let early = is_main.then(|| returns::along(from, to, &self.phi_inputs));
        let end = match early.flatten() {
            Some(early) => {
                for destructor in early.destructors {
                    let result = self.program.vars.push(());
                    self.call(from, destructor, result);
                }
                End::Exit(self.operand(early.status))
            }
            None => {
                let inputs = self.phi_inputs.get(&(from, to)).cloned();
                End::Jump(
                    self.blocks[&to],
                    self.operand_list(&inputs.unwrap_or_default()),
                )
            }
        };
        self.end(end);
    }

    /// A block of its own for the edge.
    fn edge(&mut self, from: Value, to: Value) -> Block {
        let (current, block) = (self.block, self.add_block());
        self.block = block;
        self.jump(from, to);
        self.block = current;
        block
    }

    fn branch(&mut self, block: Value, inst: Value, test: Value) {
        let targets = inst.successors();
        let end = match targets[..] {
            [] => End::Throw,
            [only] => return self.jump(block, only),
            [first, ref rest @ ..] => {
                let mut edges = FxHashMap::default();
                let mut edge = |to| *edges.entry(to).or_insert_with(|| self.edge(block, to));
                let default = edge(first);
                let mut cases: Vec<_> = (0..).zip(rest.iter().map(|&to| edge(to))).collect();
                let mut value = self.operand(test);
                let labels: Option<Vec<i64>> = match inst.opcode() {
                    Some(LLVMBr) => Some(vec![0]),
                    Some(LLVMSwitch) => (1..targets.len() as u32)
                        .map(|i| {
                            unsafe { Value::new(LLVMGetSwitchCaseValue(inst.raw(), i)) }?.as_int()
                        })
                        .collect(),
                    _ => None,
                };
                match labels {
                    Some(labels) => cases
                        .iter_mut()
                        .zip(labels)
                        .for_each(|(case, label)| case.0 = label),
                    None => value = self.compute(Op::Unknown, 0, &[value]),
                }
                End::Switch(Box::new(Switch {
                    value,
                    cases,
                    default,
                    place: self.places.here(),
                }))
            }
        };
        self.end(end);
    }

    fn call(&mut self, block: Value, inst: Value, result: Var) {
        let Some(callee) = inst.called() else { return };
        let (values, targets) = (inst.arguments(), inst.successors());
        let unwind = targets.get(1).map(|&pad| self.edge(block, pad));
        let name = &*inst.callee_name().unwrap_or_default();

        if let Some(body) = forked_argument(name).filter(|&index| index < values.len()) {
            self.fork(values[body], &values[body + 1..], result);
        } else if callee.is_function() && (!callee.has_body() || library::is_known(name)) {
            self.library_call(Some((inst, unwind)), Some(callee), &values, result);
        } else if callee.is_instruction() || callee.is_argument() || callee.is_function() {
            let (callee, mut args) = (self.operand(callee), self.operand_list(&values));
            self.copy_by_value_arguments(inst, &mut args);
            self.emit_call(callee, args, result, unwind, false);
        } else {
            self.library_call(Some((inst, unwind)), None, &values, result);
        }
        if let Some(&next) = targets.first() {
            self.jump(block, next);
        }
    }

    fn copy_by_value_arguments(&mut self, call: Value, args: &mut [Operand]) {
        for (index, arg) in (1..).zip(args) {
            if let Some(ty) = call.type_attribute(index, "byval") {
                let target = self.allocate(self.layout.object(Storage::Stack, ty));
                let extent = Extent::Bytes(Operand::Int(self.layout.size(ty)));
                self.emit(Inst::Copy {
                    target,
                    source: *arg,
                    extent,
                });
                *arg = target;
            }
        }
    }

    /// Every thread of the new team calls `body`, with pointers to its two numbers first.
    fn fork(&mut self, body: Value, captured: &[Value], result: Var) {
        let (body, number) = (self.operand(body), self.compute(Op::PerThread, 0, &[]));
        let mut args = vec![number; 2];
        for arg in self.operand_list(captured) {
            args.push(self.compute(Op::Shared, 0, &[arg]));
        }
        self.emit_call(body, args, result, None, true);
    }
}
