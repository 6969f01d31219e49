//! No assertion of a `.clif` file is dropped without a word.

use crate::{Ended, Folder};

/// `%f` returns its argument, and `%zero` nothing but 0.
const F: &str = "function %f(i32) -> i32 {\nblock0(v0: i32):\n return v0\n}\n; run: %f(1) == 1\n";
const ZERO: &str = "function %zero() -> i32 {\nblock0:\n v0 = iconst.i32 0\n return v0\n}\n";

fn tracera(line: &str, text: &str) -> Ended {
    Folder::with(&[("f.clif", text)]).tracera(line)
}

#[test]
fn a_line_counts_however_it_is_written() {
    for line in [
        "; RUN: %f(2) == #",
        ";;Run : %f(2)==#",
        ";\u{a0}run: %f(2) == # ; a remark",
        "; run %f(2) == #",
        "; a remark\r; run: %f(2) == #",
        "; a remark ; run: %f(2) == #",
    ] {
        let with = |result| format!("{F}{}\n", line.replace("#", result));
        assert_eq!(tracera("run f.clif", &with("2")).ok(), "f.clif: 2 passed\n");
        tracera("run f.clif", &with("3")).fails_with(&["actual: 2", "1 failed, 1 passed"]);
    }
}

#[test]
fn a_line_counts_wherever_it_stands() {
    let wrong = "; run: %f(2) == 3";
    for (text, place) in [
        (format!("{wrong}\n{F}"), "f.clif:1:"),
        (
            format!("test run\n{wrong}\nset opt_level=speed\n{F}"),
            "f.clif:2:",
        ),
        (
            F.replace("return v0", &format!("return v0 {wrong}")),
            "f.clif:3:",
        ),
        (F.replace("== 1", &format!("== 1 {wrong}")), "f.clif:5:"),
        (format!("{F}{wrong}").replace('\n', "\r"), "f.clif:6:"),
        (format!("{F}{ZERO}{wrong}"), "f.clif:11:"),
    ] {
        tracera("run f.clif", &text).fails_with(&[place, "1 failed, 1 passed"]);
    }
}

#[test]
fn a_line_calls_the_function_above_it_as_in_cranelift() {
    // Its namesake takes the same argument, or another.
    let negate = F
        .replace("%f(i32)", "%g(i32)")
        .replace("return v0", "v1 = ineg v0\n return v1")
        .replace("== 1", "== -1");
    for first in [F, &ZERO.replace("%zero", "%f")] {
        let ended = tracera("run f.clif --invoke g", &format!("{first}{negate}"));
        assert_eq!(ended.stdout, "f.clif: 1 passed\n", "{ended:?}");
        assert!(
            ended
                .stderr
                .contains("this names %f, but calls %g above it"),
            "{ended:?}"
        );
    }
}

#[test]
fn a_name_that_selects_no_line_is_blamed() {
    let text = format!("{F}{ZERO}");
    for command in ["run f.clif --invoke", "compare f.clif --run --function"] {
        tracera(&format!("{command} zerro"), &text)
            .fails_with(&["no function `zerro`; the nearest: `zero`"]);
        tracera(&format!("{command} zero"), &text)
            .fails_with(&["no `; run:` line in f.clif for `zero`"]);
    }
}

#[test]
fn a_bare_run_fails_on_a_zero_of_any_width() {
    for width in ["i8", "i32", "i64"] {
        let text = format!("{}; run\n", ZERO.replace("i32", width));
        tracera("run f.clif", &text).fails_with(&["f.clif:6:", "1 failed"]);
        assert_eq!(
            tracera("run f.clif", &text.replace(" 0\n", " 7\n")).ok(),
            "f.clif: 1 passed\n"
        );
    }
}

#[test]
fn a_line_that_cannot_be_read_whole_stops_a_run_but_not_a_compilation() {
    for (text, cause) in [
        (
            format!("{F}; run: %f(1) == 1, %f(2) == 3"),
            "`, %f(2) == 3` is left over",
        ),
        (format!("{F}; run: %f(1) == 1+1"), "`+1` is left over"),
        (format!("{F}; print: %f(1) == 2"), "`== 2` is left over"),
        (format!("{F}; RUN: llc < %s"), "expected a function name"),
        (format!("; run\n{F}"), "follows none"),
    ] {
        tracera("run f.clif", &text).fails_with(&[cause]);
        tracera("compile f.clif", &text).ok();
    }
}

#[test]
fn what_only_looks_like_an_assertion_gets_a_warning() {
    for line in [
        "; rnu: %f(2) == 3",
        "; TODO run: %f(2) == 3",
        "; run f(2) == 3",
        "; run\u{ff1a} %f(2) == 3",
        "; check: v0 = iconst",
        "; run: %g(1) == 1",
    ] {
        let ended = tracera("run f.clif", &format!("{F}{line}\n"));
        assert!(
            ended.status == Some(0) && ended.stderr.starts_with("warning: f.clif:6: "),
            "{ended:?}"
        );
    }
    let ended = tracera("run f.clif", &format!("test compile precise-output\n{F}"));
    assert!(ended.stderr.starts_with("warning: f.clif:1: "), "{ended:?}");
    tracera("run f.clif", &format!("; Even if x % 2 == 0.\n{F}")).ok();
    tracera("run f.clif", &format!("{F}; Run this on any machine.\n")).ok();
}

#[test]
fn allocators_that_agree_on_a_wrong_result_do_not_pass() {
    let text = F.replace("== 1", "== 2");
    tracera("compare f.clif --run", &text).fails_with(&["f.clif:5:", "1 failed"]);
}
