//! `tracera-cc` and `tracera-cxx` in the place of `mpicc`: command lines, libraries, Make and CMake.

use std::fs;

use super::jobs::{Open, Project, open_mpi, run};
use crate::support::{assert_has, assert_lacks};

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

impl Project {
    fn new() -> Self {
        Self::with(&FILES)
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
    let thin = "ar rcT lib/libthin.a meet.o; tracera-cc main.o lib/libthin.a";
    assert_has(&project.shell(thin).1, WARNING);
}

#[test]
fn objects_that_mpicc_links_say_once_that_they_are_not_checked() {
    let project = Project::new();
    project.shell("sed -i 's/meet(rank)/meet(1); meet(1)/' main.c; tracera-cc -c main.c meet.c; mpicc main.o meet.o -o program");
    let outcome = run(&mut project.0.mpiexec(1));
    let expected = "tracera: warning: collectives are not checked, since tracera-cc did not link this program\n";
    assert_eq!((outcome.status, &*outcome.errors), (Some(0), expected));
}

#[test]
fn nothing_that_is_linked_holds_ir_unless_the_user_asks() {
    let source = "int puts(const char *); static void tell(int on) { if (on) puts(\"DEAD-TEXT\"); }
        int main(void) { tell(0); }";
    let project = Project::with(&[("a.c", source)]);
    let holds_ir = |link: &str| {
        project.shell(&format!(
            "rm -f out; tracera-cc -O2 -fPIC -c a.c; {link} -o out"
        ));
        let bytes = fs::read(project.0.folder.path().join("out")).unwrap();
        bytes
            .windows(4)
            .any(|word| word == b"BC\xc0\xde" || word == b"DEAD")
    };
    for link in [
        "tracera-cc a.o",
        "tracera-cc -shared a.o",
        "tracera-cc -fuse-ld=gold a.o",
        "tracera-cc -fuse-ld=lld a.o",
        "tracera-cc -O2 -flto=thin -fuse-ld=lld a.c",
        "tracera-cc -O2 -g0 --tracera-checks=none a.c",
        "mpicc a.o",
    ] {
        assert!(!holds_ir(link), "{link}");
    }
    assert!(holds_ir("tracera-cc -shared --tracera-keep-ir a.o"));

    // Such a section would be linked in.
    let other_version =
        "echo '.section .tracera.ir; .ascii \"tracera1\"' | clang-22 -c -x assembler - -o old.o
        ! tracera-cc a.o old.o";
    assert_has(
        &project.shell(other_version).1,
        "old.o: the section .tracera.ir is damaged, or from another version",
    );
}

#[test]
fn the_mpi_is_that_of_the_mpicc_on_the_path() {
    let mut project = Project::new();
    project.0.mpi = Open;
    let open = open_mpi().display().to_string();
    // An `mpicc` that stands for this command is passed over.
    let script = format!(
        "mkdir own; ln -s $(command -v tracera-cc) own/mpicc; PATH=$PWD/own:{open}:$PATH mpicc main.c meet.c -o program"
    );
    assert_has(&project.shell(&script).1, WARNING);
    project.assert_stops_with_the_report();

    let mixed = format!(
        "PATH={open}:$PATH tracera-cc -c main.c meet.c; ! tracera-cc main.o meet.o {open}/../lib/libmpi.so"
    );
    assert_has(
        &project.shell(&mixed).1,
        "/bin/mpicc; put its own mpicc first on the path",
    );
    let broken = "ln -sf /bin/false own/mpicc; ! PATH=$PWD/own:$PATH tracera-cc plain.c";
    assert_has(
        &project.shell(broken).1,
        "own/mpicc -show` does not give MPI's options",
    );
}

#[test]
fn a_shared_library_is_checked_even_if_mpi_comes_first() {
    let project = Project::new();
    let script = "tracera-cc -shared -fPIC meet.c -o libown.so; tracera-cc main.c -lmpich -L. -lown -Wl,-rpath,$PWD -o program";
    assert_eq!(project.shell(script).1, "");
    assert!(run(&mut project.0.mpiexec(2)).report()[1].ends_with("meet.c:2"));

    project.shell("tracera-cc --tracera-keep-ir -shared -fPIC meet.c spare.c -o libown.so");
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
    let project = Project::new();
    assert_has(
        &project.shell(script).1,
        "since the program defines MPI_Barrier itself",
    );
    let shared = "mpicc -shared -fPIC layer.c -o liblayer.so; tracera-cc main.c meet.c -L. -llayer";
    assert_has(&project.shell(shared).1, "liblayer.so defines MPI_Barrier");
}
