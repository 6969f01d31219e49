//! The IR that an object carries to the link, so that the whole program can be analysed there.
//!
//! It lies in a section that every linker leaves out of an executable or a shared library, as a
//! record: a mark, an id, a length and bitcode. A second section, which stays, holds only the id. So
//! the ids in a linked file tell which objects it was made from.

use std::hash::{DefaultHasher, Hasher};

use inkwell::llvm_sys::core::{LLVMAppendModuleInlineAsm, LLVMGetModuleInlineAsm};
use inkwell::module::Module;

pub const SECTION: &str = ".tracera.ir";
pub const ID_SECTION: &str = ".tracera.id";
pub const MARK: &[u8; 8] = b"tracera2";

/// What precedes the bytes of a record in a module's assembly. Each is a letter or a digit, or else a
/// backslash and three octal digits. The flag `e` is `SHF_EXCLUDE`.
pub fn record_opening() -> String {
    format!(".pushsection {SECTION},\"e\",%progbits\n.ascii \"")
}

pub fn assembly(module: &Module<'_>) -> String {
    let mut length = 0;
    // SAFETY: LLVM returns the module's own string, which is never null.
    let bytes = unsafe {
        let start = LLVMGetModuleInlineAsm(module.as_mut_ptr(), &mut length);
        std::slice::from_raw_parts(start.cast::<u8>(), length)
    };
    String::from_utf8_lossy(bytes).into_owned()
}

/// Whether `module` is for a target whose objects can have the section, and lacks it so far.
pub fn is_wanted(module: &Module<'_>) -> bool {
    let triple = module.get_triple();
    triple.as_str().to_string_lossy().contains("linux") && !assembly(module).contains(SECTION)
}

/// Makes the object of `module` carry `copy`. In assembly it is out of the reach of other passes.
pub fn embed(module: &Module<'_>, copy: &Module<'_>) {
    let bitcode = copy.write_bitcode_to_memory();
    // inkwell counts the zero that follows the buffer, and bitcode is made of 32-bit words.
    let bitcode = &bitcode.as_slice()[..bitcode.get_size() / 4 * 4];
    let mut hasher = DefaultHasher::new();
    hasher.write(bitcode);
    let (id, length) = (hasher.finish(), bitcode.len() as u64);
    let record = [MARK, &id.to_le_bytes(), &length.to_le_bytes(), bitcode].concat();

    let id_opening = format!(".pushsection {ID_SECTION},\"\",%progbits\n.ascii \"");
    let mut text = Vec::new();
    for (opening, bytes) in [
        (record_opening(), &*record),
        (id_opening, &id.to_le_bytes()),
    ] {
        text.extend(opening.bytes());
        for &byte in bytes {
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
    }
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { LLVMAppendModuleInlineAsm(module.as_mut_ptr(), text.as_ptr().cast(), text.len()) }
}
