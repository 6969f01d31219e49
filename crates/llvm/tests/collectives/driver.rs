//! `tracera-cc`, and the exact words and exit status of the runtime.

use std::fs;

use super::jobs::{Executable, Mpich, run, tracera_cc};
use crate::support::{assert_has, assert_lacks, feed, succeed};

fn source(main: &str) -> String {
    let prelude = include_str!("programs/prelude.h");
    format!("{prelude}#line 1\nint main(int argc, char **argv) {{ START;\n{main}\nFINISH(0); }}\n")
}

/// Writes the files, runs the commands in their folder, and takes `program` for the result.
fn build(files: &[(&str, &str)], commands: &[&str]) -> Executable {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let compile = |arguments: &&str| succeed(tracera_cc(arguments).current_dir(&folder), "").1;
    Executable {
        warnings: commands.iter().map(compile).collect(),
        folder,
        mpi: Mpich,
    }
}

#[test]
fn the_report_says_who_reached_what_where() {
    let name = "100%s \"odd\".c";
    let text = source("if (rank == 1)\n  MPI_Barrier(WORLD);").replace('\n', "\r\n");
    let executable = build(&[(name, &text)], &[&format!("'{name}' -o program")]);
    let outcome = run(&mut executable.mpiexec(4));
    let expected = [
        format!("ranks 0, 2-3 reached MPI_Finalize at {name}:4"),
        format!("rank 1 reached MPI_Barrier on MPI_COMM_WORLD at {name}:3"),
    ];
    assert_eq!(outcome.report(), expected);
    assert!(
        outcome
            .errors
            .contains(&executable.warnings.replace(" in `main`", "")),
        "{outcome:#?}"
    );
    assert_eq!(outcome.status, Some(1));
}

#[test]
fn the_analysis_sees_across_the_sources_of_one_command() {
    let main = source("void meet(int); meet(rank);");
    let meet =
        "#include <mpi.h>\nvoid meet(int me) {\n  if (me)\n    MPI_Barrier(MPI_COMM_WORLD);\n}";
    let executable = build(
        &[("main.c", &main), ("meet.c", meet)],
        &["-O2 main.c meet.c -o program"],
    );
    assert!(
        executable
            .warnings
            .starts_with("meet.c:4: warning: MPI_Barrier"),
        "{}",
        executable.warnings
    );
}

#[test]
fn a_module_without_checks_takes_part_in_those_of_another() {
    let main =
        source("void meet(void);\nif (rank == 0) MPI_Barrier(WORLD);\nif (rank == 1) meet();");
    let meet = "#include <mpi.h>\nvoid meet(void) { MPI_Barrier(MPI_COMM_WORLD); }";
    let executable = build(
        &[("main.c", &main), ("meet.c", meet)],
        &[
            "-c main.c",
            "-c -g0 -Xclang -disable-llvm-passes meet.c",
            "main.o meet.o -o program",
        ],
    );
    assert_eq!(
        run(&mut executable.mpiexec(2)).lines,
        ["rank 0: 0", "rank 1: 0"]
    );
    assert_eq!(
        run(&mut executable.mpiexec(3)).report()[1],
        "rank 1 reached MPI_Barrier on MPI_COMM_WORLD"
    );
}

#[test]
fn a_program_without_warnings_is_checked_unless_the_user_says_otherwise() {
    let text = source("MPI_Allreduce(&rank, &size, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD);");
    let checked = build(&[("a.c", &text)], &["a.c -o program"]);
    assert_eq!(checked.warnings, "");
    assert_has(run(&mut checked.mpiexec(2)).report()[1], "with MPI_MAX");
    for checks in ["warned", "none"] {
        let unchecked = build(
            &[("a.c", &text)],
            &[&format!("--tracera-checks={checks} a.c -o program")],
        );
        let outcome = run(&mut unchecked.mpiexec(2));
        assert_eq!((outcome.status, &*outcome.errors), (Some(0), ""));
    }
}

#[test]
fn the_report_gives_the_callers_of_each_rank() {
    let main = source("void share(int), step(void);\nif (rank == 0) share(0);\nelse step();");
    let library = "#include <mpi.h>
        __attribute__((noinline)) void share(int root) { MPI_Request request;
          MPI_Ibcast(&root, 1, MPI_INT, root, MPI_COMM_WORLD, &request);
          MPI_Wait(&request, MPI_STATUS_IGNORE); }
        static void inlined(void) { MPI_Barrier(MPI_COMM_WORLD); MPI_Wtime(); }
        void step(void) { inlined(); MPI_Wtime(); }";
    let files = [("main.c", &*main), ("lib.c", library)];
    let executable = build(&files, &["-O2 main.c lib.c -o program"]);
    let folder = fs::canonicalize(&executable.folder).unwrap();
    let expected = "  rank 0 reached MPI_Ibcast on MPI_COMM_WORLD at lib.c:3
    called from main at /main.c:3
  ranks 1-2 reached MPI_Barrier on MPI_COMM_WORLD at lib.c:5
    called from step at /lib.c:6
    called from main at /main.c:4
";
    let errors = run(&mut executable.mpiexec(3)).errors;
    assert_has(&errors.replace(folder.to_str().unwrap(), ""), expected);

    let stripped = build(&files, &["-s main.c lib.c -o program"]);
    assert_has(&run(&mut stripped.mpiexec(2)).errors, "/program+0x");
}

#[test]
fn a_rank_that_fails_ends_the_job_with_its_status_and_no_report() {
    let text =
        source("if (rank == 1) argc > 1 ? exit(7) : MPI_Abort(WORLD, 7);\nMPI_Barrier(WORLD);");
    let executable = build(&[("a.c", &text)], &["a.c -o program"]);
    let [aborted, exited] = [None, Some("exit")].map(|way| run(executable.mpiexec(2).args(way)));
    assert_eq!(aborted.status, Some(7));
    assert_ne!(exited.status, Some(0));
    assert_lacks(
        &(executable.warnings + &aborted.errors + &exited.errors),
        "tracera",
    );
}

#[test]
fn a_rank_that_quits_alone_is_not_held_up() {
    let text = source("if (rank == 1) exit(0);\nfor (;;) sleep(1);");
    let executable = build(&[("a.c", &text)], &["-include unistd.h a.c -o program"]);
    let errors = run(&mut executable.mpiexec(2)).errors;
    assert_has(&errors, "rank 1 leaves alone: it reached exit at a.c:2");
}

#[test]
fn a_bad_patience_is_refused() {
    let executable = build(
        &[("a.c", &source("if (rank) MPI_Barrier(WORLD);"))],
        &["a.c -o program"],
    );
    let outcome = run(executable
        .mpiexec(1)
        .env("TRACERA_COLLECTIVES_PATIENCE", "soon"));
    assert!(
        outcome.status != Some(0) && outcome.errors.contains("\"soon\", not a number"),
        "{outcome:#?}"
    );
}

#[test]
fn a_failed_build_names_its_cause_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("broken.c"), "int main( {").unwrap();
    for (arguments, variable, message) in [
        ("", None, "no input files"),
        ("broken.c -o", None, "argument to '-o' is missing"),
        ("broken.c --tracera-checks=al", None, "did you mean `all`?"),
        ("broken.c --tracera-dump=x", None, "unknown stage `x`"),
        (
            "broken.c --tracera-werror=yes",
            None,
            "`yes` is neither 1 nor 0",
        ),
        (
            "broken.c --tracera-sarif",
            None,
            "it needs a file or a folder",
        ),
        ("missing.c", None, "missing.c"),
        ("broken.c", None, "broken.c:1"),
        (
            "broken.c",
            Some("TRACERA_PLUGIN"),
            "cannot find the plugin nothing-such",
        ),
        (
            "broken.c",
            Some("TRACERA_MPI"),
            "TRACERA_MPI is nothing-such",
        ),
    ] {
        let mut command = tracera_cc(arguments);
        let output = feed(
            command
                .envs(variable.map(|name| (name, "nothing-such")))
                .current_dir(&folder),
            "",
        );
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && errors.contains(message),
            "{arguments}: {errors}"
        );
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
