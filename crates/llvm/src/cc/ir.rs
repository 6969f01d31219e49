//! Gathers the IR that the inputs of a link carry, and joins it into one module.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use inkwell::context::Context;
use inkwell::module::Module;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection, ReadCache, ReadRef};

use crate::collectives::carried::{self, MARK, SECTION};
use crate::collectives::run_passes;
use crate::read::parse_bitcode;

const HEADER_SIZE: usize = 24;

/// The IR of one object, with its header.
pub struct Record(pub Vec<u8>);

/// The records in the contents of a section, each after its id. `owner` is the file.
pub fn records(mut section: &[u8], owner: &Path) -> Result<Vec<([u8; 8], Record)>, String> {
    let mut found = Vec::new();
    while !section.is_empty() {
        let split = || {
            let (id, rest) = section.strip_prefix(MARK)?.split_first_chunk()?;
            let length = usize::try_from(u64::from_le_bytes(*rest.first_chunk()?)).ok()?;
            Some((
                *id,
                section.split_at_checked(length.checked_add(HEADER_SIZE)?)?,
            ))
        };
        let (id, (record, rest)) = split().ok_or_else(|| {
            format!(
                "{}: the section {SECTION} is damaged, or from another version; compile it again",
                owner.display()
            )
        })?;
        found.push((id, Record(record.to_vec())));
        section = rest;
    }
    Ok(found)
}

/// What the section of an object for link-time optimisation will hold. It is still assembly.
fn section_of_bitcode(bytes: &[u8]) -> Option<Vec<u8>> {
    let context = Context::create();
    let assembly = carried::assembly(&parse_bitcode(&context, bytes, SECTION).ok()?);
    let mut section = Vec::new();
    for text in assembly.split(&carried::record_opening()).skip(1) {
        let mut parts = text.split('"').next()?.split('\\');
        section.extend(parts.next()?.bytes());
        for part in parts {
            let (digits, plain) = part.split_at_checked(3)?;
            section.push(u8::from_str_radix(digits, 8).ok()?);
            section.extend(plain.bytes());
        }
    }
    Some(section)
}

fn section_of_object<'d>(data: impl ReadRef<'d>) -> Option<Vec<u8>> {
    if data.read_bytes_at(0, 4) == Ok(b"BC\xc0\xde") {
        return section_of_bitcode(data.read_bytes_at(0, data.len().ok()?).ok()?);
    }
    let file = object::File::parse(data).ok()?;
    let section = file.section_by_name(SECTION)?;
    (file.kind() == ObjectKind::Relocatable).then_some(section.data().ok()?.to_vec())
}

/// The sections of an object, or of all members of an archive.
fn sections(path: &Path) -> Vec<Vec<u8>> {
    let Ok(file) = File::open(path).map(ReadCache::new) else {
        return Vec::new();
    };
    let Ok(archive) = ArchiveFile::parse(&file) else {
        return section_of_object(&file).into_iter().collect();
    };
    let members = archive.members().map_while(Result::ok);
    let section = |member: object::read::archive::ArchiveMember<'_>| match member.is_thin() {
        true => {
            let name = std::ffi::OsStr::from_bytes(member.name());
            section_of_object(&*fs::read(path.parent()?.join(name)).ok()?)
        }
        false => section_of_object(file.range(member.file_range().0, member.file_range().1)),
    };
    members.filter_map(section).collect()
}

/// The records that `ids` name, in that order. An object that was stripped of its own has none.
pub fn gather(ids: &[u8], inputs: &[PathBuf]) -> Result<Vec<Record>, String> {
    let ids = ids.as_chunks::<8>().0;
    let mut found: BTreeMap<_, _> = ids.iter().map(|&id| (id, None)).collect();
    for path in inputs {
        for section in sections(path) {
            for (id, record) in records(&section, path)? {
                found.entry(id).and_modify(|slot| *slot = Some(record));
            }
        }
    }
    let take = |id| found.remove(id).flatten();
    Ok(ids.iter().filter_map(take).collect())
}

/// One module of all the program's `own` records, and of what those use from `borrowed` ones.
pub fn join<'c>(
    context: &'c Context,
    own: &[Record],
    borrowed: &[Record],
) -> Result<Module<'c>, String> {
    let parse = |record: &Record| parse_bitcode(context, &record.0[HEADER_SIZE..], SECTION);
    let parts: Result<Vec<_>, _> = own.iter().chain(borrowed).map(parse).collect();
    let parts = parts.map_err(|error| error.to_string())?.into_iter();
    let mut parts: Vec<_> = parts
        .map(|part| ManuallyDrop::new(part).as_mut_ptr())
        .collect();
    let whole = context.create_module("the program");
    // SAFETY: all are modules of one context, and nothing else owns the parts any more.
    unsafe {
        crate::ffi::tracera_join(
            whole.as_mut_ptr(),
            parts.as_mut_ptr(),
            parts.len(),
            own.len(),
        )
    }
    .into_result()
    .map_err(|message| format!("{SECTION}: {message}"))?;
    if !borrowed.is_empty() {
        run_passes(&whole, c"globaldce");
    }
    Ok(whole)
}
