//! Argument removal: rebuilds kernels without the arguments they do not use.
//!
//! All kernels are planned first, which changes nothing and finds every error. They are then
//! rebuilt together, so the cost is linear in the module however many there are.

mod annotations;
mod flow;
mod lists;
mod parameters;
mod rebuild;
mod usage;

use inkwell::module::Module;

use self::flow::Flow;
pub use self::usage::ArgUsage;
use crate::ir::{self, Value};
use crate::pass::Pass;
use crate::{Error, Warning, read, suggest, warning};

pub(crate) const NAME: &str = "remove-args";

/// The pass `remove-args`.
///
/// A rebuilt kernel keeps its name, place, linkage, attributes, calling convention, comdat,
/// metadata and debug info, and its direct callers are rewritten. It is a new function, so look it
/// up again. [`ArgUsage::of_kernel`] then tells a launcher which arguments to pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoveArgs {
    /// `None` stands for every kernel.
    kernel: Option<String>,
    mask: Option<Vec<ArgUsage>>,
    erased_keys: Vec<String>,
}

/// What [`RemoveArgs::run`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RemoveArgsReport {
    /// Each kernel that changed, in the module's order, with its usage mask as it now stands.
    pub changed: Vec<(String, Vec<ArgUsage>)>,
    /// One for each kernel that keeps unused arguments because its signature cannot change.
    pub warnings: Vec<Warning>,
}

/// What is to become of one kernel.
struct Plan {
    kernel: Value,
    /// The indices of the parameters that stay.
    kept: Vec<u32>,
    /// The parameters that go.
    removed: Vec<Value>,
    old_usage: Vec<ArgUsage>,
    new_usage: Vec<ArgUsage>,
}

impl RemoveArgs {
    /// Removes from the function `kernel` the arguments that `mask` does not mark as used. The mask
    /// has one entry for each argument that the function has now.
    pub fn masked(kernel: impl Into<String>, mask: impl Into<Vec<ArgUsage>>) -> Self {
        let mask = Some(mask.into());
        Self {
            mask,
            ..Self::unused_of(kernel)
        }
    }

    /// Finds and removes the unused arguments of the function `kernel`.
    pub fn unused_of(kernel: impl Into<String>) -> Self {
        let kernel = Some(kernel.into());
        Self {
            kernel,
            ..Self::unused_of_all_kernels()
        }
    }

    /// Finds and removes the unused arguments of every SPIR, PTX and AMDGPU kernel.
    pub fn unused_of_all_kernels() -> Self {
        Self {
            kernel: None,
            mask: None,
            erased_keys: Vec::new(),
        }
    }

    /// Also erases the kernel's metadata of this key. A final `*` matches any ending.
    #[must_use]
    pub fn erase_metadata(mut self, key: impl Into<String>) -> Self {
        self.erased_keys.push(key.into());
        self
    }

    /// Runs the pass.
    ///
    /// # Errors
    /// If the module does not verify or has no such kernel, the mask has the wrong length or drops
    /// an argument that is used, or the named kernel's signature cannot change. The module is then
    /// unchanged.
    pub fn run(&self, module: &Module<'_>) -> Result<RemoveArgsReport, Error> {
        read::verify(module)?;
        self.apply(module)
    }

    fn apply(&self, module: &Module<'_>) -> Result<RemoveArgsReport, Error> {
        self.check_erased_keys()?;
        let kernels = match &self.kernel {
            Some(name) => vec![find(module, name)?],
            None => annotations::kernels(module),
        };
        let flow = Flow::trace(kernels.iter().flat_map(|&kernel| {
            (0..kernel.parameter_count()).map(move |index| kernel.parameter(index))
        }));
        let (mut plans, mut warnings) = (Vec::new(), Vec::new());
        for kernel in kernels {
            match self.plan(kernel, &flow) {
                Ok(plan) => plans.push(plan),
                Err(why) if self.kernel.is_some() => return Err(refuse_kernel(kernel, &why)),
                Err(why) => warnings.push(Warning {
                    is_note: false,
                    notes: Vec::new(),
                    place: kernel.place(module),
                    message: format!("kernel `{}` is left as it is: {why}", kernel.name()),
                }),
            }
        }

        let changed = plans
            .iter()
            .filter_map(|plan| self.update_metadata(plan))
            .collect();
        flow.delete(plans.iter().flat_map(|plan| plan.removed.iter().copied()));
        let shrinking = plans.iter().filter(|plan| !plan.removed.is_empty());
        let functions: Vec<_> = shrinking.map(|plan| (plan.kernel, &*plan.kept)).collect();
        rebuild::rebuild(module, &functions);
        Ok(RemoveArgsReport { changed, warnings })
    }

    fn plan(&self, kernel: Value, flow: &Flow) -> Result<Plan, String> {
        let indices = 0..kernel.parameter_count();
        let found = |index| match why_needed(kernel, index, flow) {
            Some(_) => ArgUsage::USED,
            None => ArgUsage::UNUSED,
        };
        let mask = match &self.mask {
            Some(mask) => check_mask(kernel, mask, flow).map(|()| mask.clone())?,
            None => indices.clone().map(found).collect(),
        };
        let (kept, removed): (Vec<u32>, Vec<u32>) =
            indices.partition(|&index| mask[index as usize].is_used());
        if !removed.is_empty() {
            rebuild::check(kernel)?;
        }
        let old_usage = usage::read(kernel)?;
        Ok(Plan {
            kernel,
            kept,
            removed: removed
                .into_iter()
                .map(|index| kernel.parameter(index))
                .collect(),
            new_usage: usage::update(&old_usage, &mask),
            old_usage,
        })
    }

    /// Erases keys and records the new usage. Returns the kernel's entry in the report, if it has one.
    fn update_metadata(&self, plan: &Plan) -> Option<(String, Vec<ArgUsage>)> {
        let erased =
            !self.erased_keys.is_empty() && plan.kernel.erase_metadata(|key| self.erases(key));
        let is_new = plan.new_usage != plan.old_usage;
        if is_new {
            usage::write(plan.kernel, &plan.new_usage);
        }
        (erased || is_new).then(|| (plan.kernel.name(), plan.new_usage.clone()))
    }

    fn erases(&self, key: &str) -> bool {
        self.erased_keys
            .iter()
            .any(|pattern| match pattern.strip_suffix('*') {
                Some(prefix) => key.starts_with(prefix),
                None => key == pattern,
            })
    }

    fn check_erased_keys(&self) -> Result<(), Error> {
        let message = if self.erased_keys.iter().any(String::is_empty) {
            "a metadata key to erase is empty".to_owned()
        } else if let Some(key) = ["dbg", usage::KEY].iter().find(|key| self.erases(key)) {
            format!("the keys to erase include `{key}`, which a kernel has to keep")
        } else {
            return Ok(());
        };
        Err(Error::pass(NAME, message))
    }
}

/// Why an argument cannot be removed.
enum Need {
    Pinned,
    Effect(Value),
}

fn why_needed(kernel: Value, index: u32, flow: &Flow) -> Option<Need> {
    let effect = flow.effect_of(kernel.parameter(index)).map(Need::Effect);
    effect.or_else(|| flow::is_pinned(kernel, index).then_some(Need::Pinned))
}

fn check_mask(kernel: Value, mask: &[ArgUsage], flow: &Flow) -> Result<(), String> {
    let (length, count) = (mask.len(), kernel.parameter_count());
    if length != count as usize {
        return Err(format!(
            "the mask has {length} entries, but it has {count} arguments"
        ));
    }
    for index in (0..count).filter(|&index| !mask[index as usize].is_used()) {
        let why = match why_needed(kernel, index, flow) {
            None => continue,
            Some(Need::Pinned) => "its calling convention needs it".to_owned(),
            Some(Need::Effect(at)) => {
                format!(
                    "it is used: it reaches `{}` in `{}`",
                    at.print(),
                    at.function().name()
                )
            }
        };
        return Err(format!(
            "the mask drops argument {} of {count}, but {why}",
            index + 1
        ));
    }
    Ok(())
}

fn find(module: &Module<'_>, name: &str) -> Result<Value, Error> {
    let found = (!name.contains('\0'))
        .then(|| module.get_function(name))
        .flatten();
    match found.map(Value::from) {
        Some(kernel) if kernel.is_declaration() => {
            Err(refuse_kernel(kernel, "it is only declared in this module"))
        }
        Some(kernel) => Ok(kernel),
        None => {
            let names: Vec<_> = ir::definitions(module).map(Value::name).collect();
            let hint = suggest::hint(name, names.iter().map(String::as_str));
            Err(Error::pass(
                NAME,
                format!("the module has no kernel `{name}`{hint}"),
            ))
        }
    }
}

fn refuse_kernel(kernel: Value, why: &str) -> Error {
    Error::pass(NAME, format!("kernel `{}`: {why}", kernel.name()))
}

/// Makes the pass from parameters such as `kernel=NAME;keep=101`.
pub(crate) fn construct(text: &str) -> Result<Pass, Error> {
    let pass = parameters::parse(text).map_err(|message| Error::pass(NAME, message))?;
    pass.check_erased_keys()?;
    Ok(Box::new(move |module| {
        let report = pass.apply(module)?;
        warning::print(&report.warnings);
        Ok(!report.changed.is_empty())
    }))
}
