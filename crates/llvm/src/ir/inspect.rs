//! The questions that may be asked of any value. Each checks the kind that it needs, so a pass that
//! reads whole modules need not know every kind of value in them.

use std::borrow::Cow;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMOpcode, LLVMTypeKind};
use inkwell::module::Module;

use super::{Value, attribute_kind, list, text};

/// Defines methods that are one call of the C API.
macro_rules! tests {
    ($($name:ident => $call:ident,)*) => {$(
        pub fn $name(self) -> bool {
            // SAFETY: the value is live.
            unsafe { !$call(self.0).is_null() }
        }
    )*};
}

// SAFETY, for the whole block: the value is live, and each call that needs a kind of value follows
// a test for that kind.
impl Value {
    /// # Safety
    /// `raw` must be null or live.
    pub unsafe fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn functions(module: &Module<'_>) -> impl Iterator<Item = Self> {
        list(
            unsafe { LLVMGetFirstFunction(module.as_mut_ptr()) },
            LLVMGetNextFunction,
        )
        .map(Self)
    }

    pub fn globals(module: &Module<'_>) -> impl Iterator<Item = Self> {
        list(
            unsafe { LLVMGetFirstGlobal(module.as_mut_ptr()) },
            LLVMGetNextGlobal,
        )
        .map(Self)
    }

    pub fn raw(self) -> LLVMValueRef {
        self.0
    }

    tests! {
        is_function => LLVMIsAFunction,
        is_instruction => LLVMIsAInstruction,
        is_argument => LLVMIsAArgument,
        is_expression => LLVMIsAConstantExpr,
    }

    pub fn ty(self) -> LLVMTypeRef {
        unsafe { LLVMTypeOf(self.0) }
    }

    pub fn type_kind(self) -> LLVMTypeKind {
        unsafe { LLVMGetTypeKind(self.ty()) }
    }

    pub fn is_pointer(self) -> bool {
        self.type_kind() == LLVMTypeKind::LLVMPointerTypeKind
    }

    pub fn is_null(self) -> bool {
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    pub fn is_used(self) -> bool {
        self.uses().next().is_some()
    }

    /// What an alias stands for.
    pub fn aliasee(self) -> Option<Self> {
        (!unsafe { LLVMIsAGlobalAlias(self.0) }.is_null()).then(|| self.operand(0))
    }

    /// The value of an integer constant of up to 64 bits.
    pub fn as_int(self) -> Option<i64> {
        unsafe {
            let fits = !LLVMIsAConstantInt(self.0).is_null()
                && self.type_kind() == LLVMTypeKind::LLVMIntegerTypeKind
                && LLVMGetIntTypeWidth(self.ty()) <= 64;
            fits.then(|| LLVMConstIntGetSExtValue(self.0))
        }
    }

    /// The opcode of an instruction or of a constant expression.
    pub fn operation(self) -> Option<LLVMOpcode> {
        let of_expression = || {
            self.is_expression()
                .then(|| unsafe { LLVMGetConstOpcode(self.0) })
        };
        self.opcode().or_else(of_expression)
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        let count = unsafe {
            if LLVMIsAUser(self.0).is_null() {
                0
            } else {
                LLVMGetNumOperands(self.0)
            }
        };
        (0..count as u32).filter_map(move |i| unsafe { Self::new(LLVMGetOperand(self.0, i)) })
    }

    /// What a `call` or an `invoke` calls, behind any alias and whatever its type.
    pub fn called(self) -> Option<Self> {
        if !matches!(
            self.opcode()?,
            LLVMOpcode::LLVMCall | LLVMOpcode::LLVMInvoke
        ) {
            return None;
        }
        let called = unsafe { Self::new(LLVMGetCalledValue(self.0)) };
        std::iter::successors(called, |value| value.aliasee()).last()
    }

    /// The name of the function that this instruction calls directly.
    pub fn callee_name(self) -> Option<String> {
        Some(self.called().filter(|callee| callee.is_function())?.name())
    }

    /// The arguments of a call, or the parameters of a function.
    pub fn arguments(self) -> Vec<Self> {
        if self.is_function() {
            let indices = 0..unsafe { LLVMCountParams(self.0) };
            return indices
                .filter_map(|i| unsafe { Self::new(LLVMGetParam(self.0, i)) })
                .collect();
        }
        let count = self
            .called()
            .map_or(0, |_| unsafe { LLVMGetNumArgOperands(self.0) });
        self.operands().take(count as usize).collect()
    }

    /// The blocks of a function.
    pub fn blocks(self) -> impl Iterator<Item = Self> {
        let first = self
            .is_function()
            .then(|| unsafe { LLVMGetFirstBasicBlock(self.0) });
        list(first.unwrap_or_default(), LLVMGetNextBasicBlock)
            .map(|block| Self(unsafe { LLVMBasicBlockAsValue(block) }))
    }

    pub fn has_body(self) -> bool {
        self.blocks().next().is_some()
    }

    /// The instructions of a block.
    pub fn contents(self) -> impl Iterator<Item = Self> {
        let first = unsafe {
            (LLVMValueIsBasicBlock(self.0) != 0)
                .then(|| LLVMGetFirstInstruction(LLVMValueAsBasicBlock(self.0)))
        };
        list(first.unwrap_or_default(), LLVMGetNextInstruction).map(Self)
    }

    /// The blocks to which a terminator leads.
    pub fn successors(self) -> Vec<Self> {
        unsafe {
            let count = if LLVMIsATerminatorInst(self.0).is_null() {
                0
            } else {
                LLVMGetNumSuccessors(self.0)
            };
            let block = |i| Self::new(LLVMBasicBlockAsValue(LLVMGetSuccessor(self.0, i)));
            (0..count).filter_map(block).collect()
        }
    }

    /// The index of the successor that a conditional branch or a switch takes if its test is `value`.
    pub fn arm_for(self, value: i64) -> usize {
        if self.opcode() != Some(LLVMOpcode::LLVMSwitch) {
            return usize::from(value == 0);
        }
        let label = |arm| unsafe { Self::new(LLVMGetSwitchCaseValue(self.0, arm)) };
        let mut arms = 1..unsafe { LLVMGetNumSuccessors(self.0) };
        let found = arms.find(|&arm| label(arm).and_then(Self::as_int) == Some(value));
        found.unwrap_or(0) as usize
    }

    /// The number in the attribute `name` of a function or a call, at an attribute index.
    pub fn attribute(self, index: u32, name: &str) -> Option<u64> {
        self.find_attribute(index, name)
            .map(|found| unsafe { LLVMGetEnumAttributeValue(found) })
    }

    /// As [`Self::attribute`], for an attribute that holds a type.
    pub fn type_attribute(self, index: u32, name: &str) -> Option<LLVMTypeRef> {
        let found = self.find_attribute(index, name)?;
        unsafe { (LLVMIsTypeAttribute(found) != 0).then(|| LLVMGetTypeAttributeValue(found)) }
    }

    pub(super) fn find_attribute(self, index: u32, name: &str) -> Option<LLVMAttributeRef> {
        let kind = attribute_kind(name);
        let found = if self.is_function() {
            unsafe { LLVMGetEnumAttributeAtIndex(self.0, index, kind) }
        } else {
            self.called()?;
            unsafe { LLVMGetCallSiteEnumAttribute(self.0, index, kind) }
        };
        (!found.is_null()).then_some(found)
    }

    /// The folder in which the file of [`Self::line`] lies, unless its name is absolute.
    pub fn folder(&self) -> Cow<'_, str> {
        let mut length = 0;
        let folder = self
            .line()
            .map(|_| unsafe { LLVMGetDebugLocDirectory(self.0, &mut length) });
        unsafe { text(folder.unwrap_or_default().cast(), length as usize) }
    }

    /// The file and line of an instruction or a function, if its debug info has a line.
    pub fn line(&self) -> Option<(Cow<'_, str>, i32)> {
        let line = (self.is_instruction() || self.is_function())
            .then(|| unsafe { LLVMGetDebugLocLine(self.0) });
        let line = i32::try_from(line?).ok().filter(|&line| line != 0)?;
        let mut length = 0;
        let file = unsafe { LLVMGetDebugLocFilename(self.0, &mut length) };
        Some((unsafe { text(file.cast(), length as usize) }, line))
    }
}
