//! The names of functions, as users write them.

use cranelift_codegen::ir::{ExternalName, Function, UserFuncName};

/// A function's name, without its `%`.
pub fn name_of(function: &Function) -> String {
    match &function.name {
        UserFuncName::Testcase(name) => name.to_string().trim_start_matches('%').to_owned(),
        UserFuncName::User(name) => name.to_string(),
    }
}

/// What `function` means by `callee`, without its `%`.
pub fn callee_name(function: &Function, callee: &ExternalName) -> String {
    let name = callee.display(Some(&function.params)).to_string();
    name.trim_start_matches('%').to_owned()
}
