//! Native math: leaves to the back end the library builtins that it implements itself.
//!
//! A library builtin is a definition tagged with `!clspv_libclc_builtin`; no other function is
//! touched, whatever its name. Everything that can fail is checked before the first change.

mod builtins;
mod inline;

use std::collections::BTreeSet;

use inkwell::module::Module;

use self::inline::Inliner;
use crate::ir::{self, Value};
use crate::pass::Pass;
use crate::{Error, Warning, read, warning};

pub(crate) const NAME: &str = "native-math";

/// What `__attribute__((clspv_libclc_builtin))` becomes.
const LIBRARY_TAG: &str = "clspv_libclc_builtin";

/// The pass `native-math`.
///
/// It turns the selected library builtins into declarations. The others lose `noinline` and
/// `optnone`, and their calls to each other are inlined. The default selects none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NativeMath {
    families: BTreeSet<String>,
}

/// What [`NativeMath::run`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NativeMathReport {
    /// The symbols that lost their bodies, in the module's order.
    pub dropped: Vec<String>,
    /// How many library builtins kept theirs.
    pub kept: usize,
    /// How many calls were inlined.
    pub inlined: usize,
    /// One for each builtin that another still calls, because it is recursive, say.
    pub warnings: Vec<Warning>,
}

impl NativeMath {
    /// Selects every builtin that has a native form.
    pub fn all() -> Self {
        let families = builtins::native_families().collect();
        Self { families }
    }

    /// Selects the families of these builtins: `sin` is every overload of `sin` and `__clc_sin`
    /// but not `native_sin`, and `vload4` is every width of `vload`. Here `all` is the relational
    /// builtin of that name.
    ///
    /// # Errors
    /// If a name is unknown, or names a builtin with no native form.
    pub fn named<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Result<Self, Error> {
        let mut families = BTreeSet::new();
        for name in names {
            families.extend(builtins::select(name.as_ref()).map_err(refuse)?);
        }
        Ok(Self { families })
    }

    /// Runs the pass.
    ///
    /// # Errors
    /// If the module does not verify, an alias needs a body that would be dropped, or inlining
    /// would add millions of instructions. The module is then unchanged.
    pub fn run(&self, module: &Module<'_>) -> Result<NativeMathReport, Error> {
        read::verify(module)?;
        self.apply(module)
    }

    fn apply(&self, module: &Module<'_>) -> Result<NativeMathReport, Error> {
        let (dropped, kept): (Vec<Value>, Vec<Value>) = ir::definitions(module)
            .filter(|function| function.metadata(LIBRARY_TAG).is_some())
            .partition(|builtin| self.families.contains(&builtins::family(&builtin.name())));
        dropped.iter().copied().try_for_each(check_no_alias)?;
        let inliner = Inliner::plan(kept.clone()).map_err(refuse)?;

        for builtin in &dropped {
            builtin.delete_body();
        }
        for builtin in &kept {
            // `optnone` is only valid together with `noinline`.
            builtin.remove_attribute("optnone");
            builtin.remove_attribute("noinline");
        }
        let (inlined, warnings) = inliner.run(module);
        Ok(NativeMathReport {
            dropped: dropped.iter().map(|builtin| builtin.name()).collect(),
            kept: kept.len(),
            inlined,
            warnings,
        })
    }
}

fn check_no_alias(builtin: Value) -> Result<(), Error> {
    match builtin.referrers().iter().find(|used| used.user.is_alias()) {
        None => Ok(()),
        Some(alias) => Err(refuse(format!(
            "cannot drop the body of `{}`: the alias `{}` needs it",
            builtin.name(),
            alias.user.name()
        ))),
    }
}

fn refuse(message: String) -> Error {
    Error::pass(NAME, message)
}

/// Makes the pass from `all`, or from names separated by `;`.
pub(crate) fn construct(parameters: &str) -> Result<Pass, Error> {
    let names = parameters
        .split(';')
        .map(str::trim)
        .filter(|name| !name.is_empty());
    // Here `all` means every builtin, which includes the builtin `all`.
    let mut pass = NativeMath::named(names.clone())?;
    if names.into_iter().any(|name| name == "all") {
        pass = NativeMath::all();
    }
    Ok(Box::new(move |module| {
        let report = pass.apply(module)?;
        warning::print(&report.warnings);
        Ok(report.kept > 0 || !report.dropped.is_empty())
    }))
}
