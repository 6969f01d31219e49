//! Builds a function with Cranelift, compiles it through tracera, shows its traces and runs it.
//!
//!     cargo run --release --example jit

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, InstBuilder, types::I64};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

/// How many steps of "halve it if even, else triple it and add one" lead from `n` to 1.
fn build_collatz(builder: &mut FunctionBuilder<'_>) {
    let [entry, head, body, even, odd, exit] = [(); 6].map(|()| builder.create_block());
    let (n, steps) = (builder.declare_var(I64), builder.declare_var(I64));

    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let [zero, one, three] = [0, 1, 3].map(|constant| builder.ins().iconst(I64, constant));
    builder.def_var(n, builder.block_params(entry)[0]);
    builder.def_var(steps, zero);
    builder.ins().jump(head, &[]);

    builder.switch_to_block(head);
    let (value, count) = (builder.use_var(n), builder.use_var(steps));
    let done = builder
        .ins()
        .icmp(IntCC::UnsignedLessThanOrEqual, value, one);
    builder.ins().brif(done, exit, &[], body, &[]);

    builder.switch_to_block(body);
    let next_count = builder.ins().iadd(count, one);
    builder.def_var(steps, next_count);
    let is_odd = builder.ins().band(value, one);
    builder.ins().brif(is_odd, odd, &[], even, &[]);

    builder.switch_to_block(even);
    let half = builder.ins().ushr(value, one);
    builder.def_var(n, half);
    builder.ins().jump(head, &[]);

    builder.switch_to_block(odd);
    let triple = builder.ins().imul(value, three);
    let next = builder.ins().iadd(triple, one);
    builder.def_var(n, next);
    builder.ins().jump(head, &[]);

    builder.switch_to_block(exit);
    builder.ins().return_(&[count]);
    builder.seal_all_blocks();
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The only line that a Cranelift user adds, besides the `[patch]` in Cargo.toml.
    tracera::cranelift::install("TraceBuilding=BiDirectional".parse()?);

    let mut module = JITModule::new(JITBuilder::new(default_libcall_names())?);
    let mut context = module.make_context();
    context.func.signature.params.push(AbiParam::new(I64));
    context.func.signature.returns.push(AbiParam::new(I64));
    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    build_collatz(&mut builder);
    builder.finalize(module.target_config());

    let id = module.declare_anonymous_function(&context.func.signature)?;
    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;

    // Cranelift numbers the blocks anew when it lowers a function.
    tracera::cranelift::with_allocator(|allocator| {
        for trace in allocator.traces().iter() {
            let blocks: Vec<_> = trace.blocks().iter().map(|block| block.index()).collect();
            let (index, frequency) = (trace.index(), trace.max_frequency());
            let strategy = allocator.strategies()[index];
            println!(
                "trace {index}: blocks {blocks:?}, frequency up to {frequency:.1}, {strategy}"
            );
        }
    });
    let totals = tracera::cranelift::totals();
    println!("{totals}");
    assert_eq!(totals.functions, 1, "tracera allocated the function");

    let code = module.get_finalized_function(id);
    // SAFETY: the function has this signature and the host's calling convention.
    let collatz = unsafe { std::mem::transmute::<*const u8, extern "C" fn(u64) -> u64>(code) };
    println!("collatz(27) = {}", collatz(27));
    assert_eq!([1, 6, 27].map(|n| collatz(n)), [0, 8, 111]);
    Ok(())
}
