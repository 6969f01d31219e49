//! Each switch of the pipeline, shown by its effect on the IR.

use std::sync::LazyLock;

use crate::support::*;

pub const SOURCE: &str = include_str!("inputs/program.c");

pub static PROGRAM: LazyLock<String> =
    LazyLock::new(|| c_to_ir(SOURCE, &format!("--target={X86} {UNOPTIMISED}")));

#[test]
fn only_levels_above_zero_optimise() {
    for (arguments, optimised) in [("", false), ("-O0", false), ("-O1", true), ("-Oz", true)] {
        let ir = transform(&PROGRAM, arguments);
        assert_eq!(
            !definition(&ir, "sum").contains("alloca"),
            optimised,
            "{arguments}"
        );
    }
}

#[test]
fn the_levels_set_the_inlining_threshold() {
    let names = ["tiny", "small", "medium", "large", "huge"];
    for (level, expected) in [("z", 1), ("s", 2), ("1", 3), ("2", 3), ("3", 4)] {
        let ir = transform(&PROGRAM, &format!("-O{level}"));
        let is_inlined =
            |name: &&str| !definition(&ir, &format!("calls_{name}")).contains("call i32");
        let inlined: Vec<_> = names.into_iter().filter(is_inlined).collect();
        assert_eq!(inlined, names[..expected], "-O{level}");
    }
}

#[test]
fn the_inliner_reports_the_documented_thresholds() {
    // With a second block the callee gets no bonus, so the threshold is reported as it was set.
    let ir = "
        define void @callee(i1 %c, ptr %p) {
          br i1 %c, label %store, label %done
        store:
          store volatile i8 0, ptr %p
          br label %done
        done:
          ret void
        }
        define void @caller(i1 %c, ptr %p) {
          call void @callee(i1 %c, ptr %p)
          ret void
        }";
    for (level, threshold) in [("1", 225), ("2", 225), ("3", 275), ("s", 75), ("z", 25)] {
        let arguments = format!("-O{level} --llvm-option -pass-remarks=inline");
        assert_has(
            &transform_and_warn(ir, &arguments).1,
            &format!("threshold={threshold})"),
        );
    }
}

#[test]
fn each_vectoriser_runs_only_when_asked() {
    for (switches, loops, straight) in [
        ("", false, false),
        ("--loop-vectorize", true, false),
        ("--slp-vectorize", false, true),
        ("--loop-vectorize --slp-vectorize", true, true),
    ] {
        let ir = transform(&PROGRAM, &format!("-O2 {switches}"));
        assert_eq!(
            definition(&ir, "sum").contains("<4 x i32>"),
            loops,
            "{switches}"
        );
        assert_eq!(
            definition(&ir, "add4").contains("<4 x i32>"),
            straight,
            "{switches}"
        );
    }
}

#[test]
fn builtins_are_disabled_by_name_or_all_at_once() {
    for (switches, sin_stays, cos_stays, makes_memset) in [
        ("", false, false, true),
        ("--disable-builtin sin", true, false, true),
        (
            "--disable-builtin cos --disable-builtin memset",
            false,
            true,
            false,
        ),
        ("--no-builtins", true, true, false),
    ] {
        let ir = transform(&PROGRAM, &format!("-O2 {switches}"));
        let effects = [
            ("fold_sin", "@sin("),
            ("fold_cos", "@cos("),
            ("clear", "memset"),
        ]
        .map(|(function, call)| definition(&ir, function).contains(call));
        assert_eq!(effects, [sin_stays, cos_stays, makes_memset], "{switches}");
    }
}

#[test]
fn builtins_are_disabled_for_a_list_of_passes_too() {
    for (switch, folded) in [("", true), ("--no-builtins", false)] {
        let ir = transform(&PROGRAM, &format!("{switch} --passes instcombine"));
        assert_eq!(
            definition(&ir, "fold_sin").contains("ret double 0x"),
            folded
        );
    }
}

#[test]
fn the_target_says_which_library_functions_exist() {
    let source = "int printf(const char *, ...); void greet(void) { printf(\"hello\\n\"); }";
    for (target, call) in [(X86, "@puts("), ("nvptx64", "@printf(")] {
        let ir = format!("target triple = \"{target}\"\n")
            + &strip_target(&c_to_ir(source, UNOPTIMISED));
        assert_has(definition(&transform(&ir, "-O2"), "greet"), call);
    }
}

/// The module without its target, and without what its functions say of their processor.
fn strip_target(ir: &str) -> String {
    let lines = ir.lines().filter(|line| !line.starts_with("target "));
    let ir = lines.collect::<Vec<_>>().join("\n");
    ir.replace("\"target-", "\"old-")
        .replace("\"tune-", "\"old-tune-")
}

#[test]
fn the_processor_sets_the_vector_width() {
    let ir = format!("target triple = \"{X86}\"\n{}", strip_target(&PROGRAM));
    for (cpu, width) in [("x86-64", "<4 x i32>"), ("Haswell", "<8 x i32>")] {
        let result = transform(&ir, &format!("--options 'Cpu={cpu} LoopVectorize=true'"));
        assert_has(definition(&result, "sum"), width);
    }
    assert_refused(&ir, "--options Cpu=z80", "has no processor `z80`");
    let host = c_to_ir(SOURCE, UNOPTIMISED);
    assert_lacks(
        definition(&transform(&host, "--options Cpu=native"), "sum"),
        "alloca",
    );
}

#[test]
fn a_vectoriser_that_cannot_run_is_warned_of() {
    let (ir, warnings) = transform_and_warn(&strip_target(&PROGRAM), "-O2 --loop-vectorize");
    assert_lacks(&ir, "<4 x i32>");
    assert_has(&warnings, "warning: nothing is vectorised");
    assert_has(
        &transform_and_warn(&PROGRAM, "--slp-vectorize").1,
        "ask for it with -O2",
    );
}

#[test]
fn the_function_pipeline_simplifies_but_does_not_inline() {
    let options = "--options 'FunctionPipeline=true ModulePipeline=false";
    let ir = transform(&PROGRAM, &format!("{options}'"));
    assert_lacks(definition(&ir, "sum"), "alloca");
    assert_has(definition(&ir, "calls_tiny"), "@tiny(");
    let at_level_zero = transform(&PROGRAM, &format!("{options} OptLevel=0'"));
    assert_same(&at_level_zero, &transform(&PROGRAM, ""), "level 0");
}

#[test]
fn pairs_mean_the_same_as_switches() {
    for (pairs, switches) in [
        ("optlevel = 3,LOOPVECTORIZE=True", "-O3 --loop-vectorize"),
        ("SizeLevel=2 Builtins=false", "-Oz --no-builtins"),
        (
            "SlpVectorize=true, DisableBuiltin=SIN",
            "-O2 --slp-vectorize --disable-builtin sin",
        ),
        (
            "LlvmOption=-inline-threshold:5",
            "-O2 --llvm-option -inline-threshold=5",
        ),
    ] {
        let by_pairs = transform(&PROGRAM, &format!("--options '{pairs}'"));
        assert_same(&by_pairs, &transform(&PROGRAM, switches), pairs);
        assert_ne!(by_pairs, transform(&PROGRAM, "-O2"), "{pairs}");
    }
}

#[test]
fn llvm_options_reach_llvm() {
    let dumps = |options: &str| transform_and_warn(&PROGRAM, options).1;
    let all = dumps("--passes mem2reg --llvm-option '-print-after-all -filter-print-funcs=sum'");
    assert_has(&all, "IR Dump After PromotePass on sum");
    assert_lacks(&all, "on clear");
    let ours = dumps("--passes 'verify,native-math<all>' --llvm-option -print-after=native-math");
    assert_has(&ours, "IR Dump After native-math");
    assert_has(&dumps("-O1 --llvm-option -time-passes"), "InstCombinePass");
    assert_has(
        &dumps("-O1 --llvm-option -debug-pass=Structure"),
        "use --print-pipeline",
    );
}

#[test]
fn the_list_runs_before_the_module_pipeline() {
    let arguments = "- -O1 --passes 'mem2reg,native-math<sin;cos>' --print-pipeline";
    let passes = succeed(&mut command(TRACERA_OPT, arguments), &*PROGRAM).0;
    assert!(
        passes.starts_with("function(mem2reg),native-math<sin;cos>,"),
        "{passes}"
    );
    assert_has(&passes, "inline");
}

#[test]
fn the_program_prints_the_same_at_every_level() {
    let ir = c_to_ir(SOURCE, UNOPTIMISED);
    for level in ["0", "1", "2", "3", "s", "z"] {
        let switches = if level == "0" {
            ""
        } else {
            "--loop-vectorize --slp-vectorize"
        };
        let optimised = transform(&ir, &format!("-O{level} {switches}"));
        assert_eq!(
            execute(&optimised, "", ""),
            "4905 56 1.3570 28\n",
            "-O{level}"
        );
    }
}
