//! The runtime: that it leaves correct programs as they are, and what it reports of arguments.

use std::fs::{self, File};

use crate::jobs::{Executable, Outcome, run, tracera_cc};
use crate::support::command;

fn checked(arguments: &str) -> Executable {
    Executable::build(&mut tracera_cc(&format!(
        "-w --tracera-checks=all {arguments}"
    )))
}

fn plain(path: &str) -> Executable {
    Executable::build(&mut command("mpicc.mpich", &format!("-w {path}")))
}

#[track_caller]
pub fn assert_alike(before: Outcome, after: Outcome) {
    assert!(
        before.status == Some(0) && !before.lines.is_empty(),
        "{before:#?}"
    );
    assert_eq!(
        (after.status, after.lines, after.errors),
        (before.status, before.lines, before.errors)
    );
}

#[test]
fn errors_are_returned_and_handled_as_without_checks() {
    let executables = [plain("runtime/errors.c"), checked("runtime/errors.c")];
    for argument in [None, Some("handler")] {
        let [before, after] = executables
            .each_ref()
            .map(|executable| run(executable.mpiexec(2).args(argument)));
        let failures = before
            .lines
            .iter()
            .filter(|line| line.contains("class") && !line.contains("class 0"));
        assert!(failures.count() > 50, "{before:#?}");
        assert_alike(before, after);
    }
}

#[test]
fn what_mpi_allows_runs_as_without_checks_and_so_does_a_mixed_job() {
    let [without, with] = [plain("runtime/liberties.c"), checked("runtime/liberties.c")];
    assert_alike(run(&mut without.mpiexec(3)), run(&mut with.mpiexec(3)));

    let expected = run(&mut without.mpiexec(2)).lines;
    for [first, second] in [[&with, &without], [&without, &with]] {
        let outcome = run(first
            .mpiexec(1)
            .args([":", "-n", "1"])
            .arg(second.folder.path().join("program")));
        assert!(
            outcome.errors.contains("not all ranks have the runtime"),
            "{outcome:#?}"
        );
        assert_eq!((outcome.status, &outcome.lines), (Some(0), &expected));
    }
}

#[test]
fn roots_operations_and_signatures_are_compared() {
    let executable = checked("runtime/arguments.c");
    let allowed = run(&mut executable.mpiexec(2));
    assert_eq!(
        (allowed.status, allowed.lines.len(), &*allowed.errors),
        (Some(0), 2, "")
    );

    let mistakes = [
        ("roots", "with root 1"),
        ("operations", "with MPI_MAX"),
        ("type signatures", "with 2 of MPI_INT"),
        ("type signatures", "with 1 of MPI_FLOAT"),
        ("type signatures", "with 2 of MPI_INT"),
        ("type signatures", "with 1 of MPI_INT in all"),
        (
            "type signatures",
            "sending 3 of MPI_INT and receiving 3 of MPI_INT in all",
        ),
        ("type signatures", "with 8 bytes of mixed types"),
        ("roots", "with root 1"),
        ("type signatures", "with 2 of MPI_INT"),
        ("type signatures", "with 2 of MPI_INT"),
    ];
    for (number, (what, detail)) in mistakes.into_iter().enumerate() {
        let outcome = run(executable.mpiexec(2).arg(number.to_string()));
        let is_named = outcome
            .errors
            .contains(&format!("the ranks give different {what}"));
        let has_detail = outcome.report().iter().any(|line| line.contains(detail));
        assert!(is_named && has_detail, "{number}: {outcome:#?}");
    }
    let unchecked = run(executable
        .mpiexec(2)
        .arg("3")
        .env("TRACERA_COLLECTIVES", "off"));
    assert_eq!(unchecked.status, Some(0));
}

#[test]
fn an_uncertain_deadlock_is_reported_and_ends_the_job_only_on_request() {
    let executable = checked("-pthread runtime/stall.c");
    let log = executable.folder.path().join("log");
    let job = || {
        let mut job = executable.mpiexec(2);
        job.arg(&log).env("TRACERA_COLLECTIVES_PATIENCE", "0.5");
        job
    };
    let ended = run(job().env("TRACERA_COLLECTIVES_UNCERTAIN", "abort"));
    assert_eq!(ended.report()[1], "rank 1 reached MPI_Recv");

    // The report itself is what lets the program go on.
    let output = job().stderr(File::create(&log).unwrap()).output().unwrap();
    let report = fs::read_to_string(&log).unwrap();
    assert!(
        output.status.success() && report.matches("warning: possible deadlock").count() == 1,
        "{report}"
    );
    assert!(
        report.contains("rank 0 reached MPI_Barrier on MPI_COMM_WORLD at runtime/stall.c:"),
        "{report}"
    );
}

#[test]
fn threads_that_would_not_meet_are_not_made_to() {
    let outcome = run(checked("-fopenmp runtime/teams.c")
        .team(4)
        .env("KMP_TEAMS_THREAD_LIMIT", "8"));
    assert_eq!(
        (outcome.status, outcome.lines),
        (Some(0), vec!["1 2".to_owned()]),
        "{}",
        outcome.errors
    );
}
