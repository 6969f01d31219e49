//! Reads and writes metadata. Nodes are shared between functions, so none is ever edited in place.

use std::ptr;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::{LLVMGetMetadataKind, LLVMMetadataKind};
use inkwell::llvm_sys::prelude::*;
use inkwell::module::Module;

use super::{Value, text};
use crate::ffi;

/// A node, a string, a constant, or the `null` that a node may hold.
#[derive(Clone, Copy)]
pub(crate) struct Metadata {
    /// In the C API's form: a constant as itself, anything else wrapped as a value.
    value: LLVMValueRef,
    context: LLVMContextRef,
}

// SAFETY, for every block below: metadata lives as long as its context, and is checked for null
// and for its kind before it is read.

impl Metadata {
    /// A node of `elements`, in the context of `owner`.
    pub fn node(owner: Value, elements: impl IntoIterator<Item = Self>) -> Self {
        let context = owner.context();
        let mut elements: Vec<_> = elements.into_iter().map(Self::raw).collect();
        let node = unsafe { LLVMMDNodeInContext2(context, elements.as_mut_ptr(), elements.len()) };
        let value = unsafe { LLVMMetadataAsValue(context, node) };
        Self { value, context }
    }

    /// An `i32`, in the context of `owner`.
    pub fn integer(owner: Value, number: u32) -> Self {
        let context = owner.context();
        let value = unsafe { LLVMConstInt(LLVMInt32TypeInContext(context), number.into(), 0) };
        Self { value, context }
    }

    fn raw(self) -> LLVMMetadataRef {
        match self.value.is_null() {
            true => ptr::null_mut(),
            false => unsafe { LLVMValueAsMetadata(self.value) },
        }
    }

    /// Like `raw`, but for a node: the C API writes a node of one constant as that constant.
    fn raw_node(self) -> LLVMMetadataRef {
        let mut raw = self.raw();
        match unsafe { LLVMGetMetadataKind(raw) } {
            LLVMMetadataKind::LLVMConstantAsMetadataMetadataKind => unsafe {
                LLVMMDNodeInContext2(self.context, &mut raw, 1)
            },
            _ => raw,
        }
    }

    /// The elements of a node. Anything else has none.
    pub fn elements(self) -> Vec<Self> {
        if self
            .present()
            .is_none_or(|value| unsafe { LLVMIsAMDNode(value) }.is_null())
        {
            return Vec::new();
        }
        let mut values =
            vec![ptr::null_mut(); unsafe { LLVMGetMDNodeNumOperands(self.value) } as usize];
        unsafe { LLVMGetMDNodeOperands(self.value, values.as_mut_ptr()) };
        let context = self.context;
        values
            .into_iter()
            .map(|value| Self { value, context })
            .collect()
    }

    pub fn as_string(self) -> Option<String> {
        let mut length = 0;
        let start = unsafe { LLVMGetMDString(self.present()?, &mut length) };
        (!start.is_null()).then(|| unsafe { text(start.cast(), length as usize) }.into_owned())
    }

    pub fn as_integer(self) -> Option<u64> {
        let constant = unsafe { LLVMIsAConstantInt(self.present()?) };
        let fits =
            !constant.is_null() && unsafe { LLVMGetIntTypeWidth(LLVMTypeOf(constant)) } <= 64;
        fits.then(|| unsafe { LLVMConstIntGetZExtValue(constant) })
    }

    pub fn as_function(self) -> Option<Value> {
        let function = unsafe { LLVMIsAFunction(self.present()?) };
        (!function.is_null()).then_some(Value(function))
    }

    fn present(self) -> Option<LLVMValueRef> {
        (!self.value.is_null()).then_some(self.value)
    }
}

/// The attachments of functions.
impl Value {
    fn metadata_kind(self, key: &str) -> u32 {
        unsafe { LLVMGetMDKindIDInContext(self.context(), key.as_ptr().cast(), key.len() as u32) }
    }

    pub fn metadata(self, key: &str) -> Option<Metadata> {
        let context = self.context();
        let node = unsafe { ffi::tracera_get_metadata(self.0, self.metadata_kind(key)) };
        let value = (!node.is_null()).then(|| unsafe { LLVMMetadataAsValue(context, node) })?;
        Some(Metadata { value, context })
    }

    pub fn set_metadata(self, key: &str, node: Metadata) {
        unsafe { LLVMGlobalSetMetadata(self.0, self.metadata_kind(key), node.raw_node()) }
    }

    pub fn metadata_keys(self) -> Vec<String> {
        let mut count = 0;
        unsafe {
            let entries = LLVMGlobalCopyAllMetadata(self.0, &mut count);
            let key = |index| {
                let (kind, mut length) = (LLVMValueMetadataEntriesGetKind(entries, index), 0);
                let key = ffi::tracera_metadata_kind_name(self.context(), kind, &mut length);
                text(key, length).into_owned()
            };
            let keys = (0..count as u32).map(key).collect();
            LLVMDisposeValueMetadataEntries(entries);
            keys
        }
    }

    /// Erases the attachments whose key is `unwanted`, and says whether there were any.
    pub fn erase_metadata(self, unwanted: impl Fn(&str) -> bool) -> bool {
        let mut keys = self.metadata_keys();
        keys.retain(|key| unwanted(key));
        for key in &keys {
            unsafe { LLVMGlobalEraseMetadata(self.0, self.metadata_kind(key)) };
        }
        !keys.is_empty()
    }
}

/// A module's list of nodes, such as `!nvvm.annotations`.
pub(crate) struct NamedMetadata<'a, 'ctx> {
    pub module: &'a Module<'ctx>,
    pub name: &'static std::ffi::CStr,
}

impl NamedMetadata<'_, '_> {
    /// Empty if the module has no such list.
    pub fn nodes(&self) -> Vec<Metadata> {
        let (module, name) = (self.module.as_mut_ptr(), self.name.as_ptr());
        let count = unsafe { LLVMGetNamedMetadataNumOperands(module, name) };
        let mut values = vec![ptr::null_mut(); count as usize];
        unsafe { LLVMGetNamedMetadataOperands(module, name, values.as_mut_ptr()) };
        let context = unsafe { LLVMGetModuleContext(module) };
        values
            .into_iter()
            .map(|value| Metadata { value, context })
            .collect()
    }

    pub fn set_nodes(&self, nodes: &[Metadata]) {
        let (module, name) = (self.module.as_mut_ptr(), self.name.as_ptr());
        unsafe {
            let list = LLVMGetOrInsertNamedMetadata(module, name, self.name.count_bytes());
            ffi::tracera_clear_named_metadata(list);
            for node in nodes {
                LLVMAddNamedMetadataOperand(module, name, node.value);
            }
        }
    }
}
