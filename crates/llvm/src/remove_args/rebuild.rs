//! Replaces functions by ones with fewer parameters, and redirects all that refers to them.
//!
//! [`check`] finds everything that could go wrong, so [`rebuild`] cannot fail.

use inkwell::module::Module;
use rustc_hash::FxHashMap;

use super::{annotations, lists};
use crate::ir::{self, Use, Value};

/// Globals that list functions only to keep them alive.
const KEEP_LISTS: [&str; 2] = ["llvm.used", "llvm.compiler.used"];
/// Holds `__attribute__((annotate))`; nothing calls through it either.
const ANNOTATION_LIST: &str = "llvm.global.annotations";

/// Optional hints that describe the old signature.
const STALE_ATTRIBUTES: [&str; 2] = ["allocsize", "vector-function-abi-variant"];
const STALE_METADATA: &str = "callback";

/// Says why the signature of `function` cannot change, if it cannot.
pub(super) fn check(function: Value) -> Result<(), String> {
    lists::check(function)?;
    if function.instructions().any(Value::is_must_tail_call) {
        return Err("it makes a musttail call, which fixes its signature".to_owned());
    }
    function
        .referrers()
        .into_iter()
        .try_for_each(|used| check_use(function, used))
}

fn check_use(function: Value, Use { user, index }: Use) -> Result<(), String> {
    if user.is_global() {
        let name = user.name();
        return match KEEP_LISTS.contains(&&*name) || name == ANNOTATION_LIST {
            true => Ok(()),
            false => Err(format!(
                "`{name}` holds its address, so not all callers are known"
            )),
        };
    }
    // The callee is a call's last operand.
    let problem = if user.callee() != Some(function) || index + 1 != user.operand_count() {
        "takes its address or calls it with another type, so not all callers can be rewritten"
    } else if user.is_must_tail_call() {
        "calls it with musttail, which fixes its signature"
    } else {
        return Ok(());
    };
    Err(format!("`{}` {problem}", user.function().name()))
}

/// Rebuilds each function with the parameters whose indices are listed, in rising order. Only
/// debug records may still use the others.
pub(super) fn rebuild(module: &Module<'_>, functions: &[(Value, &[u32])]) {
    if functions.is_empty() {
        return;
    }
    let moved: FxHashMap<_, _> = functions
        .iter()
        .map(|&(old, kept)| (old, move_function(old, kept)))
        .collect();
    let renewed = || {
        functions
            .iter()
            .map(|&(old, kept)| (moved[&old], old, kept))
    };
    let kept = renewed().map(|(new, _, kept)| (new, kept)).collect();
    let counts = renewed()
        .map(|(new, old, _)| (new, old.parameter_count()))
        .collect();
    // Left to `replace_with`, a list would be rebuilt once for each function in it.
    for list in KEEP_LISTS {
        ir::map_array(module, list, |value| *moved.get(&value).unwrap_or(&value));
    }
    for &(old, kept) in functions {
        let new = moved[&old];
        let users = old.uses().map(|used| used.user);
        for call in users
            .filter(|user| user.opcode().is_some())
            .collect::<Vec<_>>()
        {
            redirect(call, new, kept, old.parameter_count());
        }
        old.replace_with(new);
        old.erase_function();
    }
    annotations::renumber(module, &kept);
    lists::filter_kernel_list(module, &kept, &counts);
}

fn move_function(old: Value, kept: &[u32]) -> Value {
    let new = old.move_keeping(kept);
    for index in 0..old.parameter_count() {
        match kept.binary_search(&index) {
            Ok(new_index) => old
                .parameter(index)
                .replace_with(new.parameter(new_index as u32)),
            Err(_) => old.parameter(index).replace_with_poison(),
        }
    }
    lists::filter(new, old.parameter_count(), kept);
    if new.metadata(STALE_METADATA).is_some() {
        new.erase_metadata(|key| key == STALE_METADATA);
    }
    remove_stale_attributes(new);
    new
}

fn redirect(call: Value, callee: Value, kept: &[u32], old_parameter_count: u32) {
    let variadic = old_parameter_count..call.argument_count();
    let arguments: Vec<_> = kept.iter().copied().chain(variadic).collect();
    let new = call.copy_call(callee, &arguments);
    remove_stale_attributes(new);
    call.replace_with(new);
    call.erase_instruction();
}

fn remove_stale_attributes(function_or_call: Value) {
    for name in STALE_ATTRIBUTES {
        function_or_call.remove_attribute(name);
    }
}
