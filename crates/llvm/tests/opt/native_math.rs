//! Native math, on OpenCL C that clang compiled and on the IR that trips simpler versions of it.

use crate::support::*;

pub const SOURCE: &str = include_str!("inputs/math.cl");

const SIN: &str = "_Z3sinf";
const SIN2: &str = "_Z3sinDv2_f";
const NATIVE_SIN: &str = "_Z10native_sinf";
const SQRT: &str = "_Z4sqrtf";
const HYPOT: &str = "_Z5hypotff";
const USERS_COS: &str = "_Z3cosf";

/// A definition tagged as a library builtin.
fn builtin(signature: &str, body: &str) -> String {
    format!("define {signature} noinline !clspv_libclc_builtin !{{}} {{\n{body}\n}}\n")
}

/// A builtin from `float` to `float` that returns what `callee` does.
fn forwarder(name: &str, callee: &str) -> String {
    let body = format!("%y = call float @{callee}(float %x)\nret float %y");
    builtin(&format!("float @{name}(float %x)"), &body)
}

#[test]
fn the_selected_builtins_lose_their_bodies() {
    let ir = opencl_to_ir(SOURCE, "spir64", UNOPTIMISED);
    let vload = "_Z6vload4mPU3AS1Kf";
    for (pass, expected) in [
        (
            "native-math<all>",
            &[SIN, SIN2, NATIVE_SIN, SQRT, vload][..],
        ),
        ("native-math<sin;cos>", &[SIN, SIN2]),
        ("native-math<native_sin>", &[NATIVE_SIN]),
        ("native-math< sqrt ; vload8 >", &[SQRT, vload]),
        ("native-math", &[]),
    ] {
        let result = run_passes(&ir, pass);
        let all = [SIN, SIN2, NATIVE_SIN, SQRT, vload, HYPOT, USERS_COS].into_iter();
        let dropped: Vec<_> = all
            .filter(|name| find_definition(&result, name).is_none())
            .collect();
        assert_eq!(dropped, expected, "{pass}");
    }
}

#[test]
fn builtins_that_stay_are_flattened_on_every_target_and_level() {
    for target in KERNEL_TARGETS {
        // At -O0 every function is also `optnone`.
        for flags in [UNOPTIMISED, "-O0 -g", "-O2 -g"] {
            let result = run_passes(&opencl_to_ir(SOURCE, target, flags), "native-math<sqrt>");
            assert_lacks(definition(&result, HYPOT), "__clc_");
            assert_has(definition(&result, HYPOT), SQRT);
            assert_lacks(definition(&result, SIN2), SIN);
            assert_lacks(definition(&result, SIN2), "__clc_");
            assert_lacks(attributes(&result, HYPOT), "noinline");
            assert_has(attributes(&result, USERS_COS), "noinline");
            assert_has(definition(&result, "__clang_ocl_kern_imp_wave"), HYPOT);
        }
    }
}

#[test]
fn a_second_run_changes_nothing() {
    let once = run_passes(&opencl_to_ir(SOURCE, X86, "-O0 -g"), "native-math<sin>");
    assert_same(
        &run_passes(&once, "native-math<sin>"),
        &transform(&once, ""),
        "second run",
    );
}

#[test]
fn the_kernel_runs_before_and_after() {
    let ir = opencl_to_ir(SOURCE, X86, UNOPTIMISED);
    let run = |ir: &str| execute(ir, include_str!("inputs/math_host.c"), "");
    let by_library = "0.000 0.000 42.000 0.842 5.000 42.000 0.933 10.000 42.000 ";
    let by_host = "0.000 0.000 42.000 0.841 5.000 42.000 0.909 10.000 42.000 ";
    assert_eq!(run(&ir), by_library);
    assert_eq!(run(&run_passes(&ir, "native-math")), by_library);
    assert_eq!(run(&run_passes(&ir, "native-math<sqrt>")), by_library);
    assert_eq!(run(&run_passes(&ir, "native-math<all>")), by_host);
    assert_eq!(
        run(&transform(&ir, "-O2 --passes 'native-math<all>'")),
        by_host
    );
}

#[test]
fn bad_names_are_refused() {
    for name in [
        "cbrt",
        "erf",
        "hypot",
        "tgamma",
        "lgamma",
        "remquo",
        "modf",
        "rootn",
        "half_recip",
    ] {
        let message = format!("native-math: the builtin `{name}` has no native form");
        assert_passes_refused("", &format!("native-math<sin;{name}>"), &message);
    }
    assert_passes_refused("", "native-math<all;native_divide>", "has no native form");
    assert_passes_refused(
        "",
        "native-math<sqrtt>",
        "unknown builtin `sqrtt`; did you mean `sqrt`?",
    );
}

#[test]
fn a_dropped_builtin_leaves_its_comdat_and_its_linkage() {
    let ir = "$sin = comdat any
        define linkonce_odr float @sin(float %x) comdat !clspv_libclc_builtin !{} { ret float %x }\n"
        .to_owned()
        + &builtin("internal float @__clc_cos(float %x)", "ret float %x");
    let result = run_passes(&ir, "native-math<all>");
    assert_has(&result, "declare float @sin(float)\n");
    assert_has(&result, "float @__clc_cos(float)");
    assert_lacks(&result, "define");
}

#[test]
fn a_body_that_an_alias_needs_is_not_dropped() {
    let ir =
        builtin("float @sin(float %x)", "ret float %x") + "@other = alias float (float), ptr @sin";
    assert_passes_refused(&ir, "native-math<all>", "the alias `other` needs it");
}

#[test]
fn recursion_ends_with_a_warning() {
    let ir = forwarder("erf", "even") + &forwarder("even", "odd") + &forwarder("odd", "even");
    let ir = ir + &forwarder("itself", "itself");
    let (result, warnings) = transform_and_warn(&ir, "--passes native-math");
    assert_has(definition(&result, "even"), "call float @even(");
    assert_lacks(&result, "call float @odd(");
    assert_has(
        &warnings,
        "<stdin>: warning: the builtin `even` is not inlined into `erf`: recursive",
    );
    assert_has(&warnings, "`itself` is not inlined into `itself`");
    assert_eq!(warnings.lines().count(), 2);
}

#[test]
fn a_warning_names_the_line_of_the_call() {
    let source = "__attribute__((clspv_libclc_builtin)) int walk(int n) {
        return n < 2 ? n : walk(n - 1) + walk(n - 2); }";
    let ir = opencl_to_ir(source, "spir64", "-O0 -g");
    assert_has(
        &transform_and_warn(&ir, "--passes native-math").1,
        "<stdin>:2: warning: ",
    );
}

#[test]
fn a_builtin_passed_as_an_argument_is_not_a_call() {
    let ir = builtin("float @erf(float %x)", "ret float 1.0")
        + &builtin("void @cbrt()", "call void @sink(ptr @erf)\nret void")
        + "declare void @sink(ptr)";
    assert_has(&run_passes(&ir, "native-math"), "call void @sink(ptr @erf)");
}

#[test]
fn calls_that_inlining_exposes_are_inlined_too() {
    let ir = builtin("float @erf()", "ret float 1.0")
        + &builtin("float @apply(ptr %f)", "%y = call float %f()\nret float %y")
        + &builtin(
            "float @cbrt()",
            "%y = call float @apply(ptr @erf)\nret float %y",
        );
    assert_has(
        definition(&run_passes(&ir, "native-math"), "cbrt"),
        "ret float 1.0",
    );

    let ir = builtin("void @apply(ptr %f)", "call void %f(ptr %f)\nret void")
        + &builtin("void @endless()", "call void @apply(ptr @apply)\nret void");
    assert_has(
        &transform_and_warn(&ir, "--passes native-math").1,
        "keeps exposing new calls",
    );
}

#[test]
fn a_builtin_that_llvm_cannot_inline_stays_with_a_warning() {
    let start = "%list = alloca ptr\ncall void @llvm.va_start(ptr %list)\nret void";
    let ir = builtin("void @printf(...)", start)
        + &builtin("void @erf()", "call void (...) @printf()\nret void");
    let (result, warnings) = transform_and_warn(&ir, "--passes native-math");
    assert_has(definition(&result, "erf"), "@printf()");
    assert_has(&warnings, "the builtin `printf` is not inlined into `erf`");
}

#[test]
fn a_call_without_a_location_is_inlined_into_debug_info() {
    let ir = builtin("void @middle()", "call void @user()\nret void")
        + r#"
        define void @user() !dbg !3 { ret void }
        define void @erf() !clspv_libclc_builtin !{} !dbg !4 {
          call void @middle()
          ret void
        }
        !llvm.dbg.cu = !{!1}
        !llvm.module.flags = !{!0}
        !0 = !{i32 2, !"Debug Info Version", i32 3}
        !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2)
        !2 = !DIFile(filename: "a.c", directory: "")
        !3 = distinct !DISubprogram(name: "user", unit: !1, spFlags: DISPFlagDefinition)
        !4 = distinct !DISubprogram(name: "erf", unit: !1, spFlags: DISPFlagDefinition)"#;
    assert_has(
        definition(&run_passes(&ir, "native-math"), "erf"),
        "call void @user(), !dbg",
    );
}

#[test]
fn exponential_growth_is_refused() {
    let twice = |level: usize| {
        let call = format!("call void @level{}()\n", level + 1);
        builtin(
            &format!("void @level{level}()"),
            &(call.repeat(2) + "ret void"),
        )
    };
    let ir = (0..80).map(twice).collect::<String>() + "declare void @level80()";
    assert_passes_refused(
        &ir,
        "native-math",
        "passes the limit of 4000000 new instructions",
    );
}
