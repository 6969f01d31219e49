//! Tests of the pipeline builder, native math and argument removal, as their users meet them.
//! They need clang-22 and opt-22, and llvmlite; `scripts/test-llvm` installs these.

mod support;

mod opt {
    mod command;
    mod large;
    mod library;
    mod native_math;
    mod oracles;
    mod pipeline;
    mod plugin;
    mod remove_args;
    mod remove_args_kernels;
}
