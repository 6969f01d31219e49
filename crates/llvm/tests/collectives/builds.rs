//! `tracera-cc` and `tracera-cxx` in the place of `mpicc`: command lines, libraries, Make and CMake.

use std::fs;
use std::process::Command;

use crate::jobs::{Executable, plugin, run};
use crate::support::{assert_has, assert_lacks, command, succeed};

const FILES: [(&str, &str); 5] = [
    (
        "main.c",
        "#include <mpi.h>\nvoid meet(int);\nint main(int argc, char **argv) { int rank; MPI_Init(&argc, &argv);
         MPI_Comm_rank(MPI_COMM_WORLD, &rank); meet(rank); return MPI_Finalize(); }",
    ),
    ("meet.c", "#include <mpi.h>\nvoid meet(int me) { if (me) MPI_Barrier(MPI_COMM_WORLD); }"),
    ("spare.c", "#include <mpi.h>\nvoid spare(void) { int r; MPI_Comm_rank(MPI_COMM_WORLD, &r); if (r) MPI_Barrier(MPI_COMM_WORLD); }"),
    ("plain.c", "int main(void) { return 0; }"),
    ("text.cpp", "#include <mpi.h>\n#include <string>\nint main(int n, char **v) { return std::string(*v).empty() + MPI::Is_initialized(); }"),
];
const WARNING: &str = "meet.c:2: warning: MPI_Barrier may not be called by all ranks";

/// A folder with `FILES`, in which the commands are on the path.
struct Project(Executable);

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in FILES {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(Executable {
            folder,
            warnings: String::new(),
        })
    }

    /// Returns the standard output and the standard error.
    #[track_caller]
    fn shell(&self, script: &str) -> (String, String) {
        let tools = std::path::Path::new(env!("CARGO_BIN_EXE_tracera-cc"))
            .parent()
            .unwrap();
        let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
        let mut shell: Command = command("sh", "-ec");
        shell
            .arg(script)
            .current_dir(&self.0.folder)
            .env("PATH", path)
            .env("TRACERA_PLUGIN", plugin());
        succeed(&mut shell, "")
    }

    #[track_caller]
    fn assert_stops_with_the_report(&self) {
        let outcome = run(&mut self.0.mpiexec(2));
        assert!(outcome.report()[1].ends_with("meet.c:2"), "{outcome:#?}");
        assert_has(&outcome.errors, WARNING);
    }
}

#[test]
fn the_link_analyses_the_members_of_an_archive_that_it_takes() {
    let project = Project::new();
    let compiled = project.shell("mkdir lib; make -s CC=tracera-cc CFLAGS=-O2 main.o meet.o spare.o; ar rc lib/libown.a meet.o spare.o").1;
    assert_lacks(&compiled, "meet.c");
    assert_has(&compiled, "spare.c:2: warning");
    let linked = project
        .shell("tracera-cc main.o -lmpich -L lib -l own -s -Wl,--gc-sections -oprogram")
        .1;
    assert_has(&linked, WARNING);
    assert_lacks(&linked, "spare.c");
    project.assert_stops_with_the_report();

    for options in ["-fuse-ld=lld", "-fuse-ld=gold", "-flto -fuse-ld=lld"] {
        assert_has(
            &project
                .shell(&format!(
                    "tracera-cc --tracera-checks=none {options} main.c lib/libown.a"
                ))
                .1,
            WARNING,
        );
    }
    let partial = "tracera-cc -r main.o meet.o -o both.o; TRACERA_CHECKS=none tracera-cc both.o";
    assert_eq!(project.shell(partial).1.matches(WARNING).count(), 1);
    // The objects are still ordinary ones.
    project.shell("mpicc.mpich main.o meet.o");
}

#[test]
fn a_shared_library_is_checked_even_if_mpi_comes_first() {
    let project = Project::new();
    project.shell("tracera-cc -shared -fPIC meet.c spare.c -o libown.so");
    let linked = project
        .shell("tracera-cc main.c -lmpich -L. -lown -Wl,-rpath,$PWD -o program")
        .1;
    assert_has(&linked, WARNING);
    assert_lacks(&linked, "spare.c");
    project.assert_stops_with_the_report();

    project.shell("sed -i 's/meet(rank)/meet(1)/' main.c; mpicc.mpich main.c -Wl,--no-as-needed -lmpich -L. -lown -Wl,-rpath,$PWD -o program");
    assert_has(
        &run(&mut project.0.mpiexec(1)).errors,
        "MPI's collectives are not checked",
    );
}

#[test]
fn cmake_needs_no_change_but_the_compiler() {
    let project = Project::new();
    let list = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(MPI REQUIRED)\nadd_library(own STATIC meet.c)
        target_link_libraries(own MPI::MPI_C)\nadd_executable(program main.c)\ntarget_link_libraries(program own)";
    fs::write(project.0.folder.path().join("CMakeLists.txt"), list).unwrap();
    assert_has(
        &project
            .shell("CC=tracera-cc cmake -S . -B build; cmake --build build; cp build/program .")
            .1,
        WARNING,
    );
    project.assert_stops_with_the_report();
}

#[test]
fn clang_reads_the_command_line() {
    let project = Project::new();
    for (script, file) in [
        ("tracera-cc -Werror -MMD plain.c -oout", "out.d"),
        (
            "cp plain.c plain.txt; tracera-cc -x c plain.txt -o typed",
            "typed",
        ),
        ("tracera-cc -x c - -o piped < plain.c", "piped"),
        (
            "echo 'plain.c -o \"two words\"' > options; tracera-cc @options",
            "two words",
        ),
        (
            "tracera-cc -Werror -S plain.c; tracera-cc -Werror -c plain.s; tracera-cc -Werror -o last -- plain.o",
            "last",
        ),
        (
            "echo 'char MPI_Barrier(); int main(void) { return MPI_Barrier(); }' > probe.c; tracera-cc probe.c -o probe",
            "probe",
        ),
        (
            "tracera-cxx text.cpp -o twin; ./twin; tracera-cc text.cpp -o either",
            "either",
        ),
    ] {
        assert_eq!(project.shell(script).1, "", "{script}");
        assert!(project.0.folder.path().join(file).exists(), "{script}");
    }
    assert!(
        project
            .shell("tracera-cc -dumpversion")
            .0
            .starts_with("22.")
    );
    assert_has(&project.shell("tracera-cc -v").1, "clang version 22");
    assert_has(&project.shell("tracera-cxx -show").0, "-lmpich");
    assert_has(&project.shell("tracera-cc -E meet.c").0, "MPI_Comm_split");
}

#[test]
fn an_object_that_the_plugin_has_instrumented_gets_the_runtime() {
    let script = "(cat main.c; echo; cat meet.c) > both.c; clang-22 -fpass-plugin=$TRACERA_PLUGIN $(pkg-config --cflags mpich) -c both.c
        tracera-cc both.o -o program";
    let project = Project::new();
    project.shell(script);
    assert_eq!(run(&mut project.0.mpiexec(2)).report().len(), 2);
}

#[test]
fn a_program_with_its_own_profiling_layer_links_and_says_that_it_is_not_checked() {
    let script = "printf '#include <mpi.h>\\nint MPI_Barrier(MPI_Comm c) { return PMPI_Barrier(c); }' > layer.c
        tracera-cc main.c meet.c layer.c";
    assert_has(
        &Project::new().shell(script).1,
        "since the program defines MPI_Barrier itself",
    );
}
