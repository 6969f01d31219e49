//! Inserts the calls of the runtime: before each collective, before each way out of the program,
//! at the end of each parallel region, around critical regions, after points of cancellation, and
//! before tests that only spin.
//!
//! A check may be dormant: then the module also gets a weak definition of it, which the runtime's
//! replaces if it is linked. It does nothing but say once that the program is not checked.
//!
//! It plans first, so a module that it refuses is left as it was. A call that has its check
//! already gets no second one. `runtime/runtime.h` declares what is called.

use std::ffi::CString;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMIntPtrTypeInContext};
use inkwell::llvm_sys::{
    LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMLinkage, LLVMOpcode, LLVMTypeKind, LLVMVisibility,
};
use inkwell::module::Module;
use rustc_hash::{FxHashMap, FxHashSet};

use super::INSTRUMENT;
use super::alerts::Finding;
use super::catalog::{
    Collective, Form, LEAVING, Model, Way, exclusive_region, forked_argument, way_out,
};
use super::places::Places;
use super::program::Place;
use super::spin::spins;
use crate::Error;
use crate::ir::Value;

/// What a shell reports for a process that `abort` ends.
const ABORT_STATUS: u64 = 134;
/// What a function can no longer promise once it calls the runtime.
const BROKEN_PROMISES: [&str; 4] = ["memory", "nosync", "nofree", "willreturn"];

/// A byte that keeps the dormant checks silent: once they have spoken, or if `tracera-cc` has linked.
pub const QUIET_FLAG: &str = "tracera_is_quiet";
const UNCHECKED: &str =
    "tracera: warning: collectives are not checked, since tracera-cc did not link this program\n";

enum Kind {
    /// With the communicator, if the call has one.
    Mpi(Option<Value>),
    OpenMp,
    Upc,
    /// With the exit status.
    Return(Way, Option<Value>),
    /// 1 on the way into a critical region, and -1 on the way out.
    Exclusive(i32),
    Spin,
    /// After a barrier that is a point of cancellation.
    Passed,
}

impl Kind {
    fn function(&self) -> &'static str {
        match self {
            Self::Mpi(_) => "check_collective_MPI",
            Self::OpenMp => "check_collective_OMP",
            Self::Upc => "check_collective_UPC",
            Self::Return(..) => "check_collective_return",
            Self::Exclusive(_) => "check_collective_exclusive",
            Self::Spin => "check_collective_spin",
            Self::Passed => "check_collective_passed",
        }
    }
}

struct Check {
    function: Value,
    before: Value,
    kind: Kind,
    colour: u32,
    name: String,
    place: Place,
    warning: String,
}

pub fn instrument(module: &Module<'_>, findings: &[Finding]) -> Result<(), Error> {
    let checks = plan(module, findings)?;
    let lacks_comm = |check: &&Check| {
        let form = Collective::named(&check.name).map(|collective| collective.form());
        matches!(check.kind, Kind::Mpi(None)) && form != Some(Form::Start)
    };
    if let Some(Check { place, name, .. }) = checks.iter().find(lacks_comm) {
        return Err(Error::pass(
            INSTRUMENT,
            format!("{place}: the call of {name} has no communicator"),
        ));
    }
    let mut inserter = Inserter::new(module, false);
    checks.iter().for_each(|check| inserter.insert(check));
    Ok(())
}

/// Takes a call without its communicator too, since that is how `configure` looks for a function.
pub fn add_dormant_checks(module: &Module<'_>) -> Result<(), Error> {
    let checks = plan(module, &[])?;
    let mut inserter = Inserter::new(module, true);
    checks.iter().for_each(|check| inserter.insert(check));
    Ok(())
}

fn is_scalar(value: &Value) -> bool {
    value.is_pointer() || value.type_kind() == LLVMTypeKind::LLVMIntegerTypeKind
}

fn plan(module: &Module<'_>, findings: &[Finding]) -> Result<Vec<Check>, Error> {
    let mut texts = FxHashMap::<usize, Vec<String>>::default();
    for finding in findings {
        for &ordinal in &finding.ordinals {
            texts
                .entry(ordinal)
                .or_default()
                .push(finding.for_runtime());
        }
    }
    // The end of a league's region is left out: its teams do not wait for each other there.
    let forked = |call: Value| {
        let name = call
            .callee_name()
            .filter(|name| name != "__kmpc_fork_teams")?;
        call.arguments().get(forked_argument(&name)?).copied()
    };
    let calls = Value::functions(module).flat_map(Value::instructions);
    let regions: FxHashSet<_> = calls.filter_map(forked).collect();

    let (mut checks, mut places, mut ordinals) = (Vec::new(), Places::new(module), 0..);
    for function in Value::functions(module) {
        places.visit(function);
        let mut previous: Option<Value> = None;
        for inst in function.instructions() {
            places.visit(inst);
            let name = &*inst.callee_name().unwrap_or_default();
            let collective = Collective::named(name);
            let warning = collective.and_then(|_| texts.get(&ordinals.next()?));
            let argument =
                |index: Option<usize>| inst.arguments().get(index?).copied().filter(is_scalar);
            let returns = inst.opcode() == Some(LLVMOpcode::LLVMRet);
            let found = match (way_out(name), collective) {
                (Some((way, status)), _) => {
                    Some((Kind::Return(way, argument(status)), LEAVING, name))
                }
                (
                    None,
                    Some(Collective {
                        model,
                        colour,
                        comm,
                        ..
                    }),
                ) => {
                    let kind = match model {
                        Model::Mpi => Kind::Mpi(argument(comm)),
                        Model::OpenMp => Kind::OpenMp,
                        Model::Upc => Kind::Upc,
                    };
                    Some((kind, colour, name))
                }
                _ if returns && regions.contains(&function) => {
                    Some((Kind::OpenMp, LEAVING, "the end of the parallel region"))
                }
                _ if returns && function.name() == "main" => Some((
                    Kind::Return(Way::Exit, inst.operands().find(is_scalar)),
                    LEAVING,
                    "the end of main",
                )),
                _ if spins(inst, name) => Some((Kind::Spin, LEAVING, name)),
                _ => exclusive_region(name)
                    .map(|(region, step)| (Kind::Exclusive(step), LEAVING, region)),
            };
            let previous = previous.replace(inst);
            // Nothing may come between a call that must be a tail call and its return.
            let is_barred = previous.is_some_and(|call| returns && call.is_must_tail_call());
            let earlier = previous.and_then(Value::callee_name).unwrap_or_default();
            let passed = Kind::Passed.function();
            let is_checked = earlier.starts_with("check_collective_") && earlier != passed;
            let has_passed = earlier == "__kmpc_cancel_barrier"
                && name != passed
                && previous.and_then(Value::opcode) == Some(LLVMOpcode::LLVMCall);
            let after = has_passed.then_some((Kind::Passed, LEAVING, ""));
            for (kind, colour, name) in after
                .into_iter()
                .chain(found.filter(|_| !is_checked && !is_barred))
            {
                let warning = warning.map(|lines| lines.join("\n")).unwrap_or_default();
                checks.push(Check {
                    function,
                    before: inst,
                    kind,
                    colour,
                    name: name.into(),
                    place: places.here(),
                    warning,
                });
            }
        }
    }

    let needed: FxHashSet<_> = checks.iter().map(|check| check.kind.function()).collect();
    match Value::globals(module)
        .map(Value::name)
        .find(|name| needed.contains(&**name))
    {
        Some(name) => Err(Error::pass(
            INSTRUMENT,
            format!("the module has a variable named {name}, as the runtime's function is"),
        )),
        None => Ok(checks),
    }
}

struct Inserter {
    module: LLVMModuleRef,
    context: LLVMContextRef,
    builder: LLVMBuilderRef,
    strings: FxHashMap<String, LLVMValueRef>,
    is_dormant: bool,
}

// SAFETY, for both blocks: the module outlives the inserter, and every value is one of its own.
impl Inserter {
    fn new(module: &Module<'_>, is_dormant: bool) -> Self {
        let module = module.as_mut_ptr();
        let context = unsafe { LLVMGetModuleContext(module) };
        Self {
            module,
            context,
            builder: unsafe { LLVMCreateBuilderInContext(context) },
            strings: FxHashMap::default(),
            is_dormant,
        }
    }

    fn string(&mut self, text: &str) -> LLVMValueRef {
        *self
            .strings
            .entry(text.to_owned())
            .or_insert_with(|| unsafe {
                LLVMBuildGlobalString(
                    self.builder,
                    c_string(text).as_ptr(),
                    c"collective.text".as_ptr(),
                )
            })
    }

    fn cast(&self, value: Value, ty: LLVMTypeRef) -> LLVMValueRef {
        match value.is_pointer() {
            true => unsafe { LLVMBuildPtrToInt(self.builder, value.raw(), ty, c"".as_ptr()) },
            false => unsafe { LLVMBuildIntCast2(self.builder, value.raw(), ty, 0, c"".as_ptr()) },
        }
    }

    fn declared(&self, name: &str, ty: LLVMTypeRef) -> LLVMValueRef {
        let name = c_string(name);
        unsafe {
            let found = match LLVMGetTypeKind(ty) {
                LLVMTypeKind::LLVMFunctionTypeKind => {
                    LLVMGetNamedFunction(self.module, name.as_ptr())
                }
                _ => LLVMGetNamedGlobal(self.module, name.as_ptr()),
            };
            match LLVMGetTypeKind(ty) {
                _ if !found.is_null() => found,
                LLVMTypeKind::LLVMFunctionTypeKind => {
                    LLVMAddFunction(self.module, name.as_ptr(), ty)
                }
                _ => LLVMAddGlobal(self.module, ty, name.as_ptr()),
            }
        }
    }

    /// Gives `function` its weak body. If it `speaks`, that is:
    /// `if (!exchange(&tracera_is_quiet, 1)) fputs(UNCHECKED, stderr);`
    fn define_as_dormant(&self, function: LLVMValueRef, speaks: bool) {
        let unnamed = c"".as_ptr();
        unsafe {
            LLVMSetLinkage(function, LLVMLinkage::LLVMWeakAnyLinkage);
            let builder = LLVMCreateBuilderInContext(self.context);
            let block = || LLVMAppendBasicBlockInContext(self.context, function, unnamed);
            LLVMPositionBuilderAtEnd(builder, block());
            if speaks {
                let byte = LLVMInt8TypeInContext(self.context);
                let pointer = LLVMPointerTypeInContext(self.context, 0);
                let flag = self.declared(QUIET_FLAG, byte);
                LLVMSetLinkage(flag, LLVMLinkage::LLVMWeakAnyLinkage);
                LLVMSetVisibility(flag, LLVMVisibility::LLVMHiddenVisibility);
                LLVMSetInitializer(flag, LLVMConstNull(byte));
                let was_quiet = LLVMBuildAtomicRMW(
                    builder,
                    LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg,
                    flag,
                    LLVMConstInt(byte, 1, 0),
                    LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic,
                    0,
                );
                let (speak, end) = (block(), block());
                LLVMBuildCondBr(
                    builder,
                    LLVMBuildIsNull(builder, was_quiet, unnamed),
                    speak,
                    end,
                );

                LLVMPositionBuilderAtEnd(builder, speak);
                let int = LLVMInt32TypeInContext(self.context);
                let ty = LLVMFunctionType(int, [pointer; 2].as_mut_ptr(), 2, 0);
                let mut args = [
                    LLVMBuildGlobalString(builder, c_string(UNCHECKED).as_ptr(), unnamed),
                    LLVMBuildLoad2(builder, pointer, self.declared("stderr", pointer), unnamed),
                ];
                LLVMBuildCall2(
                    builder,
                    ty,
                    self.declared("fputs", ty),
                    args.as_mut_ptr(),
                    2,
                    unnamed,
                );
                LLVMBuildBr(builder, end);
                LLVMPositionBuilderAtEnd(builder, end);
            }
            LLVMBuildRetVoid(builder);
            LLVMDisposeBuilder(builder);
        }
    }

    fn insert(&mut self, check: &Check) {
        BROKEN_PROMISES
            .iter()
            .for_each(|promise| check.function.remove_attribute(promise));
        unsafe {
            LLVMPositionBuilderBefore(self.builder, check.before.raw());
            let mut location = LLVMInstructionGetDebugLoc(check.before.raw());
            let scope = LLVMGetSubprogram(check.function.raw());
            if location.is_null() && !scope.is_null() {
                location = LLVMDIBuilderCreateDebugLocation(
                    self.context,
                    0,
                    0,
                    scope,
                    std::ptr::null_mut(),
                );
            }
            LLVMSetCurrentDebugLocation2(self.builder, location);

            let int_type = LLVMInt32TypeInContext(self.context);
            let int = |value| LLVMConstInt(int_type, value, 0);
            let mut args = vec![
                int(check.colour.into()),
                self.string(&check.name),
                int((check.place.line as u32).into()),
                self.string(&check.warning),
                self.string(&check.place.file),
            ];
            match check.kind {
                Kind::Mpi(comm) => {
                    let ty =
                        LLVMIntPtrTypeInContext(self.context, LLVMGetModuleDataLayout(self.module));
                    args.push(comm.map_or(LLVMConstNull(ty), |comm| self.cast(comm, ty)));
                }
                Kind::Return(way, status) => {
                    let otherwise = int(if way == Way::Abort { ABORT_STATUS } else { 0 });
                    args.extend([
                        int(way as u64),
                        status.map_or(otherwise, |status| self.cast(status, int_type)),
                    ]);
                }
                Kind::Exclusive(step) => args.push(int((step as u32).into())),
                Kind::OpenMp | Kind::Upc | Kind::Spin | Kind::Passed => {}
            }

            let mut types: Vec<_> = args.iter().map(|&arg| LLVMTypeOf(arg)).collect();
            let ty = LLVMFunctionType(
                LLVMVoidTypeInContext(self.context),
                types.as_mut_ptr(),
                types.len() as u32,
                0,
            );
            let name = c_string(check.kind.function());
            let mut callee = LLVMGetNamedFunction(self.module, name.as_ptr());
            if callee.is_null() {
                callee = LLVMAddFunction(self.module, name.as_ptr(), ty);
                if self.is_dormant {
                    self.define_as_dormant(
                        callee,
                        matches!(check.kind, Kind::Mpi(_) | Kind::OpenMp),
                    );
                }
            }
            LLVMBuildCall2(
                self.builder,
                ty,
                callee,
                args.as_mut_ptr(),
                args.len() as u32,
                c"".as_ptr(),
            );
        }
    }
}

impl Drop for Inserter {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.builder) }
    }
}

/// A file's name in debug info may hold a zero byte, which would end the string.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}
