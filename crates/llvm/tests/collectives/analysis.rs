//! Single points of the analysis, at `-O0` and `-O2`, without running anything.

use super::jobs::mpi_includes;
use crate::support::{c_to_ir, transform_and_warn};

const PRELUDE: &str =
    "#include <mpi.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>
#define W MPI_COMM_WORLD
#define B MPI_Barrier(W)
#define RANK int rank, size; MPI_Comm_rank(W, &rank); MPI_Comm_size(W, &size)
#line 1\n";

pub fn warnings(source: &str, level: &str) -> String {
    let ir = c_to_ir(
        &format!("{PRELUDE}{source}"),
        &format!("-w -gline-tables-only {level} {}", mpi_includes()),
    );
    transform_and_warn(&ir, "--passes check-collectives").1
}

pub fn has_warning(warnings: &str, line: usize) -> bool {
    warnings
        .lines()
        .any(|warning| warning.starts_with(&format!("<stdin>:{line}: warning: ")))
}

/// Each case is the body of a function, and gets a line of its own, after one of `declarations`.
#[track_caller]
fn assert_cases(declarations: &str, cases: &[&str], is_faulty: bool) {
    let functions = cases
        .iter()
        .enumerate()
        .map(|(i, body)| format!("\nvoid f{i}(int n, MPI_Comm given) {{ RANK; {body} }}"));
    let source = declarations.to_owned() + "\n#line 1\n" + &functions.collect::<String>();
    for level in ["-O0", "-O2"] {
        let warnings = warnings(&source, level);
        let wrong: Vec<_> = (2..)
            .zip(cases)
            .filter(|(line, _)| has_warning(&warnings, *line) != is_faulty)
            .collect();
        assert!(wrong.is_empty(), "{level}: {wrong:#?}\n{warnings}");
    }
}

const DECLARATIONS: &str = "int outside(int); void fill(int *, int); struct pair { int a, b; };
    int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }";

#[test]
fn faults() {
    let cases = [
        "if (rank == 1000) B;",
        "if (fib(rank) > 2) B;",
        "if (rank < size - 1) B;",
        "if (outside(rank)) B;",
        "int x; fill(&x, rank); if (x) B;",
        "srand(rank); if (rand() % 2) B;",
        "MPI_Group g; int r; MPI_Comm_group(W, &g); MPI_Group_rank(g, &r); if (r) B;",
        "int r; MPI_Comm_rank(given, &r); if (r) MPI_Barrier(given);",
        "int a[4] = {0}; a[rank % 4] = 1; if (a[0]) B;",
        "struct pair p = {n, rank}, q; fill(&q.a, 0); memcpy(&q, &p, sizeof p); if (q.b) B;",
        "int x = rank; if (x) B; MPI_Bcast(&x, 1, MPI_INT, 0, W);",
        "struct pair p = {rank, rank}; MPI_Bcast(&p.a, 1, MPI_INT, 0, W); if (p.b) B;",
        "int i = 0; while (outside(i) < rank) i++; if (i > 2) B;",
        "if (rank) for (int i = 0; i < n; i++) B; else for (int i = 0; i <= n; i++) B;",
        "if (rank) { if (n > 1) B; } else { if (n > 2) B; }",
        "if (rank == 0) B; for (int i = 0; i < 100; i++) B;",
        "if (rank == 0) { if (n) B; } puts(\"\"); if (rank != 0) B;",
        "for (;;) { if (rank) B; puts(\"\"); }",
        "if (rank) goto in; do { B; in: puts(\"\"); } while (outside(0));",
        "for (int i = 0; i < n; i++) { if (rank == 1 && i == 2) exit(0); B; }",
        "MPI_Comm c[2] = {W}; MPI_Comm_dup(W, &c[1]); MPI_Barrier(c[rank % 2]);",
        "MPI_Comm c; MPI_Comm_split(W, rank % 2, 0, &c); if (rank < 2) MPI_Barrier(c);",
        "MPI_Comm c; MPI_Comm_split(W, rank % 2, 0, &c); if (rank % 2) B;",
        "MPI_Comm c; int s; MPI_Comm_split(W, !rank, 0, &c); MPI_Comm_size(c, &s); if (s > 1) B;",
        "MPI_Comm c; MPI_Comm_split(W, rank ? 0 : MPI_UNDEFINED, 0, &c); if (c != MPI_COMM_NULL) B;",
        "MPI_Barrier(rank ? W : MPI_COMM_SELF);",
        "MPI_Barrier(MPI_COMM_NULL);",
        "MPI_Comm c; if (rank) MPI_Comm_dup(W, &c);",
    ];
    assert_cases(DECLARATIONS, &cases, true);
}

#[test]
fn no_faults() {
    let cases = [
        "if (n) B;",
        "if (rank == 1) abort(); B;",
        "if (n && rank == 0) MPI_Abort(W, 0); B;",
        "if (rank >= 64) exit(n); B;",
        "if (outside(rank)) exit(0); B;",
        "struct { char name[8]; int on; } s = {\"a\", n}; char line[16]; if (!rank) sprintf(line, \"%s\", s.name); if (s.on) B;",
        "if (rank % size == rank) B;",
        "if (fib(rank) > 2) puts(\"\"); if (fib(n) > 2) B;",
        "if (rank && MPI_Send(&n, 1, MPI_INT, 0, 0, W) != MPI_SUCCESS) return; B;",
        "if (!rank) { int *p = malloc(n); if (!p) return; fill(p, 0); } B;",
        "if (outside(size)) B;",
        "if (rank >= 0 && rank != size) B;",
        "rank = 3; fill(&rank, 0); if (rank) B;",
        "struct pair p = {n, rank}, q; fill(&q.a, 0); memcpy(&q, &p, sizeof p); if (q.a) B;",
        "struct { int a[8], n; } s; fill(&s.n, n); s.n = n; s.a[rank % 8] = rank; if (s.n) B;",
        "int x = rank; MPI_Request r; MPI_Ibcast(&x, 1, MPI_INT, 0, W, &r); MPI_Wait(&r, 0); if (x) B;",
        "int a[99]; for (int i = 0; i < 9; i++) a[i] = rank; MPI_Bcast(a, 9, MPI_INT, 0, W); if (a[n]) B;",
        "for (int i = 0; i < n; i++) { B; if (rank) continue; puts(\"\"); }",
        "for (int i = 0; i < n; i++) { for (int j = 0; j < rank; j++) puts(\"\"); B; }",
        "if (rank) for (int i = 0; i < 9999; i++) B; else for (int i = 0; i < 9999; i++) { B; puts(\"\"); }",
        "if (rank) { B; B; B; } else for (int i = 0; i < 3; i++) { puts(\"\"); B; }",
        "if (rank == 0) { B; puts(\"a\"); } else if (rank == 1) { B; puts(\"b\"); } else B;",
        "if (rank % 2 == 0) { B; puts(\"a\"); } else if (rank % 2 == 1) { puts(\"b\"); B; }",
        "if (rank) { puts(\"\"); B; return; } B; outside(0);",
        "int go; if (rank) do MPI_Bcast(&go, 1, MPI_INT, 0, W); while (go); else do { go = outside(0); MPI_Bcast(&go, 1, MPI_INT, 0, W); } while (go);",
        "MPI_Comm c; MPI_Comm_split(W, rank / 2, 0, &c); if (rank < 2) MPI_Barrier(c);",
        "MPI_Comm c; MPI_Comm_split(W, rank / n, 0, &c); if (rank / n == 3) MPI_Barrier(c);",
        "MPI_Comm c; int k = outside(rank); MPI_Comm_split(W, k, 0, &c); if (k == 7) MPI_Barrier(c);",
        "MPI_Comm c, d; MPI_Comm_split(W, rank % 2, 0, &c); if (rank % 2) { MPI_Comm_split(c, rank < 9, 0, &d); MPI_Barrier(d); }",
        "MPI_Comm c; int s; MPI_Comm_split(W, !rank, 0, &c); MPI_Comm_size(c, &s); if (s > 1) MPI_Barrier(c);",
        "MPI_Comm c; int r, s; MPI_Comm_dup(W, &c); MPI_Comm_rank(c, &r); if (r < size) MPI_Barrier(c);",
        "MPI_Comm c = W; if (n) MPI_Comm_split(W, rank % 2, 0, &c); MPI_Barrier(c);",
        "int x = rank; MPI_Bcast(&x, 1, MPI_INT, 0, given); if (x) MPI_Barrier(given);",
    ];
    assert_cases(DECLARATIONS, &cases, false);
}

const HANDLES: &str = "int outside(int); int MPI_Novel(int, int *);
#define NONE MPI_COMM_NULL
#define SOME MPI_Comm c = W; if (n) { MPI_Comm_split(W, rank < 2, 0, &c); if (rank >= 2) c = NONE; }
#define ODD MPI_Comm c; MPI_Comm_split(W, rank % 2 ? 1 : MPI_UNDEFINED, 0, &c);
#define WIN int v = 0; MPI_Win w; MPI_Win_create(&v, 4, 1, MPI_INFO_NULL, W, &w);
#define SUM int x; MPI_Request q; MPI_Allreduce_init(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_SUM, W, MPI_INFO_NULL, &q);";

#[test]
fn whatever_mpi_writes_is_followed() {
    let faults = [
        "int f; MPI_Message m; MPI_Improbe(0, 0, W, &f, &m, MPI_STATUS_IGNORE); if (f) B;",
        "int f; MPI_Request_get_status(n, &f, MPI_STATUS_IGNORE); if (f) B;",
        "MPI_Status s; MPI_Message m; int k; MPI_Mprobe(0, 0, W, &m, &s); MPI_Get_count(&s, MPI_INT, &k); if (k) B;",
        "int x; MPI_Novel(0, &x); if (x) B;",
        "char name[256]; int k; MPI_Get_processor_name(name, &k); if (name[0] == 'a') B;",
        "double end = MPI_Wtime() + 1; while (MPI_Wtime() < end) B;",
        "MPI_Datatype t; int k; MPI_Type_contiguous(rank, MPI_INT, &t); MPI_Type_size(t, &k); if (k) B;",
        "WIN v = 0; MPI_Win_fence(0, w); if (v) B;",
        "int *p; MPI_Win w; MPI_Win_allocate(4, 1, MPI_INFO_NULL, W, &p, &w); *p = 0; MPI_Win_fence(0, w); if (*p) B;",
        "int x; MPI_Request q; MPI_Recv_init(&x, 1, MPI_INT, 0, 0, W, &q); x = 0; MPI_Start(&q); MPI_Wait(&q, 0); if (x) B;",
        "int *p, f; MPI_Comm_set_attr(W, n, &rank); MPI_Comm_get_attr(W, n, &p, &f); if (*p) B;",
        "SUM if (rank) MPI_Start(&q);",
        "SUM for (int i = 0; i < rank; i++) { MPI_Startall(1, &q); MPI_Wait(&q, 0); }",
        "MPI_Request q; if (rank) MPI_Barrier_init(W, MPI_INFO_NULL, &q);",
    ];
    assert_cases(HANDLES, &faults, true);
    let correct = [
        "int k; MPI_Type_size(MPI_INT, &k); if (k > n) B;",
        "int f; MPI_Initialized(&f); if (f) B;",
        "struct { int f, n; } s; s.n = n; MPI_Iprobe(0, 0, W, &s.f, MPI_STATUS_IGNORE); if (s.n) B;",
        "WIN MPI_Bcast(&v, 1, MPI_INT, 0, W); if (v) B;",
        "SUM do { x = outside(rank); MPI_Start(&q); MPI_Wait(&q, 0); } while (x);",
        "MPI_Request q; MPI_Send_init(&n, 1, MPI_INT, 0, 0, W, &q); if (rank) MPI_Start(&q);",
        "if (rank) MPI_Start(&n);",
    ];
    assert_cases(HANDLES, &correct, false);
}

#[test]
fn a_communicator_may_be_null_on_the_ranks_that_do_not_use_it() {
    let faults = [
        "ODD MPI_Barrier(c);",
        "ODD if (c == NONE) MPI_Barrier(c);",
        "ODD if (rank % 2 == 0) MPI_Barrier(c);",
        "ODD for (int i = 0; i < n; i++) MPI_Barrier(c);",
        "MPI_Group g; MPI_Comm c; MPI_Comm_group(W, &g); MPI_Group_excl(g, 1, &n, &g); MPI_Comm_create(W, g, &c); MPI_Barrier(c);",
        "MPI_Comm c; MPI_Comm_dup(W, &c); MPI_Comm_free(&c); MPI_Barrier(c);",
        "MPI_Comm c = NONE; if (n) MPI_Comm_dup(W, &c); MPI_Barrier(c);",
        "SOME MPI_Barrier(c);",
        "SOME if (c != NONE) B;",
        "SOME if (c != NONE && rank == 0) MPI_Barrier(c);",
        "SOME if (c == NONE) return; int r; MPI_Comm_rank(c, &r); if (r) MPI_Barrier(c);",
        "MPI_Comm c = rank ? W : NONE; if (c != NONE) MPI_Barrier(c);",
        "MPI_Comm c; MPI_Comm_split(W, rank < 2, 0, &c); if (rank == 0) c = NONE; if (c != NONE) MPI_Barrier(c);",
        "MPI_Comm c; MPI_Comm_dup(W, &c); if (rank == 0) MPI_Comm_free(&c); if (c != NONE) MPI_Barrier(c);",
        "MPI_Comm c = W; if (n) MPI_Comm_split(W, rank ? 0 : MPI_UNDEFINED, 0, &c); if (c != NONE) B;",
    ];
    assert_cases(HANDLES, &faults, true);
    let correct = [
        "ODD if (c != NONE) MPI_Barrier(c);",
        "ODD if (rank % 2) MPI_Barrier(c);",
        "ODD if (c == NONE) abort(); MPI_Barrier(c);",
        "ODD if (c == NONE) c = MPI_COMM_SELF; MPI_Barrier(c);",
        "MPI_Comm c = NONE; if (n) MPI_Comm_dup(W, &c); outside(0); if (n) MPI_Barrier(c);",
        "SOME if (c != NONE) MPI_Barrier(c);",
        "MPI_Comm c; int k = size; if (size > 9) { k = 9; MPI_Comm_split(W, rank < 9, 0, &c); } else MPI_Comm_dup(W, &c); if (rank < k) MPI_Barrier(c);",
        "MPI_Request q[2]; MPI_Barrier_init(W, MPI_INFO_NULL, q); MPI_Barrier_init(W, MPI_INFO_NULL, q + 1); if (rank) { MPI_Start(q); MPI_Start(q + 1); } else { MPI_Start(q + 1); MPI_Start(q); }",
        "SOME if (c == NONE) return; int s; MPI_Comm_size(c, &s); for (int i = 0; i < s; i++) MPI_Barrier(c);",
        "SOME if (c != NONE) { MPI_Comm d; MPI_Comm_split(c, rank % 2, 0, &d); MPI_Barrier(d); } B;",
        "MPI_Comm h, c = NONE; MPI_Comm_split(W, rank ? rank % 2 : MPI_UNDEFINED, 0, &h); if (rank) MPI_Intercomm_create(h, 0, W, n, 0, &c); if (c != NONE) MPI_Barrier(c);",
    ];
    assert_cases(HANDLES, &correct, false);
}

const MAKERS: &str = "
#define NONE MPI_COMM_NULL
#define GRID(...) MPI_Comm c; int d[2] = {__VA_ARGS__}, p[2] = {0}; MPI_Cart_create(W, 2, d, p, 0, &c);
#define FITTED MPI_Comm c; int d[3] = {0}, p[3] = {0}; MPI_Dims_create(size, 3, d); MPI_Cart_create(W, 3, d, p, 1, &c);
#define GRAPH(nodes) MPI_Comm c; MPI_Graph_create(W, nodes, &n, &n, 0, &c);
#define GROUP MPI_Group g; MPI_Comm c; MPI_Comm_group(W, &g);
#define TYPE(kind) MPI_Comm c; MPI_Comm_split_type(W, kind, 0, MPI_INFO_NULL, &c);
#define HALF MPI_Comm h; MPI_Comm_split(W, rank % 2, 0, &h);
#define WIN(comm) MPI_Win w; MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &w);
#define OPEN(comm) MPI_File f; MPI_File_open(comm, \"f\", 0, MPI_INFO_NULL, &f);";

#[test]
fn every_maker_that_can_leave_a_rank_out_counts() {
    let faults = [
        "GRID(2, 2) MPI_Barrier(c);",
        "GRID(n, 2) MPI_Barrier(c);",
        "GRID(size / 2, 2) MPI_Barrier(c);",
        "GRID(2, 2) if (c != NONE) B;",
        "GRID(2, 2) if (c == NONE) return; B;",
        "HALF GRID(2, 2) if (c != NONE) MPI_Barrier(h);",
        "GRID(2, 2) if (rank < 5) MPI_Barrier(c);",
        "GRAPH(3) MPI_Barrier(c);",
        "GRAPH(size - 1) if (c != NONE) B;",
        "TYPE(rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED) if (c != NONE) B;",
        "TYPE(MPI_COMM_TYPE_HW_UNGUIDED) MPI_Barrier(c);",
        "TYPE(MPI_COMM_TYPE_HW_GUIDED) if (c != NONE) B;",
        "GROUP MPI_Comm_create(W, rank ? g : MPI_GROUP_EMPTY, &c); MPI_Barrier(c);",
        "GROUP MPI_Group_excl(g, 1, &n, &g); MPI_Comm_create(W, g, &c); if (c != NONE) B;",
        "GROUP MPI_Group_excl(g, 1, &n, &g); MPI_Comm_create_group(W, g, 0, &c); MPI_Barrier(c);",
        "GROUP MPI_Group_excl(g, 1, &n, &g); MPI_Comm_create_group(W, g, 0, &c); if (c != NONE) B;",
        "GROUP MPI_Comm_create_from_group(rank ? g : MPI_GROUP_EMPTY, \"t\", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c); MPI_Barrier(c);",
        "HALF MPI_Comm i, c; MPI_Intercomm_create(h, 0, W, n, 0, &i); MPI_Comm_split(i, rank / 2, 0, &c); MPI_Barrier(c);",
    ];
    assert_cases(MAKERS, &faults, true);
    let correct = [
        "FITTED MPI_Barrier(c);",
        "FITTED if (c != NONE) B;",
        "GRID(size, 1) MPI_Barrier(c);",
        "GRID(2, 2) if (c != NONE) MPI_Barrier(c); B;",
        "GRID(2, 2) if (rank < 4) MPI_Barrier(c);",
        "if (size != 4) abort(); GRID(2, 2) MPI_Barrier(c);",
        "if (size != 4) abort(); GRID(2, 2) if (c != NONE) MPI_Barrier(c);",
        "if (size != 2 * n) return; GRID(n, 2) MPI_Barrier(c);",
        "if (size % 2) exit(1); GRID(size / 2, 2) MPI_Barrier(c);",
        "GRID(2, 2) if (c == NONE) return; MPI_Comm r; MPI_Cart_sub(c, p, &r); MPI_Barrier(r);",
        "GRAPH(size) MPI_Barrier(c);",
        "TYPE(MPI_COMM_TYPE_SHARED) MPI_Barrier(c);",
        "GROUP MPI_Comm_create_from_group(g, \"t\", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c); MPI_Barrier(c);",
        "GROUP MPI_Group_incl(g, 2, &n, &g); if (rank < 2) { MPI_Comm_create_group(W, g, 0, &c); MPI_Barrier(c); }",
    ];
    assert_cases(MAKERS, &correct, false);
}

#[test]
fn a_window_or_a_file_has_the_members_of_its_communicator() {
    let faults = [
        "WIN(W) if (rank) MPI_Win_fence(0, w);",
        "WIN(W) if (rank) MPI_Win_free(&w);",
        "HALF WIN(h) if (rank < 2) MPI_Win_fence(0, w);",
        "OPEN(W) if (rank) MPI_File_write_all(f, &n, 1, MPI_INT, MPI_STATUS_IGNORE);",
        "OPEN(W) MPI_Request q; if (rank) MPI_File_iread_all(f, &n, 1, MPI_INT, &q);",
        "OPEN(W) if (rank) MPI_File_close(&f);",
    ];
    assert_cases(MAKERS, &faults, true);
    let correct = [
        "WIN(W) if (rank) { MPI_Win_fence(0, w); puts(\"\"); } else MPI_Win_fence(0, w);",
        "HALF WIN(h) if (rank % 2) MPI_Win_fence(0, w); MPI_Win_free(&w);",
        "if (rank == 0) { OPEN(MPI_COMM_SELF) MPI_File_sync(f); MPI_File_close(&f); }",
        "OPEN(W) if (rank) MPI_File_write(f, &n, 1, MPI_INT, MPI_STATUS_IGNORE); MPI_File_close(&f);",
    ];
    assert_cases(MAKERS, &correct, false);
}

/// If all that `get` allocates were one object, its pointers would be too many to follow.
#[test]
fn each_call_of_a_wrapper_of_malloc_makes_an_object() {
    let each = |text: &str| {
        (0..100)
            .map(|i| text.replace('#', &i.to_string()))
            .collect::<String>()
    };
    let source = format!(
        "static void meet(void) {{ B; }} static void *get(int n) {{ void *p = malloc(n); if (!p) abort(); return p; }}
        static void *wrap(int n) {{ return get(n); }} {}
        int main(void) {{ RANK; {} void (**slot)(void) = wrap(8); *slot = meet; if (rank) (*slot)(); }}",
        each("int g#;"),
        each("*(int **)wrap(8) = &g#;")
    );
    let found = warnings(&source, "-O0");
    assert!(
        has_warning(&found, 1) && !found.contains("cut short"),
        "{found}"
    );
}

#[test]
fn an_early_return_of_main_is_an_exit() {
    let declarations = "int outside(int), fail(void); struct Text { ~Text(); };
        struct Meeting { ~Meeting() { B; } };";
    for (body, is_faulty) in [
        ("if (rank) return 2;", false),
        ("if (rank) return fail();", false),
        ("if (outside(rank)) return 0;", false),
        (
            "if (!rank) { int bad = outside(0); if (bad) return bad; }",
            false,
        ),
        (
            "Text a; if (!rank) { Text b; if (outside(0)) return 1; }",
            false,
        ),
        ("if (rank) return 0;", true),
        ("if (rank) { Text a; return 0; }", true),
        ("if (rank) { Meeting a; if (n) return 1; }", true),
        ("if (rank) { B; return 1; }", true),
        (
            "if (n) return 1; if (outside(rank)) B; return fail();",
            true,
        ),
    ] {
        let source = format!(
            "{declarations} int main(int n, char **v) {{ RANK; {body} MPI_Bcast(&n, 1, MPI_INT, 0, W); }}"
        );
        // The last has the cleanups of scopes, as `tracera-cxx -O2` sees them.
        for level in ["-O0", "-O2 -Xclang -disable-llvm-passes"] {
            let found = warnings(&source, &format!("-x c++ {level}"));
            assert_eq!(!found.is_empty(), is_faulty, "{level}: {body}\n{found}");
        }
    }
}

#[test]
fn a_failing_exit_after_a_parallel_region_hides_nothing_in_it() {
    let source = "int omp_get_thread_num(void); int main(int n, char **v) {
        _Pragma(\"omp parallel\") if (omp_get_thread_num()) { _Pragma(\"omp barrier\") } exit(n); }";
    assert!(has_warning(&warnings(source, "-fopenmp"), 2));
}

#[test]
fn only_the_communicator_on_which_the_arms_differ_is_blamed() {
    let source = "void f(void) { RANK; MPI_Comm c; MPI_Comm_dup(W, &c); if (rank) {
        B;
        MPI_Barrier(c);
    } else B; }";
    let expected = "<stdin>:3: warning: MPI_Barrier may not be called by all ranks, or not in the same order, \
        because of the condition at <stdin>:1 in `f`\n";
    assert_eq!(warnings(source, "-O0"), expected);
}

#[test]
fn the_rank_passes_through_a_global_between_the_functions_of_a_library() {
    let source = "static int me; void start(void) { MPI_Comm_rank(W, &me); }\nvoid step(void) { if (me) B; }";
    assert!(has_warning(&warnings(source, "-O0"), 2));
}

#[test]
fn a_collective_may_be_called_through_a_pointer() {
    let source =
        "int (*meet)(MPI_Comm) = MPI_Barrier;\nint main(void) { RANK; if (rank) meet(W); }";
    assert!(warnings(source, "-O0").contains("MPI_Barrier may not be called by all ranks"));
}

#[test]
fn the_rank_passes_through_a_map() {
    let source = "#include <map>\n#line 1\nint main() { RANK; std::map<int, int> m; m[0] = rank; if (m[0]) B; }";
    assert!(has_warning(&warnings(source, "-x c++ -O0"), 1));
}

#[test]
fn a_thread_number_is_below_the_size_of_the_team() {
    let source = "int omp_get_thread_num(void), omp_get_num_threads(void);
        void f(void) { if (omp_get_thread_num() < omp_get_num_threads()) { _Pragma(\"omp barrier\") } }";
    assert_eq!(warnings(source, "-fopenmp"), "");
    assert!(has_warning(
        &warnings(&source.replace("threads())", "threads() - 1)"), "-fopenmp"),
        2
    ));
}

#[test]
fn deep_and_exponential_call_graphs_keep_the_dependence() {
    for (count, calls) in [(3000, "f{}(x);"), (80, "f{}(x); f{}(x + 1);")] {
        let function = |i: usize| {
            format!(
                "static void f{i}(int x) {{ {} }}\n",
                calls.replace("{}", &(i - 1).to_string())
            )
        };
        let chain: String = (1..=count).map(function).collect();
        for (argument, is_faulty) in [("rank", true), ("size", false)] {
            let source = format!(
                "static void f0(int x) {{ if (x == 1) B; }}\n{chain}int main(void) {{ RANK; f{count}({argument}); }}"
            );
            assert_eq!(
                has_warning(&warnings(&source, "-O0"), 1),
                is_faulty,
                "{count} {argument}"
            );
        }
    }
}

#[test]
fn more_globals_than_a_call_can_take_keep_the_dependence() {
    let each = |text: &str| {
        (0..600)
            .map(|i| text.replace('#', &i.to_string()))
            .collect::<String>()
    };
    let source = format!(
        "{} void f(int n) {{ if (n) f(n - 1); printf(\"\" {}); if (g599) B; }}\nint main(void) {{ RANK; {} if (rank) g599 = 2; f(2); }}",
        each("int g#;"),
        each(", g#"),
        each("g# = size;")
    );
    assert!(has_warning(&warnings(&source, "-O0"), 1));
    assert_eq!(
        warnings(&source.replace("if (rank)", "if (size)"), "-O0"),
        "<stdin>:1: note: the analysis of collectives is cut short in `f`: \
         too many variables are used for the order of their stores to be kept\n"
    );
}
