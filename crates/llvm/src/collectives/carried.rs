//! The IR that an object carries to the link, so that the whole program can be analysed there.
//!
//! It lies in a section that is never loaded, as a record: a mark, a length and bitcode. A linker
//! puts such sections end to end, so the records of a linked file are those of its objects.

use inkwell::llvm_sys::core::{LLVMAppendModuleInlineAsm, LLVMGetModuleInlineAsm};
use inkwell::module::Module;

pub const SECTION: &str = ".tracera.ir";
const MARK: &[u8; 8] = b"tracera1";

/// Whether `module` is for a target whose objects can have the section, and lacks it so far.
pub fn is_wanted(module: &Module<'_>) -> bool {
    let mut length = 0;
    // SAFETY: LLVM returns the module's own string, which is never null.
    let assembly = unsafe {
        let start = LLVMGetModuleInlineAsm(module.as_mut_ptr(), &mut length);
        std::slice::from_raw_parts(start.cast::<u8>(), length)
    };
    module
        .get_triple()
        .as_str()
        .to_string_lossy()
        .contains("linux")
        && !String::from_utf8_lossy(assembly).contains(SECTION)
}

/// Makes the object of `module` carry `copy`. Only assembly can make a section that is not loaded.
pub fn embed(module: &Module<'_>, copy: &Module<'_>) {
    let bitcode = copy.write_bitcode_to_memory();
    // inkwell counts the zero that follows the buffer, and bitcode is made of 32-bit words.
    let bitcode = &bitcode.as_slice()[..bitcode.get_size() / 4 * 4];
    let record = [MARK, &(bitcode.len() as u64).to_le_bytes(), bitcode].concat();
    let mut text = format!(".pushsection {SECTION},\"\",%progbits\n.ascii \"").into_bytes();
    for byte in record {
        match byte.is_ascii_alphanumeric() {
            true => text.push(byte),
            false => text.extend([
                b'\\',
                b'0' + (byte >> 6),
                b'0' + (byte >> 3 & 7),
                b'0' + (byte & 7),
            ]),
        }
    }
    text.extend(b"\"\n.popsection\n");
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { LLVMAppendModuleInlineAsm(module.as_mut_ptr(), text.as_ptr().cast(), text.len()) }
}

/// The bitcode of each record in the contents of a section.
#[cfg(all(feature = "cli", feature = "plugin"))]
fn records(mut section: &[u8]) -> Result<Vec<&[u8]>, crate::Error> {
    let mut found = Vec::new();
    while !section.is_empty() {
        let split = || {
            let (length, rest) = section.strip_prefix(MARK)?.split_first_chunk()?;
            rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)
        };
        let (bitcode, rest) = split().ok_or_else(|| crate::Error::Read {
            place: SECTION.into(),
            message: "the section is damaged, or from another version; compile the objects again"
                .into(),
        })?;
        found.push(bitcode);
        section = rest;
    }
    Ok(found)
}

/// One module of all that the section `own` carries, and of what that uses from `libraries`.
#[cfg(all(feature = "cli", feature = "plugin"))]
pub fn join<'c>(
    context: &'c inkwell::context::Context,
    own: &[u8],
    libraries: &[&[u8]],
) -> Result<Module<'c>, crate::Error> {
    let mut all = records(own)?;
    let own = all.len();
    for library in libraries {
        all.extend(records(library)?);
    }
    let parts = all
        .iter()
        .map(|bitcode| crate::read::parse_bitcode(context, bitcode, SECTION));
    let parts: Vec<_> = parts.collect::<Result<_, _>>()?;
    let mut parts: Vec<_> = parts
        .into_iter()
        .map(|part| std::mem::ManuallyDrop::new(part).as_mut_ptr())
        .collect();
    let whole = context.create_module("the program");
    // SAFETY: all are modules of one context, and nothing else owns the parts any more.
    unsafe { crate::ffi::tracera_join(whole.as_mut_ptr(), parts.as_mut_ptr(), parts.len(), own) }
        .into_result()
        .map_err(|message| crate::Error::Read {
            place: SECTION.into(),
            message,
        })?;
    if own < parts.len() {
        super::lower::run_passes(&whole, c"globaldce");
    }
    Ok(whole)
}
