//! Reads LLVM assembly or bitcode into a module that verifies.

use std::ffi::CString;
use std::ptr;

use inkwell::context::Context;
use inkwell::module::Module;

use crate::{Error, ffi, target};

/// Parses `bytes`, which hold LLVM assembly or bitcode, and verifies the result.
///
/// `name` names the module and places errors. As in `opt`, a module with a target but no data
/// layout gets its target's.
///
/// LLVM's bitcode reader trusts its input: some damaged files end the process instead of giving
/// an error. `tracera-opt` catches that.
///
/// # Errors
/// [`Error::Read`] if the bytes do not parse, [`Error::Invalid`] if the module does not verify.
pub fn parse_module<'ctx>(
    context: &'ctx Context,
    bytes: &[u8],
    name: &str,
) -> Result<Module<'ctx>, Error> {
    target::initialize();
    let name = name.replace('\0', "");
    // SAFETY: the pointer and length are those of a slice.
    let module = if unsafe { ffi::tracera_is_bitcode(bytes.as_ptr(), bytes.len()) } {
        parse_bitcode(context, bytes, &name)?
    } else {
        parse_text(context, bytes, &name)?
    };
    verify(&module)?;
    Ok(module)
}

/// Runs LLVM's verifier.
pub(crate) fn verify(module: &Module<'_>) -> Result<(), Error> {
    let complaint = |text: inkwell::support::LLVMString| text.to_string_lossy().into_owned();
    module
        .verify()
        .map_err(|text| invalid(module, &complaint(text)))
}

fn invalid(module: &Module<'_>, message: &str) -> Error {
    Error::Invalid {
        name: module.get_name().to_string_lossy().into_owned(),
        message: message.trim_end().to_owned(),
    }
}

/// Does not verify the module.
pub(crate) fn parse_bitcode<'ctx>(
    context: &'ctx Context,
    bytes: &[u8],
    name: &str,
) -> Result<Module<'ctx>, Error> {
    let c_name = CString::new(name).expect("the name has no zero byte");
    let mut module = ptr::null_mut();
    let (start, length) = (bytes.as_ptr(), bytes.len());
    // SAFETY: on success LLVM has read all the bytes, and hands over a module of `context`.
    unsafe {
        ffi::tracera_parse_bitcode(context.raw(), start, length, c_name.as_ptr(), &mut module)
            .into_result()
            .map_err(|message| Error::Read {
                place: name.to_owned(),
                message: format!("unreadable bitcode: {message}"),
            })?;
        Ok(Module::new(module))
    }
}

fn parse_text<'ctx>(
    context: &'ctx Context,
    bytes: &[u8],
    name: &str,
) -> Result<Module<'ctx>, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = [bytes, b"\0"].concat();
    let module = context.create_module(name);
    let raw = module.as_mut_ptr();
    let (mut line, mut column) = (0, 0);
    // SAFETY: the module is empty, a zero follows the text, and the upgrade follows the verifier.
    unsafe {
        ffi::tracera_parse_text(raw, text.as_ptr(), bytes.len(), &mut line, &mut column)
            .into_result()
            .map_err(|message| Error::Read {
                place: format!("{name}:{line}:{column}"),
                message,
            })?;
        ffi::tracera_verify_code(raw)
            .into_result()
            .map_err(|message| invalid(&module, &message))?;
        ffi::tracera_upgrade_debug_info(raw);
    }
    Ok(module)
}
