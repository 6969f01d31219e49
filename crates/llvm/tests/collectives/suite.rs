//! The programs in `programs/`, each analysed at `-O0` and `-O2` and run on 2 and 4 ranks or
//! threads. They are model-labelled: `// warning` marks a collective that must get a warning, and
//! `// cause` the condition that the warning must name.

use std::fs;
use std::process::Command;

use super::jobs::{
    Executable, Mpi, Mpich, Open, assert_alike, is_long, mpi_includes, programs, run,
};
use crate::support::{command, succeed, transform_and_warn};

/// Each build runs once, which covers both levels and both sizes in half the time.
fn runs() -> Vec<(Mpi, &'static str, u32)> {
    let mut runs = vec![(Mpich, "-O0", 2), (Mpich, "-O2", 4)];
    if is_long() {
        runs.extend([(Open, "-O0", 4), (Open, "-O2", 2)]);
    }
    runs
}

fn uses_mpi(path: &str) -> bool {
    !path.contains("/omp_")
}

/// The warnings on the IR that clang emits at `level`, and whether that IR gets checks.
fn analyse(path: &str, level: &str) -> (String, bool) {
    let arguments = format!(
        "-S -emit-llvm -g -fopenmp {level} {} {path} -o -",
        mpi_includes()
    );
    let ir = succeed(command("clang-22", &arguments).current_dir(programs()), "").0;
    let (result, warnings) = transform_and_warn(&ir, "--passes instrument-collectives");
    (warnings, result.contains("check_collective_"))
}

fn job(executable: &Executable, path: &str, count: u32) -> Command {
    if uses_mpi(path) {
        executable.mpiexec(count)
    } else {
        executable.team(count)
    }
}

fn marked(path: &str, mark: &str) -> Vec<String> {
    let source = fs::read_to_string(programs().join(path)).unwrap();
    let lines = (1..)
        .zip(source.lines())
        .filter(|(_, line)| line.ends_with(mark));
    lines
        .map(|(number, _)| format!("{path}:{number}"))
        .collect()
}

fn faulty(path: &str) {
    let (collectives, causes) = (marked(path, "// warning"), marked(path, "// cause"));
    assert!(!collectives.is_empty() && causes.len() == 1);
    let (optimised, is_checked) = analyse(path, "-O2");
    assert!(
        is_checked && optimised.contains(": warning: "),
        "{optimised}"
    );

    for (mpi, level, count) in runs() {
        let executable = mpi.checked(&format!("{level} -fopenmp {path}"));
        let (mut has_cause, mut named) = (false, Vec::new());
        for line in executable.warnings.lines() {
            if line.contains(": warning: ") {
                has_cause = line.contains(&format!("condition at {} in `", causes[0]));
            }
            named.extend(line.split(": ").next().filter(|_| has_cause));
        }
        for place in &collectives {
            assert!(
                named.contains(&&**place),
                "{place}:\n{}",
                executable.warnings
            );
        }
        let outcome = run(&mut job(&executable, path, count));
        let report = outcome.report();
        let names_a_place = |line: &&str| collectives.iter().any(|place| line.ends_with(place));
        assert!(
            report.len() > 1 && report.iter().any(names_a_place),
            "{outcome:#?}"
        );
    }
}

/// With checks put in, the program prints what it does without them.
fn runs_as_before(path: &str) {
    for (mpi, level, count) in runs() {
        let plain = mpi.plain(&format!("-fopenmp {path}"));
        let checked = mpi.checked(&format!("{level} -fopenmp {path}"));
        let [before, after] =
            [&plain, &checked].map(|executable| run(&mut job(executable, path, count)));
        assert_alike(before, after);
    }
}

fn correct(path: &str) {
    for level in ["-O0", "-O2"] {
        assert_eq!(analyse(path, level), (String::new(), false), "{level}");
    }
    runs_as_before(path);
}

/// These are correct, yet get a warning. The manual lists them.
fn misjudged(path: &str) {
    assert!(
        analyse(path, "-O0").1,
        "no longer a false warning: move it to correct/"
    );
    runs_as_before(path);
}

/// A test for each program of a folder, and one that no program is left out.
macro_rules! folder {
    ($kind:ident, $($name:ident: $extension:literal,)*) => {
        mod $kind {
            $(#[test]
            fn $name() {
                super::$kind(concat!(stringify!($kind), "/", stringify!($name), ".", $extension));
            })*

            #[test]
            fn all_are_listed() {
                let files = std::fs::read_dir(super::programs().join(stringify!($kind))).unwrap();
                assert_eq!(files.count(), [$($extension),*].len());
            }
        }
    };
}

folder! {
    faulty,
    agreed_in_a_half_only: "c",
    alltoall_is_not_uniform: "c",
    blocking_against_non_blocking: "c",
    communicator_order: "c",
    early_return: "c",
    exception: "cpp",
    exit: "c",
    flag: "c",
    function_pointer: "c",
    heap_and_global: "c",
    inside_a_half: "c",
    local_convergence: "c",
    lone_fence: "c",
    long_loops: "c",
    loop_to_rank: "c",
    non_blocking_order: "c",
    omp_barrier_in_master: "c",
    omp_loop_to_number: "c",
    omp_one_thread: "c",
    omp_skipped_worksharing: "c",
    receive_instead: "c",
    recursion: "c",
    persistent_start: "c",
    reduce_is_not_uniform: "c",
    return_from_main: "c",
    skipped_barrier: "c",
    swapped_order: "c",
    switch_case: "c",
    vector_length: "cpp",
    virtual_call: "cpp",
    wrong_communicator: "c",
}

folder! {
    correct,
    always_true: "c",
    classes: "cpp",
    colour_from_branch: "c",
    complementary_tests: "c",
    ends_the_job: "c",
    error_handling: "c",
    fields: "c",
    finalize_at_exit: "c",
    finalize_in_helper: "c",
    full_switch: "c",
    gathered_counts: "c",
    global_convergence: "c",
    halves: "c",
    hybrid: "c",
    intercommunicator: "c",
    next_communicator: "c",
    non_blocking_on_two: "c",
    omp_nested: "c",
    omp_phases: "c",
    omp_reduction: "c",
    recursion: "c",
    same_in_both_arms: "c",
    slow_rank: "c",
    some_ranks_left_out: "c",
    split_in_both_arms: "c",
    stays_non_blocking: "c",
    uniform_branches: "c",
}

folder! {
    misjudged,
    one_turn_each: "c",
    sent_to_all: "c",
    stop_signal: "c",
}
