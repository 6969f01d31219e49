//! What targets record about kernels: calling conventions and the lists of annotations.
//!
//! An annotation is a function followed by pairs of a key and a value. LLVM redirects the function
//! when it is replaced; what is left to do here is the values that count arguments.

use std::ffi::CStr;

use inkwell::llvm_sys::LLVMCallConv;
use inkwell::module::Module;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lists;
use crate::ir::{self, Metadata, NamedMetadata, Value};

const LISTS: [&CStr; 2] = [c"nvvm.annotations", c"amdgcn.annotations"];

/// The keys whose value is the index of an argument.
const ARGUMENT_KEYS: [&str; 4] = ["rdoimage", "wroimage", "rdwrimage", "sampler"];

const KERNEL_CONVENTIONS: [u32; 3] = [
    LLVMCallConv::LLVMSPIRKERNELCallConv as u32,
    LLVMCallConv::LLVMPTXKernelCallConv as u32,
    LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32,
];

/// The definitions that have a kernel's calling convention or are annotated or listed as kernels.
pub(super) fn kernels(module: &Module<'_>) -> Vec<Value> {
    let marks_kernel = |node: Metadata| {
        let elements = node.elements();
        let (function, pairs) = elements.split_first()?;
        let mut pairs = pairs.chunks_exact(2);
        let is_mark = |pair: &[Metadata]| {
            pair[0].as_string().as_deref() == Some("kernel") && pair[1].as_integer() != Some(0)
        };
        function.as_function().filter(|_| pairs.any(is_mark))
    };
    let nodes = LISTS
        .iter()
        .flat_map(|name| NamedMetadata { module, name }.nodes());
    let listed = lists::kernel_list(module).nodes().into_iter();
    let listed = listed.filter_map(|node| node.elements().first()?.as_function());
    let annotated: FxHashSet<_> = nodes.filter_map(marks_kernel).chain(listed).collect();
    let is_kernel = |function: &Value| {
        KERNEL_CONVENTIONS.contains(&function.calling_convention()) || annotated.contains(function)
    };
    ir::definitions(module).filter(is_kernel).collect()
}

/// Renumbers the arguments in annotations. `kept` lists the old indices that each function kept.
pub(super) fn renumber(module: &Module<'_>, kept: &FxHashMap<Value, &[u32]>) {
    for name in LISTS {
        let list = NamedMetadata { module, name };
        let nodes = list.nodes();
        if !nodes.is_empty() {
            let renumbered = nodes
                .into_iter()
                .filter_map(|node| renumber_node(node, kept));
            list.set_nodes(&renumbered.collect::<Vec<_>>());
        }
    }
}

/// `None` if the node spoke only of removed arguments.
fn renumber_node(node: Metadata, kept: &FxHashMap<Value, &[u32]>) -> Option<Metadata> {
    let old = node.elements();
    let function = old.first().and_then(|first| first.as_function());
    let Some((&function, kept)) = function.and_then(|function| kept.get_key_value(&function))
    else {
        return Some(node);
    };
    let mut new = vec![old[0]];
    for pair in old[1..].chunks(2) {
        let counts_arguments = pair[0]
            .as_string()
            .is_some_and(|key| ARGUMENT_KEYS.contains(&&*key));
        match pair.get(1).and_then(|value| value.as_integer()) {
            Some(argument) if counts_arguments => {
                if let Ok(index) = kept.binary_search_by_key(&argument, |&old| old.into()) {
                    new.extend([pair[0], Metadata::integer(function, index as u32)]);
                }
            }
            _ => new.extend(pair),
        }
    }
    (new.len() > 1 || old.len() == 1).then(|| Metadata::node(function, new))
}
