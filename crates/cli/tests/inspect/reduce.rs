use crate::{LOOP, SQLITE, TRACERA, attempt, error, pipe, tracera};
use regalloc2::Function;
use std::process::Command;
use tracera::lir::Problem;

/// The largest of the captured functions.
fn large() -> String {
    let problems = Problem::parse_all(&std::fs::read_to_string(SQLITE).unwrap()).unwrap();
    let largest = problems
        .iter()
        .max_by_key(|problem| problem.num_insts())
        .unwrap();
    assert!(largest.num_insts() > 500);
    largest.to_string()
}

fn assert_short(report: &str) {
    assert!(
        report.lines().filter(|line| !line.is_empty()).count() <= 10,
        "{report}"
    );
}

#[test]
fn a_fault_deep_in_a_real_function_shrinks_to_a_few_lines_with_the_same_cause() {
    let text = large();
    let (before, after) = text.rsplit_once("  ret").unwrap();
    for (fault, cause) in [
        ("v900000@rax, v900001@rax = op", "two values are fixed"),
        ("op v900000", "is undefined"),
        ("v900000@rcx = op clobbers(rcx rdx)", "also clobbered"),
    ] {
        let lines = before.lines().filter(|line| !line.starts_with("values"));
        let input = format!(
            "{}\n{fault}\nret{after}",
            lines.collect::<Vec<_>>().join("\n")
        );
        let report = tracera(&["reduce", "-"], &input);
        assert_short(&report);
        assert!(report.lines().next().unwrap().contains(cause), "{report}");
        assert!(error(&["alloc", "-"], &report).contains(cause), "{report}");
    }
}

#[test]
fn a_command_can_be_the_judge() {
    let reloads = r#"! "$0" alloc "$1" | grep -q '+  reload'"#;
    let report = tracera(&["reduce", "-", "--", "sh", "-c", reloads, TRACERA], LOOP);
    let size = |text: &str| text.parse::<Problem>().unwrap().num_insts();
    assert!(size(&report) < size(LOOP), "{report}");
    assert!(
        tracera(&["alloc", "-"], &report).contains("+  reload"),
        "{report}"
    );
}

#[test]
fn a_loss_to_ion_shrinks_and_stays_a_loss_on_the_same_registers() {
    let reduce = ["reduce", "-", "--allocator", "fastalloc", "--loss"];
    let report = tracera(&[&reduce[..], &["3"]].concat(), &large());
    let (small, real): (Problem, Problem) = (report.parse().unwrap(), large().parse().unwrap());
    assert!(small.num_insts() < 20, "{report}");
    assert_eq!(format!("{:?}", small.env()), format!("{:?}", real.env()));
    let inserted = |allocator| {
        let listing = tracera(&["alloc", "-", "--allocator", allocator], &report);
        listing.matches("+  ").count()
    };
    assert!(inserted("fastalloc") >= inserted("ion") + 3, "{report}");

    // The hot loop makes a few instructions cost much.
    let much = [&reduce[..], &["100"]].concat();
    assert!(error(&much, LOOP).contains("does not lose that much to Ion"));
    let report = tracera(&[&much[..], &["--weighted"]].concat(), LOOP);
    assert!(
        report.starts_with("; Fastalloc: a spill cost of"),
        "{report}"
    );
}

#[test]
fn a_reduction_that_is_stopped_leaves_its_best_result() {
    // The judge stops the reduction at its nth attempt. Until then, every candidate fails.
    let judge = r#"echo >>"$TMPDIR/attempts"; [ "$(wc -l <"$TMPDIR/attempts")" -lt $0 ] || kill $PPID; false"#;
    for (output, attempts) in [("small.lir", "2"), ("small.lir", "5"), ("-", "5")] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(TRACERA);
        command.current_dir(&folder).env("TMPDIR", folder.path());
        command.args([
            "reduce", "-", "-o", output, "--", "sh", "-c", judge, attempts,
        ]);
        let ended = pipe(&mut command, LOOP);
        assert_eq!(ended.status.code(), None);
        let note = String::from_utf8(ended.stderr).unwrap();
        let path = note
            .split_once("so far is in ")
            .map_or(output, |(_, path)| path.trim());
        let saved = std::fs::read_to_string(folder.path().join(path)).unwrap();
        let is_original = saved.parse::<Problem>().unwrap() == LOOP.parse().unwrap();
        assert_eq!(is_original, attempts == "2", "{saved}");
    }
}

#[test]
fn a_function_that_does_not_fail_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("small.lir");
    let message = error(&["reduce", "-", "-o", path.to_str().unwrap()], LOOP);
    assert!(
        message.contains("nothing to reduce: tracera does not fail"),
        "{message}"
    );
    assert!(!path.exists());
    assert!(
        error(&["reduce", "-", "--", "./no-such-judge"], LOOP)
            .contains("cannot run ./no-such-judge")
    );
}

#[test]
fn malformed_structure_is_reduced_or_kept_but_never_lost() {
    for (old, new) in [
        ("jump block1(v3)", "jump block9(v3)"),
        ("jump block1(v3)", "jump block1"),
        ("jump block1(v3)", "op"),
        ("jump block1(v3)", ""),
        ("block2 count=98", "block2 count=NaN"),
        ("block2 count=98", "block2 count=98 preds(block7)"),
        ("v3@reuse(1)", "v3@reuse(9)"),
        ("target x86_64", "target x86_64\nentry block8"),
        ("target x86_64", "target x86_64\nvalues 2"),
        (
            "target x86_64",
            "target x86_64\nregisters rdi rsi float: rax",
        ),
    ] {
        let report = tracera(&["reduce", "-"], &LOOP.replace(old, new));
        assert!(!report.contains("panic"), "{report}");
        assert!(
            !attempt(&["alloc", "-"], &report).status.success(),
            "{new}: {report}"
        );
    }
}

#[test]
fn a_panic_is_reduced_to_a_function_that_is_still_valid() {
    // Fastalloc does not implement limits.
    let input = LOOP.replace("add v2, v0", "add v2, v0@limit(8)");
    let report = tracera(&["reduce", "-", "--allocator", "fastalloc"], &input);
    assert_short(&report);
    assert!(report.starts_with("; Fastalloc: "), "{report}");
    assert!(tracera(&["alloc", "-", "--check"], &report).contains("trace 0"));
}
