//! The lists in metadata that have one element for each argument of a kernel.
//!
//! They are attached to the kernel or, in SPIR 1.2, held in `!opencl.kernels` with their key in front.
//! A list is known by its key, since others may have as many elements by chance.

use inkwell::module::Module;
use rustc_hash::FxHashMap;

use crate::ir::{Metadata, NamedMetadata, Value};

/// Vendors add lists of their own, and name them all so.
const PREFIX: &str = "kernel_arg_";

/// The lists that are certain to be per argument, so that another length is an error.
const KNOWN: [&str; 10] = [
    "kernel_arg_addr_space",
    "kernel_arg_access_qual",
    "kernel_arg_type",
    "kernel_arg_base_type",
    "kernel_arg_type_qual",
    "kernel_arg_name",
    "kernel_arg_buffer_location",
    "kernel_arg_runtime_aligned",
    "kernel_arg_exclusive_ptr",
    "spirv.ParameterDecorations",
];

pub(super) fn kernel_list<'a, 'ctx>(module: &'a Module<'ctx>) -> NamedMetadata<'a, 'ctx> {
    let name = c"opencl.kernels";
    NamedMetadata { module, name }
}

/// Says which attachment of `function` disagrees with its arguments, if one does.
pub(super) fn check(function: Value) -> Result<(), String> {
    let count = function.parameter_count() as usize;
    for key in KNOWN {
        let length = function
            .metadata(key)
            .map_or(count, |node| node.elements().len());
        if length != count {
            return Err(format!(
                "its !{key} has {length} entries, but it has {count} arguments"
            ));
        }
    }
    Ok(())
}

/// The `kept` elements of a list, if it has one for each of `count` arguments.
fn remaining(key: &str, elements: &[Metadata], count: u32, kept: &[u32]) -> Option<Vec<Metadata>> {
    let is_per_argument =
        (key.starts_with(PREFIX) || KNOWN.contains(&key)) && elements.len() == count as usize;
    is_per_argument.then(|| kept.iter().map(|&index| elements[index as usize]).collect())
}

/// Filters the attachments of `function`, which had `count` arguments.
pub(super) fn filter(function: Value, count: u32, kept: &[u32]) {
    for key in function.metadata_keys() {
        let list = function.metadata(&key).map(Metadata::elements);
        if let Some(rest) = list.and_then(|list| remaining(&key, &list, count, kept)) {
            function.set_metadata(&key, Metadata::node(function, rest));
        }
    }
}

/// Filters the entries of `!opencl.kernels` for the functions in `kept`, which had `counts` arguments.
pub(super) fn filter_kernel_list(
    module: &Module<'_>,
    kept: &FxHashMap<Value, &[u32]>,
    counts: &FxHashMap<Value, u32>,
) {
    let filter_entry = |entry: Metadata| {
        let parts = entry.elements();
        let function = parts.first()?.as_function()?;
        let (kept, count) = (kept.get(&function)?, counts[&function]);
        let filter_part = |part: Metadata| {
            let elements = part.elements();
            let (&key, list) = elements.split_first()?;
            let rest = remaining(&key.as_string()?, list, count, kept)?;
            Some(Metadata::node(function, [key].into_iter().chain(rest)))
        };
        let parts = parts
            .into_iter()
            .map(|part| filter_part(part).unwrap_or(part));
        Some(Metadata::node(function, parts))
    };
    let list = kernel_list(module);
    let entries = list.nodes().into_iter();
    let entries: Vec<_> = entries
        .map(|entry| filter_entry(entry).unwrap_or(entry))
        .collect();
    if !entries.is_empty() {
        list.set_nodes(&entries);
    }
}
