//! Executes the `; run:` and `; print:` lines of a Cranelift IR file on this machine.
//!
//! The code runs unguarded in this process, as it does in Cranelift's own file tests: a trap ends
//! the process, and a stray pointer may do anything.

use super::assertions::Test;
use super::{File, changed, finish, name_of, trap};
use anyhow::{Result, anyhow, bail, ensure};
use cranelift_codegen::data_value::{DataValue, DisplayDataValues};
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Flags};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use cranelift_reader::{IsaSpec, RunCommand};
use std::collections::hash_map::{Entry, HashMap};
use std::time::{Duration, Instant};
use target_lexicon::Triple;

/// Arguments and results pass through memory, one slot each.
type Slot = [u8; 16];

/// What one line gave on one machine.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// A `; run:` line held.
    Passed,
    /// A `; run:` line did not hold. The message shows the line, and what came.
    Failed(String),
    /// What a `; print:` line shows.
    Printed(String),
}

/// The file's `target` lines that this machine can execute. Without any, the machine itself.
pub fn runnable_isas(file: &File) -> Result<Vec<OwnedTargetIsa>> {
    let host = || cranelift_native::builder().map_err(|message| anyhow!(message));
    let lines = match &file.isas {
        IsaSpec::None(flags) => return Ok(vec![host()?.finish(for_jit(flags)?)?]),
        IsaSpec::Some(lines) => lines,
    };
    let features = host()?.finish(Flags::new(settings::builder()))?.isa_flags();
    let has = |name| {
        features
            .iter()
            .any(|feature| feature.name == name && feature.as_bool() == Some(true))
    };
    let runnable = lines.iter().filter(|line| {
        let mut needs = line
            .isa_flags()
            .into_iter()
            .filter(|flag| flag.as_bool() == Some(true));
        line.triple().architecture == Triple::host().architecture
            && needs.all(|flag| !flag.name.starts_with("has_") || has(flag.name))
    });
    let isas = runnable.map(|line| finish(host()?, Some(line), for_jit(line.flags())?));
    let isas = isas.collect::<Result<Vec<_>>>()?;
    ensure!(
        !isas.is_empty(),
        "nothing to run: no `target` line suits this {} machine",
        Triple::host().architecture
    );
    Ok(isas)
}

/// `flags`, with the addressing that code in this process needs.
fn for_jit(flags: &Flags) -> Result<Flags> {
    changed(
        flags,
        &[("is_pic", "false"), ("use_colocated_libcalls", "false")],
    )
}

/// Compiles `file` and executes the lines of the functions that `wanted` accepts. The time is that
/// of the calls alone.
pub fn run(
    file: &File,
    isa: OwnedTargetIsa,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<(Vec<Verdict>, Duration)> {
    let tests = file.assertions.tests()?;
    let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
    builder.symbols([
        #[cfg(target_arch = "x86_64")]
        ("__cranelift_x86_pshufb", pshufb as *const u8),
    ] as [(&str, *const u8); _]);
    let mut module = JITModule::new(builder);
    let ids = file.define(&mut module, &|_| true)?;
    if let Some((id, callee)) = module
        .declarations()
        .get_functions()
        .find(|(_, callee)| !callee.linkage.is_definable())
    {
        bail!(
            "the file calls %{}, but does not define it",
            callee.linkage_name(id)
        );
    }
    if let Some((id, symbol)) = module.declarations().get_data_objects().next() {
        bail!(
            "the file uses the symbol %{}, which has no value here",
            symbol.linkage_name(id)
        );
    }
    let tests = tests
        .iter()
        .filter(|test| wanted(&name_of(&file.functions[test.function])));
    let tests: Vec<_> = tests.collect();
    let mut trampolines = HashMap::new();
    for test in &tests {
        if let Entry::Vacant(entry) = trampolines.entry(test.function) {
            let signature = &file.functions[test.function].signature;
            entry.insert(trampoline(&mut module, ids[test.function], signature)?);
        }
    }
    module.finalize_definitions()?;

    let mut time = Duration::ZERO;
    let verdicts = tests.into_iter().map(|test| {
        let code = module.get_finalized_function(trampolines[&test.function]);
        // SAFETY: `trampoline` gave this code the host's convention and one pointer parameter.
        let code = unsafe { std::mem::transmute::<*const u8, extern "C" fn(*mut Slot)>(code) };
        judge(test, |args| {
            let returns = &file.functions[test.function].signature.returns;
            let mut slots = vec![Slot::default(); args.len().max(returns.len())];
            for (arg, slot) in args.iter().zip(&mut slots) {
                arg.write_to_slice_ne(slot);
            }
            let start = Instant::now();
            trap::within(test.place.line, || code(slots.as_mut_ptr()));
            time += start.elapsed();
            let results = returns.iter().zip(&slots);
            results
                .map(|(result, slot)| DataValue::read_from_slice_ne(slot, result.value_type))
                .collect()
        })
    });
    let verdicts = verdicts.collect();
    // SAFETY: no pointer to the code is left.
    unsafe { module.free_memory() };
    Ok((verdicts, time))
}

/// How many of `verdicts` passed. An error if any failed, or if `source` has given none.
pub fn count_passed(verdicts: &[Verdict], source: &str) -> Result<usize> {
    ensure!(
        !verdicts.is_empty(),
        "nothing to run: found no `; run:` line in {source}"
    );
    let passed = verdicts
        .iter()
        .filter(|verdict| **verdict == Verdict::Passed)
        .count();
    let failures = verdicts.iter().filter_map(|verdict| match verdict {
        Verdict::Failed(message) => Some(message.as_str()),
        _ => None,
    });
    let failures: Vec<_> = failures.collect();
    ensure!(
        failures.is_empty(),
        "{}\n{} failed, {passed} passed",
        failures.join("\n"),
        failures.len()
    );
    Ok(passed)
}

/// What Cranelift calls to shuffle bytes on a `target x86_64` without SSSE3. No library has it.
#[cfg(target_arch = "x86_64")]
#[allow(improper_ctypes_definitions)]
extern "C" fn pshufb(
    table: std::arch::x86_64::__m128i,
    indices: std::arch::x86_64::__m128i,
) -> std::arch::x86_64::__m128i {
    // SAFETY: both types are sixteen bytes, with any values.
    let [table, indices]: [Slot; 2] = unsafe { std::mem::transmute([table, indices]) };
    let bytes = indices.map(|at| {
        if at < 128 {
            table[usize::from(at % 16)]
        } else {
            0
        }
    });
    // SAFETY: as above.
    unsafe { std::mem::transmute(bytes) }
}

fn judge(test: &Test, call: impl FnOnce(&[DataValue]) -> Vec<DataValue>) -> Verdict {
    if let RunCommand::Print(invocation) = &test.command {
        let results = call(&invocation.args);
        return Verdict::Printed(format!("{invocation} -> {}", DisplayDataValues(&results)));
    }
    match test.command.run(|_, args| Ok(call(args))) {
        Ok(()) => Verdict::Passed,
        Err(message) => Verdict::Failed(test.place.error(&message).to_string()),
    }
}

/// Defines a function that calls `callee` with the values in an array of slots, and leaves the
/// results there.
fn trampoline(module: &mut JITModule, callee: FuncId, signature: &Signature) -> Result<FuncId> {
    let mut context = module.make_context();
    let pointer = module.target_config().pointer_type();
    context.func.signature.params.push(AbiParam::new(pointer));
    let id = module.declare_anonymous_function(&context.func.signature)?;
    let callee = module.declare_func_in_func(callee, &mut context.func);

    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let block = builder.create_block();
    builder.append_block_params_for_function_params(block);
    builder.switch_to_block(block);
    let (slots, flags) = (builder.block_params(block)[0], MemFlagsData::new());
    let offsets = || (0..).step_by(size_of::<Slot>());
    let params = signature.params.iter().zip(offsets());
    let args: Vec<_> = params
        .map(|(param, at)| builder.ins().load(param.value_type, flags, slots, at))
        .collect();
    let call = builder.ins().call(callee, &args);
    for (result, at) in builder
        .inst_results(call)
        .to_vec()
        .into_iter()
        .zip(offsets())
    {
        builder.ins().store(flags, result, slots, at);
    }
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());
    module.define_function(id, &mut context)?;
    Ok(id)
}
