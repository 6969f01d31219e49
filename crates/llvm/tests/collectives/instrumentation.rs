//! What `instrument-collectives` puts into a module. UPC has no compiler here, so it is tested on
//! IR alone.

use super::jobs::mpi_includes;
use crate::support::{
    UNOPTIMISED, assert_passes_refused, c_to_ir, run_passes, transform, transform_and_warn,
};

const INSTRUMENT: &str = "--passes instrument-collectives";

const UPC: &str = r#"
source_filename = "ring.upc"
@MYTHREAD = external constant i32
declare void @upc_barrier()
declare void @_upcr_all_broadcast(ptr, ptr, i64, i32)

define i32 @main() {
  %me = load i32, ptr @MYTHREAD
  %first = icmp eq i32 %me, 0
  br i1 %first, label %wait, label %on
wait:
  call void @upc_barrier()
  br label %on
on:
  call void @_upcr_all_broadcast(ptr null, ptr null, i64 4, i32 0)
  ret i32 0
}"#;

const OPEN_MPI: &str = r#"
@ompi_mpi_comm_world = external global i8
@ompi_mpi_comm_self = external global i8
declare i32 @MPI_Comm_rank(ptr, ptr)
declare i32 @MPI_Barrier(ptr)

define void @step() {
  %slot = alloca i32
  call i32 @MPI_Comm_rank(ptr @ompi_mpi_comm_world, ptr %slot)
  %rank = load i32, ptr %slot
  %first = icmp eq i32 %rank, 0
  br i1 %first, label %wait, label %on
wait:
  call i32 @MPI_Barrier(ptr @ompi_mpi_comm_world)
  br label %on
on:
  ret void
}"#;

/// Each check, with the line that follows it.
fn checks(ir: &str) -> Vec<(&str, &str)> {
    let lines: Vec<_> = ir.lines().map(str::trim).collect();
    let checks = lines
        .windows(2)
        .filter(|pair| pair[0].starts_with("call void @check_collective_"));
    checks.map(|pair| (pair[0], pair[1])).collect()
}

#[test]
fn upc_gets_a_warning_and_checks_with_line_minus_one() {
    let (ir, warnings) = transform_and_warn(UPC, INSTRUMENT);
    assert!(
        warnings.starts_with("ring.upc:-1: warning: upc_barrier may not"),
        "{warnings}"
    );
    assert_eq!(warnings.lines().count(), 1);
    let expected = [
        ("UPC(i32 220", "@upc_barrier"),
        ("UPC(i32 221", "@_upcr_all_broadcast"),
        ("return(i32 0", "ret i32"),
    ];
    assert_eq!(checks(&ir).len(), expected.len());
    for ((check, next), (start, call)) in checks(&ir).into_iter().zip(expected) {
        assert!(
            check.contains(start) && check.contains("i32 -1") && next.contains(call),
            "{check}\n{next}"
        );
    }
}

#[test]
fn a_module_without_warnings_is_untouched() {
    let uniform = UPC.replace("MYTHREAD", "THREADS");
    assert_eq!(
        run_passes(&uniform, "instrument-collectives"),
        transform(&uniform, "")
    );
}

#[test]
fn checking_changes_nothing_and_instrumenting_twice_adds_nothing() {
    assert_eq!(
        transform_and_warn(UPC, "--passes check-collectives").0,
        transform(UPC, "")
    );
    let twice = transform_and_warn(
        UPC,
        "--passes instrument-collectives,instrument-collectives",
    );
    assert_eq!(twice.0, transform_and_warn(UPC, INSTRUMENT).0);
}

#[test]
fn a_communicator_may_be_a_pointer() {
    let (ir, _) = transform_and_warn(OPEN_MPI, INSTRUMENT);
    assert!(
        checks(&ir)[0]
            .0
            .contains("ptrtoint (ptr @ompi_mpi_comm_world"),
        "{ir}"
    );
    run_passes(
        &OPEN_MPI.replace(
            "Barrier(ptr @ompi_mpi_comm_world",
            "Barrier(ptr @ompi_mpi_comm_self",
        ),
        "check-collectives",
    );
}

#[test]
fn invokes_and_every_way_out_get_a_check_with_a_debug_location() {
    let source = "#include <mpi.h>\n#include <stdlib.h>
        int main(int argc, char **) {
          int rank;
          MPI_Comm_rank(MPI_COMM_WORLD, &rank);
          try { if (rank) MPI_Barrier(MPI_COMM_WORLD); } catch (...) { abort(); }
          if (argc == 2) exit(2);
          if (argc == 3) MPI_Abort(MPI_COMM_WORLD, 3);
          return MPI_Finalize();
        }";
    let (ir, _) = transform_and_warn(
        &c_to_ir(source, &format!("-x c++ -g {}", mpi_includes())),
        INSTRUMENT,
    );
    let checks = checks(&ir);
    for call in [
        "invoke i32 @MPI_Barrier",
        "@abort",
        "@exit",
        "@MPI_Abort",
        "@MPI_Finalize",
        "ret i32",
    ] {
        assert!(
            checks
                .iter()
                .any(|(check, next)| next.contains(call) && check.contains("!dbg")),
            "{call}: {checks:#?}"
        );
    }
}

#[test]
fn only_a_loop_that_does_nothing_but_test_counts_as_a_wait() {
    for (body, spins) in [
        ("while (!done) TEST;", true),
        ("do { TEST; usleep(10); } while (done == 0);", true),
        ("for (;;) { int done = 0; TEST; if (done) break; }", true),
        ("TEST;", false),
        ("while (!done) { TEST; work(); }", false),
        ("for (int i = 0; !done && i < 9; i++) TEST;", false),
        ("while (!done && !stop) TEST;", false),
        ("do TEST; while (done);", false),
    ] {
        let source = format!(
            "#include <mpi.h>\n#include <unistd.h>\n#define TEST MPI_Test(request, &done, MPI_STATUS_IGNORE)
            int stop; void work(void); void f(MPI_Request *request) {{ int done = 0; {body} }}"
        );
        let ir = c_to_ir(&source, &format!("{UNOPTIMISED} {}", mpi_includes()));
        let prepared = run_passes(&ir, "prepare-collectives");
        assert_eq!(
            prepared.contains("call void @check_collective_spin"),
            spins,
            "{body}"
        );
    }
}

#[test]
fn bad_input_is_refused() {
    assert_passes_refused(UPC, "check-collectives<all>", "takes no parameters");
    let no_comm = OPEN_MPI.replace("@MPI_Barrier(ptr @ompi_mpi_comm_world)", "@MPI_Barrier()");
    assert_passes_refused(
        &no_comm,
        "instrument-collectives",
        "MPI_Barrier has no communicator",
    );
    let clash = format!("{UPC}\n@check_collective_UPC = global i32 0");
    assert_passes_refused(
        &clash,
        "instrument-collectives",
        "variable named check_collective_UPC",
    );
}
