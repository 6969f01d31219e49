//! A small view of LLVM's IR for all our passes.
//!
//! inkwell gives each kind of value its own type and has none for some, while a use may lead to
//! any kind. So there is one [`Value`] here, and it holds this crate's calls to the C API.
//!
//! As with inkwell's handles, a value must not be used once it is erased, and a method that names
//! a kind (function, call, instruction) must be given that kind.

mod inspect;
mod metadata;

use std::borrow::Cow;
use std::ffi::c_uint;
use std::iter::successors;
use std::{ptr, slice};

use inkwell::llvm_sys::LLVMTailCallKind;
use inkwell::llvm_sys::comdat::LLVMSetComdat;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMOpcode};
use inkwell::module::Module;
use inkwell::values::{AsValueRef, FunctionValue};

pub(crate) use self::metadata::{Metadata, NamedMetadata};
use crate::ffi;

/// A live function, parameter, instruction or constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value(LLVMValueRef);

/// One operand of `user`.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub user: Value,
    pub index: u32,
}

impl From<FunctionValue<'_>> for Value {
    fn from(function: FunctionValue<'_>) -> Self {
        Self(function.as_value_ref())
    }
}

/// The functions of `module` that have a body, in order.
pub(crate) fn definitions(module: &Module<'_>) -> impl Iterator<Item = Value> {
    let functions = module.get_functions().map(Value::from);
    functions.filter(|function| !function.is_declaration())
}

/// Walks one of LLVM's linked lists.
fn list<T>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    // SAFETY: `next` is the step of the list that `first` starts.
    successors(present(first), move |&item| present(unsafe { next(item) }))
}

/// Text that LLVM owns, which may be null when it is empty.
unsafe fn text<'a>(start: *const u8, length: usize) -> Cow<'a, str> {
    match length {
        0 => Cow::Borrowed(""),
        // SAFETY: the caller passes what LLVM returned.
        _ => String::from_utf8_lossy(unsafe { slice::from_raw_parts(start, length) }),
    }
}

// SAFETY, for every block below: the value is live and of the kind that the method names.

/// Any value.
impl Value {
    pub fn name(self) -> String {
        let mut length = 0;
        unsafe { text(LLVMGetValueName2(self.0, &mut length).cast(), length) }.into_owned()
    }

    /// Debug records and other metadata are not uses.
    pub fn uses(self) -> impl Iterator<Item = Use> {
        list(unsafe { LLVMGetFirstUse(self.0) }, LLVMGetNextUse).map(|used| unsafe {
            let (user, index) = (Self(LLVMGetUser(used)), ffi::tracera_operand_index(used));
            Use { user, index }
        })
    }

    pub fn operand(self, index: u32) -> Self {
        Self(unsafe { LLVMGetOperand(self.0, index) })
    }

    pub fn operand_count(self) -> u32 {
        unsafe { LLVMGetNumOperands(self.0) as u32 }
    }

    /// `None` unless this is an instruction.
    pub fn opcode(self) -> Option<LLVMOpcode> {
        let is_instruction = !unsafe { LLVMIsAInstruction(self.0) }.is_null();
        is_instruction.then(|| unsafe { LLVMGetInstructionOpcode(self.0) })
    }

    pub fn is_global(self) -> bool {
        !unsafe { LLVMIsAGlobalValue(self.0) }.is_null()
    }

    /// Whether this is an alias or an `ifunc`, either of which needs a definition to point to.
    pub fn is_alias(self) -> bool {
        unsafe { !LLVMIsAGlobalAlias(self.0).is_null() || !LLVMIsAGlobalIFunc(self.0).is_null() }
    }

    /// The instructions and globals that refer to this global, directly or inside constants.
    pub fn referrers(self) -> Vec<Use> {
        let (mut found, mut pending) = (Vec::new(), vec![self]);
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(value) = pending.pop() {
            for used in value.uses() {
                if used.user.opcode().is_some() || used.user.is_global() {
                    found.push(used);
                } else if seen.insert(used.user) {
                    pending.push(used.user);
                }
            }
        }
        found
    }

    /// Also redirects debug records and other metadata.
    pub fn replace_with(self, other: Self) {
        unsafe { LLVMReplaceAllUsesWith(self.0, other.0) }
    }

    pub fn replace_with_poison(self) {
        if unsafe { LLVMTypeOf(self.0) != LLVMVoidTypeInContext(self.context()) } {
            self.replace_with(Self(unsafe { LLVMGetPoison(LLVMTypeOf(self.0)) }));
        }
    }

    fn context(self) -> LLVMContextRef {
        unsafe { LLVMGetValueContext(self.0) }
    }

    /// `FILE:LINE` for an instruction or function with debug info, and otherwise its module's source.
    pub fn place(self, module: &Module<'_>) -> String {
        match self.line() {
            Some((file, line)) => format!("{file}:{line}"),
            None => module.get_source_file_name().to_string_lossy().into_owned(),
        }
    }
}

fn attribute_kind(name: &str) -> c_uint {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// Functions.
impl Value {
    pub fn is_declaration(self) -> bool {
        unsafe { LLVMIsDeclaration(self.0) != 0 }
    }

    pub fn has_exact_definition(self) -> bool {
        unsafe { ffi::tracera_has_exact_definition(self.0) }
    }

    pub fn calling_convention(self) -> u32 {
        unsafe { LLVMGetFunctionCallConv(self.0) }
    }

    pub fn parameter_count(self) -> u32 {
        unsafe { LLVMCountParams(self.0) }
    }

    pub fn parameter(self, index: u32) -> Self {
        Self(unsafe { LLVMGetParam(self.0, index) })
    }

    pub fn instructions(self) -> impl Iterator<Item = Self> {
        self.blocks().flat_map(Self::contents)
    }

    pub fn has_attribute(self, name: &str) -> bool {
        self.find_attribute(LLVMAttributeFunctionIndex, name)
            .is_some()
    }

    pub fn parameter_has_attribute(self, index: u32, name: &str) -> bool {
        self.find_attribute(index + 1, name).is_some()
    }

    /// Removes an attribute of a function or a call, whether it is LLVM's own or a quoted one.
    pub fn remove_attribute(self, name: &str) {
        let (place, start, length) = (LLVMAttributeFunctionIndex, name.as_ptr(), name.len() as u32);
        unsafe {
            match (self.opcode(), attribute_kind(name)) {
                (None, 0) => LLVMRemoveStringAttributeAtIndex(self.0, place, start.cast(), length),
                (None, kind) => LLVMRemoveEnumAttributeAtIndex(self.0, place, kind),
                (_, 0) => LLVMRemoveCallSiteStringAttribute(self.0, place, start.cast(), length),
                (_, kind) => LLVMRemoveCallSiteEnumAttribute(self.0, place, kind),
            }
        }
    }

    /// Leaves a declaration, which may not be in a comdat.
    pub fn delete_body(self) {
        unsafe {
            ffi::tracera_delete_body(self.0);
            LLVMSetComdat(self.0, ptr::null_mut());
        }
    }

    pub fn why_not_inlinable(self) -> Option<String> {
        unsafe { ffi::tracera_why_not_inlinable(self.0) }.text()
    }

    /// See [`ffi::tracera_move_function`].
    pub fn move_keeping(self, kept: &[u32]) -> Self {
        let type_of = |&index: &u32| unsafe { LLVMTypeOf(self.parameter(index).0) };
        let mut types: Vec<_> = kept.iter().map(type_of).collect();
        unsafe {
            let old = LLVMGlobalGetValueType(self.0);
            let (result, variadic) = (LLVMGetReturnType(old), LLVMIsFunctionVarArg(old));
            let new = LLVMFunctionType(result, types.as_mut_ptr(), types.len() as u32, variadic);
            Self(ffi::tracera_move_function(
                self.0,
                new,
                kept.as_ptr(),
                kept.len(),
            ))
        }
    }

    pub fn erase_function(self) {
        unsafe { LLVMDeleteFunction(self.0) }
    }
}

/// Instructions.
impl Value {
    pub fn function(self) -> Self {
        Self(unsafe { LLVMGetBasicBlockParent(LLVMGetInstructionParent(self.0)) })
    }

    /// Slow: LLVM numbers the whole function to print one instruction.
    pub fn print(self) -> String {
        let printed = unsafe { ffi::Message::adopt(LLVMPrintValueToString(self.0)) };
        printed.text().unwrap_or_default().trim().to_owned()
    }

    pub fn is_removable_if_unused(self) -> bool {
        unsafe { ffi::tracera_is_removable_if_unused(self.0) }
    }

    pub fn is_lifetime_marker(self) -> bool {
        unsafe { ffi::tracera_is_lifetime_marker(self.0) }
    }

    /// Whether a load or store is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        let not_atomic = LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
        unsafe { LLVMGetVolatile(self.0) == 0 && LLVMGetOrdering(self.0) == not_atomic }
    }

    /// Whether this is a `memcpy` that is not volatile. Operand 0 is its destination, 1 its source.
    pub fn is_plain_copy(self) -> bool {
        unsafe { !LLVMIsAMemCpyInst(self.0).is_null() && LLVMIsNull(self.operand(3).0) != 0 }
    }

    pub fn is_must_tail_call(self) -> bool {
        self.opcode() == Some(LLVMOpcode::LLVMCall)
            && unsafe { LLVMGetTailCallKind(self.0) } == LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    /// The function that this calls, if this is a `call` or `invoke` that names one and agrees
    /// with its type. Any value may be asked.
    pub fn callee(self) -> Option<Self> {
        if !matches!(
            self.opcode()?,
            LLVMOpcode::LLVMCall | LLVMOpcode::LLVMInvoke
        ) {
            return None;
        }
        unsafe {
            let callee = LLVMIsAFunction(LLVMGetCalledValue(self.0));
            let agrees = !callee.is_null()
                && LLVMGlobalGetValueType(callee) == LLVMGetCalledFunctionType(self.0);
            agrees.then_some(Self(callee))
        }
    }

    pub fn erase_instruction(self) {
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }
}

/// Direct calls.
impl Value {
    pub fn argument_count(self) -> u32 {
        unsafe { LLVMGetNumArgOperands(self.0) }
    }

    pub fn argument_has_attribute(self, index: u32, name: &str) -> bool {
        !unsafe { LLVMGetCallSiteEnumAttribute(self.0, index + 1, attribute_kind(name)) }.is_null()
    }

    /// Passes poison for an argument or, if the call copies what it points to, a pointer to garbage.
    pub fn pass_nothing(self, index: u32) {
        unsafe {
            let mut nothing = ffi::tracera_scratch_for_byval(self.0, index);
            if nothing.is_null() {
                ffi::tracera_allow_poison_argument(self.0, index);
                nothing = LLVMGetPoison(LLVMTypeOf(self.operand(index).0));
            }
            LLVMSetOperand(self.0, index, nothing);
        }
    }

    /// See [`ffi::tracera_copy_call`].
    pub fn copy_call(self, callee: Self, kept: &[u32]) -> Self {
        Self(unsafe { ffi::tracera_copy_call(self.0, callee.0, kept.as_ptr(), kept.len()) })
    }

    /// Replaces the call by the callee's body, or says why it cannot.
    pub fn inline(self) -> Result<(), String> {
        unsafe {
            // The inlined calls take their location from this one. In a function with debug info
            // some calls must have a location, though this one need not have had any.
            let scope = LLVMGetSubprogram(self.function().0);
            if !scope.is_null() && LLVMInstructionGetDebugLoc(self.0).is_null() {
                let line_zero =
                    LLVMDIBuilderCreateDebugLocation(self.context(), 0, 0, scope, ptr::null_mut());
                LLVMInstructionSetDebugLoc(self.0, line_zero);
            }
            ffi::tracera_inline_call(self.0).into_result()
        }
    }
}

/// Replaces, in one step, the elements of the array that initialises the global `name`.
pub(crate) fn map_array(module: &Module<'_>, name: &str, map: impl Fn(Value) -> Value) {
    let Some(global) = module.get_global(name).map(|global| global.as_value_ref()) else {
        return;
    };
    // SAFETY: the operands of a constant array are its elements, and `map` keeps their type.
    unsafe {
        let old = LLVMGetInitializer(global);
        if old.is_null() || LLVMIsAConstantArray(old).is_null() {
            return;
        }
        let indices = 0..Value(old).operand_count();
        let mut elements: Vec<_> = indices.map(|i| map(Value(old).operand(i)).0).collect();
        let element_type = LLVMGetElementType(LLVMTypeOf(old));
        let new = LLVMConstArray2(element_type, elements.as_mut_ptr(), elements.len() as u64);
        LLVMSetInitializer(global, new);
        if LLVMGetFirstUse(old).is_null() {
            ffi::tracera_destroy_constant(old);
        }
    }
}
