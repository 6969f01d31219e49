//! Argument removal on programs that clang compiled.

use std::fmt::Write;

use crate::support::*;

pub const SOURCE: &str = include_str!("inputs/kernels.cl");

const BY_MASK: &str = "remove-args<kernel=scale;keep=101>,remove-args<kernel=blend;keep=01010101>";

#[test]
fn kernels_lose_their_arguments_on_every_target_and_level() {
    for target in KERNEL_TARGETS {
        for flags in [UNOPTIMISED, "-O0 -g", "-O2 -g"] {
            let before = transform(&opencl_to_ir(SOURCE, target, flags), "");
            let after = run_passes(&before, BY_MASK);
            assert_eq!(
                parameters(&after, "scale"),
                "data factor",
                "{target} {flags}"
            );
            assert_eq!(parameters(&after, "blend"), "out in weight offset");
            check_scale(&before, &after);
            assert_eq!(
                attachment(&after, "blend", "dbg").is_some(),
                flags.contains("-g")
            );
            assert_same(&run_passes(&before, "remove-args"), &after, "with no mask");
            // The back end is a second judge of the result.
            if target != "spir64" && flags == "-O2 -g" {
                assert_has(&succeed(&mut command("llc-22", ""), &after).0, "blend");
            }
        }
    }
}

fn check_scale(before: &str, after: &str) {
    let start = |ir| header(ir, "scale").split_once("%data").unwrap().0;
    assert_eq!(start(after), start(before));
    assert_eq!(attributes(after, "scale"), attributes(before, "scale"));
    for (key, node) in [
        ("kernel_arg_addr_space", "!{i32 1, i32 0}"),
        ("kernel_arg_access_qual", r#"!{!"none", !"none"}"#),
        ("kernel_arg_type", r#"!{!"float*", !"float"}"#),
        ("kernel_arg_base_type", r#"!{!"float*", !"float"}"#),
        ("kernel_arg_type_qual", r#"!{!"", !""}"#),
        ("kernel_arg_name", r#"!{!"data", !"factor"}"#),
        ("reqd_work_group_size", "!{i32 4, i32 2, i32 1}"),
        ("tracera.arg_usage", "!{i32 1, i32 0, i32 1}"),
    ] {
        assert_eq!(attachment(after, "scale", key), Some(node), "{key}");
    }
    // Other modules call the twin, so it keeps its signature, and the lists it shared.
    let twin = "__clang_ocl_kern_imp_scale";
    assert_eq!(parameters(after, twin), "data spare factor");
    let names = attachment(after, twin, "kernel_arg_name");
    assert_eq!(names, Some(r#"!{!"data", !"spare", !"factor"}"#));
    assert_eq!(attachment(after, "busy", "tracera.arg_usage"), None);
}

#[test]
fn debug_records_of_a_removed_argument_hold_poison() {
    let after = run_passes(&opencl_to_ir(SOURCE, "spir64", "-O2 -g"), BY_MASK);
    assert_has(
        definition(&after, "scale"),
        "#dbg_value(ptr addrspace(2) poison,",
    );
    assert_has(definition(&after, "scale"), "#dbg_value(float %factor,");
    assert_has(
        attachment(&after, "scale", "dbg").unwrap(),
        "name: \"scale\"",
    );
}

#[test]
fn the_x86_kernels_run_before_and_after() {
    let host = include_str!("inputs/kernels_host.c");
    let expected = "10 12 20 17 30 22 ";
    for flags in [UNOPTIMISED, "-O0 -g", "-O2"] {
        let before = opencl_to_ir(SOURCE, X86, flags);
        assert_eq!(execute(&before, host, ""), expected);
        let after = run_passes(&before, BY_MASK);
        assert_eq!(execute(&after, host, "-DREMOVED"), expected);
        assert_eq!(
            execute(&transform(&after, "-O2"), host, "-DREMOVED"),
            expected
        );
    }
}

#[test]
fn unused_structs_are_found_in_unoptimised_kernels() {
    let source = "
        typedef struct { int a, b; } Small;
        typedef struct { int numbers[40]; } Big;
        kernel void k(Small small, Big big, Small pair, Big table, float2 v, global int *out) {
          *out = pair.b + table.numbers[39];
        }";
    for target in KERNEL_TARGETS {
        let after = run_passes(&opencl_to_ir(source, target, UNOPTIMISED), "remove-args");
        let names = attachment(&after, "k", "kernel_arg_name");
        assert_eq!(names, Some(r#"!{!"pair", !"table", !"out"}"#), "{target}");
        if target == X86 {
            let driver = r#"
                declare i32 @printf(ptr, ...)
                @pair = constant [2 x i32] [i32 1, i32 2]
                @format = constant [3 x i8] c"%d\00"
                define i32 @main() {
                  %table = alloca [40 x i32]
                  %last = getelementptr i32, ptr %table, i64 39
                  store i32 40, ptr %last
                  call void @k(ptr byval([2 x i32]) @pair, ptr byval([40 x i32]) %table, ptr %last)
                  %sum = load i32, ptr %last
                  call i32 (ptr, ...) @printf(ptr @format, i32 %sum)
                  ret i32 0
                }"#;
            // IR may not call a kernel, and on x86 the convention means nothing else.
            assert_eq!(
                execute(&(after.replace("spir_kernel", "") + driver), "", ""),
                "42"
            );
        }
    }
}

#[test]
fn a_use_inside_the_twin_counts() {
    let ir = opencl_to_ir(SOURCE, "spir64", UNOPTIMISED);
    let pass = "remove-args<kernel=scale;keep=110>";
    assert_passes_refused(
        &ir,
        pass,
        "kernel `scale`: the mask drops argument 3 of 3, but it is used",
    );
    assert_passes_refused(&ir, pass, "in `__clang_ocl_kern_imp_scale`");
}

/// Random C functions that use, ignore or pass on their parameters, with the parameters that matter.
fn random_program(random: &mut Random) -> (String, Vec<Vec<bool>>) {
    let mut source = "int printf(const char *, ...);\n".to_owned();
    let (mut used, mut main): (Vec<Vec<bool>>, _) = (Vec::new(), String::new());
    for function in 0..30 {
        let count = 1 + random.below(6);
        let mut matters = vec![false; count];
        let list: Vec<_> = (0..count)
            .map(|index| format!("unsigned p{index}"))
            .collect();
        write!(
            source,
            "unsigned f{function}({}) {{ unsigned r = 1;",
            list.join(",")
        )
        .unwrap();
        for _ in 0..random.below(5) {
            let p = random.below(count);
            let kind = random.below(if function == 0 { 3 } else { 6 });
            matters[p] |= kind < 2;
            source += &match kind {
                0 => format!("r = r * 31 + p{p};"),
                1 => format!("if (p{p} & 2) r++;"),
                2 => format!("{{ unsigned ignored = 7 / (p{p} | 1); ignored++; }}"),
                _ => {
                    let callee = random.below(function);
                    let arguments = used[callee].iter().map(|&needed| {
                        let p = random.below(count);
                        matters[p] |= needed;
                        format!("p{p} + 1")
                    });
                    format!(
                        "r ^= f{callee}({});",
                        arguments.collect::<Vec<_>>().join(",")
                    )
                }
            };
        }
        source += "return r; }\n";
        let values: Vec<_> = (0..count).map(|_| random.below(1000).to_string()).collect();
        write!(main, "printf(\"%u \", f{function}({}));", values.join(",")).unwrap();
        used.push(matters);
    }
    (format!("{source}int main(void) {{ {main} }}"), used)
}

#[test]
fn random_programs_lose_exactly_the_arguments_that_do_not_matter() {
    for seed in 1..=6 {
        let random = &mut Random(0x9e37_79b9 * seed);
        let (source, used) = random_program(random);
        let before = c_to_ir(&source, &format!("{UNOPTIMISED} -g"));
        // Leave some functions alone, so that their callers have to pass poison.
        let chosen: Vec<_> = (0..used.len())
            .rev()
            .filter(|_| random.below(4) > 0)
            .collect();
        let passes: Vec<_> = chosen
            .iter()
            .map(|f| format!("remove-args<kernel=f{f}>"))
            .collect();
        let after = run_passes(&before, &passes.join(","));
        for function in chosen {
            let kept = (0..used[function].len()).filter(|&index| used[function][index]);
            let expected: Vec<_> = kept.map(|index| format!("p{index}")).collect();
            assert_eq!(
                parameters(&after, &format!("f{function}")),
                expected.join(" "),
                "{source}"
            );
        }
        let output = execute(&before, "", "");
        assert_eq!(execute(&after, "", ""), output, "{source}");
        assert_eq!(execute(&after, "", "-O2"), output, "{source}");
    }
}
