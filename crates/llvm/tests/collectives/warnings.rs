//! The warnings as a project's CI meets them: grouped, suppressed, fatal, and as SARIF.

use std::fs;

use serde_json::{Value, json};

use super::analysis::warnings;
use super::jobs::Project;
use crate::support::{assert_has, assert_lacks};

const WRAPPERS: &str = "#include <mpi.h>
void meet(void) { MPI_Barrier(MPI_COMM_WORLD); }
void share(int *x) { MPI_Bcast(x, 1, MPI_INT, 0, MPI_COMM_WORLD); }";

const MAIN: &str = "#include <mpi.h>
void meet(void), share(int *);
int main(int argc, char **argv) { int rank; MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) { meet(); share(&argc); }
  if (rank == 2) meet();
}";

#[test]
fn each_condition_gets_one_warning() {
    let project = Project::with(&[("lib.c", WRAPPERS), ("main.c", MAIN)]);
    let expected = "\
lib.c:2: warning: MPI_Barrier may not be called by all ranks, or not in the same order, because of the condition at main.c:4 in `main`
lib.c:3: note: MPI_Bcast depends on the same condition
lib.c:2: warning: MPI_Barrier may not be called by all ranks, or not in the same order, because of the condition at main.c:5 in `main`
";
    assert_eq!(project.shell("tracera-cc main.c lib.c").1, expected);
}

#[test]
fn no_condition_is_crowded_out_by_others_on_the_same_collective() {
    let conditions: String = (0..20)
        .map(|n| format!("if (rank == {n}) return;\n"))
        .collect();
    let found = warnings(&format!("void f(void) {{ RANK;\n{conditions}B; }}"), "-O0");
    assert_eq!(found.matches(": warning: ").count(), 20, "{found}");
}

#[test]
fn conditions_that_choose_a_communicator_together_get_one_warning() {
    let source = "void f(void) { RANK; MPI_Comm c = W;
        if (rank == 1) MPI_Comm_dup(MPI_COMM_SELF, &c);
        if (rank == 2) c = MPI_COMM_SELF;
        MPI_Barrier(c); }";
    let expected = "\
<stdin>:4: warning: MPI_Barrier may be called on different communicators by different ranks
<stdin>:2: note: this condition in `f` bears on the communicator
<stdin>:3: note: this condition in `f` bears on the communicator
";
    assert_eq!(warnings(source, "-O0"), expected);
}

#[test]
fn names_are_demangled() {
    let source = "namespace grid { void step(int) { RANK; if (rank) B; } }";
    assert_has(&warnings(source, "-x c++"), " in `grid::step(int)`\n");
}

#[test]
fn a_comment_suppresses_a_known_warning_and_a_new_one_fails_the_link() {
    let known = MAIN.replace(
        "  if (rank == 1)",
        "  // tracera: ignore (by design)\n  if (rank == 1)",
    );
    let project = Project::with(&[("lib.c", WRAPPERS), ("main.c", &known)]);
    // The link needs no sources.
    let script = "mkdir away; cp *.c away; cd away; tracera-cc -c *.c; rm *.c; cd ..
        ! tracera-cc --tracera-werror away/*.o -o program && test ! -e program";
    let refused = project.shell(script).1;
    assert_has(&refused, "condition at main.c:6");
    assert_has(&refused, "error: warnings of collectives fail this link");
    assert_lacks(&refused, "main.c:5");

    let script = "sed -i 's|2) meet();|& /* tracera: ignore */|' main.c
        TRACERA_WERROR=1 tracera-cc main.c lib.c -o program; test -e program";
    assert_eq!(project.shell(script).1, "");
}

#[test]
fn sarif_places_each_result_at_its_condition() {
    let project = Project::with(&[
        ("lib.c", WRAPPERS),
        ("a [b] 100%.c", MAIN),
        ("empty.c", "int main(void) {}"),
    ]);
    project.shell(
        "mkdir logs; ! TRACERA_SARIF=logs tracera-cc --tracera-werror a*.c lib.c -o program &&
        tracera-cc --tracera-sarif=clean.sarif empty.c",
    );
    let folder = fs::canonicalize(&project.0.folder).unwrap();
    let results = |name: &str| {
        let log: Value = serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap();
        assert_eq!(log["version"], "2.1.0");
        log["runs"][0]["results"].as_array().unwrap().clone()
    };
    let place = |name: &str, line: u32| {
        let uri = format!("file://{}/{name}", folder.display());
        json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": line } })
    };
    assert!(results("clean.sarif").is_empty());
    let [first, _] = &results("logs/program.sarif")[..] else {
        panic!("there are two conditions");
    };
    assert_eq!(first["ruleId"], "skipped-by-ranks");
    assert_has(
        first["message"]["text"].as_str().unwrap(),
        r"at a \[b\] 100%.c:4",
    );
    assert_eq!(
        first["locations"][0]["physicalLocation"],
        place("a%20%5Bb%5D%20100%25.c", 4)
    );
    assert_eq!(
        first["relatedLocations"][1]["physicalLocation"],
        place("lib.c", 3)
    );

    let refused = project
        .shell("! tracera-cc --tracera-sarif=missing/log empty.c")
        .1;
    assert_has(&refused, "cannot write missing/log");
}
