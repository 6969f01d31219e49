//! Connects the table of passes to an LLVM pass builder, ours or a plugin host's.
//!
//! LLVM's passes cannot fail, so an error takes one of two ways out: into a [`FirstError`] that the
//! pipeline reads afterwards or, in a plugin, into the host's diagnostics.

use std::cell::OnceCell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use inkwell::llvm_sys::prelude::LLVMModuleRef;
use inkwell::module::Module;

use crate::ffi::{self, ModulePasses, PassBuilder};
use crate::pass::Pass;
use crate::passes::PASSES;
use crate::{Error, suggest};

/// The first error that one of our passes met. Once it is set, the others do not run.
pub(crate) type FirstError = OnceCell<Error>;

/// Teaches `builder` our passes.
///
/// # Safety
/// `builder` must be live, and `errors` must outlive it and the passes it builds.
pub(crate) unsafe fn register(builder: *mut PassBuilder, errors: Option<&FirstError>) {
    let callbacks = ffi::Callbacks {
        state: errors.map_or(ptr::null(), ptr::from_ref).cast(),
        create,
        run,
        destroy,
    };
    // SAFETY: the caller vouches for the builder, and the names are static.
    unsafe {
        ffi::tracera_register_passes(builder, callbacks);
        for (name, _) in PASSES {
            ffi::tracera_name_pass(builder, name.as_ptr(), name.len());
        }
    }
}

/// Appends `list`, in LLVM's pipeline syntax, to `passes`.
///
/// # Safety
/// Both pointers must be live.
pub(crate) unsafe fn append(
    builder: *mut PassBuilder,
    passes: *mut ModulePasses,
    list: &str,
) -> Result<(), Error> {
    let parse = |text: &str| {
        // SAFETY: the caller vouches for the pointers.
        unsafe { ffi::tracera_parse_passes(builder, passes, text.as_ptr(), text.len()) }
            .into_result()
    };
    let Err(mut complaint) = parse(list) else {
        return Ok(());
    };
    // LLVM takes the whole list to be of the first pass's kind, and ours are module passes.
    if PASSES.iter().any(|(name, _)| list.contains(name)) && !complaint.starts_with("invalid") {
        match parse(&format!("module({list})")) {
            Ok(()) => return Ok(()),
            Err(as_module) => complaint = as_module,
        }
    }
    if complaint.starts_with("unknown") {
        let ours: Vec<_> = PASSES.iter().map(|(name, _)| *name).collect();
        // LLVM quotes the name, with its parameters.
        let name = complaint.split(['\'', '<']).nth(1).unwrap_or_default();
        complaint += &suggest::hint(name, ours.iter().copied().filter(|&ours| ours != name));
        complaint += &format!(
            " (the passes are those of `opt --print-passes`, and the module passes {})",
            ours.join(", ")
        );
    }
    Err(Error::Options(format!("pass list `{list}`: {complaint}")))
}

/// Makes the pass that `text` names, if it is one of ours.
fn construct(text: &str) -> Option<Result<Pass, Error>> {
    let (name, rest) = text.split_once('<').unwrap_or((text, ">"));
    let (name, constructor) = PASSES.iter().find(|(known, _)| *known == name)?;
    Some(match rest.strip_suffix('>') {
        Some(parameters) => constructor(parameters),
        None => Err(Error::pass(
            name,
            format!("`{text}` lacks its closing `>`; parameters are separated by `;`, not `,`"),
        )),
    })
}

/// A pass with bad parameters is kept as its error: refusing it would make LLVM call it unknown.
type Constructed = Result<Pass, Error>;

unsafe extern "C" fn create(state: *const c_void, text: *const u8, length: usize) -> *mut c_void {
    if length == 0 {
        return ptr::null_mut();
    }
    // SAFETY: LLVM passes a string, and the state given to `register`.
    let (text, errors) = unsafe { (slice::from_raw_parts(text, length), errors_of(state)) };
    let Some(pass) = construct(&String::from_utf8_lossy(text)) else {
        return ptr::null_mut();
    };
    if let (Err(error), Some(errors)) = (&pass, errors) {
        errors.get_or_init(|| error.clone());
    }
    Box::into_raw(Box::<Constructed>::new(pass)).cast()
}

unsafe extern "C" fn run(state: *const c_void, pass: *mut c_void, module: LLVMModuleRef) -> bool {
    // SAFETY: `pass` came from `create`. The module stays LLVM's, so it is never dropped here.
    let (pass, errors, borrowed) = unsafe {
        let borrowed = ManuallyDrop::new(Module::new(module));
        (&*pass.cast::<Constructed>(), errors_of(state), borrowed)
    };
    if errors.is_some_and(|errors| errors.get().is_some()) {
        return false;
    }
    let outcome = pass.as_ref().map_err(Error::clone);
    outcome
        .and_then(|pass| pass(&borrowed))
        .unwrap_or_else(|error| {
            if let Some(errors) = errors {
                errors.get_or_init(|| error);
            } else {
                let text = error.to_string();
                // SAFETY: the module is live.
                unsafe { ffi::tracera_emit_error(module, text.as_ptr(), text.len()) };
            }
            false
        })
}

unsafe extern "C" fn destroy(pass: *mut c_void) {
    // SAFETY: `pass` came from `create`, and LLVM destroys it once.
    drop(unsafe { Box::from_raw(pass.cast::<Constructed>()) });
}

unsafe fn errors_of<'a>(state: *const c_void) -> Option<&'a FirstError> {
    // SAFETY: the state is null, or the reference given to `register`.
    unsafe { state.cast::<FirstError>().as_ref() }
}
