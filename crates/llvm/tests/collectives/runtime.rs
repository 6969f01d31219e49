//! The runtime: that it leaves correct programs as they are, and what it reports. Each test of MPI runs
//! under MPICH and under Open MPI.

use std::fs::{self, File};

use super::jobs::{Mpi, Mpich, Open, assert_alike, is_long, programs, run};
use crate::support::assert_has;

macro_rules! under_both {
    ($($test:ident,)*) => {$(
        mod $test {
            #[test]
            fn mpich() {
                super::$test(super::Mpich);
            }

            #[test]
            fn open_mpi() {
                super::$test(super::Open);
            }
        }
    )*};
}

under_both! {
    errors_are_returned_and_handled_as_without_checks,
    what_mpi_allows_runs_as_without_checks_and_so_does_a_mixed_job,
    roots_operations_and_signatures_are_compared,
    an_uncertain_deadlock_is_reported_and_ends_the_job_only_on_request,
    a_certain_deadlock_ends_the_job,
    a_pending_duplicate_is_left_alone,
    no_request_is_held_for_ever,
    windows_and_files_are_checked,
    a_lone_start_of_a_persistent_collective_is_found,
}

fn a_certain_deadlock_ends_the_job(mpi: Mpi) {
    let executable = mpi.checked("-O2 runtime/deadlocks.c");
    let ways = [
        ("sends", "MPI_Send"),
        ("receive", "MPI_Recv"),
        ("replace", "MPI_Sendrecv_replace"),
        ("all", "MPI_Waitall"),
        ("any", "MPI_Waitany"),
        ("spin", "MPI_Test"),
    ];
    let large = (mpi == Mpich).then_some(("large", "MPI_Recv_c"));
    let mut ways: Vec<_> = ways.into_iter().chain(large).collect();
    // Each proof takes two seconds, so the MPIs share the ways out unless the run is a long one.
    if !is_long() {
        ways = ways
            .into_iter()
            .skip(usize::from(mpi == Open))
            .step_by(2)
            .collect();
    }
    for (way, call) in ways {
        let mut job = executable.mpiexec(2);
        let outcome = run(job.arg(way).env("TRACERA_COLLECTIVES_PATIENCE", "0"));
        let last = outcome.report().pop().unwrap();
        assert!(last.ends_with(&format!("1 reached {call}")), "{outcome:#?}");
    }
    // A loop that may give up is only suspect.
    let counting = run(executable
        .mpiexec(2)
        .arg("count")
        .env("TRACERA_COLLECTIVES_PATIENCE", "0.5")
        .env("TRACERA_COLLECTIVES_UNCERTAIN", "abort"));
    assert_eq!(counting.report()[1], "rank 1 reached MPI_Test");
}

fn a_pending_duplicate_is_left_alone(mpi: Mpi) {
    let [without, with] = [
        mpi.plain("runtime/duplicates.c"),
        mpi.checked("runtime/duplicates.c"),
    ];
    for ranks in [2, 3] {
        assert_alike(
            run(&mut without.mpiexec(ranks)),
            run(&mut with.mpiexec(ranks)),
        );
    }
    let faulty = run(with.mpiexec(2).arg("wrong root"));
    assert_has(faulty.report()[1], "with root 1");
}

fn no_request_is_held_for_ever(mpi: Mpi) {
    let [without, with] = [
        mpi.plain("runtime/requests.c"),
        mpi.checked("runtime/requests.c"),
    ];
    assert_alike(run(&mut without.mpiexec(3)), run(&mut with.mpiexec(3)));
}

fn windows_and_files_are_checked(mpi: Mpi) {
    let [without, with] = [
        mpi.plain("runtime/objects.c"),
        mpi.checked("runtime/objects.c"),
    ];
    let file = with.folder.path().join("data");
    assert_alike(
        run(without.mpiexec(2).arg(&file)),
        run(with.mpiexec(2).arg(&file)),
    );

    let source = fs::read_to_string(programs().join("runtime/objects.c")).unwrap();
    let calls = (1..)
        .zip(source.lines())
        .filter_map(|(line, text): (u32, _)| {
            Some((line, text.strip_prefix("  SKIPPABLE(")?.split('(').next()?))
        });
    let calls: Vec<_> = calls.collect();
    assert_eq!(calls.len(), 4);
    for (line, name) in calls {
        let outcome = run(with.mpiexec(2).arg(&file).arg(line.to_string()));
        let kind = if name.contains("Win") {
            "window"
        } else {
            "file"
        };
        let expected =
            format!("rank 0 reached {name} on a {kind} of 2 ranks at runtime/objects.c:{line}");
        assert_eq!(outcome.report()[0], expected);
    }
}

fn a_lone_start_of_a_persistent_collective_is_found(mpi: Mpi) {
    let outcome = run(&mut mpi.checked("faulty/persistent_start.c").mpiexec(2));
    assert_has(
        outcome.report()[0],
        "rank 0 reached MPI_Start on MPI_COMM_WORLD",
    );
}

#[test]
fn barriers_are_checked_under_cancellation_and_in_critical_regions() {
    let executable = Mpich.checked("-fopenmp runtime/cancel.c");
    let job = |threads, fault: &str| {
        let mut job = executable.team(threads);
        run(job
            .arg(fault)
            .env("OMP_CANCELLATION", "true")
            .env("OMP_MAX_ACTIVE_LEVELS", "2"))
    };
    for threads in [2, 6] {
        let outcome = job(threads, "none");
        assert_eq!(
            (outcome.status, &outcome.lines[..], &*outcome.errors),
            (Some(0), &["0".to_owned()][..], "")
        );
    }
    assert_has(
        job(2, "alone").report()[0],
        "thread 0 reached __kmpc_barrier at runtime/cancel.c:9",
    );
    for region in ["critical", "ordered"] {
        let expected =
            format!("at runtime/cancel.c:9, inside the {region} region at runtime/cancel.c:");
        assert_has(job(2, region).report()[0], &expected);
    }
}

fn errors_are_returned_and_handled_as_without_checks(mpi: Mpi) {
    let executables = [
        mpi.plain("-w runtime/errors.c"),
        mpi.checked("-w runtime/errors.c"),
    ];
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

fn what_mpi_allows_runs_as_without_checks_and_so_does_a_mixed_job(mpi: Mpi) {
    let [without, with] = [
        mpi.plain("-w runtime/liberties.c"),
        mpi.checked("-w runtime/liberties.c"),
    ];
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

fn roots_operations_and_signatures_are_compared(mpi: Mpi) {
    let executable = mpi.checked("-w runtime/arguments.c");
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

fn an_uncertain_deadlock_is_reported_and_ends_the_job_only_on_request(mpi: Mpi) {
    let executable = mpi.checked("-w -pthread runtime/stall.c");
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
    let outcome = run(Mpich
        .checked("-fopenmp runtime/teams.c")
        .team(4)
        .env("KMP_TEAMS_THREAD_LIMIT", "8"));
    assert_eq!(
        (outcome.status, outcome.lines),
        (Some(0), vec!["1 2".to_owned()]),
        "{}",
        outcome.errors
    );
}
