//! A read-only view of LLVM values, over the C API.
//!
//! inkwell's typed values panic on kinds that they do not know, such as tokens and metadata, and
//! these passes must take any module. Each accessor here checks the kind that it needs.

use std::iter::successors;
use std::marker::PhantomData;
use std::rc::Rc;
use std::slice;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMOpcode, LLVMTailCallKind, LLVMTypeKind};
use inkwell::module::Module;

use super::program::Place;

/// A live value of a module that is borrowed for `'m`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'m>(LLVMValueRef, PhantomData<&'m ()>);

/// Defines methods that are one call of the C API, and that any value may be given to.
macro_rules! tests {
    ($($name:ident => $call:ident,)*) => {$(
        pub fn $name(self) -> bool {
            // SAFETY: the value is live.
            unsafe { !$call(self.0).is_null() }
        }
    )*};
}

// SAFETY, for the whole block: values are live for `'m`, and each call that needs a kind of value
// follows a test for that kind.
impl<'m> Value<'m> {
    /// # Safety
    /// `raw` must be null, or live for `'m`.
    pub unsafe fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    pub fn functions(module: &'m Module<'_>) -> impl Iterator<Item = Self> {
        let first = unsafe { Self::new(LLVMGetFirstFunction(module.as_mut_ptr())) };
        successors(first, |value| unsafe {
            Self::new(LLVMGetNextFunction(value.0))
        })
    }

    pub fn globals(module: &'m Module<'_>) -> impl Iterator<Item = Self> {
        let first = unsafe { Self::new(LLVMGetFirstGlobal(module.as_mut_ptr())) };
        successors(first, |value| unsafe {
            Self::new(LLVMGetNextGlobal(value.0))
        })
    }

    pub fn raw(self) -> LLVMValueRef {
        self.0
    }

    tests! {
        is_function => LLVMIsAFunction,
        is_instruction => LLVMIsAInstruction,
        is_argument => LLVMIsAArgument,
        is_alias => LLVMIsAGlobalAlias,
        is_expression => LLVMIsAConstantExpr,
    }

    /// Empty if the name is not UTF-8, as none that we look for is.
    pub fn name(self) -> &'m str {
        let mut length = 0;
        let start = unsafe { LLVMGetValueName2(self.0, &mut length) };
        str::from_utf8(unsafe { bytes(start.cast(), length) }).unwrap_or("")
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
        unsafe { !LLVMGetFirstUse(self.0).is_null() }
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

    pub fn opcode(self) -> Option<LLVMOpcode> {
        if self.is_expression() {
            return Some(unsafe { LLVMGetConstOpcode(self.0) });
        }
        self.is_instruction()
            .then(|| unsafe { LLVMGetInstructionOpcode(self.0) })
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

    /// What a `call` or an `invoke` calls, behind any alias.
    pub fn callee(self) -> Option<Self> {
        if !matches!(
            self.opcode()?,
            LLVMOpcode::LLVMCall | LLVMOpcode::LLVMInvoke
        ) {
            return None;
        }
        let called = unsafe { Self::new(LLVMGetCalledValue(self.0)) };
        successors(called, |value| {
            value.operands().next().filter(|_| value.is_alias())
        })
        .last()
    }

    /// The name of the function that this instruction calls directly.
    pub fn callee_name(self) -> Option<&'m str> {
        Some(self.callee().filter(|callee| callee.is_function())?.name())
    }

    pub fn must_be_tail_call(self) -> bool {
        self.opcode() == Some(LLVMOpcode::LLVMCall)
            && unsafe { LLVMGetTailCallKind(self.0) } == LLVMTailCallKind::LLVMTailCallKindMustTail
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
            .callee()
            .map_or(0, |_| unsafe { LLVMGetNumArgOperands(self.0) });
        self.operands().take(count as usize).collect()
    }

    /// The blocks of a function.
    pub fn blocks(self) -> impl Iterator<Item = Self> {
        let block = |raw: LLVMBasicBlockRef| unsafe {
            (!raw.is_null()).then(|| Self(LLVMBasicBlockAsValue(raw), PhantomData))
        };
        let first = self
            .is_function()
            .then(|| unsafe { LLVMGetFirstBasicBlock(self.0) });
        successors(first.and_then(block), move |value| {
            block(unsafe { LLVMGetNextBasicBlock(LLVMValueAsBasicBlock(value.0)) })
        })
    }

    pub fn has_body(self) -> bool {
        self.blocks().next().is_some()
    }

    /// The instructions of a block.
    pub fn instructions(self) -> impl Iterator<Item = Self> {
        let first = unsafe {
            (LLVMValueIsBasicBlock(self.0) != 0)
                .then(|| LLVMGetFirstInstruction(LLVMValueAsBasicBlock(self.0)))
                .and_then(|raw| Self::new(raw))
        };
        successors(first, |value| unsafe {
            Self::new(LLVMGetNextInstruction(value.0))
        })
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

    fn find_attribute(self, index: u32, name: &str) -> Option<LLVMAttributeRef> {
        let kind = attribute_kind(name);
        let found = if self.is_function() {
            unsafe { LLVMGetEnumAttributeAtIndex(self.0, index, kind) }
        } else {
            self.callee()?;
            unsafe { LLVMGetCallSiteEnumAttribute(self.0, index, kind) }
        };
        (!found.is_null()).then_some(found)
    }

    /// Takes an attribute from a function.
    pub fn remove_attribute(self, name: &str) {
        if self.is_function() {
            let index = inkwell::llvm_sys::LLVMAttributeFunctionIndex;
            unsafe { LLVMRemoveEnumAttributeAtIndex(self.0, index, attribute_kind(name)) }
        }
    }

    /// The file and line of an instruction or a function, if its debug info has a line.
    fn line(self) -> Option<(&'m [u8], i32)> {
        let line = (self.is_instruction() || self.is_function())
            .then(|| unsafe { LLVMGetDebugLocLine(self.0) });
        let line = i32::try_from(line?).ok().filter(|&line| line != 0)?;
        let mut length = 0;
        let file = unsafe { LLVMGetDebugLocFilename(self.0, &mut length) };
        Some((unsafe { bytes(file.cast(), length as usize) }, line))
    }
}

fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the pointer and the length are those of a string.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// # Safety
/// Unless `length` is 0, `start` must point to that many bytes that live for `'m`.
unsafe fn bytes<'m>(start: *const u8, length: usize) -> &'m [u8] {
    // SAFETY: the caller vouches for it.
    if length == 0 {
        &[]
    } else {
        unsafe { slice::from_raw_parts(start, length) }
    }
}

/// Gives each instruction of a function a place, if they are shown to it in order. One that the
/// optimiser left without a line gets that of the one before.
pub struct Places {
    nowhere: Place,
    last: Place,
}

impl Places {
    pub fn new(module: &Module<'_>) -> Self {
        let nowhere = Place {
            file: module.get_source_file_name().to_string_lossy().into(),
            line: -1,
        };
        Self {
            last: nowhere.clone(),
            nowhere,
        }
    }

    /// Moves to `value`, which is a function or the next instruction.
    pub fn visit(&mut self, value: Value<'_>) {
        match value.line() {
            Some((file, line)) => {
                if file != self.last.file.as_bytes() {
                    self.last.file = Rc::from(String::from_utf8_lossy(file));
                }
                self.last.line = line;
            }
            None if value.is_function() => self.last = self.nowhere.clone(),
            None => {}
        }
    }

    pub fn here(&self) -> Place {
        self.last.clone()
    }
}
