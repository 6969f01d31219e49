//! Sizes and offsets of LLVM types, by the module's data layout.

use std::cell::RefCell;
use std::rc::Rc;

use inkwell::llvm_sys::LLVMTypeKind::*;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMTypeRef;
use inkwell::llvm_sys::target::*;
use inkwell::module::Module;
use rustc_hash::FxHashMap;

use crate::collectives::program::{ObjectData, Storage, UNBOUNDED};
use crate::ir::Value;

/// An object's fields after this many count as one.
const MAX_FIELDS: usize = 256;

pub struct Layout {
    /// Owned by the module, which outlives the lowering.
    data: LLVMTargetDataRef,
    field_ends: RefCell<FxHashMap<LLVMTypeRef, Rc<[i64]>>>,
}

// SAFETY, for the whole file: types live as long as their context, and each call that needs a kind
// of type follows a test for that kind.

pub fn is_aggregate(ty: LLVMTypeRef) -> bool {
    matches!(
        unsafe { LLVMGetTypeKind(ty) },
        LLVMStructTypeKind | LLVMArrayTypeKind | LLVMVectorTypeKind
    )
}

impl Layout {
    pub fn new(module: &Module<'_>) -> Self {
        let data = unsafe { LLVMGetModuleDataLayout(module.as_mut_ptr()) };
        Self {
            data,
            field_ends: RefCell::default(),
        }
    }

    /// LLVM aborts if asked for the size of a scalable vector, or of a structure of them.
    fn has_fixed_size(ty: LLVMTypeRef) -> bool {
        let mut inner = ty;
        loop {
            inner = unsafe {
                match LLVMGetTypeKind(inner) {
                    LLVMScalableVectorTypeKind | LLVMTargetExtTypeKind => return false,
                    LLVMArrayTypeKind => LLVMGetElementType(inner),
                    LLVMStructTypeKind if LLVMCountStructElementTypes(inner) > 0 => {
                        LLVMStructGetTypeAtIndex(inner, 0)
                    }
                    _ => return LLVMTypeIsSized(ty) != 0,
                }
            };
        }
    }

    fn measure(
        &self,
        ty: LLVMTypeRef,
        ask: unsafe extern "C" fn(LLVMTargetDataRef, LLVMTypeRef) -> u64,
    ) -> i64 {
        let size = if Self::has_fixed_size(ty) {
            unsafe { ask(self.data, ty) }
        } else {
            u64::MAX
        };
        size.min(UNBOUNDED as u64) as i64
    }

    pub fn pointer_size(&self) -> i64 {
        unsafe { LLVMPointerSize(self.data) }.into()
    }

    /// The bytes that a store writes.
    pub fn size(&self, ty: LLVMTypeRef) -> i64 {
        self.measure(ty, LLVMStoreSizeOfType)
    }

    fn stride(&self, ty: LLVMTypeRef) -> i64 {
        self.measure(ty, LLVMABISizeOfType)
    }

    /// 0 if the type has no size.
    pub fn bits(&self, ty: LLVMTypeRef) -> u32 {
        self.measure(ty, LLVMSizeOfTypeInBits)
            .try_into()
            .unwrap_or(0)
    }

    /// The offset and the type of an element of an aggregate.
    pub fn element(&self, ty: LLVMTypeRef, index: i64) -> (i64, LLVMTypeRef) {
        unsafe {
            match LLVMGetTypeKind(ty) {
                LLVMStructTypeKind
                    if (0..LLVMCountStructElementTypes(ty).into()).contains(&index) =>
                {
                    let fixed = Self::has_fixed_size(ty);
                    let offset = if fixed {
                        LLVMOffsetOfElement(self.data, ty, index as u32)
                    } else {
                        0
                    };
                    (offset as i64, LLVMStructGetTypeAtIndex(ty, index as u32))
                }
                LLVMArrayTypeKind | LLVMVectorTypeKind => {
                    let element = LLVMGetElementType(ty);
                    (self.stride(element).saturating_mul(index), element)
                }
                _ => (0, ty),
            }
        }
    }

    /// The constant part of a `getelementptr`, and its other indices.
    pub fn offset(&self, gep: Value) -> (i64, Vec<Value>) {
        assert!(gep.operation() == Some(inkwell::llvm_sys::LLVMOpcode::LLVMGetElementPtr));
        let mut ty = unsafe { LLVMGetGEPSourceElementType(gep.raw()) };
        let (mut bytes, mut variable) = (0_i64, Vec::new());
        for (position, index) in gep.operands().skip(1).enumerate() {
            let known = index.as_int().unwrap_or_else(|| {
                variable.push(index);
                0
            });
            let step;
            (step, ty) = match position {
                0 => (self.stride(ty).saturating_mul(known), ty),
                _ => self.element(ty, known),
            };
            bytes = bytes.saturating_add(step);
        }
        (bytes, variable)
    }

    pub fn object(&self, storage: Storage, ty: LLVMTypeRef) -> ObjectData {
        let mut known = self.field_ends.borrow_mut();
        let field_ends = known.entry(ty).or_insert_with(|| self.fields(ty)).clone();
        ObjectData {
            storage,
            field_ends,
            initial: Vec::new(),
        }
    }

    fn fields(&self, ty: LLVMTypeRef) -> Rc<[i64]> {
        let (mut ends, mut stack) = (Vec::new(), vec![(0_i64, ty)]);
        for _ in 0..MAX_FIELDS {
            let Some((start, part)) = stack.pop() else {
                break;
            };
            // Clang gives a partly initialised array the type of a packed, unnamed structure.
            let count = unsafe {
                let has_fields = LLVMGetTypeKind(part) == LLVMStructTypeKind
                    && (LLVMIsPackedStruct(part) == 0 || LLVMIsLiteralStruct(part) == 0);
                if has_fields {
                    LLVMCountStructElementTypes(part)
                } else {
                    0
                }
            };
            if start > ends.last().copied().unwrap_or(0) {
                ends.push(start);
            }
            for index in (0..count.min(MAX_FIELDS as u32)).rev() {
                let (offset, field) = self.element(part, index.into());
                stack.push((start.saturating_add(offset), field));
            }
        }
        // An external array may be declared without its length.
        let size = Some(self.stride(ty))
            .filter(|&size| size > 0)
            .unwrap_or(UNBOUNDED);
        ends.retain(|&end| end < size);
        ends.push(size);
        ends.into()
    }
}
