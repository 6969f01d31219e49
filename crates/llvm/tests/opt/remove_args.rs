//! Argument removal, case by case.

use crate::support::*;

/// A kernel that ignores `%b`.
const KERNEL: &str = "
define spir_kernel void @k(ptr %a, i32 %b, i32 %c) {
  store i32 %c, ptr %a
  ret void
}\n";

const DROP_B: &str = "remove-args<kernel=k;keep=101>";

fn with_attachments(attachments: &str) -> String {
    KERNEL.replace(") {", &format!(") {attachments} {{"))
}

#[test]
fn all_else_about_the_function_stays() {
    let text = |spare: &str, usage: &str| {
        format!(
            r#"$group = comdat any
            @llvm.used = appending global [2 x ptr] [ptr @first, ptr @k], section "llvm.metadata"
            define void @first() {{ ret void }}
            define weak_odr dso_local protected fastcc noundef signext i8
                @k(ptr noalias align 16 %a, {spare} i8 signext %c) unnamed_addr nounwind "x"="y"
                section "kernels" partition "p" comdat($group) align 64 gc "shadow-stack"
                prefix i32 1 prologue i8 2 personality ptr @last !three !{{i8 1, i8 2, i8 3}} {usage} {{
              store i8 %c, ptr %a
              ret i8 %c
            }}
            define void @last() {{ ret void }}"#
        )
    };
    let expected = transform(&text("", "!tracera.arg_usage !{i32 1, i32 0, i32 1}"), "");
    assert_same(
        &run_passes(&text("i16 zeroext %b,", ""), DROP_B),
        &expected,
        "properties",
    );
}

#[test]
fn lists_are_filtered_by_name_and_keys_are_erased() {
    let lists = [
        "buffer_location",
        "runtime_aligned",
        "exclusive_ptr",
        "of_a_vendor",
    ];
    let others = [
        "work_group_size_hint",
        "sycl.kernel.promote",
        "sycl.kernel.constants",
        "gone",
    ];
    let keys = lists.map(|list| format!("!kernel_arg_{list} !0")).join(" ");
    let ir = with_attachments(&format!("{keys} !{} !0", others.join(" !0 !")));
    let ir = ir + "!0 = !{null, i32 2, !\"three\"}";
    let result = run_passes(
        &ir,
        "remove-args<kernel=k;keep=101;erase=sycl.kernel.*;erase=gone>",
    );
    for list in lists {
        let node = attachment(&result, "k", &format!("kernel_arg_{list}"));
        assert_eq!(node, Some("!{null, !\"three\"}"));
    }
    let remaining = others.map(|key| attachment(&result, "k", key));
    assert_eq!(
        remaining,
        [Some("!{null, i32 2, !\"three\"}"), None, None, None]
    );
}

#[test]
fn the_lists_of_spirv_and_of_spir_1_2_are_filtered() {
    let ir = r#"
        define void @k(ptr %unused, ptr %out) !spirv.ParameterDecorations !{!{!{i32 38, i32 6}}, !{}} {
          store i32 1, ptr %out
          ret void
        }
        !opencl.kernels = !{!0}
        !0 = !{ptr @k, !{!"kernel_arg_type", !"int", !"int*"}, !{!"vec_type_hint", i32 7, i32 8}}"#;
    let result = run_passes(ir, "remove-args");
    let decorations = attachment(&result, "k", "spirv.ParameterDecorations").unwrap();
    assert_eq!(item(&result, &decorations[2..decorations.len() - 1]), "!{}");
    assert_has(&result, r#"!{!"kernel_arg_type", !"int*"}"#);
    assert_has(&result, r#"!{!"vec_type_hint", i32 7, i32 8}"#);
}

#[test]
fn one_argument_or_none_may_remain() {
    let ir = "define void @k(i32 %a, i32 %b) !kernel_arg_addr_space !{i32 7, i32 8} { ret void }";
    let one = run_passes(ir, "remove-args<kernel=k;keep=01>");
    assert_eq!(
        attachment(&one, "k", "kernel_arg_addr_space"),
        Some("!{i32 8}")
    );
    let none = run_passes(
        &one,
        "remove-args<kernel=k;keep=0>,remove-args<kernel=k;keep=>",
    );
    assert_eq!(attachment(&none, "k", "kernel_arg_addr_space"), Some("!{}"));
    assert_eq!(
        attachment(&none, "k", "tracera.arg_usage"),
        Some("!{i32 0, i32 0}")
    );
}

#[test]
fn a_new_mask_is_folded_into_the_usage_mask() {
    let ir = with_attachments("!tracera.arg_usage !{i32 0, i32 17, i32 32, i32 17, i32 1}");
    let result = run_passes(&ir, "remove-args<kernel=k;usage=33:32:1>");
    assert_eq!(parameters(&result, "k"), "a c");
    let usage = attachment(&result, "k", "tracera.arg_usage");
    assert_eq!(usage, Some("!{i32 0, i32 49, i32 32, i32 32, i32 1}"));
}

#[test]
fn annotations_follow_the_kernel_and_its_arguments() {
    for list in ["nvvm.annotations", "amdgcn.annotations"] {
        let ir = KERNEL.replace("spir_kernel ", "")
            + &format!(
                r#"!{list} = !{{!0, !1, !2}}
                !0 = !{{ptr @k, !"kernel", i32 1}}
                !1 = !{{ptr @k, !"rdoimage", i32 1}}
                !2 = !{{ptr @k, !"wroimage", i32 0, !"sampler", i32 2, !"other", i32 2}}"#
            );
        let result = run_passes(&ir, "remove-args");
        assert_eq!(parameters(&result, "k"), "a c");
        assert_has(
            &result,
            r#"!{ptr @k, !"wroimage", i32 0, !"sampler", i32 1, !"other", i32 2}"#,
        );
        assert_lacks(&result, "rdoimage");
        // LLVM's reader turns NVIDIA's mark into a calling convention.
        let mark = if list == "nvvm.annotations" {
            "ptx_kernel"
        } else {
            "!{ptr @k, !\"kernel\""
        };
        assert_has(&result, mark);
    }
}

#[test]
fn calls_and_invokes_are_rewritten_with_their_variadic_arguments() {
    let text = |parameter: &str, argument: &str, kind: &str, usage: &str| {
        format!(
            r#"define float @k({parameter} float %b, ...) {usage} {{ ret float %b }}
            define float @caller() personality ptr null {{
              %x = tail call nnan noundef float ({kind} float, ...) @k({argument} float inreg 2.0,
                  i8 signext 3) cold [ "tag"(i32 4) ], !note !{{}}
              %y = invoke float ({kind} float, ...) @k({argument} float %x) to label %ok unwind label %bad
            ok:
              ret float %y
            bad:
              %pad = landingpad i8 cleanup
              ret float 0.0
            }}"#
        )
    };
    let result = run_passes(
        &text("i16 %a,", "i16 zeroext 1,", "i16,", ""),
        "remove-args<kernel=k>",
    );
    let expected = transform(&text("", "", "", "!tracera.arg_usage !{i32 0, i32 1}"), "");
    assert_same(&result, &expected, "callers");
}

#[test]
fn an_argument_that_only_goes_round_a_recursion_is_unused() {
    let ir = "define void @k(i32 %spare, i1 %again) {
          br i1 %again, label %more, label %done
        more:
          %next = add i32 %spare, 1
          call void @helper(i32 noundef %next)
          br label %done
        done:
          ret void
        }
        define void @helper(i32 noundef %passed) {
          call void @k(i32 %passed, i1 false)
          ret void
        }";
    let result = run_passes(ir, "remove-args<kernel=k>");
    assert_eq!(parameters(&result, "k"), "again");
    assert_has(&result, "call void @helper(i32 poison)");
    assert_has(&result, "define void @helper(i32 %passed)");
    assert_has(&result, "@k(i1 false)");
}

#[test]
fn whatever_could_be_observed_is_a_use() {
    let callees = "declare void @unknown(ptr)
        define weak void @replaceable(ptr %p) { ret void }
        define i32 @reads(ptr byval(i32) %p) {
          %x = load i32, ptr %p
          ret i32 %x
        }
        define ptr @echo(ptr returned %p) { unreachable }
        @global = global i32 0
        define void @variadic(...) { ret void }";
    for body in [
        "call void @unknown(ptr %p)",
        "call void @replaceable(ptr %p)",
        "call i32 @reads(ptr byval(i32) %p)",
        "call ptr @echo(ptr %p)",
        "call void @llvm.memcpy(ptr @global, ptr %p, i64 4, i1 false)",
        "call void @llvm.memcpy(ptr %p, ptr @global, i64 4, i1 false)",
        "%slot = alloca i32\ncall void @llvm.memcpy(ptr %slot, ptr %p, i64 4, i1 true)",
        "%slot = alloca ptr\nstore ptr %p, ptr %slot\ncall i32 @reads(ptr byval(i32) %slot)",
        "%slot = alloca ptr\nstore ptr %p, ptr %slot
         call void @llvm.memcpy(ptr @global, ptr %slot, i64 4, i1 false)",
        "%slot = alloca ptr\nstore ptr %p, ptr %slot
         %half = getelementptr i8, ptr %slot, i64 4\n%x = load i32, ptr %half\nstore i32 %x, ptr @global",
        "call void (...) @variadic(ptr %p)",
        "call void (...) @variadic() [ \"tag\"(ptr %p) ]",
        "call void %p()",
        "store i8 0, ptr %p",
        "%x = load volatile i8, ptr %p",
        "%slot = alloca ptr\nstore volatile ptr %p, ptr %slot",
        "%slot = alloca ptr\nstore ptr %p, ptr %slot\ncall void @unknown(ptr %slot)",
        "%slot = alloca ptr\nstore ptr %p, ptr %slot\n%x = load volatile ptr, ptr %slot",
    ] {
        let ir = format!("define void @k(ptr %p) {{\n{body}\nret void\n}}\n{callees}");
        assert_eq!(
            parameters(&run_passes(&ir, "remove-args<kernel=k>"), "k"),
            "p",
            "{body}"
        );
        assert_passes_refused(&ir, "remove-args<kernel=k;keep=0>", "but it is used");
    }
    let naked = "define void @k(i32 %x) naked { unreachable }";
    assert_passes_refused(
        naked,
        "remove-args<kernel=k;keep=0>",
        "calling convention needs it",
    );
}

#[test]
fn hints_that_count_arguments_are_dropped() {
    let ir = "define ptr @k(i64 %a, i64 %size) allocsize(1) nounwind { ret ptr null }
        define ptr @caller() {
          %p = call ptr @k(i64 1, i64 2) allocsize(1)
          ret ptr %p
        }";
    let result = run_passes(ir, "remove-args<kernel=k;keep=01>");
    assert_lacks(&result, "allocsize");
    assert_has(attributes(&result, "k"), "nounwind");
}

#[test]
fn a_kernel_with_unknown_callers_is_refused_or_skipped() {
    let function = |body: &str| {
        format!("define spir_kernel void @f(ptr %a, i32 %b, i32 %c) {{\n{body}\nret void\n}}")
    };
    for (rest, message) in [
        (
            "@table = global [1 x ptr] [ptr @k]".to_owned(),
            "`table` holds its address",
        ),
        (
            "@other = alias void (), ptr @k".to_owned(),
            "`other` holds its address",
        ),
        (function("store ptr @k, ptr %a"), "`f` takes its address"),
        (
            function("call void @k(ptr @k, i32 1, i32 2)"),
            "`f` takes its address",
        ),
        (function("call void @k()"), "calls it with another type"),
    ] {
        let ir = KERNEL.replace("spir_kernel ", "ptx_kernel ") + &rest;
        assert_passes_refused(&ir, DROP_B, message);
        let (result, warnings) = transform_and_warn(&ir, "--passes remove-args");
        assert_eq!(parameters(&result, "k"), "a b c");
        assert_has(&warnings, "warning: kernel `k` is left as it is");
    }
    let ir = "define void @k(i32 %x) { ret void }
        define void @f(i32 %x) {
          musttail call void @k(i32 0)
          ret void
        }";
    assert_passes_refused(ir, "remove-args<kernel=k>", "`f` calls it with musttail");
    assert_passes_refused(ir, "remove-args<kernel=f>", "it makes a musttail call");
}

#[test]
fn bad_parameters_are_refused() {
    let ir = format!("{KERNEL}declare void @elsewhere(i32)");
    for (parameters, message) in [
        (
            "kernel=k;keep=10",
            "kernel `k`: the mask has 2 entries, but it has 3 arguments",
        ),
        ("kernel=k;keep=1011", "the mask has 4 entries"),
        (
            "kernel=k;keep=100",
            "argument 3 of 3, but it is used: it reaches `store i32 %c",
        ),
        ("kernel=k;keep=1x1", "holds `x`"),
        ("kernel=k;usage=1:2:1", "holds `2`"),
        ("kernel=k;keep=101;usage=1:0:1", "more than one mask"),
        ("kernel=k;kernel=k", "more than one kernel"),
        ("keep=101", "a mask needs `kernel=NAME`"),
        ("kernel=K", "no kernel `K`; did you mean `k`?"),
        ("kernel=", "no kernel ``"),
        ("kernel=elsewhere", "only declared"),
        ("kernal=k", "did you mean `kernel`?"),
        ("k", "expected NAME=VALUE"),
        ("erase=*", "include `dbg`"),
        ("erase=", "is empty"),
    ] {
        assert_passes_refused(&ir, &format!("remove-args<{parameters}>"), message);
    }
}

#[test]
fn metadata_that_disagrees_with_the_kernel_is_refused() {
    for (attachment, message) in [
        (
            "!kernel_arg_name !{!\"a\"}",
            "its !kernel_arg_name has 1 entries, but it has 3",
        ),
        (
            "!tracera.arg_usage !{i32 1, i32 0, i32 1}",
            "marks 2 arguments as used, but it has 3",
        ),
        (
            "!tracera.arg_usage !{i32 1, null, !\"x\"}",
            "is not a sum of 1, 16 and 32",
        ),
    ] {
        assert_passes_refused(&with_attachments(attachment), DROP_B, message);
    }
}
