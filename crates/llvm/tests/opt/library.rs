//! The Rust interface: its reports, and that an error leaves the module as it was.

use tracera_llvm::inkwell::context::Context;
use tracera_llvm::inkwell::module::Module;
use tracera_llvm::{
    ArgUsage, Error, NativeMath, Pipeline, PipelineOptions, RemoveArgs, parse_module,
};

use super::pipeline::PROGRAM;
use super::{native_math, remove_args_kernels};
use crate::support::*;

fn parse<'ctx>(context: &'ctx Context, ir: &str) -> Module<'ctx> {
    parse_module(context, ir.as_bytes(), "<stdin>").unwrap()
}

#[test]
fn the_default_is_level_two_without_vectorisers() {
    let context = Context::create();
    let mut module = parse(&context, &PROGRAM);
    Pipeline::new(PipelineOptions::default())
        .unwrap()
        .run(&mut module)
        .unwrap();
    assert_same(&module.to_string(), &transform(&PROGRAM, "-O2"), "default");
}

#[test]
fn one_pipeline_serves_several_threads() {
    let pipeline = Pipeline::new("OptLevel=3 LoopVectorize=true".parse().unwrap()).unwrap();
    let expected = transform(&PROGRAM, "-O3 --loop-vectorize");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let context = Context::create();
                let module = pipeline.transform(parse(&context, &PROGRAM)).unwrap();
                assert_same(&module.to_string(), &expected, "thread");
            });
        }
    });
}

#[test]
fn the_function_pipeline_touches_one_function() {
    let context = Context::create();
    let (module, other) = (parse(&context, &PROGRAM), parse(&context, &PROGRAM));
    let pipeline = Pipeline::new(PipelineOptions::default()).unwrap();
    let mut functions = pipeline.function_pipeline(&module).unwrap();
    for name in ["sum", "sin", "sum"] {
        functions.run(module.get_function(name).unwrap()).unwrap();
    }
    assert_lacks(definition(&module.to_string(), "sum"), "alloca");
    assert_has(definition(&module.to_string(), "add4"), "alloca");

    let foreign = functions.run(other.get_function("sum").unwrap());
    assert_has(&foreign.unwrap_err().to_string(), "another module");
    let unfinished =
        module.add_function("unfinished", context.void_type().fn_type(&[], false), None);
    context.append_basic_block(unfinished, "entry");
    assert_has(
        &functions.run(unfinished).unwrap_err().to_string(),
        "does not have terminator",
    );
}

#[test]
fn a_module_that_does_not_verify_is_refused() {
    let context = Context::create();
    let mut module = context.create_module("draft");
    let function = module.add_function("f", context.void_type().fn_type(&[], false), None);
    context.append_basic_block(function, "entry");
    for error in [
        Pipeline::new(PipelineOptions::default())
            .unwrap()
            .run(&mut module)
            .unwrap_err(),
        NativeMath::all().run(&module).unwrap_err(),
        RemoveArgs::unused_of("f").run(&module).unwrap_err(),
    ] {
        assert!(matches!(error, Error::Invalid { name, .. } if name == "draft"));
    }
}

#[test]
fn bad_options_change_nothing() {
    let mut options = PipelineOptions::default();
    assert!(
        options
            .apply("OptLevel=3, DisableBuiltin=nonsense")
            .is_err()
    );
    assert_eq!(options, PipelineOptions::default());
    for (opt_level, size_level, message) in [(4, 0, "OptLevel is 4"), (2, 3, "SizeLevel is 3")] {
        (options.opt_level, options.size_level) = (opt_level, size_level);
        assert_has(
            &Pipeline::new(options.clone()).unwrap_err().to_string(),
            message,
        );
    }
}

#[test]
fn an_error_leaves_the_module_as_it_was() {
    let context = Context::create();
    let source = [native_math::SOURCE, remove_args_kernels::SOURCE].concat();
    let alias = "@other = alias float (float), ptr @_Z4sqrtf";
    let mut module = parse(
        &context,
        &(opencl_to_ir(&source, "spir64", UNOPTIMISED) + alias),
    );
    let before = module.to_string();

    assert!(NativeMath::all().run(&module).is_err());
    let drops_used = [ArgUsage::USED, ArgUsage::UNUSED, ArgUsage::UNUSED];
    let pass = RemoveArgs::masked("scale", drops_used).erase_metadata("kernel_arg_name");
    assert!(pass.run(&module).is_err());
    assert_same(&module.to_string(), &before, "passes");

    for list in [
        "sroa,native-math<cbrt>",
        "sroa,remove-args,remove-args<kernel=absent>",
    ] {
        let mut options = PipelineOptions::default();
        options.passes = Some(list.to_owned());
        let error = Pipeline::new(options)
            .unwrap()
            .run(&mut module)
            .unwrap_err();
        assert!(matches!(error, Error::Pass { .. }), "{error}");
        // A copy lists the predecessors of a block, in a comment, in another order.
        assert_same(
            &transform(&module.to_string(), ""),
            &transform(&before, ""),
            list,
        );
    }
}

#[test]
fn the_passes_report_what_they_did() {
    let context = Context::create();
    let module = parse(
        &context,
        &opencl_to_ir(native_math::SOURCE, "spir64", UNOPTIMISED),
    );
    let report = NativeMath::named(["sin"]).unwrap().run(&module).unwrap();
    assert_eq!(report.dropped, ["_Z3sinf", "_Z3sinDv2_f"]);
    assert_eq!((report.kept, report.inlined), (6, 4));

    let module = parse(
        &context,
        &opencl_to_ir(remove_args_kernels::SOURCE, "spir64", "-O2"),
    );
    let mask = [
        ArgUsage::USED | ArgUsage::PROMOTED_LOCAL,
        ArgUsage::PROMOTED_PRIVATE,
        ArgUsage::USED,
    ];
    let report = RemoveArgs::masked("scale", mask).run(&module).unwrap();
    assert_eq!(report.changed, [("scale".to_owned(), mask.to_vec())]);
    assert_eq!(
        ArgUsage::of_kernel(module.get_function("scale").unwrap()).unwrap(),
        mask
    );
    let report = RemoveArgs::unused_of_all_kernels().run(&module).unwrap();
    assert_eq!(report.changed.len(), 1);
    assert_eq!(report.changed[0].0, "blend");
}
